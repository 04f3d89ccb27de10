//! A claims table into cases: all rows or none.

use std::collections::{HashMap, HashSet};

use caseops_authority::{Digest, Tenant};
use caseops_claims::{Case, CaseRecord, Claimant, RulebookId};
use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{
    Result, Store, queue,
    sql::{Cell, Insert, ROWS_AT_ONCE, Row, Statement, cells, json, sql},
};

const CASES: Insert = Insert(
    "INSERT INTO cases",
    "ON CONFLICT (tenant_id, case_id) DO UPDATE SET version = excluded.version,
     rulebook_id = excluded.rulebook_id, body = excluded.body, digest = excluded.digest,
     documents_issued = excluded.documents_issued",
);
const HISTORY: Insert = Insert("INSERT INTO case_history", "");
const VAULT: Insert = Insert(
    "INSERT INTO vault",
    "ON CONFLICT (tenant_id, case_id) DO UPDATE SET sealed = excluded.sealed",
);

/// How many rows had each effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub created: u32,
    pub updated: u32,
    pub unchanged: u32,
    /// Rows of cases that were erased, which stay as they are.
    pub erased: u32,
}

impl Store {
    pub async fn import_cases(
        &self,
        tenant: &Tenant,
        rulebook: &RulebookId,
        records: &[CaseRecord],
    ) -> Result<Imported> {
        let (mut imported, now) = (Imported::default(), Utc::now());
        let mut transaction = self.0.database.lock(tenant).await?;
        let erased = sql!("SELECT case_hash FROM tombstones WHERE tenant_id = $1", tenant);
        let erased: HashSet<_> = erased
            .all(&mut *transaction)
            .await?
            .iter()
            .map(|row| row.text(0))
            .collect::<Result<_>>()?;
        let mut changed = Vec::new();
        for chunk in records.chunks(ROWS_AT_ONCE) {
            let on = &mut *transaction;
            let stored =
                by_case("version, body, documents_issued FROM cases", tenant, chunk, on).await?;
            let sealed = by_case("sealed FROM vault", tenant, chunk, on).await?;
            let (mut cases, mut history, mut vault) = (Vec::new(), Vec::new(), Vec::new());
            for record in chunk {
                let id = &record.id;
                if !erased.is_empty() && erased.contains(&self.0.pseudonyms.of(tenant, id.as_str()))
                {
                    imported.erased += 1;
                    continue;
                }
                let row = stored.get(id.as_str());
                let old: Option<Case> = row.map(|row| row.json(2)).transpose()?;
                let (version, mut issued) = match row {
                    Some(row) => (row.count(1)?, row.count(3)?),
                    None => (0, 0),
                };
                let case = Case::from_record(record, rulebook, old.as_ref(), &mut issued, now);
                let claimant = match sealed.get(id.as_str()) {
                    Some(row) => self.0.vault.open(tenant, id, row.bytes(1)?)?,
                    None => Claimant::default(),
                };
                if claimant != record.claimant {
                    let sealed = self.0.vault.seal(tenant, id, &record.claimant)?;
                    vault.push(cells![tenant, id, self.claimant_token(tenant, id), sealed]);
                } else if old.as_ref() == Some(&case) {
                    imported.unchanged += 1;
                    continue;
                }
                if let Some(row) = row {
                    history.push(cells![tenant, id, version, row.text(2)?]);
                    imported.updated += 1;
                } else {
                    imported.created += 1;
                }
                changed.push((id, version + 1, case.submitted_at.to_utc()));
                let body = json(&case)?;
                let digest = Digest::of(&body);
                cases.push(cells![tenant, id, version + 1, rulebook, body, digest, issued, ""]);
            }
            CASES.rows(cases, on).await?;
            HISTORY.rows(history, on).await?;
            VAULT.rows(vault, on).await?;
        }
        // Last and in the journal's order, so that runs which end meanwhile wait briefly and never deadlock.
        changed.sort_unstable();
        for chunk in changed.chunks(ROWS_AT_ONCE) {
            let rows = chunk
                .iter()
                .map(|&(id, version, at)| queue::fresh(tenant, id, version, at))
                .collect();
            queue::UPSERT.rows(rows, &mut transaction).await?;
        }
        transaction.commit().await?;
        Ok(imported)
    }
}

/// The rows of a table that belong to these records' cases. Their first column is the case's id.
async fn by_case(
    columns_from: &'static str,
    tenant: &Tenant,
    records: &[CaseRecord],
    on: &mut AnyConnection,
) -> Result<HashMap<String, Row>> {
    // With `IN`, PostgreSQL keeps a plan made for an empty table, and reads the whole tenant each time.
    let one = |n| format!("SELECT case_id, {columns_from} WHERE tenant_id = $1 AND case_id = ${n}");
    let text = Vec::from_iter((2..).take(records.len()).map(one)).join(" UNION ALL ");
    let values = [Cell::from(tenant)].into_iter().chain(records.iter().map(|r| Cell::from(&r.id)));
    let rows = Statement::new(AssertSqlSafe(text), values).all(on).await?;
    rows.into_iter().map(|row| Ok((row.text(0)?, row))).collect()
}
