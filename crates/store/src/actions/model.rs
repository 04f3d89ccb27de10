use caseops_authority::{Class, Digest, Risk, Tenant, ToolName, User, Workload};
use caseops_claims::CaseId;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Erasure;

/// A write that someone proposed, and what became of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    #[serde(flatten)]
    pub proposal: Proposal,
    pub status: ActionStatus,
    pub outcome: Option<Settlement>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActionStatus {
    PendingApproval,
    Executing,
    Executed,
    Rejected,
    Expired,
    /// Something changed after the preview. It must be proposed and approved afresh.
    Stale,
    Failed,
    /// The effect may or may not have happened. It is never retried; a person settles it.
    OutcomeUnknown,
}

/// Exactly what would be done. Nothing in it changes, short of an erasure.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub action_id: Uuid,
    pub case_id: CaseId,
    pub tool: ToolName,
    /// Null once the case is erased, and for a reader who may not see them.
    pub arguments: Option<serde_json::Value>,
    pub call: Digest,
    pub risk: Risk,
    /// What an approver signs: see [`Proposal::hash`].
    pub action_hash: Digest,
    pub expected_version: u32,
    pub policy_version: String,
    pub approvals_required: u8,
    pub preview: Preview,
    pub proposer: User,
    /// The API key with which the proposer signed in.
    pub credential: String,
    pub proposed_by: Workload,
    pub run_id: Uuid,
    /// Whether the proposer had read untrusted text.
    pub from_untrusted: bool,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
}

/// What an approver is shown. Code builds it from the checked arguments and the stored case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub action: String,
    pub recipient: Option<String>,
    pub subject: Option<String>,
    pub body: Option<String>,
    /// Whether subject and body are the proposer's words, which may be a model's, and not ours.
    pub proposers_words: bool,
    pub changes: Vec<Change>,
    pub data_class: Class,
    pub reversible: bool,
    pub evidence_refs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub field: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// Why an action ended as it did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Settlement {
    pub detail: String,
    pub reason_codes: Vec<String>,
    /// The person who rejected or settled it.
    pub by: Option<User>,
    pub receipt: Option<Erasure>,
}

impl Settlement {
    pub fn because(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..Self::default() }
    }
}

impl Proposal {
    /// The hash of everything else in the proposal, so that an approval covers all that was shown.
    pub fn hash(&self, tenant: &Tenant) -> serde_json::Result<Digest> {
        Digest::of_json(&(tenant, Self { action_hash: self.call, ..self.clone() }))
    }
}
