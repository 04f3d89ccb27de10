//! The seven checks. An investigator with a valid key and a false verdict ends here.

use std::collections::BTreeSet;

use caseops_agent_kit::Claim;
use caseops_authority::Class;
use caseops_claims::{Action, Code, Findings, PHRASES, Review, Triage};
use caseops_words::{Translations, Words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{COLLABORATION_TEAM, CONTEXT_TEAM};
use crate::{
    collaboration::{CollaborationRun, asked_review},
    context::{CaseFact, ContextRun, Verdict},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SystemResult {
    pub schema_version: String,
    pub outcome: SystemOutcome,
    pub summary: String,
    pub checks: Vec<Check>,
    pub claims: Vec<SystemClaim>,
    pub evidence_refs: BTreeSet<String>,
    /// The triage's action, or `repair_failed_system_checks` when the run is rejected.
    pub recommended_action: String,
    pub side_effect: String,
    /// The same as the run's.
    pub triage: Triage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum SystemOutcome {
    SystemAccepted,
    SystemAcceptedWithHumanReview,
    SystemRejected,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub check_id: String,
    /// `passed` or `failed`.
    pub status: String,
    /// What must hold.
    pub detail: String,
    pub evidence_refs: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SystemClaim {
    pub claim_id: String,
    pub statement: String,
    #[serde(default, skip_serializing_if = "Translations::is_empty")]
    #[schemars(skip)]
    pub translations: Translations,
    pub value: String,
    pub evidence_refs: Vec<String>,
    pub source: String,
    pub classification: Class,
}

impl SystemOutcome {
    pub fn status(self) -> &'static str {
        match self {
            Self::SystemAccepted => "completed",
            Self::SystemAcceptedWithHumanReview => "needs_human",
            Self::SystemRejected => "failed",
        }
    }
}

pub(super) fn accept(run: Uuid, context: &ContextRun, agents: &CollaborationRun) -> SystemResult {
    let (teams, claims) = (Teams { context, agents }, claims(context, agents));
    let cited = |key| teams.claim(key).map(|claim| claim.evidence_refs.clone()).unwrap_or_default();
    let checks = vec![
        check(
            "context-complete",
            context.status == Verdict::Complete,
            "The context pack covers every topic.",
            vec![],
        ),
        check(
            "collaboration-complete",
            agents.result.outcome.is_complete(),
            "Every investigator answered, with no conflict.",
            vec![],
        ),
        check(
            "policy-version-consistent",
            teams.agree_on_policy(),
            "Both teams used the same rulebook version.",
            cited(caseops_coverage::CLAIM),
        ),
        check(
            "document-status-consistent",
            teams.agree_on_documents(),
            "Both teams found the same documents.",
            cited(caseops_document::CLAIM),
        ),
        check(
            "risk-gate-consistent",
            teams.agree_on_review(),
            "Both teams agree on whether and why to review.",
            cited(caseops_risk::CLAIM),
        ),
        check(
            "claims-evidence-bound",
            are_bound(&claims),
            "Both teams made claims, each with evidence.",
            vec![],
        ),
        check(
            "side-effect-free",
            [&context.result.answer.side_effect, &agents.result.side_effect] == ["none"; 2],
            "Neither team caused an effect.",
            vec![],
        ),
    ];
    let failed: Vec<_> =
        checks.iter().filter(|c| c.status != PASSED).map(|c| c.check_id.as_str()).collect();
    let triage = Triage::new(context.triage.case_id.clone(), run.into(), teams.findings(&failed));
    let (outcome, recommended_action) = match triage.recommended_action {
        _ if !failed.is_empty() => {
            (SystemOutcome::SystemRejected, "repair_failed_system_checks".into())
        }
        review @ Action::RouteToHumanReviewer => {
            (SystemOutcome::SystemAcceptedWithHumanReview, review.to_string())
        }
        other => (SystemOutcome::SystemAccepted, other.to_string()),
    };
    SystemResult {
        schema_version: "caseops.system-run-result.v1".into(),
        outcome,
        summary: triage.summary.clone(),
        checks,
        evidence_refs: claims.iter().flat_map(|claim| &claim.evidence_refs).cloned().collect(),
        claims,
        recommended_action,
        side_effect: "none".into(),
        triage,
    }
}

const PASSED: &str = "passed";

fn check(id: &str, holds: bool, detail: &str, evidence_refs: Vec<String>) -> Check {
    let status = if holds { PASSED } else { "failed" };
    Check { check_id: id.into(), status: status.into(), detail: detail.into(), evidence_refs }
}

fn are_bound(claims: &[SystemClaim]) -> bool {
    [CONTEXT_TEAM, COLLABORATION_TEAM]
        .iter()
        .all(|team| claims.iter().any(|claim| claim.source == *team))
        && claims.iter().all(|claim| !claim.evidence_refs.is_empty())
}

struct Teams<'a> {
    context: &'a ContextRun,
    agents: &'a CollaborationRun,
}

/// A team that said nothing on a matter does not agree on it.
impl Teams<'_> {
    fn agree_on_policy(&self) -> bool {
        let Some(claim) = self.claim(caseops_coverage::CLAIM) else { return false };
        self.context.result.context_pack.evidence.iter().any(|item| match &item.facts {
            Some(CaseFact::Policy { required, .. }) => {
                claim.evidence_refs.contains(&item.object.locator)
                    && claim.value == Code::set(required)
            }
            _ => false,
        })
    }

    fn agree_on_documents(&self) -> bool {
        let (ours, theirs) =
            (&self.context.triage.missing_documents, &self.agents.triage.missing_documents);
        self.context_claims("claim-document-status")
            && self
                .claim(caseops_document::CLAIM)
                .is_some_and(|c| (c.value == "complete") == ours.is_empty())
            && set(ours) == set(theirs)
    }

    fn agree_on_review(&self) -> bool {
        let ours = &self.context.triage;
        let theirs = || self.agents.result.claims.iter().filter(|claim| is_derived_twice(claim));
        self.context_claims("claim-manual-review")
            && self
                .claim(caseops_risk::CLAIM)
                .is_some_and(|c| (c.value == Review::REQUIRED) == c.asks_for_review())
            && set(ours.review_reasons.iter().flatten())
                == set(theirs().flat_map(|claim| &claim.review_reasons))
            && set(ours.unknown_facts.iter().flatten())
                == set(theirs().flat_map(|claim| &claim.unknown_facts))
    }

    /// The context team's findings come from our own records and words. The agents' stand in only
    /// where it has none.
    fn findings(&self, failed: &[&str]) -> Findings {
        let team = |claim| {
            if self.context_claims(claim) { &self.context.triage } else { &self.agents.triage }
        };
        let reviewer = team("claim-manual-review");
        let mut review = Review {
            reasons: reviewer.review_reasons.clone().unwrap_or_default(),
            unknown_facts: reviewer.unknown_facts.iter().flatten().cloned().collect(),
            sentences: Vec::new(),
        };
        let stated = self
            .context
            .result
            .answer
            .claims
            .iter()
            .filter(|c| c.claim_id == "claim-manual-review");
        review.sentences = stated
            .filter(|_| review.is_required())
            .map(|it| Words::new(&it.statement, &it.translations))
            .collect();
        if self.context_claims("claim-manual-review") {
            let further = self.agents.result.claims.iter().filter(|claim| !is_derived_twice(claim));
            further.filter_map(asked_review).for_each(|asked| review.add(asked));
        }
        let mut doubts: Vec<_> = self.agents.tasks.iter().filter_map(|task| task.loss()).collect();
        if !failed.is_empty() {
            doubts.push(PHRASES.say("checks-failed", &[("checks", &failed.join(", "))]));
        } else if !review.is_required()
            && self.agents.triage.recommended_action != self.context.triage.recommended_action
        {
            doubts.push(PHRASES.say("investigator-asks", &[]));
        }
        Findings {
            review,
            missing_documents: team("claim-document-status").missing_documents.clone(),
            doubts,
        }
    }

    fn claim(&self, key: &str) -> Option<&Claim> {
        self.agents.result.claims.iter().find(|claim| claim.key == key)
    }

    fn context_claims(&self, id: &str) -> bool {
        self.context.result.answer.claims.iter().any(|claim| claim.claim_id == id)
    }
}

/// The context team knows the rulebook and no more. Any other reason for review, a model's or a
/// further investigator's, has nothing to be compared with and is simply added.
fn is_derived_twice(claim: &Claim) -> bool {
    [caseops_risk::CLAIM, caseops_coverage::IN_FORCE].contains(&claim.key.as_str())
}

fn set<'a>(items: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a String> {
    items.into_iter().collect()
}

fn claims(context: &ContextRun, agents: &CollaborationRun) -> Vec<SystemClaim> {
    let pack = &context.result.context_pack.evidence;
    let ours = context.result.answer.claims.iter().map(|claim| {
        let cited = pack.iter().filter(|item| claim.evidence_ids.contains(&item.evidence_id));
        SystemClaim {
            claim_id: claim.claim_id.clone(),
            statement: claim.statement.clone(),
            translations: claim.translations.clone(),
            value: claim.value.clone(),
            evidence_refs: cited.map(|item| item.object.locator.clone()).collect(),
            source: CONTEXT_TEAM.into(),
            classification: claim.classification,
        }
    });
    let theirs = agents.result.claims.iter().map(|claim| SystemClaim {
        claim_id: format!("specialist-{}", claim.key),
        statement: claim.statement.clone(),
        translations: claim.translations.clone(),
        value: claim.value.clone(),
        evidence_refs: claim.evidence_refs.clone(),
        source: COLLABORATION_TEAM.into(),
        classification: claim.classification.unwrap_or(Class::Restricted),
    });
    ours.chain(theirs).collect()
}
