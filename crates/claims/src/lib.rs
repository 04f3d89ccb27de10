//! The business: cases, rulebooks, and what a rulebook finds in a case.
//!
//! Every caller reaches a verdict through the same functions: [`review`] for the rules,
//! [`Cover::lapse`] for the policy's dates, [`Checklist`] for the documents and [`Triage`] for the
//! action. No case id, document code or threshold appears in code. This crate does no I/O.

mod case;
mod checklist;
mod condition;
mod dossier;
pub mod evidence;
mod letter;
mod review;
mod rulebook;
pub mod tools;
mod triage;

pub use case::{Case, CaseId, CaseRecord, Claimant, Document, DocumentId, Facts, Standing};
pub use checklist::{Checklist, Match};
pub use condition::{Condition, Conditions, Truth, Value};
pub use dossier::{CaseStatus, Dossier, NotInForce};
pub use letter::Letter;
pub use review::{Cover, Review, Signals, review};
pub use rulebook::{
    Code, FactKind, RequiredDocument, ReviewRule, RuleId, Rulebook, RulebookError, RulebookId,
    Version, fact_name, fold,
};
pub use triage::{Action, Findings, Triage};
