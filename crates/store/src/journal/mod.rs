//! Group commit. Writes that arrive while one commit is under way share the next, and its one
//! audit signature. Each caller still waits until its own write is durable.

mod batch;
mod writer;

use caseops_audit::Entry;
use caseops_authority::{Allowance, Digest, KeyRing, Live, SigningKey};
use caseops_guard::Reason;
use chrono::{DateTime, Utc};
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;
use uuid::Uuid;

use crate::{Database, Error, Event, Result, Store, connect::db_span, sql::Cell};

/// What a run writes beside its own row, in the same commit.
#[derive(Clone, Debug, Default)]
pub struct Records {
    /// Each task's id, and its state as JSON.
    pub tasks: Vec<(Uuid, String)>,
    pub events: Vec<Event>,
    pub audit: Vec<Entry>,
    /// Links under which no further tool call may run, and when each would have expired.
    pub ended: Vec<(Digest, DateTime<Utc>)>,
    /// For the queue.
    pub verdict: Option<crate::Verdict>,
}

/// One caller's part of a commit. Its rows are written only if its gate opens.
#[derive(Clone, Default)]
pub(crate) struct Write {
    pub gate: Gate,
    pub tasks: Vec<Vec<Cell>>,
    pub served: Vec<Vec<Cell>>,
    pub queue: Vec<Vec<Cell>>,
    pub events: Vec<Vec<Cell>>,
    pub ended: Vec<(Digest, DateTime<Utc>)>,
    pub audit: Vec<Entry>,
}

#[derive(Clone, Default)]
pub(crate) enum Gate {
    #[default]
    Open,
    /// Inserts this row of `runs`, unless its idempotency key is taken.
    NewRun(Vec<Cell>),
    /// Runs this statement with these values, and opens if it changed a row.
    Changes(&'static str, Vec<Cell>),
    /// Charges one call to each allowance, unless one is spent. Then the audit records a denial.
    Charge(Vec<Allowance>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Passage {
    Written,
    /// The run is not this caller's.
    Lost,
    Short(Reason),
}

enum Message {
    Write(Box<Write>, oneshot::Sender<Result<Passage>>),
    Stop(oneshot::Sender<()>),
}

pub(crate) struct Journal {
    /// Names this process in `workers`.
    pub worker: Uuid,
    /// Each sender waits for its answer, so the servers' limits on concurrency bound this queue.
    queue: mpsc::UnboundedSender<Message>,
}

impl Journal {
    pub async fn start(db: Database, key: Live<SigningKey>, ring: Live<KeyRing>) -> Result<Self> {
        let (worker, (queue, messages)) = (Uuid::now_v7(), mpsc::unbounded_channel());
        tokio::spawn(writer::Writer::start(db, worker, key, ring).await?.run(messages));
        Ok(Self { worker, queue })
    }

    pub async fn stop(&self) {
        let (done, stopped) = oneshot::channel();
        // An error in either means that it has already stopped.
        let _ = self.queue.send(Message::Stop(done));
        let _ = stopped.await;
    }
}

impl Store {
    /// Queues the write at once. It commits even if the caller stops waiting.
    pub(crate) fn commit(&self, write: Write) -> impl Future<Output = Result<Passage>> + use<> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.journal.queue.send(Message::Write(Box::new(write), answer));
        async { answered.await.map_err(|_| Error::Closed)? }.instrument(db_span!(self, "COMMIT"))
    }

    /// Makes one audit record durable.
    pub async fn audit(&self, entry: Entry) -> Result<()> {
        self.commit(Write { audit: vec![entry], ..Write::default() }).await.map(drop)
    }
}
