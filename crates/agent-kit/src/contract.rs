//! What a Supervisor and an agent say to each other.

use caseops_authority::{Class, Scope, Workload};
use caseops_words::{Translations, Words};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Profile, Stop};

/// A piece of work. It travels as JSON in one text part, whose hash the envelope holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub schema_version: String,
    pub task_id: Uuid,
    pub parent_run_id: Uuid,
    pub case_id: String,
    pub specialist_id: Workload,
    /// A person's words. They grant nothing.
    pub goal: String,
    pub acceptance_criteria: Vec<String>,
    pub allowed_evidence_kinds: Vec<String>,
    pub required_scopes: Vec<Scope>,
    pub deadline_at: DateTime<Utc>,
}

impl Task {
    pub const SCHEMA: &str = "caseops.delegation-task.v1";

    /// What an investigator of this profile is asked to do.
    pub fn new(
        profile: &Profile,
        run: Uuid,
        task_id: Uuid,
        case: &str,
        goal: &str,
        deadline_at: DateTime<Utc>,
    ) -> Self {
        let claim = &profile.claim;
        Self {
            schema_version: Self::SCHEMA.into(),
            task_id,
            parent_run_id: run,
            case_id: case.into(),
            specialist_id: profile.id.clone(),
            goal: goal.into(),
            acceptance_criteria: vec![format!(
                "Make the claim {claim}, citing evidence that a tool served."
            )],
            allowed_evidence_kinds: profile.evidence_kinds.clone(),
            required_scopes: profile.scopes.clone(),
            deadline_at,
        }
    }
}

/// One finding, and the evidence for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub key: String,
    pub value: String,
    pub confidence: f64,
    pub evidence_refs: Vec<String>,
    /// The finding in plain words.
    #[serde(default)]
    pub statement: String,
    /// The statement in other languages, by tag. `zh-CN` is shown to those who ask for it.
    #[serde(default, skip_serializing_if = "Translations::is_empty")]
    pub translations: Translations,
    /// Reasons for a person to review the case. An agent can add them, and can remove none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub review_reasons: Vec<String>,
    /// Facts that it needed and found unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_facts: Vec<String>,
    /// Set by the Supervisor from what the task was served, whatever the agent wrote here.
    #[serde(default)]
    pub classification: Option<Class>,
}

impl Claim {
    /// A claim that follows for certain from its evidence.
    pub fn new(key: &str, value: &str, statement: Words, evidence_refs: Vec<String>) -> Self {
        let (key, value, Words { english: statement, translations }) =
            (key.into(), value.into(), statement);
        Self {
            key,
            value,
            confidence: 1.0,
            evidence_refs,
            statement,
            translations,
            ..Self::default()
        }
    }

    /// The same claim, as a reason for a person to look at the case.
    pub fn for_review(mut self, reason: &str) -> Self {
        self.review_reasons.push(reason.into());
        self
    }

    pub fn asks_for_review(&self) -> bool {
        !self.review_reasons.is_empty() || !self.unknown_facts.is_empty()
    }
}

/// What an agent's planner concludes.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub claims: Vec<Claim>,
    /// The codes of the rulebook's documents that the case lacks.
    pub missing_evidence: Vec<String>,
}

impl From<Claim> for Report {
    fn from(claim: Claim) -> Self {
        Self { claims: vec![claim], ..Self::default() }
    }
}

/// A report as it is sent back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpecialistResult {
    pub schema_version: String,
    pub task_id: Uuid,
    pub specialist_id: Workload,
    pub status: ReportStatus,
    pub summary: String,
    pub claims: Vec<Claim>,
    pub artifacts: Vec<String>,
    pub missing_evidence: Vec<String>,
    pub error_code: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportStatus {
    Succeeded,
    Partial,
    Failed,
}

impl SpecialistResult {
    pub const SCHEMA: &str = "caseops.specialist-result.v1";

    pub fn new(task: &Task, outcome: Result<Report, Stop>) -> Self {
        let (status, error_code) = match &outcome {
            Ok(_) => (ReportStatus::Succeeded, None),
            Err(stop) => (ReportStatus::Failed, Some(stop.code())),
        };
        let Report { claims, missing_evidence } = outcome.unwrap_or_default();
        let statements: Vec<_> = claims.iter().map(|claim| claim.statement.as_str()).collect();
        Self {
            schema_version: Self::SCHEMA.into(),
            task_id: task.task_id,
            specialist_id: task.specialist_id.clone(),
            status,
            summary: statements.join(" "),
            claims,
            artifacts: Vec::new(),
            missing_evidence,
            error_code,
        }
    }
}
