//! Chapter 7: two teams derive the verdict apart, and the Supervisor accepts it only if they agree.

mod acceptance;
pub mod assessment;
mod cost;
mod graph;

pub use acceptance::{Check, SystemClaim, SystemOutcome, SystemResult};
use caseops_audit::SecurityEvent;
use caseops_authority::Digest;
use caseops_claims::{Dossier, Triage};
use caseops_store::{Lease, Records};
use caseops_telemetry::metrics::{METRICS, count};
use chrono::{DateTime, FixedOffset, Utc};
pub use graph::{Edge, Graph, Node};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Ask, Manner, Number, Result, Supervisor, Text, Work,
    collaboration::{self, CollaborationRequest, JoinPolicy},
    context::{ContextPurpose, ContextRequest, default_budget, default_rounds},
    once::{Answer, Begun},
};

pub const KIND: &str = "system";
const CONTEXT_STEP: &str = "context-evidence";
const COLLABORATION_STEP: &str = "specialist-collaboration";
const ACCEPTANCE_STEP: &str = "system-acceptance";
const CONTEXT_TEAM: &str = "context-team";
pub(crate) const COLLABORATION_TEAM: &str = "collaboration-team";
const CENTRE: &str = "central-supervisor";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SystemRequest {
    /// With a zone. The context team uses nothing that arrived later.
    pub as_of: DateTime<FixedOffset>,
    #[serde(default = "default_goal")]
    pub goal: Text<10, 500>,
    #[serde(default = "default_question")]
    pub question: Text<10, 1000>,
    #[serde(default = "default_budget")]
    pub evidence_token_budget: Number<400, 8000>,
    #[serde(default = "default_rounds")]
    pub max_rounds: Number<1, 3>,
    #[serde(default)]
    pub join_policy: JoinPolicy,
}

fn default_goal() -> Text<10, 500> {
    Text(collaboration::GOAL.into())
}

fn default_question() -> Text<10, 1000> {
    Text("Which rulebook applies, is it satisfied, and is a review needed?".into())
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SystemRun {
    pub system_run_id: Uuid,
    pub idempotency_key: String,
    /// `completed`, `needs_human` or `failed`.
    pub status: String,
    pub replayed: bool,
    pub resumed: bool,
    pub result: SystemResult,
    pub triage: Triage,
    pub steps: Vec<SystemStep>,
    pub child_runs: ChildRuns,
    pub context_graph_uri: String,
    pub created_at: DateTime<Utc>,
    pub completed_at: DateTime<Utc>,
}

/// A step has succeeded when it gave a result, whatever that result says.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SystemStep {
    pub step_key: String,
    pub owner: String,
    pub status: String,
    pub attempt_count: u32,
    pub depends_on: Vec<String>,
    pub result_ref: String,
    pub result_digest: Digest,
    pub error: Option<collaboration::TaskError>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChildRuns {
    pub context_run_id: Uuid,
    pub collaboration_run_id: Uuid,
}

impl Supervisor {
    pub async fn run_system(
        &self,
        ask: &Ask,
        request: &SystemRequest,
    ) -> Result<Answer<SystemRun>> {
        self.check_policy(&request.join_policy)?;
        self.run_system_on(ask, request, &*self.dossier(ask).await?).await
    }

    /// The children's keys come from this run's id, so a resumed run finds what they finished.
    pub(crate) async fn run_system_on(
        &self,
        ask: &Ask,
        request: &SystemRequest,
        dossier: &Dossier,
    ) -> Result<Answer<SystemRun>> {
        let first = |lease: &Lease| {
            let events = vec![self.event(ask, lease, "dev.caseops.system.started.v1")];
            Ok(Records { events, ..Records::default() })
        };
        let hold = match self.begin(ask, Work::System(request.clone()), dossier, first).await? {
            Begun::Done(reply) => {
                return Ok(Answer::replayed(SystemRun { replayed: true, resumed: false, ..reply }));
            }
            Begun::Mine(hold) => hold,
        };
        let (lease, id) = (&hold.lease, hold.lease.run_id);
        let child = |team| Ask {
            idempotency_key: format!("{id}:{team}"),
            manner: Manner::Step { in_background: ask.is_in_background() },
            ..ask.clone()
        };
        let (ask_context, ask_agents, (for_context, for_agents)) =
            (child("context"), child("collaboration"), request.split());
        // Each goes on when the other fails, so that the next attempt has less to do.
        let (context, agents) = tokio::join!(
            self.build_context_of(&ask_context, &for_context, dossier),
            self.collaborate_on(&ask_agents, &for_agents, dossier),
        );
        let (context, agents) = (context?.reply, agents?.reply);
        let result = acceptance::accept(id, &context, &agents);

        let status = result.outcome.status();
        count(&METRICS.system_runs, "status", status);
        let attempts = |replayed| if replayed { 1 } else { lease.fence };
        let last = step(ACCEPTANCE_STEP, CENTRE, 1, format!("system-run://{id}"), &result)?;
        let steps = vec![
            step(
                CONTEXT_STEP,
                CONTEXT_TEAM,
                attempts(context.replayed),
                format!("context-run://{}", context.run_id),
                &context.result.answer,
            )?,
            step(
                COLLABORATION_STEP,
                COLLABORATION_TEAM,
                attempts(agents.replayed),
                format!("collaboration-run://{}", agents.run_id),
                &agents.result,
            )?,
            SystemStep { depends_on: vec![CONTEXT_STEP.into(), COLLABORATION_STEP.into()], ..last },
        ];
        let mut entry = self.entry(ask, lease, "system.run", &result.outcome.to_string());
        let both_answered = agents.result.outcome.is_complete()
            && context.result.answer.unresolved_questions.is_empty();
        if both_answered && result.outcome == SystemOutcome::SystemRejected {
            entry.security_event = Some(SecurityEvent::OutsideContract);
        }
        let events = vec![self.event(ask, lease, "dev.caseops.system.completed.v1")];
        let verdict = Some(crate::verdict(dossier, &result.triage));
        let reply = SystemRun {
            system_run_id: id,
            idempotency_key: ask.idempotency_key.clone(),
            status: status.into(),
            replayed: false,
            resumed: lease.is_resumed(),
            triage: result.triage.clone(),
            result,
            steps,
            child_runs: ChildRuns {
                context_run_id: context.run_id,
                collaboration_run_id: agents.run_id,
            },
            context_graph_uri: format!("/v1/system-runs/{id}/context-graph"),
            created_at: lease.created_at,
            completed_at: Utc::now(),
        };
        hold.finish(
            status,
            reply,
            Records { audit: vec![entry], events, verdict, ..Records::default() },
        )
        .await
    }
}

impl SystemRequest {
    /// What a batch asks: the usual questions, with room for all the evidence.
    pub(crate) fn triage(as_of: DateTime<Utc>) -> Self {
        Self {
            as_of: as_of.fixed_offset(),
            goal: default_goal(),
            question: default_question(),
            evidence_token_budget: Number(8000),
            max_rounds: default_rounds(),
            join_policy: JoinPolicy::default(),
        }
    }

    fn split(&self) -> (ContextRequest, CollaborationRequest) {
        let &Self { as_of, evidence_token_budget, max_rounds, .. } = self;
        let (question, purpose) = (self.question.clone(), ContextPurpose::ClaimInvestigation);
        (
            ContextRequest { question, as_of, purpose, evidence_token_budget, max_rounds },
            CollaborationRequest { goal: self.goal.clone(), join_policy: self.join_policy.clone() },
        )
    }
}

fn step(
    key: &str,
    owner: &str,
    attempt_count: u32,
    result_ref: String,
    result: &impl Serialize,
) -> Result<SystemStep> {
    Ok(SystemStep {
        step_key: key.into(),
        owner: owner.into(),
        status: "succeeded".into(),
        attempt_count,
        depends_on: Vec::new(),
        result_ref,
        result_digest: Digest::of(serde_json::to_vec(result)?),
        error: None,
    })
}
