//! Who sees what of a run. A run is stored whole and cut for each reader, on every read.

use std::collections::HashSet;

use caseops_agent_kit::Claim;
use caseops_authority::Class;
use caseops_claims::{Checklist, Triage};
use caseops_context::{Trust, text};
use caseops_release::{Output, Review};
use caseops_store::{RunLine, StoredRun};
use caseops_words::Language;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    baseline::{self, Investigation},
    collaboration::{self, CollaborationRun},
    context::{self, ContextRun},
    single::{self, AgentRun},
    system::{self, Graph, SystemRun},
};

/// A run of any kind, as the request that made it was answered.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AnyRun {
    Baseline(Box<Investigation>),
    Agent(Box<AgentRun>),
    Collaboration(Box<CollaborationRun>),
    Context(Box<ContextRun>),
    System(Box<SystemRun>),
    Unfinished(RunLine),
}

impl TryFrom<StoredRun> for AnyRun {
    type Error = serde_json::Error;

    fn try_from(StoredRun { line, result }: StoredRun) -> Result<Self, Self::Error> {
        match (line.kind.as_str(), result.as_deref()) {
            (baseline::KIND, Some(json)) => serde_json::from_str(json).map(Self::Baseline),
            (single::KIND, Some(json)) => serde_json::from_str(json).map(Self::Agent),
            (collaboration::KIND, Some(json)) => {
                serde_json::from_str(json).map(Self::Collaboration)
            }
            (context::KIND, Some(json)) => serde_json::from_str(json).map(Self::Context),
            (system::KIND, Some(json)) => serde_json::from_str(json).map(Self::System),
            _ => Ok(Self::Unfinished(line)),
        }
    }
}

impl Output for AnyRun {
    fn localise(&mut self, language: Language) {
        match self {
            Self::Collaboration(run) => run.localise(language),
            Self::Context(run) => run.localise(language),
            Self::System(run) => run.localise(language),
            Self::Baseline(run) => run.localise(language),
            Self::Agent(run) => run.localise(language),
            Self::Unfinished(_) => {}
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        match self {
            Self::Baseline(run) => run.review(review),
            Self::Agent(run) => run.review(review),
            Self::Collaboration(run) => run.review(review),
            Self::Context(run) => run.review(review),
            Self::System(run) => run.review(review),
            Self::Unfinished(_) => review.require(Class::Internal),
        }
    }
}

impl Output for Investigation {
    fn localise(&mut self, language: Language) {
        let result = &mut self.result;
        let missing = Vec::from_iter(result.missing_documents.iter().map(|it| &it.code));
        result.decision.explanation = Checklist::statement(&missing).get(language).into();
    }

    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
        review.claim(self.result.evidence.len());
    }
}

impl Output for AgentRun {
    fn localise(&mut self, language: Language) {
        if let Some(result) = &mut self.result {
            result.summary =
                Checklist::statement(&result.missing_document_codes).get(language).into();
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
        let Some(result) = &mut self.result else { return };
        review.claim(result.evidence_refs.len());
        if !review.allows(Class::Confidential) {
            result.evidence_refs.clear();
        }
    }
}

impl Output for CollaborationRun {
    fn localise(&mut self, language: Language) {
        self.triage.localise(language);
        let reports = self.tasks.iter_mut().flat_map(|task| &mut task.result);
        for claim in reports.flat_map(|report| &mut report.claims).chain(&mut self.result.claims) {
            language.choose(&mut claim.statement, &mut claim.translations);
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        let result = &mut self.result;
        cut_triage(&mut self.triage, &mut result.triage, &mut result.summary, review);
        cut_claims(&mut result.claims, review);
        result.evidence_refs =
            result.claims.iter().flat_map(|claim| &claim.evidence_refs).cloned().collect();
        result.join.conflicts.retain(|_| review.allows(Class::Restricted));
        for report in self.tasks.iter_mut().flat_map(|task| &mut task.result) {
            if cut_claims(&mut report.claims, review) {
                report.summary.clear();
            }
            review.text(&mut report.summary);
        }
    }
}

impl Output for ContextRun {
    fn localise(&mut self, language: Language) {
        self.triage.localise(language);
        let claims = self.result.answer.claims.iter_mut();
        claims.for_each(|claim| language.choose(&mut claim.statement, &mut claim.translations));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        let result = &mut self.result;
        let (pack, answer) = (&mut result.context_pack, &mut result.answer);
        cut_triage(&mut self.triage, &mut result.triage, &mut answer.summary, review);
        answer.claims.iter().for_each(|claim| review.claim(claim.evidence_ids.len()));
        answer.claims.retain(|claim| review.allows(claim.classification));
        pack.evidence.retain(|item| review.allows(item.object.classification));
        for item in pack.evidence.iter_mut().filter(|item| item.trust_level == Trust::Untrusted) {
            review.text(&mut item.content);
        }
        result.trace.retain(|event| review.allows(event.classification));
        let shown: HashSet<_> =
            result.trace.iter().filter_map(|event| event.candidate_id.as_deref()).collect();
        pack.omissions.retain(|one| one.rsplit_once(':').is_some_and(|(id, _)| shown.contains(id)));

        let plan = &mut pack.retrieval_plan;
        // A handler's question may well state a risk signal.
        let mut question =
            if review.allows(Class::Restricted) { plan.question.clone() } else { String::new() };
        review.text(&mut question);
        if question != plan.question {
            (plan.query_terms, plan.question) = (text::words(&question), question);
        }
    }
}

impl Output for SystemRun {
    fn localise(&mut self, language: Language) {
        self.triage.localise(language);
        let claims = self.result.claims.iter_mut();
        claims.for_each(|claim| language.choose(&mut claim.statement, &mut claim.translations));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        let result = &mut self.result;
        cut_triage(&mut self.triage, &mut result.triage, &mut result.summary, review);
        result.claims.iter().for_each(|claim| review.claim(claim.evidence_refs.len()));
        result.claims.retain(|claim| review.allows(claim.classification));
        for claim in
            result.claims.iter_mut().filter(|claim| claim.source == system::COLLABORATION_TEAM)
        {
            review.text(&mut claim.statement);
            review.text(&mut claim.value);
        }
        result.evidence_refs =
            result.claims.iter().flat_map(|claim| &claim.evidence_refs).cloned().collect();
        for check in &mut result.checks {
            check.evidence_refs.retain(|cited| result.evidence_refs.contains(cited));
        }
    }
}

impl Output for Graph {
    fn review(&mut self, review: &mut Review<'_>) {
        self.nodes.retain(|node| review.allows(node.classification));
        let shown: HashSet<_> = self.nodes.iter().map(|node| &node.node_key).collect();
        self.edges.retain(|edge| {
            shown.contains(&edge.from_node_key) && shown.contains(&edge.to_node_key)
        });
    }
}

fn cut_triage(
    triage: &mut Triage,
    copy: &mut Triage,
    summary: &mut String,
    review: &mut Review<'_>,
) {
    review.require(Class::Internal);
    if !review.allows(Class::Restricted) {
        triage.withhold_reasons();
    }
    // Some of these words may be an agent's, so they are free text.
    review.text(&mut triage.summary);
    (*copy, *summary) = (triage.clone(), triage.summary.clone());
}

/// Whether any claim was withheld. One that the Supervisor has not classified is restricted.
fn cut_claims(claims: &mut Vec<Claim>, review: &mut Review<'_>) -> bool {
    let before = claims.len();
    claims.retain(|claim| review.allows(claim.classification.unwrap_or(Class::Restricted)));
    for claim in claims.iter_mut() {
        review.claim(claim.evidence_refs.len());
        review.text(&mut claim.statement);
        review.text(&mut claim.value);
    }
    claims.len() < before
}
