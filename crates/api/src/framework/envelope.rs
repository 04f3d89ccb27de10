//! Around every request: its id, trace, deadline and metrics, and the Host and Origin checks.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode},
    middleware::Next,
    response::Response,
};
use caseops_supervisor::GRACE;
use caseops_telemetry::{
    http::header,
    metrics::{METRICS, labels},
    trace,
};
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use tracing::{Instrument, field::Empty};
use uuid::Uuid;

use super::{Problem, Result};
use crate::Api;

const DEFAULT_TIME: TimeDelta = TimeDelta::seconds(30);
const MAX_TIME: TimeDelta = TimeDelta::seconds(60);
/// Uploads, batches and audit verification take as long as their size needs, unless the caller sets a time.
const BULK_TIME: TimeDelta = TimeDelta::minutes(30);

/// When the caller stops waiting.
#[derive(Clone, Copy)]
pub(super) struct Deadline(pub DateTime<Utc>);

pub(crate) async fn envelope(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Response {
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("unmatched", MatchedPath::as_str)
        .to_owned();
    let method = [Method::GET, Method::POST]
        .iter()
        .find(|one| *one == request.method())
        .map_or("other".into(), Method::to_string);
    // The route's pattern, not its path, since a case's id may be a policy number.
    let span = tracing::info_span!(
        "request",
        otel.name = format!("{method} {route}"),
        otel.kind = "server",
        http.request.method = method,
        http.route = route,
        http.response.status_code = Empty,
    );
    trace::adopt(&span, header(request.headers(), trace::TRACEPARENT));
    // Spawned, so that work which was accepted is finished even if its caller hangs up.
    let work = async move {
        let started = Instant::now();
        METRICS.http_inflight.inc();
        let response = answer(&api, &route, request, next).await;
        METRICS.http_inflight.dec();
        let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
        tracing::Span::current().record("http.response.status_code", i64::from(status.as_u16()));
        let of_route = [("method", method.as_str()), ("route", &route)];
        METRICS.http_duration.get_or_create(&labels(of_route)).observe(seconds);
        METRICS
            .http_requests
            .get_or_create(&labels([of_route[0], of_route[1], ("status", status.as_str())]))
            .inc();
        if route.starts_with("/v1/") {
            tracing::info!(
                method,
                route,
                status = status.as_u16(),
                seconds,
                trace_id = trace::id(),
                "request"
            );
        }
        response
    };
    tokio::spawn(work.instrument(span))
        .await
        .unwrap_or_else(|panic| Problem::internal(panic).render(None))
}

async fn answer(api: &Api, route: &str, mut request: Request, next: Next) -> Response {
    let id = header(request.headers(), "x-request-id").filter(|id| is_token(id, 80));
    let (id, path) =
        (id.map_or_else(|| Uuid::new_v4().into(), String::from), request.uri().path().to_owned());
    let is_bulk = ["/v1/imports/", "/v1/batches", "/v1/audit/verifications"]
        .iter()
        .any(|bulk| route.starts_with(bulk))
        || route.ends_with("/documents")
        || route == "/v1/knowledge";
    let deadline = deadline(request.headers(), if is_bulk { BULK_TIME } else { DEFAULT_TIME });
    let mut response = match (api.hosts.check(request.headers()), &deadline) {
        (Err(why), _) => Problem::forbidden(why).render(Some((path, id.clone()))),
        (_, Err(problem)) => problem.clone().render(None),
        (Ok(()), Ok(deadline)) => {
            request.extensions_mut().insert(Deadline(*deadline));
            let left = (*deadline + GRACE - Utc::now()).to_std().unwrap_or_default();
            match tokio::time::timeout(left, next.run(request)).await {
                Err(_) => too_late().render(None),
                Ok(mut response) => match response.extensions_mut().remove::<Problem>() {
                    Some(problem) => problem.render(Some((path, id.clone()))),
                    None => response,
                },
            }
        }
    };
    let deadline = deadline.ok().map(|at| at.to_rfc3339_opts(SecondsFormat::Millis, true));
    for (name, value) in [
        ("x-request-id", Some(id)),
        ("x-trace-id", trace::id()),
        (trace::TRACEPARENT, trace::traceparent()),
        ("x-request-deadline", deadline),
        ("cache-control", Some("no-store".into())),
        ("x-content-type-options", Some("nosniff".into())),
    ] {
        if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

fn deadline(headers: &HeaderMap, usual: TimeDelta) -> Result<DateTime<Utc>> {
    let malformed = |why| Problem::new(StatusCode::BAD_REQUEST, "INVALID_REQUEST_DEADLINE", why);
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let (now, most) = (Utc::now(), usual.max(MAX_TIME));
    let left = match (text("x-request-deadline"), text("x-request-timeout-ms")) {
        (None, None) => usual,
        (Some(at), None) => DateTime::parse_from_rfc3339(at)
            .map(|at| at.to_utc() - now)
            .map_err(|_| malformed("X-Request-Deadline is an RFC 3339 time with a zone"))?,
        (None, Some(ms)) => (ms.parse().ok().filter(|ms| *ms > 0).map(TimeDelta::milliseconds))
            .ok_or_else(|| malformed("X-Request-Timeout-Ms is a positive whole number"))?,
        (Some(_), Some(_)) => {
            return Err(malformed("send X-Request-Deadline or X-Request-Timeout-Ms, not both"));
        }
    };
    if left <= TimeDelta::zero() { Err(too_late()) } else { Ok(now + left.min(most)) }
}

fn too_late() -> Problem {
    METRICS.deadline_rejections.inc();
    Problem::new(
        StatusCode::REQUEST_TIMEOUT,
        "REQUEST_DEADLINE_EXCEEDED",
        "the request's deadline has passed",
    )
}

/// The form of request ids and idempotency keys.
pub(super) fn is_token(text: &str, max: usize) -> bool {
    (8..=max).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._:-".contains(&b))
}
