//! Liveness, startup and readiness.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Json, extract::State, http::StatusCode};
use caseops_telemetry::{
    VERSION, collector_is_up,
    metrics::{METRICS, labels},
};
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Api;

const PATIENCE: Duration = Duration::from_millis(1500);

#[derive(Serialize, JsonSchema)]
pub(crate) struct Health {
    status: Status,
    service: &'static str,
    version: &'static str,
    checks: Vec<Check>,
    /// Whether the last spans reached the collector. Work goes on either way.
    trace_export: Status,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "HealthCheck")]
struct Check {
    name: &'static str,
    status: Status,
    /// Whether the service is unavailable without it, and not only degraded.
    critical: bool,
    latency_ms: f64,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Degraded,
    Unavailable,
    Disabled,
}

type Answer = (StatusCode, Json<Health>);

pub(crate) async fn live() -> Answer {
    report(Vec::new())
}

pub(crate) async fn startup(State(api): State<Arc<Api>>) -> Answer {
    report(vec![check("database_schema", true, schema(&api)).await])
}

pub(crate) async fn ready(State(api): State<Arc<Api>>) -> Answer {
    let tools = async {
        let reply = api.http.get(format!("{}/health/live", api.tools_url)).send().await;
        reply
            .and_then(reqwest::Response::error_for_status)
            .map(|_| "reachable".into())
            .map_err(|_| "unreachable".into())
    };
    let agents = async {
        let cards = api.supervisor.roster.iter().map(async |member| {
            let checked = tokio::time::timeout(PATIENCE / 2, member.client.check_card()).await;
            let checked = checked.unwrap_or(Err(caseops_agent_kit::a2a::CardError::Unreachable));
            checked.err().map(|why| format!("{}: {why}", member.profile.id))
        });
        let lost: Vec<_> = join_all(cards).await.into_iter().flatten().collect();
        if lost.is_empty() {
            Ok("every card is signed by its pinned key".into())
        } else {
            Err(lost.join("; "))
        }
    };
    let checks = tokio::join!(
        check("database", true, schema(&api)),
        check("mcp", false, tools),
        check("a2a", false, agents)
    );
    let mut checks = Vec::from(<[Check; 3]>::from(checks));
    if let Some(broker) = &api.broker {
        let connected =
            broker.check().map(|()| "connected".into()).map_err(|_| "unreachable".into());
        checks.push(check("broker", false, async { connected }).await);
    }
    report(checks)
}

async fn schema(api: &Api) -> Result<String, String> {
    let revision = api.store().database().revision().await;
    revision.map(|number| format!("revision {number:04}")).map_err(|_| "unreachable".into())
}

async fn check(
    name: &'static str,
    critical: bool,
    probe: impl Future<Output = Result<String, String>>,
) -> Check {
    let started = Instant::now();
    let (status, detail) =
        match tokio::time::timeout(PATIENCE, probe).await.unwrap_or(Err("no answer".into())) {
            Ok(detail) => (Status::Ok, detail),
            Err(detail) => (Status::Unavailable, detail),
        };
    let dependency = labels([("dependency", name), ("critical", &critical.to_string())]);
    METRICS.dependency_ready.get_or_create(&dependency).set((status == Status::Ok).into());
    Check { name, status, critical, latency_ms: started.elapsed().as_secs_f64() * 1000.0, detail }
}

fn report(checks: Vec<Check>) -> Answer {
    let failed = checks.iter().filter(|check| check.status != Status::Ok);
    let (code, status) = match failed.map(|check| check.critical).max() {
        None => (StatusCode::OK, Status::Ok),
        Some(false) => (StatusCode::OK, Status::Degraded),
        Some(true) => (StatusCode::SERVICE_UNAVAILABLE, Status::Unavailable),
    };
    let trace_export = collector_is_up()
        .map_or(Status::Disabled, |up| if up { Status::Ok } else { Status::Unavailable });
    (code, Json(Health { status, service: "caseops-api", version: VERSION, checks, trace_export }))
}
