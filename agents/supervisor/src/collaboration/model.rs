use std::collections::BTreeSet;

use caseops_agent_kit::{Claim, SpecialistResult};
use caseops_authority::{Class, Grant, Scope, Workload};
use caseops_claims::{Action, PHRASES, Triage};
use caseops_words::Words;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Number, Text};

pub(crate) const GOAL: &str =
    "Check the case's rulebook, documents and risk signals, citing evidence.";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CollaborationRequest {
    pub goal: Text<10, 500>,
    pub join_policy: JoinPolicy,
}

impl Default for CollaborationRequest {
    fn default() -> Self {
        Self { goal: Text(GOAL.into()), join_policy: JoinPolicy::default() }
    }
}

/// When to stop waiting, and how much is enough. Under every policy, a case whose investigator was
/// lost goes to a person.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JoinPolicy {
    pub strategy: Strategy,
    pub minimum_successes: Number<1, 64>,
    pub required_specialists: BTreeSet<Workload>,
    pub conflict_action: ConflictAction,
}

impl Default for JoinPolicy {
    fn default() -> Self {
        Self {
            strategy: Strategy::TimeoutPartial,
            minimum_successes: Number(2),
            required_specialists: ["coverage", "document"].map(Workload::fixed).into(),
            conflict_action: ConflictAction::NeedsHuman,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// Every investigator is required.
    All,
    /// Once the quorum has answered, the others get one more second.
    Quorum,
    /// Waits for each investigator until its deadline.
    TimeoutPartial,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConflictAction {
    NeedsHuman,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CollaborationRun {
    pub run_id: Uuid,
    pub idempotency_key: String,
    /// `completed`, `partial` or `needs_human`.
    pub status: String,
    pub replayed: bool,
    pub resumed: bool,
    pub result: CollaborationResult,
    pub triage: Triage,
    /// What the authority gave the Supervisor. Each task shows its share.
    pub granted: Share,
    pub tasks: Vec<TaskRecord>,
    pub created_at: DateTime<Utc>,
    pub completed_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CollaborationResult {
    pub schema_version: String,
    pub outcome: Outcome,
    pub summary: String,
    pub join: JoinDecision,
    pub claims: Vec<Claim>,
    pub evidence_refs: BTreeSet<String>,
    pub recommended_action: Action,
    pub side_effect: String,
    /// The same as the run's.
    pub triage: Triage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    ConflictRequiresHuman,
    InsufficientEvidence,
    PartialEvidence,
    CompleteWithReviewRequired,
    Complete,
}

impl Outcome {
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Complete | Self::CompleteWithReviewRequired)
    }

    pub fn status(self) -> &'static str {
        match self {
            Self::ConflictRequiresHuman => "needs_human",
            Self::InsufficientEvidence | Self::PartialEvidence => "partial",
            Self::CompleteWithReviewRequired | Self::Complete => "completed",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinDecision {
    pub accepted_specialists: Vec<Workload>,
    pub failed_specialists: Vec<Workload>,
    pub missing_required_specialists: Vec<Workload>,
    /// The keys of claims that were made with two values.
    pub conflicts: Vec<String>,
    pub quorum_met: bool,
}

/// One line of the task ledger.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskRecord {
    pub task_id: Uuid,
    pub specialist_id: Workload,
    pub status: TaskStatus,
    pub attempt_count: u32,
    pub granted: Option<Share>,
    pub sent_at: Option<DateTime<Utc>>,
    pub answered_at: Option<DateTime<Utc>>,
    pub result: Option<SpecialistResult>,
    pub error: Option<TaskError>,
    /// Whether this attempt lost it to a service that was down.
    #[serde(skip)]
    pub(crate) outage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskStatus {
    Submitted,
    Succeeded,
    Failed,
    TimedOut,
    Rejected,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskError {
    pub code: String,
    /// The Supervisor's words, never the agent's.
    pub message: String,
}

impl TaskRecord {
    /// Why the task gave no result, as a sentence.
    pub(crate) fn loss(&self) -> Option<Words> {
        let TaskError { code, message } = self.error.as_ref()?;
        let values =
            [("investigator", self.specialist_id.as_str()), ("why", message), ("code", code)];
        Some(PHRASES.say("investigator-lost", &values))
    }

    /// Whether another attempt might get its result. A straggler that a quorum left behind is no loss.
    pub(crate) fn met_outage(&self, policy: &JoinPolicy, all: &[Self]) -> bool {
        let left_behind =
            || policy.strategy == Strategy::Quorum && super::join::decide(policy, all).is_enough();
        self.outage || (self.status == TaskStatus::TimedOut && !left_behind())
    }

    /// Ends the task with no result. Whatever the agent said is dropped.
    pub(crate) fn lose(&mut self, status: TaskStatus, code: &str, why: impl ToString) {
        let error = TaskError { code: code.into(), message: why.to_string() };
        (self.status, self.result, self.error) = (status, None, Some(error));
    }
}

/// A grant, as far as it shrinks from hop to hop.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub scopes: Vec<Scope>,
    pub clearance: Class,
    pub calls: u32,
    pub depth: u8,
    pub deadline: DateTime<Utc>,
}

impl From<&Grant> for Share {
    fn from(grant: &Grant) -> Self {
        let &Grant { clearance, calls, depth, deadline, .. } = grant;
        Self {
            scopes: grant.rights.iter().map(|right| right.0.clone()).collect(),
            clearance,
            calls,
            depth,
            deadline,
        }
    }
}
