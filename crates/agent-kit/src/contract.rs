//! What a Supervisor and an agent say to each other.

use caseops_authority::{Class, Scope, Workload};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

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
    pub fn new(key: &str, value: &str, statement: String, evidence_refs: Vec<String>) -> Self {
        let (key, value) = (key.into(), value.into());
        Self { key, value, confidence: 1.0, evidence_refs, statement, ..Self::default() }
    }

    pub fn asks_for_review(&self) -> bool {
        !self.review_reasons.is_empty() || !self.unknown_facts.is_empty()
    }
}

/// What an agent's planner concludes.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub claims: Vec<Claim>,
    /// What the case lacks.
    pub missing_evidence: Vec<String>,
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

    pub fn new(task: &Task, outcome: Result<Report, crate::Stop>) -> Self {
        let (status, error_code) = match &outcome {
            Ok(_) => (ReportStatus::Succeeded, None),
            Err(stop) => (ReportStatus::Failed, Some(stop.to_string())),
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
