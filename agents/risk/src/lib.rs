//! The risk investigator: applies the review rules to a claim's signals.

use caseops_agent_kit::{
    Agent, Claim, Class, Observations, Planner, Profile, Report, Step, Stop, Task, ToolCall,
    async_trait,
};
use caseops_claims::{
    Review, review,
    tools::{LIST_RISK_SIGNALS, RISK_READ, RiskSignals},
};

/// The key of its claim.
pub const CLAIM: &str = "risk_disposition";

pub fn agent() -> Agent {
    let description = "Decides whether a claim's signals call for review by a person.";
    let profile = Profile {
        scopes: vec![RISK_READ],
        clearance: Class::Restricted,
        evidence_kinds: vec!["risk-signal".into(), "risk-rule".into()],
        ..Profile::new("risk", CLAIM, description)
    };
    Agent::new(profile, Risk)
}

struct Risk;

#[async_trait]
impl Planner for Risk {
    type Answer = Report;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        let Some(risk) = seen.last::<RiskSignals>(&LIST_RISK_SIGNALS)? else {
            return Ok(Step::Call(vec![ToolCall::on_case(&LIST_RISK_SIGNALS, task)]));
        };
        let rules: Vec<_> = risk.rules.iter().map(|cited| cited.rule.clone()).collect();
        let found = review(&rules, &risk.values());
        let value = if found.is_required() { Review::REQUIRED } else { "standard_review" };
        let signals = risk.signals.into_iter().map(|signal| signal.source_ref);
        let evidence = signals.chain(risk.rules.into_iter().map(|cited| cited.source_ref));
        let claim = Claim::new(CLAIM, value, found.statement(), evidence.collect());
        let (review_reasons, unknown_facts) = (found.reasons, Vec::from_iter(found.unknown_facts));
        Ok(Step::Finish(Claim { review_reasons, unknown_facts, ..claim }.into()))
    }
}
