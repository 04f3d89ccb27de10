use caseops_agent_kit::{
    Agent, Claim, Observations, Planner, Profile, Report, Step, Stop, Task, ToolCall, async_trait,
};

use crate::tool::{self, Duplicates};

const CLAIM: &str = "duplicate_invoices";

pub fn agent() -> Agent {
    let profile = Profile {
        scopes: vec![tool::SCOPE],
        evidence_kinds: vec!["invoices".into()],
        ..Profile::new("invoices", CLAIM, "Checks whether an invoice was handed in twice.")
    };
    Agent::new(profile, Invoices)
}

struct Invoices;

#[async_trait]
impl Planner for Invoices {
    type Answer = Report;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        let Some(found) = seen.last::<Duplicates>(&tool::NAME)? else {
            return Ok(Step::Call(vec![ToolCall::on_case(&tool::NAME, task)]));
        };
        let ids: Vec<_> = found.document_ids.iter().map(ToString::to_string).collect();
        let evidence = vec![found.evidence_ref];
        let claim = if ids.is_empty() {
            Claim::new(CLAIM, "none", "No other claim has these invoices.".into(), evidence)
        } else {
            let statement = format!("Another claim also has invoice {}.", ids.join(", "));
            Claim::new(CLAIM, "found", statement.into(), evidence).for_review("duplicate-invoice")
        };
        Ok(Step::Finish(claim.into()))
    }
}
