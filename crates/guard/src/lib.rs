//! ToolGuard: decides each tool call, and is the only source of a [`Permit`].
//!
//! Start at [`ToolGuard::authorize`]. Rust holds the invariants, which no [`Policy`] can loosen;
//! Cedar holds an organisation's own rules. The crate does no I/O: it awaits a [`Ledger`], and it
//! knows nothing of insurance.

mod approval;
mod arguments;
mod authorize;
mod checks;
mod ledger;
mod manifest;
mod permit;
mod policy;
mod reason;
mod switch;

pub use approval::{APPROVALS_META, Approval, SignedApproval};
pub use authorize::{Call, Request, ToolGuard};
pub use ledger::{Controls, Decision, Effect, Label, Ledger, Outcome};
pub use manifest::{Definition, Destination, Lock, LockError, Manifest, Remote};
pub use permit::{Denial, Permit, Stage};
pub use policy::{Policy, PolicyError, Question};
pub use reason::Reason;
pub use switch::{Switch, Switches, Target};
