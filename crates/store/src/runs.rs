//! Runs, and the idempotency of every request that has a key.
//!
//! A run's row is the truth. Its worker holds it while alive and within its lease; whoever takes it
//! over raises its fence, and the old worker's result no longer lands.

use caseops_authority::{Digest, Tenant};
use caseops_claims::CaseId;
use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{
    Records, Result, Store,
    journal::{Gate, Passage, Write},
    sql::{Cell, Row, cells, json, sql},
};

/// What makes two requests the same.
#[derive(Clone, Debug)]
pub struct RunKey {
    pub tenant: Tenant,
    /// The endpoint.
    pub kind: &'static str,
    pub idempotency_key: String,
    pub case: Option<CaseId>,
    pub request: Digest,
}

/// This worker's hold on a run.
#[derive(Clone, Debug)]
pub struct Lease {
    pub key: RunKey,
    pub run_id: Uuid,
    /// Counts the attempts, from 1.
    pub fence: u32,
    pub created_at: DateTime<Utc>,
    pub until: DateTime<Utc>,
}

/// What a request finds under its key.
#[derive(Debug)]
pub enum Opening {
    Mine(Lease),
    Finished(String),
    /// A live worker has it.
    Busy,
    /// The key was used for another request.
    Reused,
}

/// A run in a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunLine {
    pub run_id: Uuid,
    pub kind: String,
    pub case_id: CaseId,
    pub status: String,
    pub created_at: DateTime<Utc>,
}

#[derive(Debug)]
pub struct StoredRun {
    pub line: RunLine,
    /// JSON, once it has finished.
    pub result: Option<String>,
}

const RUNNING: &str = "running";

impl Lease {
    /// The hold that a request would have if it were the first with its key.
    pub fn first(key: RunKey, until: DateTime<Utc>) -> Self {
        Self {
            key,
            run_id: Uuid::now_v7(),
            fence: 1,
            created_at: Utc::now().trunc_subsecs(6),
            until,
        }
    }

    pub fn is_resumed(&self) -> bool {
        self.fence > 1
    }

    fn write(&self, gate: Gate, records: Records) -> Result<Write> {
        let Records { tasks, events, audit, ended, verdict } = records;
        let queue = verdict.iter().map(|it| it.row(&self.key.tenant)).collect::<Result<_>>()?;
        let task = |(id, body)| cells![self.run_id, id, &self.key.tenant, self.fence, body];
        let event = |e: &crate::Event| Ok(cells![e.id, &e.tenantid, e.correlationid, json(e)?]);
        let tasks = tasks.into_iter().map(task).collect();
        let events = events.iter().map(event).collect::<Result<_>>()?;
        Ok(Write { gate, tasks, events, audit, ended, queue, served: Vec::new() })
    }
}

impl Store {
    /// Claims the key. `records` are written with the claim only if this is its first use.
    pub async fn open_run(&self, lease: &Lease, records: Records) -> Result<Opening> {
        let gate = Gate::NewRun(self.run_row(lease, RUNNING, String::new()));
        match self.commit(lease.write(gate, records)?).await? {
            Passage::Written => Ok(Opening::Mine(lease.clone())),
            Passage::Lost | Passage::Short(_) => self.reopen_run(lease).await,
        }
    }

    /// Looks at a key that is taken, and takes its run over if nobody holds it any more.
    async fn reopen_run(&self, wanted: &Lease) -> Result<Opening> {
        let (key, now) = (&wanted.key, Utc::now());
        let find = sql!(
            "SELECT run_id, fence, request_hash, result, created_at, lease_until,
                COALESCE((SELECT alive_until FROM workers w WHERE w.worker_id = r.worker_id), 0)
             FROM runs r WHERE tenant_id = $1 AND kind = $2 AND idempotency_key = $3",
            &key.tenant,
            key.kind,
            &key.idempotency_key
        );
        let Some(row) = find.first(self.pool()).await? else { return Ok(Opening::Busy) };
        if row.text(2)? != self.request_hash(key) {
            return Ok(Opening::Reused);
        }
        if let Some(result) = Some(row.text(3)?).filter(|result| !result.is_empty()) {
            return Ok(Opening::Finished(result));
        }
        if now < row.time(5)?.min(row.time(6)?) {
            return Ok(Opening::Busy);
        }
        let (run_id, fence, created_at) = (row.parse(0)?, row.count(1)? + 1, row.time(4)?);
        let take = sql!(
            "UPDATE runs SET fence = $3, worker_id = $4, lease_until = $5
             WHERE tenant_id = $1 AND run_id = $2 AND fence = $3 - 1 AND result = ''",
            &key.tenant,
            run_id,
            fence,
            self.0.journal.worker,
            wanted.until
        );
        Ok(match take.run(self.pool()).await? {
            0 => Opening::Busy,
            _ => Opening::Mine(Lease { run_id, fence, created_at, ..wanted.clone() }),
        })
    }

    /// Queues a run's progress at once, so that a later attempt can build on it.
    pub fn save_progress(
        &self,
        lease: &Lease,
        records: Records,
    ) -> impl Future<Output = Result<()>> + use<> {
        let saving = lease.write(Gate::Open, records).map(|write| self.commit(write));
        async { saving?.await.map(drop) }
    }

    /// False if another worker has taken the run over, and then nothing is written.
    pub async fn finish_run(
        &self,
        lease: &Lease,
        status: &str,
        result: String,
        records: Records,
    ) -> Result<bool> {
        let gate = Gate::OwnRun(self.run_row(lease, status, result));
        Ok(self.commit(lease.write(gate, records)?).await? == Passage::Written)
    }

    /// Lets the next request with this key take the run over at once.
    pub async fn abandon_run(&self, lease: &Lease) -> Result<()> {
        let update = sql!(
            "UPDATE runs SET lease_until = 0 WHERE tenant_id = $1 AND run_id = $2 AND fence = $3",
            &lease.key.tenant,
            lease.run_id,
            lease.fence
        );
        update.run(self.pool()).await.map(drop)
    }

    /// Frees the key of a request that was refused and did nothing.
    pub async fn forget_run(&self, lease: &Lease) -> Result<()> {
        let delete = sql!(
            "DELETE FROM runs WHERE tenant_id = $1 AND run_id = $2 AND fence = $3 AND result = ''",
            &lease.key.tenant,
            lease.run_id,
            lease.fence
        );
        delete.run(self.pool()).await.map(drop)
    }

    pub async fn tasks<T: DeserializeOwned>(&self, tenant: &Tenant, run: Uuid) -> Result<Vec<T>> {
        sql!("SELECT body FROM delegated_tasks WHERE run_id = $2 AND tenant_id = $1", tenant, run)
            .bodies(self.pool())
            .await
    }

    /// An investigation of any kind. Other requests' rows have a kind that starts with `POST`.
    pub async fn run(&self, tenant: &Tenant, id: Uuid) -> Result<Option<StoredRun>> {
        let find = sql!(
            "SELECT run_id, kind, case_id, status, created_at, result FROM runs
             WHERE tenant_id = $1 AND run_id = $2 AND kind NOT LIKE 'POST%'",
            tenant,
            id
        );
        let stored = |row: Row| {
            Ok(StoredRun {
                line: line(&row)?,
                result: Some(row.text(5)?).filter(|r| !r.is_empty()),
            })
        };
        find.first(self.pool()).await?.map(stored).transpose()
    }

    /// Investigations, newest first.
    pub async fn runs(
        &self,
        tenant: &Tenant,
        case: Option<&CaseId>,
        before: Option<Uuid>,
        limit: u32,
    ) -> Result<Vec<RunLine>> {
        macro_rules! page {
            ($narrow:literal) => {
                concat!(
                    "SELECT run_id, kind, case_id, status, created_at FROM runs WHERE tenant_id = $1 ",
                    $narrow,
                    " AND run_id < $2 AND kind NOT LIKE 'POST%' ORDER BY run_id DESC LIMIT $3"
                )
            };
        }
        let before = before.unwrap_or(Uuid::max());
        let page = match case {
            Some(case) => sql!(page!("AND case_id = $4"), tenant, before, limit, case),
            None => sql!(page!(""), tenant, before, limit),
        };
        page.all(self.pool()).await?.iter().map(line).collect()
    }

    fn run_row(&self, lease: &Lease, status: &str, result: String) -> Vec<Cell> {
        let Lease { key, run_id, fence, created_at, until } = lease;
        cells![
            *run_id,
            *fence,
            &key.tenant,
            key.kind,
            &key.idempotency_key,
            crate::documents::owner(key.case.as_ref()),
            self.request_hash(key),
            self.0.journal.worker,
            *until,
            status,
            result,
            *created_at
        ]
    }

    fn request_hash(&self, key: &RunKey) -> String {
        self.0.pseudonyms.of(&key.tenant, key.request.as_bytes())
    }
}

fn line(row: &Row) -> Result<RunLine> {
    Ok(RunLine {
        run_id: row.parse(0)?,
        kind: row.text(1)?,
        case_id: row.parse(2)?,
        status: row.text(3)?,
        created_at: row.time(4)?,
    })
}
