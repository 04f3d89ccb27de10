//! An OTLP/HTTP trace receiver that keeps what it is sent, for the checks to read back.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post},
};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse},
    common::v1::{KeyValue, any_value::Value},
};
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, sync::Mutex};

#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub service: String,
    pub trace_id: String,
    pub span_id: String,
    pub parent_id: String,
    pub guard_effect: Option<String>,
    /// Every field as it arrived, so that a search for secrets misses none.
    pub whole: String,
}

type Spans = Arc<Mutex<Vec<Span>>>;

pub async fn serve() -> Result<()> {
    let routes = Router::new()
        .route("/v1/traces", post(export))
        .route("/spans", get(async |State(spans): State<Spans>| Json(spans.lock().await.clone())))
        .with_state(Spans::default());
    Ok(axum::serve(TcpListener::bind("0.0.0.0:4318").await?, routes).await?)
}

async fn export(State(spans): State<Spans>, body: Bytes) -> Result<impl IntoResponse, StatusCode> {
    let request = ExportTraceServiceRequest::decode(body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let mut spans = spans.lock().await;
    for batch in request.resource_spans {
        let resource = batch.resource.unwrap_or_default();
        for span in batch.scope_spans.iter().flat_map(|scope| &scope.spans) {
            spans.push(Span {
                service: attribute(&resource.attributes, "service.name").unwrap_or_default(),
                trace_id: hex::encode(&span.trace_id),
                span_id: hex::encode(&span.span_id),
                parent_id: hex::encode(&span.parent_span_id),
                guard_effect: attribute(&span.attributes, "caseops.guard.effect"),
                whole: format!("{resource:?} {span:?}"),
            });
        }
    }
    let reply = ExportTraceServiceResponse::default().encode_to_vec();
    Ok(([(header::CONTENT_TYPE, "application/x-protobuf")], reply))
}

fn attribute(all: &[KeyValue], key: &str) -> Option<String> {
    match all.iter().find(|pair| pair.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text.clone()),
        _ => None,
    }
}
