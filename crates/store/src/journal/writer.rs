//! The one task of a process that owns an audit chain and commits to it.

use std::time::Duration;

use caseops_audit::{Entry, Head, SecurityEvent};
use caseops_authority::{KeyRing, Live, SigningKey};
use caseops_telemetry::metrics::{METRICS, count, labels};
use chrono::{TimeDelta, Utc};
use sqlx::{AnyConnection, Connection};
use strum::VariantArray;
use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval, timeout},
};
use uuid::Uuid;

use super::{Message, Passage, Write, batch};
use crate::{Database, Error, Result, audit, sql::sql};

const MAX_BATCH: usize = 128;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long after its last heartbeat a worker counts as alive.
const LIFE: TimeDelta = TimeDelta::seconds(4);
/// Longer than SQLite waits for its lock; this ends a wait on a server that has gone silent.
const PATIENCE: Duration = Duration::from_secs(35);

pub(super) struct Writer {
    database: Database,
    worker: Uuid,
    key: Live<SigningKey>,
    ring: Live<KeyRing>,
    /// Both are dropped on any error, and taken afresh by the next write.
    connection: Option<AnyConnection>,
    head: Option<Head>,
}

/// An attempt that failed, and whether it certainly left nothing behind.
struct Failure {
    error: Error,
    rolled_back: bool,
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), rolled_back: true }
    }
}

impl Writer {
    pub async fn start(
        database: Database,
        worker: Uuid,
        key: Live<SigningKey>,
        ring: Live<KeyRing>,
    ) -> Result<Self> {
        // Prometheus sees no increase in a series that begins at one.
        for &event in SecurityEvent::VARIANTS {
            drop(METRICS.security_events.get_or_create(&labels([("kind", event.into())])));
        }
        let mut writer = Self { database, worker, key, ring, connection: None, head: None };
        writer.beat(LIFE).await?;
        Ok(writer)
    }

    pub async fn run(mut self, mut messages: mpsc::UnboundedReceiver<Message>) {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut arrived, mut stopping) = (Vec::new(), Vec::new());
        while stopping.is_empty() {
            tokio::select! {
                count = messages.recv_many(&mut arrived, MAX_BATCH) => if count == 0 { break },
                _ = heartbeat.tick() => {
                    // A database that is down is reported by the writes and the health routes.
                    let _ = timeout(PATIENCE, self.beat(LIFE)).await;
                }
            }
            let (mut writes, mut answers) = (Vec::new(), Vec::new());
            for message in arrived.drain(..) {
                match message {
                    Message::Write(write, answer) => {
                        writes.push(*write);
                        answers.push(answer);
                    }
                    Message::Stop(done) => stopping.push(done),
                }
            }
            for (answer, result) in answers.into_iter().zip(self.commit_all(&writes).await) {
                // A caller that has gone away still has its write.
                let _ = answer.send(result);
            }
        }
        if let Ok(Ok(())) = timeout(HEARTBEAT, self.beat(-LIFE)).await
            && let Some(connection) = self.connection.take()
        {
            let _ = connection.close().await;
        }
    }

    /// If a shared commit is rolled back, each write is tried alone, so that neither one bad write
    /// nor one stale connection fails them all.
    async fn commit_all(&mut self, writes: &[Write]) -> Vec<Result<Passage>> {
        if writes.is_empty() {
            return Vec::new();
        }
        let mut outage = match self.commit(writes).await {
            Ok(passages) => return passages.into_iter().map(Ok).collect(),
            Err(Failure { error, rolled_back }) => (!rolled_back).then_some(error),
        };
        let mut results = Vec::new();
        for write in writes.chunks(1) {
            if outage.is_none() {
                outage = self.beat(LIFE).await.err();
            }
            results.push(match &outage {
                Some(error) => Err(error.clone()),
                None => match self.commit(write).await {
                    Ok(mut passages) => passages.pop().ok_or(Error::Closed),
                    Err(failure) => Err(failure.error),
                },
            });
        }
        results
    }

    async fn commit(&mut self, writes: &[Write]) -> Result<Vec<Passage>, Failure> {
        let silent = || Failure { error: sqlx::Error::PoolTimedOut.into(), rolled_back: false };
        let result =
            timeout(PATIENCE, self.transact(writes)).await.unwrap_or_else(|_| Err(silent()));
        result.inspect_err(|Failure { error, .. }| tracing::warn!(%error, "a commit failed"))
    }

    async fn transact(&mut self, writes: &[Write]) -> Result<Vec<Passage>, Failure> {
        let known = self.head.take();
        let mut connection = self.connect().await?;
        let mut head = match known {
            Some(head) => head,
            None => self.lease_chain(&mut connection).await?,
        };
        let mut transaction =
            connection.begin_with(self.database.connector.begin_statement()).await?;
        let written = batch::write(writes, &mut head, &self.key.get(), &mut transaction).await?;
        transaction.commit().await.map_err(|e| Failure { error: e.into(), rolled_back: false })?;
        (self.connection, self.head) = (Some(connection), Some(head));
        written.entries.iter().for_each(observe);
        Ok(written.passages)
    }

    async fn connect(&mut self) -> Result<AnyConnection> {
        match self.connection.take() {
            Some(connection) => Ok(connection),
            None => self.database.connector.dedicated().await,
        }
    }

    /// Says that this worker lives for `life` longer, and how long its chain is.
    async fn beat(&mut self, life: TimeDelta) -> Result<()> {
        let mut connection = self.connect().await?;
        let mut transaction =
            connection.begin_with(self.database.connector.begin_statement()).await?;
        sql!(
            "INSERT INTO workers VALUES ($1, $2)
             ON CONFLICT (worker_id) DO UPDATE SET alive_until = excluded.alive_until",
            self.worker,
            Utc::now() + life
        )
        .run(&mut *transaction)
        .await?;
        if let Some(Head { chain_id, seq, .. }) = &self.head {
            sql!(
                "UPDATE audit_chains SET length = $2 WHERE chain_id = $1 AND length < $2",
                chain_id,
                *seq
            )
            .run(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        self.connection = Some(connection);
        Ok(())
    }

    /// Takes over an idle chain, or starts one. The lease only avoids collisions: the table's key
    /// is what stops two writers from forking a chain.
    async fn lease_chain(&mut self, on: &mut AnyConnection) -> Result<Head> {
        let idle = sql!(
            "SELECT chain_id, worker_id, length FROM audit_chains c WHERE worker_id = $1 OR NOT EXISTS
                (SELECT 1 FROM workers w WHERE w.worker_id = c.worker_id AND w.alive_until > $2)
             ORDER BY chain_id",
            self.worker,
            Utc::now()
        );
        for row in idle.all(&mut *on).await? {
            let chain = row.text(0)?;
            // Signing on from a forged or cut tail would vouch for the damage.
            let head = match audit::last_record(&chain, on).await {
                Ok(Some(last)) if last.is_sealed(&self.ring.get()) => last.head(),
                Ok(None) => Head::start(chain.clone()),
                Ok(Some(_)) | Err(Error::Damaged(_)) => continue,
                Err(error) => return Err(error),
            };
            let take = sql!(
                "UPDATE audit_chains SET worker_id = $1
                 WHERE chain_id = $2 AND worker_id = $3 AND length <= $4",
                self.worker,
                chain,
                row.text(1)?,
                head.seq
            );
            if take.run(&mut *on).await? == 1 {
                return Ok(head);
            }
        }
        let chain = Uuid::now_v7();
        sql!("INSERT INTO audit_chains VALUES ($1, $2, 0)", chain, self.worker).run(on).await?;
        Ok(Head::start(chain.into()))
    }
}

/// Counts what has committed, so that the metrics never claim more than the audit holds.
fn observe(entry: &Entry) {
    if let (crate::ledger::DECISION, Some(effect)) = (entry.action.as_str(), &entry.effect) {
        count(&METRICS.guard_decisions, "effect", effect);
    }
    if let Some(event) = entry.security_event {
        let (kind, run_id): (&str, _) = (event.into(), entry.run_id.map(String::from));
        count(&METRICS.security_events, "kind", kind);
        tracing::info!(kind, run_id, trace_id = entry.trace_id, "security event");
    }
}
