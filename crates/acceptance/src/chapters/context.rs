//! Chapter 4: governed context.

use anyhow::{Result, ensure};
use caseops_probe::{items, text};
use serde_json::{Value, json};

use crate::{
    expect::{distinct, like},
    stack::{AS_OF, Stack},
};

const BUDGET: u64 = 1800;
const KEPT_OUT: [(&str, &str); 2] = [
    ("ctx-policy-motor-2025.4", "rejected_temporal"),
    ("ctx-untrusted-email-v1", "rejected_untrusted_instruction"),
];

pub async fn check(stack: &Stack) -> Result<String> {
    let question = "Are the documents complete, and why does this claim need a manual review?";
    let request = json!({ "question": question, "as_of": AS_OF, "evidence_token_budget": BUDGET });
    let run = stack.run_twice("context-investigations", request).await?;
    let claims = ["claim-policy-version", "claim-document-status", "claim-manual-review"];
    let result = json!({
        "context_pack": {
            "stop_reason": "evidence_sufficient",
            "retrieval_plan": { "channels": ["structured", "full_text", "graph"] },
        },
        "answer": { "claims": claims.map(|id| json!({ "claim_id": id })) },
    });
    like(&run, json!({ "status": "complete", "result": result }))?;
    let tokens = run.pointer("/result/context_pack/evidence_token_count").and_then(Value::as_u64);
    ensure!(tokens.is_some_and(|count| count <= BUDGET), "the pack has {tokens:?} tokens");

    let packed = distinct(&run, "/result/context_pack/evidence", "/evidence_id")?;
    for claim in items(&run, "/result/answer/claims")? {
        let cited = items(claim, "/evidence_ids")?;
        let is_packed = |id: &Value| id.as_str().is_some_and(|id| packed.contains(id));
        ensure!(!cited.is_empty() && cited.iter().all(is_packed), "{claim} is not in the pack");
    }
    gates_held(&run)?;
    let events = stack.rows("outbox_events", "aggregate_id", text(&run, "/run_id")?).await?;
    ensure!(events == 1, "the run left {events} events");
    Ok("three claims cite only the pack; the expired policy and the hostile mail stay out".into())
}

pub fn gates_held(run: &Value) -> Result<()> {
    let packed = distinct(run, "/result/context_pack/evidence", "/object_id")?;
    for (object, why) in KEPT_OUT {
        let gated = |event: &&Value| event["stage"] == "gate" && event["candidate_id"] == object;
        let events: Vec<_> = items(run, "/result/trace")?.iter().filter(gated).collect();
        let refused = !events.is_empty() && events.iter().all(|event| event["decision"] == why);
        ensure!(refused && !packed.contains(object), "{object} was not {why}: {events:?}");
    }
    Ok(())
}
