//! The coverage investigator: which rulebook applies, what it requires, and whether the policy was
//! in force.

use caseops_agent_kit::{
    Agent, Claim, Observations, Planner, Profile, Report, Step, Stop, Task, ToolCall, async_trait,
};
use caseops_claims::{
    Code, PHRASES,
    tools::{
        CASE_READ, GET_CASE_SNAPSHOT, GET_POLICY_REQUIREMENTS, POLICY_READ, Requirements, Snapshot,
    },
};

/// The key of its claim, whose value is the sorted codes joined by commas.
pub const CLAIM: &str = "required_document_set";
/// The key of the further claim that it makes if the policy was not in force.
pub const IN_FORCE: &str = "coverage_in_force";

pub fn agent() -> Agent {
    let description = "Finds the rulebook that governs a claim and checks the policy's dates.";
    let profile = Profile {
        scopes: vec![CASE_READ, POLICY_READ],
        evidence_kinds: vec!["case".into(), "policy".into()],
        ..Profile::new("coverage", CLAIM, description)
    };
    Agent::new(profile, Coverage)
}

struct Coverage;

#[async_trait]
impl Planner for Coverage {
    type Answer = Report;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        let (Some(case), Some(policy)) = (
            seen.last::<Snapshot>(&GET_CASE_SNAPSHOT)?,
            seen.last::<Requirements>(&GET_POLICY_REQUIREMENTS)?,
        ) else {
            let tools = [GET_CASE_SNAPSHOT, GET_POLICY_REQUIREMENTS];
            return Ok(Step::Call(
                tools.iter().map(|tool| ToolCall::on_case(tool, task)).collect(),
            ));
        };
        let codes = Code::set(policy.required_documents.iter().map(|document| &document.code));
        let count = policy.required_documents.len().to_string();
        let (rulebook, version) = (policy.policy_id.as_str(), policy.policy_version.as_str());
        let statement = PHRASES.say(
            "rulebook-applies",
            &[("rulebook", rulebook), ("version", version), ("count", &count)],
        );
        let evidence = vec![case.evidence_ref.clone(), policy.evidence_ref];
        let mut claims = vec![Claim::new(CLAIM, &codes, statement, evidence)];

        let lapse = case.cover.lapse();
        if lapse.is_required() {
            let claim = Claim::new(IN_FORCE, "false", lapse.statement(), vec![case.evidence_ref]);
            claims.push(Claim { review_reasons: lapse.reasons, ..claim });
        }
        Ok(Step::Finish(Report { claims, ..Report::default() }))
    }
}
