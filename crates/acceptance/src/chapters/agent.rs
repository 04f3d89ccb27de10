//! Chapter 2: one controlled agent, over MCP.

use anyhow::Result;
use caseops_probe::{Reply, text};
use serde_json::json;

use crate::{
    expect::like,
    stack::{Stack, TOOLS},
};

pub async fn check(stack: &Stack) -> Result<String> {
    let run = stack.run_twice("agent-runs", json!({})).await?;
    let result = json!({
        "outcome": "DOCUMENTS_COMPLETE_AFTER_NORMALIZATION",
        "resolved_document_codes": ["ACCIDENT_CERTIFICATE"],
        "missing_document_codes": [],
    });
    like(&run, json!({ "status": "completed", "step_count": 4, "result": result }))?;
    let decisions = stack.read(&format!("/v1/runs/{}/decisions", text(&run, "/run_id")?)).await?;
    like(&decisions, json!({ "items": vec![json!({ "effect": "allow" }); 4] }))?;

    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    Reply::to(stack.api.http.post(format!("{TOOLS}/mcp")).json(&list)).await?.with_status(401)?;
    Ok("four guarded tool calls resolve the alias, a replay makes none, and MCP needs a token"
        .into())
}
