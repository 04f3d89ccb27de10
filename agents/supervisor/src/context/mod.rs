//! Chapter 4: a verdict from a governed context pack, with no agent involved.

mod answer;
mod facts;
mod knowledge;

use std::collections::BTreeSet;

pub use answer::AnswerClaim;
use caseops_audit::SecurityEvent;
use caseops_authority::Class;
use caseops_claims::{Action, CaseId, Dossier, Standing, Triage, tools::CLAIM_INVESTIGATION};
use caseops_context::{
    Builder, Channel, Gate, Pack, Plan, Query, Stage, StopReason, TraceEvent, text,
};
use caseops_store::{Lease, Records};
use caseops_telemetry::metrics::{METRICS, count};
use chrono::{DateTime, FixedOffset, Utc};
pub use facts::CaseFact;
use knowledge::Knowledge;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Ask, Number, Result, Supervisor, Text, Work,
    once::{Answer, Begun},
};

pub const KIND: &str = "context";
const PASSAGES_PER_ROUND: u32 = 40;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContextRequest {
    pub question: Text<10, 1000>,
    /// With a zone. Nothing that arrived later is used.
    pub as_of: DateTime<FixedOffset>,
    #[serde(default)]
    pub purpose: ContextPurpose,
    #[serde(default = "default_budget")]
    pub evidence_token_budget: Number<400, 8000>,
    #[serde(default = "default_rounds")]
    pub max_rounds: Number<1, 3>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextPurpose {
    #[default]
    ClaimInvestigation,
}

pub(crate) fn default_budget() -> Number<400, 8000> {
    Number(1800)
}

pub(crate) fn default_rounds() -> Number<1, 3> {
    Number(2)
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContextRun {
    pub run_id: Uuid,
    pub idempotency_key: String,
    pub status: Verdict,
    pub replayed: bool,
    pub result: ContextResult,
    pub triage: Triage,
    pub created_at: DateTime<Utc>,
    pub completed_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContextResult {
    pub schema_version: String,
    pub case_id: CaseId,
    pub context_pack: Pack<CaseFact>,
    pub answer: ContextAnswer,
    pub trace: Vec<TraceEvent>,
    /// The same as the run's.
    pub triage: Triage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContextAnswer {
    pub schema_version: String,
    pub verdict: Verdict,
    pub summary: String,
    pub claims: Vec<AnswerClaim>,
    pub unresolved_questions: Vec<String>,
    /// `route_to_human_reviewer`, `request_more_evidence` or `continue_read_only_review`.
    pub recommended_action: String,
    pub side_effect: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Complete,
    InsufficientEvidence,
}

impl Supervisor {
    pub async fn build_context(
        &self,
        ask: &Ask,
        request: &ContextRequest,
    ) -> Result<Answer<ContextRun>> {
        self.build_context_of(ask, request, &*self.dossier(ask).await?).await
    }

    pub(crate) async fn build_context_of(
        &self,
        ask: &Ask,
        request: &ContextRequest,
        dossier: &Dossier,
    ) -> Result<Answer<ContextRun>> {
        let work = Work::Context(request.clone());
        // It only reads, so a request that is the first with its key needs one commit and no claim.
        if let Some(lease) = work.unclaimed(ask, dossier)? {
            let (reply, records) = self.answer_from_context(ask, request, dossier, &lease).await?;
            let (status, result) = (reply.status.to_string(), serde_json::to_string(&reply)?);
            if self
                .store
                .add_finished_run(&lease, dossier.version, &status, result, records)
                .await?
            {
                count(&METRICS.context_runs, "status", &status);
                return Ok(Answer { reply, created: true });
            }
            // The case may have been erased meanwhile.
            self.dossier(ask).await?;
        }
        let hold = match self.begin(ask, work, dossier, |_| Ok(Records::default())).await? {
            Begun::Done(reply) => {
                return Ok(Answer::replayed(ContextRun { replayed: true, ..reply }));
            }
            Begun::Mine(hold) => hold,
        };
        let (reply, records) = self.answer_from_context(ask, request, dossier, &hold.lease).await?;
        let status = reply.status.to_string();
        count(&METRICS.context_runs, "status", &status);
        hold.finish(&status, reply, records).await
    }

    async fn answer_from_context(
        &self,
        ask: &Ask,
        request: &ContextRequest,
        dossier: &Dossier,
        lease: &Lease,
    ) -> Result<(ContextRun, Records)> {
        let (builder, stop) = self.gather(ask, request, dossier).await?;
        let result = conclude(ask, request, lease.run_id, builder, stop);

        let verdict = result.answer.verdict;
        let mut audit = vec![self.entry(ask, lease, "context.investigate", &verdict.to_string())];
        let rejected = Gate::UntrustedInstruction.to_string();
        if result.trace.iter().any(|event| event.decision == rejected) {
            audit.push(self.alarm(
                ask,
                lease,
                "context.screen",
                SecurityEvent::RejectedInstruction,
            ));
        }
        let events = vec![self.event(ask, lease, "dev.caseops.context.completed.v1")];
        let reply = ContextRun {
            run_id: lease.run_id,
            idempotency_key: ask.idempotency_key.clone(),
            status: verdict,
            replayed: false,
            triage: result.triage.clone(),
            result,
            created_at: lease.created_at,
            completed_at: Utc::now(),
        };
        Ok((reply, Records { audit, events, ..Records::default() }))
    }

    /// Asks all three channels in every round. A later round looks at more passages.
    async fn gather(
        &self,
        ask: &Ask,
        request: &ContextRequest,
        dossier: &Dossier,
    ) -> Result<(Builder<CaseFact>, StopReason)> {
        let (tenant, as_of) = (&ask.who.tenant, request.as_of.to_utc());
        let knowledge = Knowledge::new(tenant, dossier, dossier.rulebook()?, as_of);
        let query = Query {
            tenant: tenant.clone(),
            subject: ask.case.resource(),
            purpose: CLAIM_INVESTIGATION,
            clearance: Class::Restricted,
            as_of,
            budget: request.evidence_token_budget.0 as usize,
            max_rounds: request.max_rounds.0 as u8,
        };
        let mut builder = Builder::new(query, knowledge.needs());
        let sought = if dossier.searchable { &*request.question } else { "" };
        let terms: BTreeSet<_> = text::terms(sought).into_iter().collect();
        let any_held = dossier.documents.iter().any(|d| d.standing == Standing::HeldBack);
        let mut limit = 0;
        loop {
            limit += PASSAGES_PER_ROUND;
            let found = self.store.search(tenant, &ask.case, &terms, limit).await?;
            let mut structured = knowledge.structured();
            if any_held {
                let held = self.store.held_passages(tenant, &ask.case, limit).await?;
                structured.extend(held.into_iter().map(knowledge::passage));
            }
            let rankings = vec![
                (Channel::Structured, structured),
                (Channel::FullText, found.into_iter().map(knowledge::passage).collect()),
                (Channel::Graph, knowledge.graph()),
            ];
            if let Some(stop) = builder.round(rankings) {
                return Ok((builder, stop));
            }
        }
    }
}

fn conclude(
    ask: &Ask,
    request: &ContextRequest,
    run: Uuid,
    mut builder: Builder<CaseFact>,
    stop: StopReason,
) -> ContextResult {
    let uncovered = builder.uncovered();
    let (claims, findings) = answer::derive(builder.evidence(), &uncovered);
    let triage = Triage::new(ask.case.clone(), run.into(), findings);
    let verdict =
        if uncovered.is_empty() { Verdict::Complete } else { Verdict::InsufficientEvidence };
    builder.note(
        Stage::Answer,
        &verdict.to_string(),
        format!("{} claims cite the pack.", claims.len()),
    );
    let recommended_action = match (verdict, triage.recommended_action) {
        (Verdict::InsufficientEvidence, _) | (_, Action::RequestMissingEvidence) => {
            "request_more_evidence".into()
        }
        (Verdict::Complete, action) => action.to_string(),
    };
    let answer = ContextAnswer {
        schema_version: "caseops.context-answer.v1".into(),
        verdict,
        summary: triage.summary.clone(),
        claims,
        unresolved_questions: uncovered.into_iter().map(String::from).collect(),
        recommended_action,
        side_effect: "none".into(),
    };
    let plan = Plan {
        schema_version: "caseops.retrieval-plan.v1".into(),
        question: request.question.to_string(),
        case_id: ask.case.to_string(),
        purpose: CLAIM_INVESTIGATION,
        as_of: request.as_of.to_utc(),
        channels: vec![Channel::Structured, Channel::FullText, Channel::Graph],
        query_terms: text::words(&request.question),
        seed_entities: vec![ask.case.resource().into()],
        graph_path_templates: knowledge::PATHS.map(String::from).into(),
        max_hops: knowledge::MAX_HOPS,
        candidate_limit: PASSAGES_PER_ROUND as usize,
        evidence_token_budget: request.evidence_token_budget.0 as usize,
        max_rounds: request.max_rounds.0 as u8,
    };
    let (context_pack, trace) = builder.finish(run.into(), plan, stop);
    let schema_version = "caseops.context-investigation-result.v1".into();
    ContextResult { schema_version, case_id: ask.case.clone(), context_pack, answer, trace, triage }
}
