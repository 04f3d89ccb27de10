//! Chapter 9: what a finished system run means to whoever operates the service. It is derived from
//! stored records alone, and holds nothing of the claim.

use caseops_audit::Entry;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    ACCEPTANCE_STEP, CENTRE, COLLABORATION_STEP, CONTEXT_STEP, CONTEXT_TEAM, Graph, SystemOutcome,
    SystemRun, cost::Cost,
};
use crate::{
    collaboration::{CollaborationRun, TaskRecord, TaskStatus},
    context::{ContextRun, Verdict},
};

const SCHEMA: &str = "caseops.operational-assessment.v1";

/// All that is stored of one system run.
pub struct Records {
    pub run: SystemRun,
    pub context: ContextRun,
    pub agents: CollaborationRun,
    /// The audit of the investigators' calls.
    pub audit: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    pub schema_version: String,
    pub assessment_id: Uuid,
    pub system_run_id: Uuid,
    /// `healthy`, or `incident` if the run failed. A case that goes to a person is no incident.
    pub status: String,
    /// `none` or `SEV-2`.
    pub severity: String,
    pub impact: Impact,
    pub first_failure: Option<Failure>,
    pub timeline: Vec<Moment>,
    pub evidence: Sources,
    pub cost: Cost,
    pub recommended_controls: Vec<Control>,
    pub versions: Versions,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    pub terminal_status: String,
    pub goal_succeeded: bool,
    pub affected_tenant_count: usize,
    pub external_side_effect_count: usize,
    pub completed_step_count: usize,
    pub failed_step_count: usize,
    pub failed_delegated_task_count: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// `context`, `collaboration` or `system_acceptance`.
    pub layer: String,
    pub component: String,
    pub step_key: String,
    pub error_code: String,
    pub occurred_at: DateTime<Utc>,
    pub evidence_refs: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub occurred_at: DateTime<Utc>,
    /// `created`, `started`, `completed`, `failed` or `terminal`.
    pub phase: String,
    pub fact: String,
    pub evidence_ref: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sources {
    pub system_run_ref: String,
    pub step_refs: Vec<String>,
    pub context_run_ref: String,
    pub collaboration_run_ref: String,
    pub context_graph_ref: String,
    pub context_graph_node_count: usize,
    pub context_graph_edge_count: usize,
    pub delegated_task_count: usize,
    pub security_decision_count: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    pub action: String,
    pub trigger: String,
    pub safe_state: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    pub release: String,
    pub database_revision: String,
    /// The one that decided the run's calls, or null if there were none.
    pub tool_guard_policy: Option<String>,
    pub report_schema: String,
}

impl Records {
    pub fn assess(&self, database_revision: String) -> Assessment {
        let Self { run, context, agents, .. } = self;
        let (failed, graph) = (!self.succeeded(), Graph::new(run, context, agents));
        // Nothing reaches outside without an approver.
        let was_approved =
            |it: &&Entry| it.approvers.is_some() && it.effect.as_deref() == Some("allow");
        let completed = run.steps.iter().filter(|step| step.error.is_none()).count();
        Assessment {
            schema_version: SCHEMA.into(),
            assessment_id: Uuid::now_v7(),
            system_run_id: run.system_run_id,
            status: if failed { "incident" } else { "healthy" }.into(),
            severity: if failed { "SEV-2" } else { "none" }.into(),
            impact: Impact {
                terminal_status: run.status.clone(),
                goal_succeeded: !failed,
                affected_tenant_count: failed.into(),
                external_side_effect_count: self.decisions().filter(was_approved).count(),
                completed_step_count: completed,
                failed_step_count: run.steps.len() - completed,
                failed_delegated_task_count: self.lost().count(),
            },
            first_failure: failed.then(|| self.first_failure()),
            timeline: self.timeline(),
            evidence: Sources {
                system_run_ref: self.run_ref(),
                step_refs: run.steps.iter().map(|step| step.result_ref.clone()).collect(),
                context_run_ref: self.context_ref(),
                collaboration_run_ref: self.agents_ref(),
                context_graph_ref: run.context_graph_uri.clone(),
                context_graph_node_count: graph.nodes.len(),
                context_graph_edge_count: graph.edges.len(),
                delegated_task_count: agents.tasks.len(),
                security_decision_count: self.decisions().count(),
            },
            cost: Cost::of(self),
            recommended_controls: self.controls(),
            versions: Versions {
                release: caseops_telemetry::VERSION.into(),
                database_revision,
                tool_guard_policy: self.decisions().find_map(|entry| entry.policy_version.clone()),
                report_schema: SCHEMA.into(),
            },
        }
    }

    pub(super) fn succeeded(&self) -> bool {
        self.run.result.outcome != SystemOutcome::SystemRejected
    }

    pub(super) fn decisions(&self) -> impl Iterator<Item = &Entry> {
        self.audit.iter().filter(|entry| entry.action == "tool.decision")
    }

    fn lost(&self) -> impl Iterator<Item = &TaskRecord> {
        self.agents.tasks.iter().filter(|task| task.status != TaskStatus::Succeeded)
    }

    /// The cause and not its echo: a lost task also fails the checks that come after it.
    fn first_failure(&self) -> Failure {
        let failure =
            |layer: &str, component: &str, step: &str, code: &str, occurred_at, cited| Failure {
                layer: layer.into(),
                component: component.into(),
                step_key: step.into(),
                error_code: code.into(),
                occurred_at,
                evidence_refs: vec![cited],
            };
        if let Some(task) = self.lost().min_by_key(|task| self.end_of(task)) {
            let code = task.error.as_ref().map_or("UNKNOWN_TERMINAL_FAILURE", |error| &error.code);
            let (agent, at) = (task.specialist_id.as_str(), self.end_of(task));
            failure("collaboration", agent, COLLABORATION_STEP, code, at, task_ref(task))
        } else if self.context.status != Verdict::Complete {
            let (code, at) = ("CONTEXT_INCOMPLETE", self.context.completed_at);
            failure("context", CONTEXT_TEAM, CONTEXT_STEP, code, at, self.context_ref())
        } else {
            let (code, at) = ("SYSTEM_CHECKS_FAILED", self.run.completed_at);
            failure("system_acceptance", CENTRE, ACCEPTANCE_STEP, code, at, self.run_ref())
        }
    }

    fn timeline(&self) -> Vec<Moment> {
        let (Self { run, context, agents, .. }, mut all) = (self, Vec::new());
        let mut note = |occurred_at, phase: &str, fact: String, evidence_ref| {
            all.push(Moment { occurred_at, phase: phase.into(), fact, evidence_ref });
        };
        note(run.created_at, "created", "the run was accepted".into(), self.run_ref());
        for (step, start, end, cited) in [
            (CONTEXT_STEP, context.created_at, context.completed_at, self.context_ref()),
            (COLLABORATION_STEP, agents.created_at, agents.completed_at, self.agents_ref()),
        ] {
            note(start, "started", format!("{step} started"), cited.clone());
            note(end, "completed", format!("{step} gave its result"), cited);
        }
        for task @ TaskRecord { specialist_id, status, .. } in &agents.tasks {
            let phase = if *status == TaskStatus::Succeeded { "completed" } else { "failed" };
            note(self.end_of(task), phase, format!("{specialist_id}: {status}"), task_ref(task));
        }
        note(
            run.completed_at,
            "terminal",
            format!("the run ended as {}", run.status),
            self.run_ref(),
        );
        all.sort_by_key(|moment| moment.occurred_at);
        all
    }

    /// Waiting and trying again is advised only where no report came. A false report would recur.
    fn controls(&self) -> Vec<Control> {
        let is_absent = |task: &TaskRecord| task.status != TaskStatus::Rejected;
        let person = [
            "route_to_human",
            "the run has no accepted verdict",
            "a person decides, and nothing is sent",
        ];
        let advice = if self.succeeded() {
            vec![["none", "every check passed", "the verdict stands"]]
        } else if self.lost().next().is_some() && self.lost().all(is_absent) {
            vec![
                [
                    "wait_for_dependency_readiness",
                    "an investigator gave no report",
                    "/health/ready is ok",
                ],
                person,
                [
                    "retry_from_failed_step",
                    "the investigators are ready again",
                    "a run under a new key, which only reads",
                ],
            ]
        } else {
            vec![
                person,
                [
                    "repair_failed_step",
                    "a step gave a result that cannot be accepted",
                    "its cause is mended before the next run",
                ],
            ]
        };
        let control =
            |[action, trigger, safe_state]: [String; 3]| Control { action, trigger, safe_state };
        advice.into_iter().map(|words| control(words.map(String::from))).collect()
    }

    fn end_of(&self, task: &TaskRecord) -> DateTime<Utc> {
        task.answered_at.unwrap_or(self.agents.completed_at)
    }

    fn run_ref(&self) -> String {
        format!("system-run://{}", self.run.system_run_id)
    }

    fn context_ref(&self) -> String {
        format!("context-run://{}", self.context.run_id)
    }

    fn agents_ref(&self) -> String {
        format!("collaboration-run://{}", self.agents.run_id)
    }
}

fn task_ref(task: &TaskRecord) -> String {
    format!("delegated-task://{}", task.task_id)
}
