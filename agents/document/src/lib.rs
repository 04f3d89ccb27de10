//! The document investigator: whether a claim holds every document that its rulebook requires.
//! With a model, it also reads them.

mod quotation;
mod reading;

use caseops_agent_kit::{
    Agent, Claim, Observations, Planner, Profile, Report, Step, Stop, Task, ToolCall, async_trait,
};
use caseops_claims::{
    Checklist, Code,
    tools::{
        CASE_READ, DOCUMENT_READ, DOCUMENT_RESOLVE, GET_CASE_SNAPSHOT, LIST_UNCLASSIFIED,
        RESOLVE_ALIAS, Resolution, Snapshot, Unclassified, UnclassifiedDocuments,
    },
};
pub use reading::{LABEL_CLAIM, reading_agent};
use serde_json::json;

/// The key of its claim, whose value is `complete` or `incomplete`.
pub const CLAIM: &str = "document_completeness";

pub fn agent() -> Agent {
    let description = "Checks a claim's documents against the list that its rulebook requires.";
    let profile = Profile {
        scopes: vec![CASE_READ, DOCUMENT_READ, DOCUMENT_RESOLVE],
        evidence_kinds: vec!["case".into(), "evidence".into(), "alias-rule".into()],
        ..Profile::new("document", CLAIM, description)
    };
    Agent::new(profile, Documents)
}

struct Documents;

#[async_trait]
impl Planner for Documents {
    type Answer = Report;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        if seen.0.is_empty() {
            let tools = [GET_CASE_SNAPSHOT, LIST_UNCLASSIFIED];
            return Ok(Step::Call(
                tools.iter().map(|tool| ToolCall::on_case(tool, task)).collect(),
            ));
        }
        Ok(match count(task, seen)? {
            Step::Call(calls) => Step::Call(calls),
            Step::Finish(Count { missing, evidence, .. }) => {
                let value = if missing.is_empty() { "complete" } else { "incomplete" };
                Step::Finish(Report {
                    claims: vec![Claim::new(
                        CLAIM,
                        value,
                        Checklist::statement(&missing),
                        evidence,
                    )],
                    missing_evidence: missing.iter().map(Code::to_string).collect(),
                })
            }
        })
    }
}

/// What a case holds and lacks.
#[derive(Debug)]
pub struct Count {
    pub received: Vec<Code>,
    /// Supplied by a document under a name or alias.
    pub resolved: Vec<Code>,
    pub missing: Vec<Code>,
    pub evidence: Vec<String>,
}

/// Once the snapshot and the list have been seen: resolves the documents that would fill a gap, in
/// one step however many others there are, and then counts.
pub fn count(task: &Task, seen: &Observations) -> Result<Step<Count>, Stop> {
    let case: Snapshot = seen.last(&GET_CASE_SNAPSHOT)?.ok_or(Stop::Contract)?;
    let list: UnclassifiedDocuments = seen.last(&LIST_UNCLASSIFIED)?.ok_or(Stop::Contract)?;
    let resolutions: Vec<Resolution> = seen.all(&RESOLVE_ALIAS)?;

    let resolve = |document: &Unclassified| {
        let arguments = json!({ "case_id": task.case_id, "document_id": document.document_id });
        ToolCall::new(&RESOLVE_ALIAS, arguments)
    };
    let calls: Vec<_> = list.documents.iter().filter(|d| d.needed).map(resolve).collect();
    if resolutions.is_empty() && !calls.is_empty() {
        return Ok(Step::Call(calls));
    }

    let (mut resolved, mut evidence) = (Vec::new(), vec![case.evidence_ref]);
    for Resolution { canonical_code, evidence_ref, rule_ref, .. } in resolutions {
        resolved.extend(canonical_code);
        evidence.extend([evidence_ref].into_iter().chain(rule_ref));
    }
    let received = case.received_document_codes;
    let missing =
        Checklist::missing(&case.required_document_codes, received.iter().chain(&resolved));
    Ok(Step::Finish(Count { received, resolved, missing, evidence }))
}
