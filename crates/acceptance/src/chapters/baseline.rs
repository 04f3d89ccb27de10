//! Chapter 1: the deterministic baseline.

use anyhow::{Result, ensure};
use caseops_probe::text;
use serde_json::json;

use crate::{
    expect::like,
    stack::{Stack, run_path},
};

pub async fn check(stack: &Stack) -> Result<String> {
    let request = json!({ "notification_action": "draft" });
    let run = stack.run_twice("investigations", request.clone()).await?;
    let result = json!({
        "decision": { "code": "MISSING_REQUIRED_DOCUMENTS" },
        "missing_documents": [{ "code": "ACCIDENT_CERTIFICATE" }],
        "recommended_action": { "execution_policy": "human_approval_required", "side_effect": "none" },
    });
    like(&run, json!({ "result": result }))?;
    let events = stack.rows("outbox_events", "aggregate_id", text(&run, "/investigation_id")?);
    ensure!(events.await? == 1, "a run and its replay must leave one event");

    for (key, status) in [("caseops-other-tenant-key", 404), ("no-such-key", 401)] {
        let stranger = stack.api.with_key(key);
        stranger.post(&run_path("investigations"), &request).await?.with_status(status)?;
    }
    Ok("the missing certificate is named, the request replays, and another tenant gets 404".into())
}
