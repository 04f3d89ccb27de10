//! The write tools: notes, letters, approval of a claim, and erasure.
//!
//! People and agents reach them by the same guarded path. Each is an [`Effect`](effect::Effect):
//! a preview that changes nothing, and a deed that runs at most once.

mod claim;
mod effect;
mod erase;
mod letters;
mod mail;
mod notes;

use std::{path::PathBuf, sync::Arc};

use caseops_store::Store;
use caseops_tool_kit::{Broker, Toolbox};
use chrono::TimeDelta;

pub use erase::{erase, erase_again};
pub use mail::Mailbox;

/// The reviewed manifests of these tools.
pub const LOCK: &str = include_str!("../manifests.toml");
/// The broker's name for the SMTP server.
pub const MAIL_CHANNEL: &str = "mail";

/// What the write tools work with.
pub struct Office {
    pub store: Store,
    pub broker: Broker,
    /// Holds `outbox/` and the tombstones, which must survive a restore of the database.
    pub data_dir: PathBuf,
    pub sender: Mailbox,
    /// How long a proposal waits for its approvers.
    pub approval_life: TimeDelta,
    pub note_life: TimeDelta,
}

pub fn add_to(tools: Toolbox, office: Arc<Office>) -> Toolbox {
    use effect::Guarded;
    tools
        .with(Guarded(notes::AddNote, office.clone()))
        .with(Guarded(notes::RetractNote, office.clone()))
        .with(Guarded(letters::RequestDocuments, office.clone()))
        .with(Guarded(letters::SendLetter, office.clone()))
        .with(Guarded(claim::ApproveClaim, office.clone()))
        .with(Guarded(erase::EraseCase, office))
}
