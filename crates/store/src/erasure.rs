//! Removing a case's personal data from every copy.

use std::collections::BTreeMap;

use caseops_authority::{Digest, Tenant};
use caseops_claims::{Case, CaseId};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{
    Error, Proposal, QueueState, Result, Settlement, Store, queue,
    sql::{Statement, Target, cells, json, sql},
};

/// The receipt of an erasure.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Erasure {
    pub tombstone: Tombstone,
    /// How many rows or files were removed or emptied in each place.
    pub removed: BTreeMap<String, u64>,
}

/// Says that a case was erased, without naming it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tombstone {
    pub tenant: Tenant,
    pub case_hash: String,
    pub erased_at: DateTime<Utc>,
}

const OF_CASE: &str = "tenant_id = $1 AND case_id = $2";
const OF_RUNS: &str =
    "tenant_id = $1 AND run_id IN (SELECT run_id FROM runs WHERE tenant_id = $1 AND case_id = $2)";
/// In an order in which each can still find its rows.
const COPIES: [(&str, &str); 10] = [
    ("delegated_tasks", OF_RUNS),
    ("served_evidence", OF_RUNS),
    ("runs", "tenant_id = $1 AND case_id = $2 AND status NOT IN ('cancelled', 'abandoned')"),
    ("passages", OF_CASE),
    ("document_contents", OF_CASE),
    ("documents", OF_CASE),
    ("notes", OF_CASE),
    ("reviews", OF_CASE),
    ("case_history", OF_CASE),
    ("vault", OF_CASE),
];

impl Store {
    pub fn tombstone(&self, tenant: &Tenant, case: &CaseId) -> Tombstone {
        let case_hash = self.0.pseudonyms.of(tenant, case.as_str());
        Tombstone { tenant: tenant.clone(), case_hash, erased_at: Utc::now() }
    }

    /// Leaves the case's id, amounts and dates, and that each of its actions happened.
    pub async fn erase(&self, tenant: &Tenant, id: &CaseId) -> Result<Erasure> {
        let tombstone = self.tombstone(tenant, id);
        let mut transaction = self.0.database.lock(tenant).await?;
        let on = &mut *transaction;
        let mut removed =
            BTreeMap::from([("search_index".into(), self.unindex(tenant, id, on).await?)]);
        remove_copies(tenant, id, &mut removed, on).await?;
        removed.insert("previews".into(), empty_previews(tenant, id, on).await?);
        strip_case(tenant, id, on).await?;
        bury(&tombstone, on).await?;
        transaction.commit().await?;
        // Until that commit a run could still begin, and read what it removed.
        let mut transaction = self.0.database.lock(tenant).await?;
        remove_copies(tenant, id, &mut removed, &mut transaction).await?;
        transaction.commit().await?;
        self.empty_log().await?;
        Ok(Erasure { tombstone, removed })
    }

    /// SQLite's log still holds the old pages until it is truncated, which readers can delay.
    async fn empty_log(&self) -> Result<()> {
        if self.0.database.is_postgres() {
            return Ok(());
        }
        for _ in 0..50 {
            if sql!("PRAGMA wal_checkpoint(TRUNCATE)").number(self.everyone()).await? == 0 {
                return Ok(());
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        Err(Error::Conflict(
            "a reader keeps the database's log in use; erase the case again".into(),
        ))
    }

    /// After a restore, the cases that these tombstones name and that the database holds unerased.
    /// A tombstone whose case it does not hold is stored, to keep a later import out.
    pub async fn unerased(&self, tombstones: &[Tombstone]) -> Result<Vec<(Tenant, CaseId)>> {
        let mut unknown: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for tombstone @ Tombstone { tenant, case_hash, .. } in tombstones {
            if !is_buried(tombstone, self.of(tenant)).await? {
                unknown.entry(tenant).or_default().insert(case_hash, tombstone);
            }
        }
        let mut found = Vec::new();
        for (tenant, mut tombstones) in unknown {
            let all = sql!("SELECT case_id FROM cases WHERE tenant_id = $1", tenant);
            for id in all.all(self.of(tenant)).await?.iter().filter_map(|row| row.parse(0).ok()) {
                let buried = tombstones.remove(&self.tombstone(tenant, &id).case_hash);
                found.extend(buried.map(|_| (tenant.clone(), id)));
            }
            for tombstone in tombstones.into_values() {
                bury(tombstone, self.of(tenant)).await?;
            }
        }
        Ok(found)
    }

    pub async fn check_not_erased(&self, tenant: &Tenant, id: &CaseId) -> Result<()> {
        self.refuse_erased(tenant, id, self.of(tenant)).await
    }

    pub(crate) async fn refuse_erased(
        &self,
        tenant: &Tenant,
        id: &CaseId,
        on: impl Target,
    ) -> Result<()> {
        match is_buried(&self.tombstone(tenant, id), on).await? {
            true => Err(Error::Conflict(format!("case {id} was erased, and takes no new text"))),
            false => Ok(()),
        }
    }
}

/// Adds to `removed` how many rows went from each table.
async fn remove_copies(
    tenant: &Tenant,
    id: &CaseId,
    removed: &mut BTreeMap<String, u64>,
    on: &mut AnyConnection,
) -> Result<()> {
    // A run under way may have read what is being erased, so its result must not land.
    sql!(
        "UPDATE runs SET fence = fence + 1, lease_until = 0, sealed_order = $3,
            status = CASE WHEN kind LIKE 'POST%' THEN 'abandoned' ELSE 'cancelled' END
         WHERE tenant_id = $1 AND case_id = $2
         AND status IN ('queued', 'running', 'set_aside', 'abandoned')",
        tenant,
        id,
        Vec::new()
    )
    .run(&mut *on)
    .await?;
    for (table, rows) in COPIES {
        let delete = AssertSqlSafe(format!("DELETE FROM {table} WHERE {rows}"));
        *removed.entry(table.into()).or_default() +=
            Statement::new(delete, cells![tenant, id]).run(&mut *on).await?;
    }
    Ok(())
}

async fn is_buried(tombstone: &Tombstone, on: impl Target) -> Result<bool> {
    let Tombstone { tenant, case_hash, .. } = tombstone;
    let count = sql!(
        "SELECT COUNT(*) FROM tombstones WHERE tenant_id = $1 AND case_hash = $2",
        tenant,
        case_hash
    );
    Ok(count.number(on).await? > 0)
}

async fn bury(
    Tombstone { tenant, case_hash, erased_at }: &Tombstone,
    on: impl Target,
) -> Result<()> {
    let insert = sql!(
        "INSERT INTO tombstones VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        tenant,
        case_hash,
        *erased_at
    );
    insert.run(on).await.map(drop)
}

async fn strip_case(tenant: &Tenant, id: &CaseId, on: &mut AnyConnection) -> Result<()> {
    let find = sql!("SELECT body FROM cases WHERE tenant_id = $1 AND case_id = $2", tenant, id);
    let Some(mut case) = find.bodies::<Case>(&mut *on).await?.pop() else { return Ok(()) };
    case.listed.clear();
    case.facts.other.clear();
    case.erased = true;
    let body = json(&case)?;
    let update = sql!(
        "UPDATE cases SET version = version + 1, digest = $3, body = $4
         WHERE tenant_id = $1 AND case_id = $2 RETURNING version",
        tenant,
        id,
        Digest::of(&body),
        body
    );
    let version = update.first(&mut *on).await?.ok_or(sqlx::Error::RowNotFound)?.count(0)?;
    queue::reset(tenant, id, version, QueueState::Erased, on).await
}

async fn empty_previews(tenant: &Tenant, case: &CaseId, on: &mut AnyConnection) -> Result<u64> {
    let all = sql!("SELECT body FROM actions WHERE tenant_id = $1 AND case_id = $2", tenant, case);
    let mut emptied = 0;
    for proposal in all.bodies(&mut *on).await? {
        emptied += empty_preview(tenant, proposal, on).await?;
    }
    Ok(emptied)
}

/// Keeps that an action happened, and removes what it said and to whom. A `due_at` of 0 marks a
/// closed action as emptied.
pub(crate) async fn empty_preview(
    tenant: &Tenant,
    mut proposal: Proposal,
    on: &mut AnyConnection,
) -> Result<u64> {
    let preview = &mut proposal.preview;
    (proposal.arguments, preview.recipient, preview.subject, preview.body) =
        (None, None, None, None);
    let ended = sql!(
        "SELECT outcome FROM actions WHERE tenant_id = $1 AND action_id = $2",
        tenant,
        proposal.action_id
    );
    let ended = ended.bodies::<Option<Settlement>>(&mut *on).await?.pop().flatten();
    let update = sql!(
        "UPDATE actions SET body = $3, outcome = $4,
            due_at = CASE WHEN status = 'executing' THEN due_at ELSE 0 END,
            status = CASE WHEN status = 'pending_approval' THEN 'stale' ELSE status END
         WHERE tenant_id = $1 AND action_id = $2",
        tenant,
        proposal.action_id,
        json(&proposal)?,
        json(&ended.map(|why| Settlement { detail: String::new(), ..why }))?
    );
    update.run(on).await
}
