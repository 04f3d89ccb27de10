//! Chapter 3: the Supervisor, A2A and the join.

use anyhow::{Result, ensure};
use caseops_probe::{Reply, text};
use serde_json::json;

use crate::{
    expect::like,
    stack::{INVESTIGATORS, Stack},
};

pub async fn check(stack: &Stack) -> Result<String> {
    for (name, url) in INVESTIGATORS {
        let card = stack.open(url, "/.well-known/agent-card.json").await?;
        like(&card, json!({ "skills": [{ "id": format!("caseops_{name}") }] }))?;
        let interface = |field| text(&card, &format!("/supportedInterfaces/0/{field}"));
        let spoken = (interface("protocolBinding")?, interface("protocolVersion")?);
        ensure!(spoken == ("HTTP+JSON", "1.0"), "{name} speaks {spoken:?}");
        let send = stack.api.http.post(format!("{url}/a2a/rest/message:send"));
        Reply::to(send.header("a2a-version", "1.0").json(&json!({}))).await?.with_status(401)?;
    }

    let goal = json!({ "goal": "Check the cover, the documents and the risk of this claim." });
    let run = stack.run_twice("collaboration-runs", goal).await?;
    let join = json!({ "accepted_specialists": ["coverage", "document", "risk"], "conflicts": [] });
    let expected = json!({
        "status": "completed",
        "result": { "outcome": "COMPLETE_WITH_REVIEW_REQUIRED", "join": join },
        "tasks": vec![json!({ "status": "succeeded" }); 3],
    });
    like(&run, expected)?;
    let id = text(&run, "/run_id")?;
    let tasks = stack.rows("delegated_tasks", "run_id", id).await?;
    let events = stack.rows("outbox_events", "aggregate_id", id).await?;
    ensure!((tasks, events) == (3, 5), "the run left {tasks} tasks and {events} events");
    Ok("three investigators answer over A2A and need a token; the join asks for review".into())
}
