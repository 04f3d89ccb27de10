//! All of the SQL, written once for SQLite and PostgreSQL.
//!
//! A query for case data names its tenant, and so does its connection, for PostgreSQL's row
//! security. The writes of a running investigation go through the journal, where concurrent callers
//! of all tenants share one durable commit and one audit signature. Imports and other changes to
//! cases are ordinary transactions under their tenant's lock.

mod actions;
mod audit;
mod backlog;
mod batches;
mod cases;
mod connect;
mod controls;
mod documents;
mod erasure;
mod import;
mod journal;
mod keys;
mod ledger;
mod maintenance;
mod notes;
mod outbox;
mod pool;
mod queue;
mod rates;
mod reviews;
mod rulebooks;
mod runs;
mod search;
mod sessions;
mod spending;
mod sql;
mod vault;

use std::sync::Arc;

pub use actions::{Action, ActionStatus, Change, Preview, Proposal, Settlement};
pub use audit::{AuditFilter, Verification};
pub use backlog::{Attempt, Backlog, Taking, Ticket};
pub use batches::{Batch, Selection};
use caseops_audit::Pseudonyms;
use caseops_authority::{KeyRing, Live, SigningKey, Tenant};
pub use cases::CaseLine;
pub use connect::{Database, Mode};
pub use controls::PolicyVersion;
pub use documents::{DocumentChange, DocumentInfo, DocumentText, NewDocument};
pub use erasure::{Erasure, Tombstone};
pub use import::Imported;
pub use journal::Records;
pub use keys::{ApiKey, Role};
pub use ledger::{Releases, Served};
pub use notes::Note;
pub use outbox::Event;
pub use queue::{QueueCounts, QueueFilter, QueueLine, QueueState, Verdict};
pub use reviews::{CaseReview, ReviewOutcome};
pub use runs::{Lease, Opening, RunFilter, RunKey, RunLine, StoredRun, Unfinished};
pub use search::Passage;
pub use spending::Spent;
pub use vault::known;

/// A handle on the database. Clones share its connections and its journal.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    database: Database,
    journal: journal::Journal,
    ring: Live<KeyRing>,
    pseudonyms: Pseudonyms,
    vault: vault::Vault,
    cases: cases::Caches,
    controls: controls::Cached,
    queued: tokio::sync::Notify,
}

/// The keys of a process that uses the database. None of them is stored in it.
pub struct Secrets {
    pub audit_key: Live<SigningKey>,
    pub ring: Live<KeyRing>,
    pub pseudonym_key: Vec<u8>,
    pub vault_key: Vec<u8>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the database is unavailable: {0}")]
    Unavailable(Arc<sqlx::Error>),
    #[error("the database's disk is full: nothing was written, and nothing stored is lost")]
    Full,
    #[error("the journal has stopped")]
    Closed,
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    /// The request is at odds with what is stored.
    #[error("{0}")]
    Conflict(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // SQLITE_FULL, SQLITE_IOERR_SHMSIZE, and PostgreSQL's disk_full.
        let code = error.as_database_error().and_then(|error| error.code());
        match code.as_deref() {
            Some("13" | "4874" | "53100") => Self::Full,
            _ => Self::Unavailable(Arc::new(error)),
        }
    }
}

impl From<serde_json::Error> for Error {
    /// The parser's message may quote the data, so only its position is kept.
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("JSON that does not fit its type, at column {}", error.column()))
    }
}

impl Store {
    /// Starts the journal on a database whose schema is current. With `halted`, the global kill
    /// switch is on for this process whatever the database says.
    pub async fn open(database: Database, secrets: Secrets, halted: bool) -> Result<Self> {
        let Secrets { audit_key, ring, pseudonym_key, vault_key } = secrets;
        Ok(Self(Arc::new(Shared {
            journal: journal::Journal::start(database.clone(), audit_key, ring.clone()).await?,
            database,
            ring,
            pseudonyms: Pseudonyms::new(&pseudonym_key),
            vault: vault::Vault::new(&vault_key)?,
            cases: cases::Caches::default(),
            controls: controls::Cached::new(halted),
            queued: tokio::sync::Notify::new(),
        })))
    }

    /// Commits what is waiting, and hands this process's audit chain back for reuse.
    pub async fn close(&self) {
        self.0.journal.stop().await;
        self.0.database.close().await;
    }

    pub fn database(&self) -> &Database {
        &self.0.database
    }

    pub fn pseudonyms(&self) -> &Pseudonyms {
        &self.0.pseudonyms
    }

    fn of<'a>(&'a self, tenant: &'a Tenant) -> pool::Scope<'a> {
        self.0.database.of(tenant)
    }

    fn everyone(&self) -> pool::Scope<'_> {
        self.0.database.everyone()
    }
}
