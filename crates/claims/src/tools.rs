//! The tools' names and scopes, and the read tools' types, shared by servers and callers.
//!
//! Results hold typed fields and the rulebook's own words. Only a [`DocumentPage`] has free text.

use caseops_authority::{Purpose, Scope, ToolName};
use chrono::{DateTime, FixedOffset, NaiveDate};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CaseId, CaseStatus, Code, Cover, DocumentId, RequiredDocument, ReviewRule, RulebookId, Signals,
    Value, Version,
};

pub const GET_CASE_SNAPSHOT: ToolName = ToolName::fixed("caseops_get_case_snapshot");
pub const GET_POLICY_REQUIREMENTS: ToolName = ToolName::fixed("caseops_get_policy_requirements");
pub const LIST_UNCLASSIFIED: ToolName = ToolName::fixed("caseops_list_unclassified_documents");
pub const RESOLVE_ALIAS: ToolName = ToolName::fixed("caseops_resolve_document_alias");
pub const LIST_RISK_SIGNALS: ToolName = ToolName::fixed("caseops_list_risk_signals");
pub const LIST_READABLE: ToolName = ToolName::fixed("caseops_list_readable_documents");
pub const READ_DOCUMENT: ToolName = ToolName::fixed("caseops_read_document");

pub const ADD_NOTE: ToolName = ToolName::fixed("caseops_add_case_note");
pub const RETRACT_NOTE: ToolName = ToolName::fixed("caseops_retract_case_note");
pub const REQUEST_DOCUMENTS: ToolName = ToolName::fixed("caseops_request_missing_documents");
pub const SEND_LETTER: ToolName = ToolName::fixed("caseops_send_claimant_letter");
pub const APPROVE_CLAIM: ToolName = ToolName::fixed("caseops_approve_claim");
pub const ERASE_CASE: ToolName = ToolName::fixed("caseops_erase_case");

pub const NOTE_WRITE: Scope = Scope::fixed("note:write");
pub const LETTER_REQUEST: Scope = Scope::fixed("letter:request");
pub const LETTER_WRITE: Scope = Scope::fixed("letter:write");
pub const CLAIM_APPROVE: Scope = Scope::fixed("claim:approve");
pub const CASE_ERASE: Scope = Scope::fixed("case:erase");
pub const CASE_READ: Scope = Scope::fixed("case:read");
pub const POLICY_READ: Scope = Scope::fixed("policy:read");
pub const DOCUMENT_READ: Scope = Scope::fixed("document:read");
pub const DOCUMENT_RESOLVE: Scope = Scope::fixed("document:resolve");
pub const DOCUMENT_TEXT: Scope = Scope::fixed("document:text");
pub const RISK_READ: Scope = Scope::fixed("risk:read");

pub const CASE_INVESTIGATION: Purpose = Purpose::fixed("case_investigation");
pub const CLAIM_INVESTIGATION: Purpose = Purpose::fixed("claim_investigation");
/// The purpose of a person's own write.
pub const CASE_HANDLING: Purpose = Purpose::fixed("case_handling");

/// Names a case.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfCase {
    pub case_id: CaseId,
}

/// Names a case, and a place in the list of its documents.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfPage {
    pub case_id: CaseId,
    /// How many documents to skip.
    #[serde(default)]
    #[schemars(range(max = 1_000_000))]
    pub offset: u32,
}

/// Names one document of a case.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfDocument {
    pub case_id: CaseId,
    pub document_id: DocumentId,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub case_id: CaseId,
    pub case_version: u32,
    pub status: CaseStatus,
    pub policy_id: RulebookId,
    pub policy_version: Version,
    pub submitted_at: DateTime<FixedOffset>,
    pub cover: Cover,
    /// Stands for the claimant. Only a person with the right role can turn it into a name.
    pub claimant_token: String,
    pub required_document_codes: Vec<Code>,
    pub received_document_codes: Vec<Code>,
    pub evidence_ref: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Requirements {
    pub case_id: CaseId,
    pub policy_id: RulebookId,
    pub policy_version: Version,
    pub effective_from: NaiveDate,
    pub effective_to: Option<NaiveDate>,
    pub required_documents: Vec<Requirement>,
    pub evidence_ref: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub code: Code,
    pub name: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnclassifiedDocuments {
    pub case_id: CaseId,
    /// One page. Those that would supply a missing document come first, so they all fit on it.
    pub documents: Vec<Unclassified>,
    pub total: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unclassified {
    pub document_id: DocumentId,
    /// Its label as the rulebook spells it, if the rulebook knows it.
    pub source_label: Option<String>,
    /// Whether resolving it would supply a document that is otherwise missing.
    pub needed: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    pub case_id: CaseId,
    pub document_id: DocumentId,
    pub resolved: bool,
    pub source_label: Option<String>,
    pub canonical_code: Option<Code>,
    pub rule_version: Version,
    pub confidence: f64,
    pub evidence_ref: String,
    pub rule_ref: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RiskSignals {
    pub case_id: CaseId,
    pub currency: String,
    pub signals: Vec<Signal>,
    pub rules: Vec<CitedRule>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub signal_code: String,
    /// The name by which the rules know it.
    pub fact: String,
    /// Null when it is unknown.
    pub signal_value: Option<Value>,
    pub source_ref: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CitedRule {
    pub rule: ReviewRule,
    pub source_ref: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadableDocuments {
    pub case_id: CaseId,
    /// One page of the files that have text and are not held back, newest first.
    pub document_ids: Vec<DocumentId>,
    pub total: u32,
    pub evidence_ref: String,
}

/// Names a place in the text of a document.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfText {
    pub case_id: CaseId,
    pub document_id: DocumentId,
    /// How many characters to skip.
    #[serde(default)]
    pub offset: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DocumentPage {
    pub case_id: CaseId,
    pub document_id: DocumentId,
    /// Untrusted. It has passed the screen, and markers stand for personal data.
    pub text: String,
    /// Null on the last page.
    pub next_offset: Option<u32>,
    /// Whether it already counts as one of the `kinds`.
    pub labelled: bool,
    pub kinds: Vec<Requirement>,
    pub facts: ClaimFacts,
    pub evidence_ref: String,
}

/// What a document can be compared with. Null is unknown.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimFacts {
    pub amount: Option<Decimal>,
    pub currency: Option<String>,
    pub incident_date: Option<NaiveDate>,
    /// The marker that stands in the text wherever the claimant's name did.
    pub claimant: Option<String>,
}

impl RiskSignals {
    pub fn values(&self) -> Signals {
        let values = self.signals.iter().map(|s| (s.fact.clone(), s.signal_value.clone()));
        Signals { currency: self.currency.clone(), values: values.collect() }
    }
}

impl From<&RequiredDocument> for Requirement {
    fn from(document: &RequiredDocument) -> Self {
        Self { code: document.code.clone(), name: document.name.clone() }
    }
}
