//! The tools that each give one view of a whole case.

use caseops_claims::{
    Cover, Signals, evidence,
    tools::{
        CASE_READ, CitedRule, GET_CASE_SNAPSHOT, GET_POLICY_REQUIREMENTS, LIST_RISK_SIGNALS,
        OfCase, POLICY_READ, RISK_READ, Requirement, Requirements, RiskSignals, Signal, Snapshot,
    },
};
use caseops_guard::Permit;
use caseops_tool_kit::{About, Tool, ToolFailure};

use crate::{Cases, no_rulebook};

pub(crate) struct GetSnapshot(pub Cases);

impl Tool for GetSnapshot {
    type Arguments = OfCase;
    type Output = Snapshot;

    fn about(&self) -> About {
        let description = "Reads a case's version, status, policy dates and document codes.";
        About::reads(GET_CASE_SNAPSHOT, CASE_READ, description)
    }

    async fn run(&self, permit: &Permit, _: OfCase) -> Result<Snapshot, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let (case, rulebook) = (&dossier.case, dossier.rulebook().map_err(no_rulebook)?);
        Ok(Snapshot {
            case_id: case.id.clone(),
            case_version: dossier.version,
            status: dossier.status().map_err(no_rulebook)?,
            policy_id: rulebook.id.clone(),
            policy_version: rulebook.version.clone(),
            submitted_at: case.submitted_at,
            cover: Cover::of(&case.facts),
            claimant_token: self.0.store.claimant_token(permit.tenant(), &case.id),
            required_document_codes: dossier.required().map_err(no_rulebook)?,
            received_document_codes: dossier.checklist.received.iter().cloned().collect(),
            evidence_ref: evidence::case(&case.id, dossier.version),
        })
    }

    fn evidence(snapshot: &Snapshot) -> Vec<String> {
        vec![snapshot.evidence_ref.clone()]
    }
}

pub(crate) struct GetRequirements(pub Cases);

impl Tool for GetRequirements {
    type Arguments = OfCase;
    type Output = Requirements;

    fn about(&self) -> About {
        let description =
            "Reads which rulebook version governs a case, and the documents it requires.";
        About::reads(GET_POLICY_REQUIREMENTS, POLICY_READ, description)
    }

    async fn run(&self, permit: &Permit, _: OfCase) -> Result<Requirements, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let rulebook = dossier.rulebook().map_err(no_rulebook)?;
        Ok(Requirements {
            case_id: dossier.case.id.clone(),
            policy_id: rulebook.id.clone(),
            policy_version: rulebook.version.clone(),
            effective_from: rulebook.effective_from,
            effective_to: rulebook.effective_to,
            required_documents: rulebook.required_documents.iter().map(Requirement::from).collect(),
            evidence_ref: evidence::policy(rulebook),
        })
    }

    fn evidence(requirements: &Requirements) -> Vec<String> {
        vec![requirements.evidence_ref.clone()]
    }
}

pub(crate) struct ListSignals(pub Cases);

impl Tool for ListSignals {
    type Arguments = OfCase;
    type Output = RiskSignals;

    fn about(&self) -> About {
        let description = "Reads a case's risk signals and the review rules that apply to them.";
        About::reads(LIST_RISK_SIGNALS, RISK_READ, description)
    }

    async fn run(&self, permit: &Permit, _: OfCase) -> Result<RiskSignals, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let (case, rulebook) = (&dossier.case, dossier.rulebook().map_err(no_rulebook)?);
        let Signals { currency, values } = Signals::of(&case.facts, rulebook);
        let signals = values.into_iter().map(|(fact, signal_value)| Signal {
            signal_code: evidence::signal_code(&fact),
            source_ref: evidence::signal(&case.id, &fact, case.facts_revision),
            fact,
            signal_value,
        });
        let rules = rulebook.review_rules.iter().map(|rule| CitedRule {
            source_ref: evidence::rule(&rule.id, &rulebook.version),
            rule: rule.clone(),
        });
        Ok(RiskSignals {
            case_id: case.id.clone(),
            currency,
            signals: signals.collect(),
            rules: rules.collect(),
        })
    }

    fn evidence(risk: &RiskSignals) -> Vec<String> {
        let signals = risk.signals.iter().map(|signal| &signal.source_ref);
        signals.chain(risk.rules.iter().map(|rule| &rule.source_ref)).cloned().collect()
    }
}
