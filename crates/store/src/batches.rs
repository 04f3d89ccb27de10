//! Batches: one queued run for each of many cases, accepted in one commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use caseops_authority::Tenant;
use caseops_claims::CaseId;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};
use uuid::Uuid;

use crate::{
    Error, Lease, Result, Store, StoredRun,
    runs::select_runs,
    sql::{Cell, Insert, ROWS_AT_ONCE, Statement, cells, placeholders, sql},
};

const RUNS: Insert = Insert("INSERT INTO runs", "");

/// The cases of a batch.
#[derive(Debug)]
pub enum Selection {
    These(BTreeSet<CaseId>),
    /// Every case that has not been erased. With `resume`, an unfinished batch of this kind by the
    /// same credential goes on instead, and takes in the cases that are new or have changed.
    All {
        resume: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    pub batch_id: Uuid,
    pub created_at: DateTime<Utc>,
    pub total: u32,
    /// How many of its runs are queued or running.
    pub under_way: u32,
    /// How many have each status.
    pub statuses: BTreeMap<String, u32>,
}

impl Store {
    /// `run` makes the run for a case, from its idempotency key and the case's version.
    pub async fn queue_batch(
        &self,
        tenant: &Tenant,
        credential: &str,
        id: Uuid,
        selection: &Selection,
        run: impl Fn(CaseId, String, u32) -> Result<Lease>,
    ) -> Result<Uuid> {
        let mut transaction = self.0.database.lock(tenant).await?;
        let batch = open(tenant, credential, id, selection, &mut transaction).await?;
        let mut difference = compare(tenant, batch, selection, &mut transaction).await?;
        while !difference.outdated.is_empty() {
            // Outside the transaction, since a worker must never wait long for a run's row.
            transaction.commit().await?;
            for runs in difference.outdated.chunks(ROWS_AT_ONCE) {
                self.dismiss(tenant, runs).await?;
            }
            transaction = self.0.database.lock(tenant).await?;
            difference = compare(tenant, batch, selection, &mut transaction).await?;
        }
        for chunk in difference.lacking.chunks(ROWS_AT_ONCE) {
            let row = |(case, key, version): &(CaseId, String, u32)| {
                Ok(self.queued_row(&run(case.clone(), key.clone(), *version)?, Some(batch)))
            };
            RUNS.rows(chunk.iter().map(row).collect::<Result<_>>()?, &mut transaction).await?;
        }
        transaction.commit().await?;
        self.retry_runs(tenant, Some(batch)).await?;
        Ok(batch)
    }

    /// Takes runs out of their batch, and cancels those that wait.
    async fn dismiss(&self, tenant: &Tenant, runs: &[String]) -> Result<()> {
        let waits = "status IN ('queued', 'set_aside')";
        let text = format!(
            "UPDATE runs SET batch_id = '', fence = fence + CASE WHEN {waits} THEN 1 ELSE 0 END,
                sealed_order = CASE WHEN {waits} THEN $1 ELSE sealed_order END,
                status = CASE WHEN {waits} THEN 'cancelled' ELSE status END
             WHERE run_id IN {}",
            placeholders(2, runs.len())
        );
        let values = cells![Vec::new()].into_iter().chain(runs.iter().map(Cell::from));
        Statement::new(AssertSqlSafe(text), values).run(self.of(tenant)).await.map(drop)
    }

    /// When a batch was made, if there is one with this id.
    pub async fn batch_created(&self, tenant: &Tenant, id: Uuid) -> Result<Option<DateTime<Utc>>> {
        let find = sql!(
            "SELECT created_at FROM batches WHERE tenant_id = $1 AND batch_id = $2",
            tenant,
            id
        );
        find.first(self.of(tenant)).await?.map(|row| row.time(0)).transpose()
    }

    pub async fn batch(&self, tenant: &Tenant, batch_id: Uuid) -> Result<Option<Batch>> {
        let Some(created_at) = self.batch_created(tenant, batch_id).await? else { return Ok(None) };
        let counts = sql!(
            "SELECT status, COUNT(*) FROM runs
             WHERE tenant_id = $1 AND batch_id = $2 AND batch_id <> '' GROUP BY status",
            tenant,
            batch_id
        );
        let counts = counts.all(self.of(tenant)).await?;
        let statuses: BTreeMap<_, _> =
            counts.iter().map(|row| Ok((row.text(0)?, row.count(1)?))).collect::<Result<_>>()?;
        let under_way = ["queued", "running"].iter().filter_map(|it| statuses.get(*it)).sum();
        let total = statuses.values().sum();
        Ok(Some(Batch { batch_id, created_at, total, under_way, statuses }))
    }

    /// Newest first.
    pub async fn batches(
        &self,
        tenant: &Tenant,
        before: Option<Uuid>,
        limit: u32,
    ) -> Result<Vec<Batch>> {
        let page = sql!(
            "SELECT batch_id FROM batches WHERE tenant_id = $1 AND batch_id < $2
             ORDER BY batch_id DESC LIMIT $3",
            tenant,
            before.unwrap_or(Uuid::max()),
            limit
        );
        let mut batches = Vec::new();
        for row in page.all(self.of(tenant)).await? {
            batches.extend(self.batch(tenant, row.parse(0)?).await?);
        }
        Ok(batches)
    }

    /// In the order of their cases, after this case.
    pub async fn batch_runs(
        &self,
        tenant: &Tenant,
        batch: Uuid,
        after: &str,
        limit: u32,
    ) -> Result<Vec<StoredRun>> {
        let text = select_runs!(
            ", result FROM runs WHERE tenant_id = $1 AND batch_id = $2 AND batch_id <> ''
             AND case_id > $3 ORDER BY case_id LIMIT $4"
        );
        let page = sql!(text, tenant, batch, after, limit).all(self.of(tenant)).await?;
        page.iter().map(StoredRun::read).collect()
    }
}

/// How a batch differs from its selection as that now stands.
struct Difference {
    /// Each case that has no run, with that run's idempotency key and the case's version.
    lacking: Vec<(CaseId, String, u32)>,
    /// The runs of cases that have changed since.
    outdated: Vec<String>,
}

async fn compare(
    tenant: &Tenant,
    batch: Uuid,
    selection: &Selection,
    on: &mut AnyConnection,
) -> Result<Difference> {
    let members = sql!(
        "SELECT idempotency_key, run_id FROM runs
         WHERE tenant_id = $1 AND batch_id = $2 AND batch_id <> ''",
        tenant,
        batch
    );
    let members = members.all(&mut *on).await?.into_iter();
    let mut members: HashMap<_, _> =
        members.map(|row| Ok((row.text(0)?, row.text(1)?))).collect::<Result<_>>()?;
    // A new rulebook version can change a verdict as a new document can.
    let books = sql!("SELECT COUNT(*) FROM rulebooks WHERE tenant_id = $1", tenant);
    let books = books.number(&mut *on).await?;
    let mut lacking = Vec::new();
    for (case, version) in select(tenant, selection, on).await? {
        let key = format!("{batch} {case} {version} {books}");
        if members.remove(&key).is_none() {
            lacking.push((case, key, version));
        }
    }
    Ok(Difference { lacking, outdated: members.into_values().collect() })
}

/// Each case and its version, in the order in which the batch is listed and worked.
async fn select(
    tenant: &Tenant,
    selection: &Selection,
    on: &mut AnyConnection,
) -> Result<Vec<(CaseId, u32)>> {
    let mut rows = Vec::new();
    match selection {
        Selection::All { .. } => {
            let all = sql!(
                "SELECT case_id, version FROM queue WHERE tenant_id = $1 AND state <> 'erased'
                 ORDER BY case_id",
                tenant
            );
            rows = all.all(on).await?;
        }
        Selection::These(cases) => {
            for case in cases {
                let one = sql!(
                    "SELECT case_id, version FROM cases WHERE tenant_id = $1 AND case_id = $2",
                    tenant,
                    case
                );
                let missing = || Error::Conflict(format!("there is no case {case}"));
                rows.push(one.first(&mut *on).await?.ok_or_else(missing)?);
            }
        }
    }
    rows.iter().map(|row| Ok((row.parse(0)?, row.count(1)?))).collect()
}

/// The batch to continue, or else the one with this id.
async fn open(
    tenant: &Tenant,
    credential: &str,
    batch: Uuid,
    selection: &Selection,
    on: &mut AnyConnection,
) -> Result<Uuid> {
    if let Selection::All { resume: true } = selection {
        let unfinished = sql!(
            "SELECT batch_id FROM batches WHERE tenant_id = $1 AND credential = $2 AND whole = 1
             AND batch_id IN (SELECT batch_id FROM runs WHERE status = 'queued' AND tenant_id = $1
                UNION SELECT batch_id FROM runs WHERE status = 'running' AND tenant_id = $1)
             ORDER BY batch_id DESC LIMIT 1",
            tenant,
            credential
        );
        if let Some(row) = unfinished.first(&mut *on).await? {
            return row.parse(0);
        }
    }
    let whole = matches!(selection, Selection::All { .. });
    sql!(
        "INSERT INTO batches VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        batch,
        tenant,
        credential,
        whole,
        Utc::now()
    )
    .run(on)
    .await?;
    Ok(batch)
}
