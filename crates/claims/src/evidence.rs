//! The references by which a claim cites what it rests on.

use crate::{CaseId, DocumentId, RuleId, Rulebook, Version};

pub fn case(id: &CaseId, version: u32) -> String {
    format!("case://{id}@{version}")
}

pub fn policy(rulebook: &Rulebook) -> String {
    format!("policy://{}@{}", rulebook.id, rulebook.version)
}

/// A document never changes, so it has only a first version.
pub fn document(case: &CaseId, id: &DocumentId) -> String {
    format!("evidence://{case}/{id}@1")
}

pub fn alias(label: &str, rulebook: &Version) -> String {
    format!("alias-rule://{label}@{rulebook}")
}

pub fn signal(case: &CaseId, fact: &str, revision: u32) -> String {
    format!("risk-signal://{case}/{}@{revision}", signal_name(fact))
}

pub fn rule(id: &RuleId, rulebook: &Version) -> String {
    format!("risk-rule://{id}@{rulebook}")
}

/// What a fact is called as a risk signal.
pub fn signal_name(fact: &str) -> String {
    match fact {
        "amount" => "claim-amount".into(),
        "tenure_days" => "policy-tenure".into(),
        // Underscores stay, so that a column named `claim_amount` cannot pass for the amount.
        other => other.into(),
    }
}

pub fn signal_code(fact: &str) -> String {
    match fact {
        "amount" => "CLAIM_AMOUNT".into(),
        "tenure_days" => "POLICY_TENURE_DAYS".into(),
        other => other.to_uppercase(),
    }
}
