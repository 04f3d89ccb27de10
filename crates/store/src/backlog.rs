//! Runs that wait for a worker, and those that a worker has lost.
//!
//! A broker carries tickets, and may repeat or lose them. Only the run's row says who may work.

use caseops_authority::Tenant;
use caseops_claims::CaseId;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{
    Records, Result, RunKey, Store, Unfinished,
    journal::{Gate, Passage, Write},
    outbox::MAX_REFUSALS,
    sql::{Row, cells, sql},
};

/// Tells a worker to look at a run. It grants nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub tenant: Tenant,
    pub run_id: Uuid,
    /// Makes each offer of a run, after each attempt at it, a new one.
    pub fence: u32,
}

/// A worker's turn at a run.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub tenant: Tenant,
    pub run_id: Uuid,
    pub fence: u32,
    /// Counts the turns since the run was accepted or retried by a person, from 1.
    pub tries: u32,
    pub case: Option<CaseId>,
    pub idempotency_key: String,
    pub created_at: DateTime<Utc>,
}

/// What a ticket's holder finds.
pub enum Taking<O> {
    /// The run is this worker's. Its order may fail to open.
    Mine(Attempt, Result<O>),
    /// A live worker has it.
    Busy,
    /// There is nothing to do for it now.
    Void,
}

/// Work that has been accepted and is not done.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub queued_runs: u32,
    pub set_aside_runs: u32,
    pub waiting_events: u32,
    pub set_aside_events: u32,
}

/// A run's row, as whoever might take it over needs it.
pub(crate) struct Found {
    pub run_id: Uuid,
    pub status: String,
    pub request_hash: String,
    pub result: Option<String>,
    next: Attempt,
    lease_until: DateTime<Utc>,
    worker_lives_until: DateTime<Utc>,
    sealed_order: Vec<u8>,
}

macro_rules! find_run {
    ($condition:literal) => {
        concat!(
            "SELECT run_id, status, request_hash, result, tenant_id, fence, tries, case_id,
                idempotency_key, created_at, lease_until, sealed_order,
                COALESCE((SELECT alive_until FROM workers w WHERE w.worker_id = r.worker_id), 0)
             FROM runs r WHERE ",
            $condition
        )
    };
}

impl Found {
    fn read(row: &Row) -> Result<Self> {
        let next = Attempt {
            run_id: row.parse(0)?,
            tenant: row.parse(4)?,
            fence: row.count(5)? + 1,
            tries: row.count(6)? + 1,
            case: row.optional(7)?,
            idempotency_key: row.text(8)?,
            created_at: row.time(9)?,
        };
        Ok(Self {
            run_id: next.run_id,
            status: row.text(1)?,
            request_hash: row.text(2)?,
            result: row.optional(3)?,
            next,
            lease_until: row.time(10)?,
            sealed_order: row.bytes(11)?,
            worker_lives_until: row.time(12)?,
        })
    }
}

impl Store {
    /// Takes up the run that a ticket names, until `until`.
    pub async fn take_run<O: DeserializeOwned>(
        &self,
        Ticket { tenant, run_id, .. }: &Ticket,
        until: DateTime<Utc>,
    ) -> Result<Taking<O>> {
        let find = sql!(find_run!("run_id = $2 AND tenant_id || '' = $1"), tenant, *run_id);
        let Some(row) = find.first(self.of(tenant)).await? else { return Ok(Taking::Void) };
        let found = Found::read(&row)?;
        match found.status.parse() {
            Ok(Unfinished::Queued) if found.lease_until <= Utc::now() => {}
            Ok(Unfinished::Running) if !found.sealed_order.is_empty() => {}
            _ => return Ok(Taking::Void),
        }
        Ok(match self.take(&found, until).await? {
            Some(attempt) => {
                Taking::Mine(attempt, self.0.vault.open(tenant, run_id, found.sealed_order))
            }
            None => Taking::Busy,
        })
    }

    pub(crate) async fn under_key(&self, key: &RunKey) -> Result<Option<Found>> {
        let text = find_run!("tenant_id = $1 AND kind = $2 AND idempotency_key = $3");
        let find = sql!(text, &key.tenant, key.kind, &key.idempotency_key);
        find.first(self.of(&key.tenant)).await?.as_ref().map(Found::read).transpose()
    }

    /// Raises the fence of a run that nobody holds, after which no earlier worker's result lands.
    pub(crate) async fn take(
        &self,
        found: &Found,
        until: DateTime<Utc>,
    ) -> Result<Option<Attempt>> {
        if found.status == "running" && Utc::now() < found.lease_until.min(found.worker_lives_until)
        {
            return Ok(None);
        }
        let Attempt { run_id, fence, .. } = found.next;
        let gate = Gate::Changes(
            "UPDATE runs SET fence = $2, worker_id = $3, lease_until = $4, status = 'running',
                tries = tries + 1
             WHERE run_id = $1 AND fence = $2 - 1 AND result = ''",
            cells![run_id, fence, self.0.journal.worker, until],
        );
        let passage = self.commit(Write { gate, ..Write::default() }).await?;
        Ok((passage == Passage::Written).then(|| found.next.clone()))
    }

    /// Ends an attempt that gave no result. The run may start again at `again`, or with `None` is
    /// set aside. Nothing is written if the run has meanwhile been taken over or cancelled.
    pub async fn fail_run(
        &self,
        attempt: &Attempt,
        why: &str,
        again: Option<DateTime<Utc>>,
        records: Records,
    ) -> Result<()> {
        let Attempt { tenant, run_id, fence, .. } = attempt;
        let status = if again.is_some() { Unfinished::Queued } else { Unfinished::SetAside };
        let gate = Gate::Changes(
            "UPDATE runs SET status = $3, lease_until = $4, failure = $5
             WHERE run_id = $1 AND fence = $2 AND result = ''",
            cells![*run_id, *fence, status.to_string(), again.unwrap_or_default(), why],
        );
        self.commit(records.write(gate, tenant, *run_id, *fence)?).await.map(drop)
    }

    /// Tickets for the runs that may start now, among each tenant's first `window`. So a tenant's
    /// flood waits here, and not in front of the others at the broker. Single runs precede batches.
    pub async fn due_runs(&self, window: u32) -> Result<Vec<Ticket>> {
        let waiting = sql!(
            "SELECT tenant_id FROM tenants t WHERE (SELECT run_id FROM runs r WHERE status = 'queued'
                AND r.tenant_id = t.tenant_id ORDER BY batch_id, run_id LIMIT 1) IS NOT NULL"
        );
        let (mut tickets, now) = (Vec::new(), Utc::now());
        for row in waiting.all(self.everyone()).await? {
            let tenant: Tenant = row.parse(0)?;
            let first = sql!(
                "SELECT run_id, fence, lease_until FROM runs WHERE status = 'queued' AND tenant_id = $1
                 ORDER BY batch_id, run_id LIMIT $2",
                &tenant,
                window
            );
            for row in first.all(self.of(&tenant)).await? {
                if row.time(2)? <= now {
                    let (run_id, fence) = (row.parse(0)?, row.count(1)?);
                    tickets.push(Ticket { tenant: tenant.clone(), run_id, fence });
                }
            }
        }
        Ok(tickets)
    }

    /// Ends when this process has queued a run since it was last awaited.
    pub async fn newly_queued(&self) {
        self.0.queued.notified().await;
    }

    /// Queues the runs whose worker has died or overstayed. What has no order of its own, such as a
    /// step of another run, is marked as abandoned until it is asked for again.
    pub async fn recover_runs(&self) -> Result<u64> {
        macro_rules! lost {
            ($action:literal) => {
                concat!(
                    $action,
                    " WHERE status = 'running' AND (lease_until < $1 OR (worker_id <> $2 AND NOT EXISTS
                        (SELECT 1 FROM workers w WHERE w.worker_id = runs.worker_id AND alive_until > $1)))"
                )
            };
        }
        let (now, own) = (Utc::now(), self.0.journal.worker);
        // Read first, since on SQLite even an idle write would wait for every import.
        if sql!(lost!("SELECT COUNT(*) FROM runs"), now, own).number(self.everyone()).await? == 0 {
            return Ok(0);
        }
        let text = lost!(
            "UPDATE runs SET lease_until = 0,
                status = CASE WHEN length(sealed_order) > 0 THEN 'queued' ELSE 'abandoned' END"
        );
        sql!(text, now, own).run(self.everyone()).await
    }

    /// Cancels what is unfinished of a run or a batch, and gives the ids under which tools may still
    /// be called for it.
    pub async fn cancel_runs(&self, tenant: &Tenant, run_or_batch: Uuid) -> Result<Vec<Uuid>> {
        let (mut live, mut more) = (Vec::new(), true);
        while std::mem::take(&mut more) {
            for status in [Unfinished::Queued, Unfinished::Running, Unfinished::SetAside] {
                for column in ["run_id", "batch_id"] {
                    // A step has no order of its own, and ends only with its run.
                    let chosen =
                        format!("status = '{status}' AND {column} = $2 AND sealed_order <> $3");
                    for row in self.cancel_some(tenant, run_or_batch, &chosen).await? {
                        live.extend((row.time(1)? > Utc::now()).then_some(row.parse::<Uuid>(0)?));
                        more = true;
                    }
                }
            }
        }
        let steps =
            "status = 'running' AND substr(idempotency_key, 1, 36) = $2 AND sealed_order = $3";
        for run in live.clone() {
            for row in self.cancel_some(tenant, run, steps).await? {
                live.push(row.parse(0)?);
            }
        }
        Ok(live)
    }

    /// A thousand at a time, since a worker must never wait long for a run's row.
    async fn cancel_some(&self, tenant: &Tenant, id: Uuid, chosen: &str) -> Result<Vec<Row>> {
        let text = format!(
            "UPDATE runs SET status = 'cancelled', fence = fence + 1, sealed_order = $3
             WHERE result = '' AND run_id IN
                (SELECT run_id FROM runs WHERE tenant_id = $1 AND {chosen} LIMIT 1000)
             RETURNING run_id, lease_until"
        );
        sql!(sqlx::AssertSqlSafe(text), tenant, id, Vec::new()).all(self.of(tenant)).await
    }

    /// Queues the set-aside runs of one run, one batch or the whole tenant, and says how many.
    pub async fn retry_runs(&self, tenant: &Tenant, run_or_batch: Option<Uuid>) -> Result<u64> {
        let update = sql!(
            "UPDATE runs SET status = 'queued', lease_until = 0, tries = 0
             WHERE status = 'set_aside' AND tenant_id = $1 AND $2 IN ('', run_id, batch_id)",
            tenant,
            run_or_batch.map(String::from).unwrap_or_default()
        );
        let queued = update.run(self.of(tenant)).await?;
        self.0.queued.notify_one();
        Ok(queued)
    }

    /// Of one tenant, or of all.
    pub async fn backlog(&self, of: Option<&Tenant>) -> Result<Backlog> {
        let counts = sql!(
            "SELECT (SELECT COUNT(*) FROM runs WHERE status = 'queued' AND $1 IN ('', tenant_id)),
                (SELECT COUNT(*) FROM runs WHERE status = 'set_aside' AND $1 IN ('', tenant_id)),
                COUNT(*), COUNT(CASE WHEN refusals >= $2 THEN 1 END)
             FROM outbox_events WHERE $1 IN ('', tenant_id)",
            of.map_or("", Tenant::as_str),
            MAX_REFUSALS
        );
        let row = counts.first(of.map_or(self.everyone(), |tenant| self.of(tenant))).await?;
        let row = row.ok_or(sqlx::Error::RowNotFound)?;
        Ok(Backlog {
            queued_runs: row.count(0)?,
            set_aside_runs: row.count(1)?,
            waiting_events: row.count(2)? - row.count(3)?,
            set_aside_events: row.count(3)?,
        })
    }
}
