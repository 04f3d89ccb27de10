//! Chapter 5: health, deadlines and alerts.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use caseops_probe::{Reply, text};
use chrono::{DateTime, FixedOffset};
use serde_json::{Value, json};

use crate::{
    expect::{eventually, like},
    stack::{API, Stack},
};

const RULES: &str = include_str!("../../rules.yml");

pub async fn ready(stack: &Stack) -> Result<String> {
    let all_well = readiness("ok", ["ok"; 3]);
    eventually(async || like(&stack.open(API, "/health/ready").await?, all_well.clone())).await?;
    Ok("the database, the tool server and the investigators are ready".into())
}

/// The reply of `/health/ready`, given the states of the database, MCP and A2A.
pub fn readiness(status: &str, [database, mcp, a2a]: [&str; 3]) -> Value {
    let checks = [("database", database), ("mcp", mcp), ("a2a", a2a)];
    let checks = checks.map(|(name, status)| json!({ "name": name, "status": status }));
    json!({ "status": status, "checks": checks })
}

pub async fn check(stack: &Stack) -> Result<String> {
    like(&stack.open(API, "/health/live").await?, json!({ "status": "ok" }))?;
    let startup = stack.open(API, "/health/startup").await?;
    like(&startup, json!({ "checks": [{ "name": "database_schema", "status": "ok" }] }))?;
    let revision = text(&startup, "/checks/0/detail")?;

    for (deadline, status, code) in [
        ("2020-01-01T00:00:00Z", 408, "REQUEST_DEADLINE_EXCEEDED"),
        ("soon", 400, "INVALID_REQUEST_DEADLINE"),
    ] {
        let request = stack.api.http.get(format!("{API}/health/ready"));
        let reply = Reply::to(request.header("x-request-deadline", deadline)).await?;
        like(&reply.with_status(status)?, json!({ "code": code }))?;
    }
    Ok(format!("the schema is at {revision}, a past deadline gets 408, and a malformed one 400"))
}

/// promtool tests the rules on made-up series. This ties them to the real ones.
pub async fn alerts(stack: &Stack) -> Result<String> {
    let metrics = stack.open(API, "/metrics").await?;
    let metrics = text(&metrics, "")?;
    let words = RULES.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("caseops_")) {
        ensure!(
            metrics.contains(&format!("\n{name}{{")),
            "a rule reads {name}, which is not served"
        );
    }
    let kinds = |text: &str| -> BTreeSet<String> {
        let labelled = text.split(r#"{kind=""#).skip(1);
        labelled.filter_map(|rest| Some(rest.split_once('"')?.0.into())).collect()
    };
    let (served, watched) = (kinds(metrics), kinds(RULES));
    ensure!(served == watched, "the security events are {served:?}, and the alerts {watched:?}");
    Ok(format!("the alert rules read real metrics, and cover all {} security events", served.len()))
}

/// Reported and not judged, since it depends on the machine.
pub fn start_time(logs: &str) -> Result<String> {
    let last = |marker: &str| {
        let lines = logs.lines().filter(|line| line.contains(marker));
        let time = |line: &str| line.split(' ').find_map(|word| word.parse().ok());
        let times = lines.filter_map::<DateTime<FixedOffset>, _>(time);
        times.max().with_context(|| format!("no log line says {marker}"))
    };
    let took = last(r#""message":"ready""#)? - last("ready to accept connections")?;
    Ok(format!("every service was ready {:.1} s after PostgreSQL", took.as_seconds_f64()))
}
