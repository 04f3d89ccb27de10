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

use std::sync::LazyLock;

use caseops_words::Phrasebook;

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

const ENGLISH: &str = include_str!("../phrases/en.ftl");
const CHINESE: &str = include_str!("../phrases/zh-CN.ftl");

/// Every sentence of a verdict or a letter.
pub static PHRASES: LazyLock<Phrasebook> = LazyLock::new(|| Phrasebook::new(ENGLISH, CHINESE));

#[test]
fn every_phrase_is_in_both_languages() {
    assert_eq!(Phrasebook::faults(ENGLISH, CHINESE), [].into());
}
