//! Chapter 5: one trace for one run, and nothing in the telemetry that should not be there.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, ensure};
use caseops_probe::{DEMO_KEY, Reply, fresh, text};
use serde_json::json;
use uuid::Uuid;

use crate::{
    expect::eventually,
    receiver::Span,
    stack::{API, AS_OF, INVESTIGATORS, KEYS, RECEIVER, Stack, TOOLS, run_path},
};

const CALLER_SPAN: &str = "00000000000ca5e0";
const SERVICES: [&str; 5] = [
    "caseops-api",
    "caseops-mcp",
    "caseops-a2a-coverage",
    "caseops-a2a-document",
    "caseops-a2a-risk",
];
/// Goes into the run's goal and question, to be looked for afterwards.
const PROMPT_WORD: &str = "marmalade";
/// Every link of an envelope starts so: `{"typ":"caseops-link+jwt"` in base64.
const LINK_START: &str = "eyJ0eXAiOiJjYXNlb3BzLWxpbmsrand0";

pub async fn one_trace(stack: &Stack) -> Result<String> {
    let trace = Uuid::new_v4().simple().to_string();
    let prompt = format!("Does the {PROMPT_WORD} lorry's claim need a manual review?");
    let request = (stack.api.posting(&run_path("system-runs"), &fresh("key")))
        .header("traceparent", format!("00-{trace}-{CALLER_SPAN}-01"))
        .json(&json!({ "as_of": AS_OF, "goal": prompt, "question": prompt }));
    let reply = Reply::to(request).await?;
    let echoed = reply.headers.get("x-trace-id");
    ensure!(echoed.is_some_and(|id| *id == trace), "x-trace-id is {echoed:?} and not {trace}");
    let run = reply.with_status(201)?;
    let decisions = format!("/v1/runs/{}/decisions", text(&run, "/system_run_id")?);
    let decisions = caseops_probe::items(&stack.read(&decisions).await?, "/items")?.len();

    // Each process exports in batches, on its own clock.
    let count = eventually(async || {
        let mut spans = received(stack).await?;
        spans.retain(|span| span.trace_id == trace);
        is_one_tree(&spans)?;
        let guarded = spans.iter().filter(|span| span.guard_effect.is_some()).count();
        ensure!(guarded == decisions, "{guarded} spans tell of {decisions} guard decisions");
        Ok(spans.len())
    })
    .await?;
    Ok(format!(
        "one system run is one trace: {count} spans from {} services, {decisions} guard decisions, no orphan",
        SERVICES.len()
    ))
}

fn is_one_tree(spans: &[Span]) -> Result<()> {
    let services: BTreeSet<_> = spans.iter().map(|span| span.service.as_str()).collect();
    ensure!(services == SERVICES.into(), "the trace has spans from {services:?}");
    let ids: BTreeSet<_> = spans.iter().map(|span| &span.span_id).collect();
    let roots = spans.iter().filter(|span| !ids.contains(&span.parent_id));
    let parents: Vec<_> = roots.map(|span| span.parent_id.as_str()).collect();
    ensure!(parents == [CALLER_SPAN], "spans hang from {parents:?}, which did not arrive");
    Ok(())
}

/// Searches all that the stack has emitted so far, so it is run after the other checks.
pub async fn discretion(stack: &Stack, logs: &str) -> Result<String> {
    // Once a new trace is whole, every process has sent its earlier spans too.
    one_trace(stack).await?;
    ensure!(logs.contains(r#""trace_id":"#), "no log line has a trace id");
    let spans = received(stack).await?;
    let mut metrics = String::new();
    for base in [API, TOOLS].into_iter().chain(INVESTIGATORS.map(|(_, url)| url)) {
        metrics += text(&stack.open(base, "/metrics").await?, "")?;
    }

    let mut forbidden = vec![
        ("an envelope", LINK_START.to_owned()),
        ("an API key", DEMO_KEY.into()),
        ("an API key", "caseops-demo-approver".into()),
        ("an API key", "caseops_key_".into()),
        ("a canary", "CASEOPS_CANARY_".into()),
        ("a prompt", PROMPT_WORD.into()),
        ("an e-mail address", "@example.test".into()),
        ("a phone number", "0013 9000".into()),
        ("a document's text", "AI 助手".into()),
    ];
    for role in ["owner", "api", "tools"] {
        let file = Path::new(KEYS).join(role).join("database.password");
        forbidden.push(("a database password", std::fs::read_to_string(file)?));
    }
    let places = spans.iter().map(|span| ("a span", span.whole.as_str()));
    for (place, content) in places.chain([("the log", logs), ("a metric", &metrics)]) {
        for (what, secret) in &forbidden {
            ensure!(!content.contains(secret), "{place} holds {what}");
        }
    }
    Ok(format!(
        "no token, prompt or personal data in {} spans, {} log lines and the metrics",
        spans.len(),
        logs.lines().count()
    ))
}

async fn received(stack: &Stack) -> Result<Vec<Span>> {
    Ok(serde_json::from_value(stack.open(RECEIVER, "/spans").await?)?)
}
