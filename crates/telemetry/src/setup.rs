use std::{
    sync::atomic::{AtomicU8, Ordering},
    time::Duration,
};

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tracing::{Level, Metadata};
use tracing_subscriber::{Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

/// How a process reports on itself.
#[derive(Clone, Debug)]
pub struct Options {
    pub service: String,
    /// The base URL of an OTLP/HTTP collector. Without one, trace ids are still passed on.
    pub otlp_endpoint: Option<String>,
    /// The least severe log line to write to standard error.
    pub level: Level,
    pub json_logs: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("telemetry cannot start: {0}")]
pub struct SetupError(String);

/// Sends the remaining spans when it is dropped. Start and drop it outside the async runtime.
pub struct Telemetry(SdkTracerProvider);

impl Telemetry {
    pub fn start(options: Options) -> Result<Self, SetupError> {
        let resource = Resource::builder_empty()
            .with_service_name(options.service)
            .with_attribute(KeyValue::new("service.version", crate::VERSION));
        let mut provider = SdkTracerProvider::builder().with_resource(resource.build());
        if let Some(base) = options.otlp_endpoint {
            let exporter = opentelemetry_otlp::SpanExporter::builder()
                .with_http()
                .with_endpoint(format!("{}/v1/traces", base.trim_end_matches('/')))
                .with_timeout(Duration::from_secs(2))
                .build()
                .map_err(|error| SetupError(error.to_string()))?;
            COLLECTOR.store(UP, Ordering::Relaxed);
            provider = provider.with_batch_exporter(Watched(exporter));
        }
        let provider = provider.build();
        let spans = tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("caseops"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_context_activation(false)
            .with_filter(filter_fn(|meta| is_ours(meta) && meta.is_span()));
        let level = options.level;
        let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let logs = match options.json_logs {
            true => logs.json().flatten_event(true).boxed(),
            false => logs.with_ansi(false).boxed(),
        };
        let wanted =
            move |meta: &Metadata| is_ours(meta) && meta.is_event() && *meta.level() <= level;
        tracing_subscriber::registry()
            .with(spans)
            .with(logs.with_filter(filter_fn(wanted)))
            .try_init()
            .map_err(|error| SetupError(error.to_string()))?;
        Ok(Self(provider))
    }
}

/// Libraries log whole requests, so only our own spans and events are kept.
fn is_ours(meta: &Metadata) -> bool {
    meta.target().starts_with("caseops")
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(Duration::from_secs(3)) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

const UP: u8 = 1;
const DOWN: u8 = 2;
static COLLECTOR: AtomicU8 = AtomicU8::new(0);

/// Whether the last export succeeded, or `None` when no collector is configured.
pub fn collector_is_up() -> Option<bool> {
    Some(COLLECTOR.load(Ordering::Relaxed)).filter(|state| *state != 0).map(|state| state == UP)
}

/// Notes how each export went, for the health routes.
#[derive(Debug)]
struct Watched(opentelemetry_otlp::SpanExporter);

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.0.export(batch).await;
        COLLECTOR.store(if result.is_ok() { UP } else { DOWN }, Ordering::Relaxed);
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
