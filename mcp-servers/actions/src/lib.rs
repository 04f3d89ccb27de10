//! The write tools: notes, letters, approval of a claim, and erasure.
//!
//! People and agents reach them by the same guarded path. Each is an [`Effect`]:
//! a preview that changes nothing, and a deed that runs at most once.

mod claim;
mod effect;
mod erase;
mod letters;
mod mail;
mod notes;

use std::{path::PathBuf, sync::Arc};

use caseops_store::Store;
use caseops_tool_kit::{About, Broker, Toolbox};
use chrono::TimeDelta;

pub use effect::{Effect, Ending, Guarded, Job, Receipt, done};
pub use erase::{erase, erase_again};
pub use mail::Mailbox;

/// The reviewed manifests of these tools.
pub const LOCK: &str = include_str!("../manifests.toml");
/// The broker's name for the SMTP server.
pub const MAIL_CHANNEL: &str = "mail";

/// What the write tools work with.
pub struct Office {
    pub store: Store,
    pub broker: Arc<Broker>,
    /// Holds `outbox/` and the tombstones, which must survive a restore of the database.
    pub data_dir: PathBuf,
    pub sender: Mailbox,
    /// The office's own phone numbers and addresses, which a letter may state.
    pub contacts: Vec<String>,
    /// How long a proposal waits for its approvers.
    pub approval_life: TimeDelta,
    pub note_life: TimeDelta,
}

pub fn add_to(tools: Toolbox, office: &Arc<Office>) -> Toolbox {
    use {claim::ApproveClaim, erase::EraseCase};
    use {
        letters::{RequestDocuments, SendLetter},
        notes::{AddNote, RetractNote},
    };
    fn guarded<E>(about: About, effect: E, office: &Arc<Office>) -> Guarded<E> {
        Guarded { about, effect, office: office.clone() }
    }
    tools
        .with(guarded(AddNote::about(), AddNote, office))
        .with(guarded(RetractNote::about(), RetractNote, office))
        .with(guarded(RequestDocuments::about(), RequestDocuments, office))
        .with(guarded(SendLetter::about(), SendLetter, office))
        .with(guarded(ApproveClaim::about(), ApproveClaim, office))
        .with(guarded(EraseCase::about(), EraseCase, office))
}
