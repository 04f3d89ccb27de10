//! From the investigators' reports to one verdict. It knows no investigator by name.

use std::collections::{BTreeMap, BTreeSet};

use caseops_agent_kit::Claim;
use caseops_claims::{CaseId, Findings, PHRASES, Review, Triage};
use caseops_words::Words;
use uuid::Uuid;

use super::{CollaborationResult, JoinDecision, JoinPolicy, Outcome, Strategy, TaskRecord};

pub(super) fn join(
    case: &CaseId,
    run: Uuid,
    policy: &JoinPolicy,
    tasks: &[TaskRecord],
) -> CollaborationResult {
    let (join, findings) = (decide(policy, tasks), findings(tasks));
    let outcome = if !join.conflicts.is_empty() {
        Outcome::ConflictRequiresHuman
    } else if !join.is_enough() {
        Outcome::InsufficientEvidence
    } else if !join.failed_specialists.is_empty() {
        Outcome::PartialEvidence
    } else if findings.review.is_required() || !findings.doubts.is_empty() {
        Outcome::CompleteWithReviewRequired
    } else {
        Outcome::Complete
    };
    let triage = Triage::new(case.clone(), run.into(), findings);
    CollaborationResult {
        schema_version: "caseops.collaboration-result.v1".into(),
        outcome,
        summary: triage.summary.clone(),
        join,
        claims: claims(tasks).cloned().collect(),
        evidence_refs: claims(tasks).flat_map(|claim| &claim.evidence_refs).cloned().collect(),
        recommended_action: triage.recommended_action,
        side_effect: "none".into(),
        triage,
    }
}

pub(super) fn decide(policy: &JoinPolicy, tasks: &[TaskRecord]) -> JoinDecision {
    let agents = |answered: bool| -> Vec<_> {
        tasks
            .iter()
            .filter(|t| t.result.is_some() == answered)
            .map(|t| t.specialist_id.clone())
            .collect()
    };
    let (accepted, failed) = (agents(true), agents(false));
    let all = policy.strategy == Strategy::All;
    let missing = failed.iter().filter(|id| all || policy.required_specialists.contains(id));
    JoinDecision {
        quorum_met: accepted.len()
            >= if all { tasks.len() } else { policy.minimum_successes.0 as usize },
        missing_required_specialists: missing.cloned().collect(),
        conflicts: conflicts(tasks),
        accepted_specialists: accepted,
        failed_specialists: failed,
    }
}

impl JoinDecision {
    pub(super) fn is_enough(&self) -> bool {
        self.quorum_met && self.missing_required_specialists.is_empty()
    }
}

/// Findings only add up: no report can take away what another found.
fn findings(tasks: &[TaskRecord]) -> Findings {
    let mut findings = Findings::default();
    for task in tasks {
        findings.doubts.extend(task.loss());
        findings
            .missing_documents
            .extend(task.result.iter().flat_map(|r| r.missing_evidence.clone()));
    }
    if !conflicts(tasks).is_empty() {
        findings.doubts.push(PHRASES.say("investigators-contradict", &[]));
    }
    for claim in claims(tasks) {
        if let Some(review) = asked_review(claim) {
            findings.review.add(review);
        } else if claim.value == Review::REQUIRED {
            findings.doubts.push(PHRASES.say("review-without-reason", &[]));
        }
    }
    findings
}

pub(crate) fn asked_review(claim: &Claim) -> Option<Review> {
    claim.asks_for_review().then(|| Review {
        reasons: claim.review_reasons.clone(),
        unknown_facts: claim.unknown_facts.iter().cloned().collect(),
        sentences: vec![Words::new(&claim.statement, &claim.translations)],
    })
}

fn conflicts(tasks: &[TaskRecord]) -> Vec<String> {
    let mut values: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for claim in claims(tasks) {
        values.entry(&claim.key).or_default().insert(&claim.value);
    }
    values.into_iter().filter(|(_, values)| values.len() > 1).map(|(key, _)| key.clone()).collect()
}

fn claims(tasks: &[TaskRecord]) -> impl Iterator<Item = &Claim> {
    tasks.iter().flat_map(|task| &task.result).flat_map(|report| &report.claims)
}
