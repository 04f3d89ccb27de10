//! Chapter 2: one controlled agent that checks the documents through MCP tools.

use caseops_agent_kit::{
    Limits, Observations, Planner, Step, Stop, Task, ToolCall, async_trait, drive,
};
use caseops_authority::{CLOCK_SKEW, Grant, Workload};
use caseops_claims::{
    Checklist, Code,
    tools::{
        CASE_READ, DOCUMENT_READ, DOCUMENT_RESOLVE, GET_CASE_SNAPSHOT, GET_POLICY_REQUIREMENTS,
        LIST_UNCLASSIFIED, POLICY_READ, Requirements,
    },
};
use caseops_document::{Count, count};
use caseops_store::Records;
use caseops_telemetry::metrics::{self, METRICS};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Ask, Error, Result, Supervisor, Text, Work,
    collaboration::CALLS_PER_TASK,
    once::{Answer, Begun},
};

pub const KIND: &str = "agent";
const GOAL: &str = "Decide whether the case's documents satisfy its rulebook, citing evidence.";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentRunRequest {
    pub goal: Text<10, 500>,
}

impl Default for AgentRunRequest {
    fn default() -> Self {
        Self { goal: Text(GOAL.into()) }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentRun {
    pub run_id: Uuid,
    pub idempotency_key: String,
    /// `completed`, `failed` when a tool did, or `stopped` at a limit.
    pub status: String,
    pub replayed: bool,
    pub resumed: bool,
    pub step_count: u32,
    pub result: Option<AgentResult>,
    pub stop_reason: Option<String>,
    pub created_at: DateTime<Utc>,
    pub completed_at: DateTime<Utc>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentResult {
    pub schema_version: String,
    pub outcome: String,
    pub summary: String,
    pub received_document_codes: Vec<Code>,
    pub resolved_document_codes: Vec<Code>,
    pub missing_document_codes: Vec<Code>,
    pub evidence_refs: Vec<String>,
}

impl Supervisor {
    /// Every tool of this run only reads, so a resumed run starts again from its first step.
    pub async fn run_agent(
        &self,
        ask: &Ask,
        request: &AgentRunRequest,
    ) -> Result<Answer<AgentRun>> {
        let (dossier, work) = (self.dossier(ask).await?, Work::Agent(request.clone()));
        let hold = match self.begin(ask, work, &dossier, |_| Ok(Records::default())).await? {
            Begun::Done(reply) => {
                return Ok(Answer::replayed(AgentRun { replayed: true, resumed: false, ..reply }));
            }
            Begun::Mine(hold) => hold,
        };
        let (lease, scopes) =
            (&hold.lease, [CASE_READ, POLICY_READ, DOCUMENT_READ, DOCUMENT_RESOLVE]);
        let grant = ask.who.grant(&ask.case, scopes.clone(), ask.deadline + CLOCK_SKEW);
        let grant = Grant { calls: CALLS_PER_TASK, depth: 1, ..grant };
        let root = self.issuer.issue(lease.run_id, Workload::SUPERVISOR, grant, None)?;
        let task = Task {
            schema_version: Task::SCHEMA.into(),
            task_id: lease.run_id,
            parent_run_id: lease.run_id,
            case_id: ask.case.to_string(),
            specialist_id: Workload::SUPERVISOR,
            goal: self.goal(ask, lease, &request.goal, GOAL).await?,
            acceptance_criteria: Vec::new(),
            allowed_evidence_kinds: Vec::new(),
            required_scopes: scopes.into(),
            deadline_at: ask.deadline,
        };
        let call = |call| self.tools.call(&root, call);
        let run = drive(&StepByStep, &task, call, Limits::default()).await;
        if let Some(stop) = run.outcome.as_ref().err().filter(|stop| Stop::may_pass(&stop.code()))
            && ask.is_in_background()
        {
            return Err(Error::Unavailable(format!(
                "the tool server was unavailable ({})",
                stop.code()
            )));
        }

        let status = match &run.outcome {
            Ok(_) => "completed",
            Err(Stop::Steps | Stop::Repeats | Stop::Deadline) => "stopped",
            Err(_) => "failed",
        };
        metrics::count(&METRICS.agent_runs, "status", status);
        METRICS.agent_run_steps.observe(run.steps.into());
        let records = Records {
            audit: vec![self.entry(ask, lease, "agent.run", status)],
            events: vec![self.event(ask, lease, "case.agent-run.completed.v1")],
            ended: vec![(root.id(), root.last().grant.deadline)],
            ..Records::default()
        };
        let reply = AgentRun {
            run_id: lease.run_id,
            idempotency_key: ask.idempotency_key.clone(),
            status: status.into(),
            replayed: false,
            resumed: lease.is_resumed(),
            step_count: run.steps,
            stop_reason: run.outcome.as_ref().err().map(Stop::to_string),
            result: run.outcome.ok(),
            created_at: lease.created_at,
            completed_at: Utc::now(),
        };
        hold.finish(status, reply, records).await
    }
}

/// Reads the case, the rulebook and the list, one in each step, and then counts.
struct StepByStep;

#[async_trait]
impl Planner for StepByStep {
    type Answer = AgentResult;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<AgentResult>, Stop> {
        for tool in [GET_CASE_SNAPSHOT, GET_POLICY_REQUIREMENTS, LIST_UNCLASSIFIED] {
            if seen.last::<serde::de::IgnoredAny>(&tool)?.is_none() {
                return Ok(Step::Call(vec![ToolCall::on_case(&tool, task)]));
            }
        }
        let Count { received, resolved, missing, mut evidence } = match count(task, seen)? {
            Step::Call(calls) => return Ok(Step::Call(calls)),
            Step::Finish(count) => count,
        };
        evidence.extend(
            seen.last(&GET_POLICY_REQUIREMENTS)?.map(|policy: Requirements| policy.evidence_ref),
        );
        let outcome = match (missing.is_empty(), resolved.is_empty()) {
            (false, _) => "MISSING_REQUIRED_DOCUMENTS",
            (true, false) => "DOCUMENTS_COMPLETE_AFTER_NORMALIZATION",
            (true, true) => "DOCUMENTS_COMPLETE",
        };
        Ok(Step::Finish(AgentResult {
            schema_version: "caseops.agent-result.v1".into(),
            outcome: outcome.into(),
            summary: Checklist::statement(&missing).english,
            received_document_codes: received,
            resolved_document_codes: resolved,
            missing_document_codes: missing,
            evidence_refs: evidence,
        }))
    }
}
