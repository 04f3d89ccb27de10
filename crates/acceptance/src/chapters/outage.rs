//! Chapter 5: what happens while a part is stopped, and afterwards.

use anyhow::{Result, ensure};
use caseops_probe::text;
use serde_json::json;

use super::{guards, runtime};
use crate::{
    expect::{eventually, like},
    stack::{API, AS_OF, Stack, TOOLS, run_path},
};

const GOAL: &str = "Check the cover, the documents and the risk of this claim.";

/// The risk investigator is the one stopped: without it, a careless join would wave the claim on.
pub async fn investigator_down(stack: &Stack) -> Result<String> {
    let health = stack.open(API, "/health/ready").await?;
    like(&health, runtime::readiness("degraded", ["ok", "ok", "unavailable"]))?;
    let run = stack.run("collaboration-runs", json!({ "goal": GOAL })).await?;
    let result = json!({
        "outcome": "PARTIAL_EVIDENCE",
        "join": { "accepted_specialists": ["coverage", "document"], "failed_specialists": ["risk"] },
        "recommended_action": "route_to_human_reviewer",
    });
    like(&run, json!({ "status": "partial", "result": result }))?;
    Ok("risk stopped: health is degraded, and a partial result goes to a person".into())
}

pub async fn database_down(stack: &Stack) -> Result<String> {
    let health = stack.api.get("/health/ready").await?.with_status(503)?;
    like(&health, runtime::readiness("unavailable", ["unavailable", "ok", "ok"]))?;
    stack.open(API, "/health/live").await?;

    let before = allowed_calls(stack).await?;
    let refused = stack.api.post(&run_path("agent-runs"), &json!({})).await?.with_status(503)?;
    like(&refused, json!({ "code": "DATABASE_UNAVAILABLE" }))?;
    // The API has stopped that one, so a sound chain is also sent straight to the tool server.
    let answer = caseops_redteam::sound_call(&guards::target(stack, "")).await?;
    let denial = json!({ "reason_codes": ["GUARD_UNAVAILABLE"] });
    like(&answer, json!({ "result": { "isError": true, "structuredContent": denial } }))?;
    ensure!(allowed_calls(stack).await? == before, "ToolGuard allowed a call with no audit");
    Ok("PostgreSQL stopped: the API gives 503, and the tool server denies a sound call".into())
}

async fn allowed_calls(stack: &Stack) -> Result<String> {
    let metrics = stack.open(TOOLS, "/metrics").await?;
    let series = r#"caseops_guard_decisions_total{effect="allow"} "#;
    let count = text(&metrics, "")?.lines().find_map(|line| line.strip_prefix(series));
    Ok(count.unwrap_or("0").into())
}

pub async fn recovered(stack: &Stack) -> Result<String> {
    runtime::ready(stack).await?;
    // The tool server finds the database again by its own polling, which readiness does not show.
    eventually(async || {
        let run = stack.run("system-runs", json!({ "as_of": AS_OF })).await?;
        like(&run, json!({ "result": { "outcome": "SYSTEM_ACCEPTED_WITH_HUMAN_REVIEW" } }))
    })
    .await?;
    Ok("started again: a system run is accepted".into())
}
