//! Prometheus metrics. No label names a tenant, a user or a case.

use std::sync::LazyLock;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    /// By `method`, `route` and `status`.
    pub http_requests: Family<Labels, Counter>,
    /// By `method` and `route`.
    pub http_duration: Family<Labels, Histogram, fn() -> Histogram>,
    pub http_inflight: Gauge,
    pub deadline_rejections: Counter,
    /// Each of these five by `status`.
    pub investigations: Family<Labels, Counter>,
    pub agent_runs: Family<Labels, Counter>,
    pub collaboration_runs: Family<Labels, Counter>,
    pub context_runs: Family<Labels, Counter>,
    pub system_runs: Family<Labels, Counter>,
    pub agent_run_steps: Histogram,
    /// By `effect`.
    pub guard_decisions: Family<Labels, Counter>,
    /// By `kind`.
    pub security_events: Family<Labels, Counter>,
    /// By `kind`: `input` or `output`.
    pub model_tokens: Family<Labels, Counter>,
    /// By `dependency` and `critical`.
    pub dependency_ready: Family<Labels, Gauge>,
    /// By `work`, which is `runs` or `events`, and `state`, which is `waiting` or `set_aside`.
    pub backlog: Family<Labels, Gauge>,
    registry: Registry,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let mut registry = Registry::with_prefix("caseops");
    let r = &mut registry;
    let seconds: fn() -> Histogram =
        || Histogram::new([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0]);
    let build: Family<Labels, Gauge> = new(r, "build_info", "The running version");
    build.get_or_create(&labels([("version", crate::VERSION)])).set(1);
    Metrics {
        http_requests: new(r, "http_requests", "API requests"),
        http_duration: add(
            r,
            "http_request_duration_seconds",
            "Time to answer an API request",
            Family::new_with_constructor(seconds),
        ),
        http_inflight: new(r, "http_inflight_requests", "API requests being answered"),
        deadline_rejections: new(r, "request_deadline_rejections", "Requests past their deadline"),
        investigations: new(r, "investigations", "Baseline investigations"),
        agent_runs: new(r, "agent_runs", "Single-agent runs"),
        collaboration_runs: new(r, "collaboration_runs", "Collaboration runs"),
        context_runs: new(r, "context_runs", "Context investigations"),
        system_runs: new(r, "system_runs", "System runs"),
        agent_run_steps: add(
            r,
            "agent_run_steps",
            "Steps of a single-agent run",
            Histogram::new([1.0, 2.0, 4.0, 8.0]),
        ),
        guard_decisions: new(r, "guard_decisions", "ToolGuard's decisions"),
        security_events: new(r, "security_events", "Audit records that call for attention"),
        model_tokens: new(r, "model_tokens", "Tokens that model calls used"),
        dependency_ready: new(
            r,
            "dependency_ready",
            "Whether a dependency answered its last check",
        ),
        backlog: new(r, "backlog", "Work that has been accepted and is not done"),
        registry,
    }
});

fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

pub fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}

/// Adds one to a counter with a single label.
pub fn count(family: &Family<Labels, Counter>, name: &'static str, value: &str) {
    family.get_or_create(&labels([(name, value)])).inc();
}

pub(crate) fn render() -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &METRICS.registry);
    text
}
