//! Reading the audit.

use caseops_audit::{Damage, Head, Inspection, Record};
use caseops_authority::{KeyRing, Tenant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};
use uuid::Uuid;

use crate::{
    Database, Result, Store,
    sql::{Row, Statement, cells, sql},
};

/// Which of a tenant's records to read.
#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub run: Option<Uuid>,
    pub action: Option<String>,
    pub security_only: bool,
    pub newest_first: bool,
    /// The time, chain and number of the last record of the page before.
    pub after: Option<(i64, String, i64)>,
    pub limit: u32,
}

/// What reading every chain found.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// How many records were found sound.
    pub records: u64,
    pub damage: Option<Damage>,
    /// The head of each chain. Kept elsewhere, it lets a later check find a cut tail.
    pub checkpoint: Vec<Head>,
}

fn record(row: &Row) -> Result<Record> {
    Ok(Record {
        chain_id: row.text(0)?,
        seq: row.int(1)?,
        tenant_id: row.text(2)?,
        run_id: row.text(3)?,
        action: row.text(4)?,
        security_event: row.text(5)?,
        at: row.int(6)?,
        entry: row.text(7)?,
        hash: row.text(8)?,
        signature: row.text(9)?,
    })
}

pub(crate) async fn last_record(chain: &str, on: &mut AnyConnection) -> Result<Option<Record>> {
    let last =
        sql!("SELECT * FROM audit_events WHERE chain_id = $1 ORDER BY seq DESC LIMIT 1", chain);
    last.first(on).await?.as_ref().map(record).transpose()
}

impl Store {
    /// With no tenant, the records that belong to none.
    pub async fn audit_records(
        &self,
        of: Option<&Tenant>,
        filter: AuditFilter,
    ) -> Result<Vec<Record>> {
        let (start, past, order) =
            if filter.newest_first { (i64::MAX, '<', "DESC") } else { (i64::MIN, '>', "") };
        let (at, chain, seq) = filter.after.unwrap_or((start, String::new(), 0));
        let action = filter.action.unwrap_or_default();
        let (of_action, limit) =
            (if action.is_empty() { "$5 = ''" } else { "action = $5" }, filter.limit);
        let mut values = cells![of.map_or("", Tenant::as_str), at, chain, seq, action, limit];
        // Spelt out in full, so that each variant is planned for its own index.
        let narrow = match (filter.run, filter.security_only) {
            (Some(_), true) => {
                "tenant_id || '' = $1 AND run_id = $7 AND run_id <> '' AND security_event <> ''"
            }
            (Some(_), false) => "tenant_id || '' = $1 AND run_id = $7 AND run_id <> ''",
            (None, true) => "tenant_id = $1 AND security_event <> ''",
            (None, false) => "tenant_id = $1",
        };
        values.extend(filter.run.map(Into::into));
        let text = format!(
            "SELECT * FROM audit_events WHERE {narrow} AND at {past}= $2
             AND (at, chain_id, seq) {past} ($2, $3, $4) AND {of_action}
             ORDER BY at {order}, chain_id {order}, seq {order} LIMIT $6"
        );
        Statement::new(AssertSqlSafe(text), values)
            .all(of.map_or(self.everyone(), |tenant| self.of(tenant)))
            .await?
            .iter()
            .map(record)
            .collect()
    }

    pub async fn verify_audit(&self, checkpoint: Vec<Head>) -> Result<Verification> {
        self.0.database.verify_audit(&self.0.ring.get(), checkpoint).await
    }
}

impl Database {
    /// Each chain, and a length that it has at least reached. No hash is read.
    pub async fn audit_chains(&self) -> Result<Vec<Head>> {
        let chains = sql!("SELECT chain_id, length FROM audit_chains ORDER BY chain_id");
        let head =
            |row: &Row| Ok(Head { chain_id: row.text(0)?, seq: row.int(1)?, hash: String::new() });
        chains.all(self.everyone()).await?.iter().map(head).collect()
    }

    /// Checks every record against the pinned keys and against a checkpoint, which may be empty.
    pub async fn verify_audit(
        &self,
        ring: &KeyRing,
        checkpoint: Vec<Head>,
    ) -> Result<Verification> {
        let mut inspection =
            Inspection::new(ring, self.audit_chains().await?.into_iter().chain(checkpoint));
        let (mut records, mut chain, mut seq) = (0, String::new(), i64::MIN);
        let found = 'pages: loop {
            let page = sql!(
                "SELECT * FROM audit_events WHERE (chain_id, seq) > ($1, $2)
                 ORDER BY chain_id, seq LIMIT 2000",
                &chain,
                seq
            );
            let page = page.all(self.everyone()).await?;
            if page.is_empty() {
                break inspection.finish();
            }
            for row in &page {
                (chain, seq) = (row.text(0)?, row.int(1)?);
                let unreadable = || Damage {
                    chain_id: chain.clone(),
                    seq,
                    fault: caseops_audit::Fault::Altered,
                };
                if let Err(damage) =
                    record(row).map_err(|_| unreadable()).and_then(|r| inspection.read(&r))
                {
                    break 'pages Err(damage);
                }
                records += 1;
            }
        };
        Ok(match found {
            Ok(checkpoint) => Verification { records, damage: None, checkpoint },
            Err(damage) => Verification { records, damage: Some(damage), checkpoint: Vec::new() },
        })
    }
}
