//! Runs, and the idempotency of every request that has a key.
//!
//! A run's row is the truth. Its worker holds it while alive and within its lease; whoever takes it
//! over raises its fence, and the old worker's result no longer lands.

use caseops_authority::{Digest, Tenant};
use caseops_claims::CaseId;
use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use crate::{
    Attempt, Event, Records, Result, Store,
    journal::{Gate, Passage, Write},
    sql::{Cell, Row, Statement, cells, sql},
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
    /// What another worker would need to finish it. Empty for what only its sender can repeat.
    sealed_order: Vec<u8>,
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
    Cancelled,
}

/// A run in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunLine {
    pub run_id: Uuid,
    pub kind: String,
    pub case_id: CaseId,
    /// `queued`, `running`, `set_aside`, `cancelled` or `abandoned`, or else its result's status.
    pub status: String,
    /// How often a worker has taken it up.
    pub attempt_count: u32,
    /// Why its last attempt gave no result.
    pub failure: Option<String>,
    pub batch_id: Option<Uuid>,
    pub created_at: DateTime<Utc>,
}

/// Where a run stands while it can still get a result.
#[derive(
    Clone, Copy, Debug, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unfinished {
    Queued,
    Running,
    /// It kept failing, and waits for a person to retry it.
    SetAside,
}

/// Each field that is given narrows a list of runs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct RunFilter {
    pub case_id: Option<CaseId>,
    pub status: Option<Unfinished>,
}

#[derive(Debug)]
pub struct StoredRun {
    pub line: RunLine,
    /// JSON, once it has finished.
    pub result: Option<String>,
}

/// The columns of a [`RunLine`].
macro_rules! select_runs {
    ($($rest:literal),+) => {
        concat!("SELECT run_id, kind, case_id, status, fence, failure, batch_id, created_at", $($rest),+)
    };
}
pub(crate) use select_runs;

impl RunLine {
    /// Whether it will change without anyone's asking.
    pub fn is_under_way(&self) -> bool {
        matches!(self.status.parse(), Ok(Unfinished::Queued | Unfinished::Running))
    }

    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            run_id: row.parse(0)?,
            kind: row.text(1)?,
            case_id: row.parse(2)?,
            status: row.text(3)?,
            attempt_count: row.count(4)?,
            failure: row.optional(5)?,
            batch_id: row.optional(6)?,
            created_at: row.time(7)?,
        })
    }
}

impl StoredRun {
    pub(crate) fn read(row: &Row) -> Result<Self> {
        Ok(Self { line: RunLine::read(row)?, result: row.optional(8)? })
    }
}

impl Lease {
    /// The hold that a request would have if it were the first with its key.
    pub fn first(key: RunKey, until: DateTime<Utc>) -> Self {
        Self {
            key,
            run_id: Uuid::now_v7(),
            fence: 1,
            created_at: Utc::now().trunc_subsecs(6),
            until,
            sealed_order: Vec::new(),
        }
    }

    /// The hold that a worker has from taking a run up.
    pub fn of(self, Attempt { run_id, fence, created_at, .. }: &Attempt) -> Self {
        Self { run_id: *run_id, fence: *fence, created_at: *created_at, ..self }
    }

    pub fn is_resumed(&self) -> bool {
        self.fence > 1
    }

    fn write(&self, gate: Gate, records: Records) -> Result<Write> {
        records.write(gate, &self.key.tenant, self.run_id, self.fence)
    }
}

impl Records {
    pub(crate) fn write(self, gate: Gate, tenant: &Tenant, run: Uuid, fence: u32) -> Result<Write> {
        let Self { tasks, events, audit, ended, verdict } = self;
        let queue = verdict.iter().map(|it| it.row(tenant)).collect::<Result<_>>()?;
        let tasks =
            tasks.into_iter().map(|(id, body)| cells![run, id, tenant, fence, body]).collect();
        let events = events.iter().map(Event::row).collect::<Result<_>>()?;
        Ok(Write { gate, tasks, events, audit, ended, queue, served: Vec::new() })
    }
}

impl Store {
    /// Lets any worker finish this run. The order carries authority, so it is sealed to the run.
    pub fn with_order(&self, lease: Lease, order: &impl Serialize) -> Result<Lease> {
        let sealed_order = self.0.vault.seal(&lease.key.tenant, &lease.run_id, order)?;
        Ok(Lease { sealed_order, ..lease })
    }

    /// Claims the key. `records` are written only for the first attempt.
    pub async fn open_run(&self, lease: &Lease, records: Records) -> Result<Opening> {
        let gate = Gate::NewRun(self.run_row(lease, Unfinished::Running, String::new(), None));
        if self.commit(lease.write(gate, records.clone())?).await? == Passage::Written {
            return Ok(Opening::Mine(lease.clone()));
        }
        let Some(found) = self.under_key(&lease.key).await? else { return Ok(Opening::Busy) };
        if found.request_hash != self.request_hash(&lease.key) {
            return Ok(Opening::Reused);
        }
        if let Some(result) = found.result {
            return Ok(Opening::Finished(result));
        }
        if found.status == "cancelled" {
            return Ok(Opening::Cancelled);
        }
        let Some(attempt) = self.take(&found, lease.until).await? else { return Ok(Opening::Busy) };
        let lease = lease.clone().of(&attempt);
        if !lease.is_resumed() {
            self.save_progress(&lease, records).await?;
        }
        Ok(Opening::Mine(lease))
    }

    /// Stores a run for a worker to take up, and gives its id: an earlier one's, if this request has
    /// been made before. `None` if the key was used for another request.
    pub async fn queue_run(&self, lease: &Lease, records: Records) -> Result<Option<Uuid>> {
        let gate = Gate::NewRun(self.queued_row(lease, None));
        if self.commit(lease.write(gate, records)?).await? == Passage::Written {
            self.0.queued.notify_one();
            return Ok(Some(lease.run_id));
        }
        let found = self.under_key(&lease.key).await?;
        Ok(found.filter(|it| it.request_hash == self.request_hash(&lease.key)).map(|it| it.run_id))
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
        let case = crate::documents::owner(lease.key.case.as_ref());
        let gate = Gate::Changes(
            "UPDATE runs SET status = $3, result = $4, case_id = $5, sealed_order = $6, failure = ''
             WHERE run_id = $1 AND fence = $2",
            cells![lease.run_id, lease.fence, status, result, case, Vec::new()],
        );
        Ok(self.commit(lease.write(gate, records)?).await? == Passage::Written)
    }

    /// Stores a run that was never claimed, with its result. False, and nothing is written, if its
    /// key is taken or its case has moved on from `version`, as an erased one has.
    pub async fn add_finished_run(
        &self,
        lease: &Lease,
        version: u32,
        status: &str,
        result: String,
        records: Records,
    ) -> Result<bool> {
        let mut values = self.run_row(lease, status, result, None);
        values.push(version.into());
        let gate = Gate::Changes(
            "INSERT INTO runs SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16
             WHERE $17 = (SELECT version FROM cases WHERE tenant_id = $3 AND case_id = $6)
             ON CONFLICT DO NOTHING",
            values,
        );
        Ok(self.commit(lease.write(gate, records)?).await? == Passage::Written)
    }

    /// Lets a worker, or the next request with this key, take the run over at once.
    pub async fn abandon_run(&self, lease: &Lease) -> Result<()> {
        let update = sql!(
            "UPDATE runs SET lease_until = 0 WHERE run_id = $2 AND tenant_id || '' = $1 AND fence = $3",
            &lease.key.tenant,
            lease.run_id,
            lease.fence
        );
        update.run(self.of(&lease.key.tenant)).await.map(drop)
    }

    /// Frees the key of a request that was refused and did nothing.
    pub async fn forget_run(&self, lease: &Lease) -> Result<()> {
        let delete = sql!(
            "DELETE FROM runs WHERE tenant_id = $1 AND run_id = $2 AND fence = $3 AND result = ''",
            &lease.key.tenant,
            lease.run_id,
            lease.fence
        );
        delete.run(self.of(&lease.key.tenant)).await.map(drop)
    }

    pub async fn tasks<T: DeserializeOwned>(&self, tenant: &Tenant, run: Uuid) -> Result<Vec<T>> {
        sql!("SELECT body FROM delegated_tasks WHERE run_id = $2 AND tenant_id = $1", tenant, run)
            .bodies(self.of(tenant))
            .await
    }

    /// A run's own tasks, or those of the step to which it left its investigators.
    pub async fn tasks_under<T: DeserializeOwned>(
        &self,
        tenant: &Tenant,
        run: Uuid,
    ) -> Result<Vec<T>> {
        let step = sql!(
            "SELECT run_id FROM runs WHERE tenant_id = $1 AND kind = 'collaboration' AND idempotency_key = $2",
            tenant,
            format!("{run}:collaboration")
        );
        let step = step.first(self.of(tenant)).await?;
        self.tasks(tenant, step.map_or(Ok(run), |row| row.parse(0))?).await
    }

    /// An investigation of any kind. Other requests' rows have a kind that starts with `POST`.
    pub async fn run(&self, tenant: &Tenant, id: Uuid) -> Result<Option<StoredRun>> {
        let text = select_runs!(
            ", result FROM runs WHERE tenant_id = $1 AND run_id = $2 AND kind NOT LIKE 'POST%'"
        );
        sql!(text, tenant, id)
            .first(self.of(tenant))
            .await?
            .as_ref()
            .map(StoredRun::read)
            .transpose()
    }

    /// Investigations, newest first.
    pub async fn runs(
        &self,
        tenant: &Tenant,
        RunFilter { case_id, status }: &RunFilter,
        before: Option<Uuid>,
        limit: u32,
    ) -> Result<Vec<RunLine>> {
        let mut values = cells![tenant, before.unwrap_or(Uuid::max()), limit];
        values.extend(case_id.as_ref().map(Cell::from));
        // These are few, so they are found by their status and sorted, and not sought among all runs.
        let few = matches!(status, Some(Unfinished::Running | Unfinished::SetAside));
        let id = if few { "run_id || ''" } else { "run_id" };
        let text = format!(
            "{} {} {} AND {id} < $2 AND kind NOT LIKE 'POST%' ORDER BY {id} DESC LIMIT $3",
            select_runs!(" FROM runs WHERE tenant_id = $1"),
            case_id.as_ref().map_or("", |_| "AND case_id = $4"),
            status.map(|status| format!("AND status = '{status}'")).unwrap_or_default(),
        );
        let page = Statement::new(AssertSqlSafe(text), values).all(self.of(tenant)).await?;
        page.iter().map(RunLine::read).collect()
    }

    pub(crate) fn queued_row(&self, lease: &Lease, batch: Option<Uuid>) -> Vec<Cell> {
        let untaken = Lease { fence: 0, until: DateTime::UNIX_EPOCH, ..lease.clone() };
        self.run_row(&untaken, Unfinished::Queued, String::new(), batch)
    }

    fn run_row(
        &self,
        lease: &Lease,
        status: impl ToString,
        result: String,
        batch: Option<Uuid>,
    ) -> Vec<Cell> {
        let Lease { key, run_id, fence, created_at, until, sealed_order } = lease;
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
            status.to_string(),
            result,
            *created_at,
            batch.map(String::from).unwrap_or_default(),
            sealed_order.clone(),
            *fence,
            ""
        ]
    }

    fn request_hash(&self, key: &RunKey) -> String {
        self.0.pseudonyms.of(&key.tenant, key.request.as_bytes())
    }
}
