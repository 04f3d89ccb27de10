//! Chapter 7: the system run and its provenance.

use anyhow::{Result, ensure};
use caseops_probe::{items, text};
use serde_json::json;

use crate::{
    expect::{distinct, like},
    stack::{AS_OF, Stack},
};

const NODE_TYPES: [&str; 9] = [
    "goal",
    "plan",
    "step",
    "context_pack",
    "delegated_task",
    "claim",
    "evidence",
    "acceptance",
    "result",
];

pub async fn check(stack: &Stack) -> Result<String> {
    let run = stack.run_twice("system-runs", json!({ "as_of": AS_OF })).await?;
    let result = json!({
        "outcome": "SYSTEM_ACCEPTED_WITH_HUMAN_REVIEW",
        "checks": vec![json!({ "status": "passed" }); 7],
        "side_effect": "none",
    });
    let steps = vec![json!({ "status": "succeeded" }); 3];
    like(&run, json!({ "status": "needs_human", "result": result, "steps": steps }))?;
    stack.read(&format!("/v1/runs/{}", text(&run, "/child_runs/context_run_id")?)).await?;
    let team = text(&run, "/child_runs/collaboration_run_id")?;
    let decisions = stack.read(&format!("/v1/runs/{team}/decisions")).await?;
    ensure!(items(&decisions, "/items")?.len() >= 6, "too few guard decisions: {decisions}");

    let path = format!("/v1/system-runs/{}/context-graph", text(&run, "/system_run_id")?);
    let graph = stack.read(&path).await?;
    let (nodes, edges) = (items(&graph, "/nodes")?, items(&graph, "/edges")?);
    ensure!(nodes.len() >= 15 && edges.len() >= 20, "the graph is too small: {graph}");
    let types = distinct(&graph, "/nodes", "/node_type")?;
    ensure!(types.is_superset(&NODE_TYPES.into()), "the graph has only {types:?}");
    let digests = distinct(&graph, "/nodes", "/payload_digest")?;
    ensure!(digests.iter().all(|digest| digest.len() == 64), "the digests are {digests:?}");
    for claim in nodes.iter().filter(|node| node["node_type"] == "claim") {
        let mut own = edges.iter().filter(|edge| edge["from_node_key"] == claim["node_key"]);
        ensure!(own.any(|edge| edge["relation_type"] == "SUPPORTED_BY"), "{claim} has no evidence");
    }
    stack.api.with_key("caseops-other-tenant-key").get(&path).await?.with_status(404)?;
    Ok(format!(
        "both teams agree on seven checks; in a graph of {} nodes, every claim has evidence",
        nodes.len()
    ))
}
