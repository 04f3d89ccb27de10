//! What every role's HTTP server and client have in common.

use std::time::Duration;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::json;

use crate::{Hosts, metrics};

/// Whose certificates a client accepts.
#[derive(Clone, Debug, Default)]
pub enum Trust {
    /// Nobody's, which spares a process that speaks no TLS from loading the system's.
    #[default]
    Nobody,
    /// The system's authorities, and these.
    SystemAnd(Vec<reqwest::Certificate>),
    Only(Vec<reqwest::Certificate>),
}

/// A client that follows no redirect and uses no proxy, so that a bearer token goes only where it
/// was addressed.
pub fn builder(trust: Trust) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .connect_timeout(Duration::from_secs(2));
    match trust {
        Trust::Nobody => builder.tls_certs_only([]),
        Trust::SystemAnd(own) => builder.tls_certs_merge(own),
        Trust::Only(own) => builder.tls_certs_only(own),
    }
}

/// Such a client, which with `tls` trusts the system's authorities.
pub fn client(tls: bool) -> reqwest::Result<reqwest::Client> {
    builder(if tls { Trust::SystemAnd(Vec::new()) } else { Trust::Nobody }).build()
}

/// Why a reply's body was not read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unread {
    BrokenOff,
    TooLong,
}

/// Reads a reply's body of at most `limit` bytes.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>, Unread> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| Unread::BrokenOff)? {
        if body.len() + chunk.len() > limit {
            return Err(Unread::TooLong);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The token of an `Authorization: Bearer` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// Gives an agent's or tool server's routes their liveness, metrics and Host and Origin checks.
pub fn serve_as(service: &'static str, hosts: Hosts, routes: Router) -> Router {
    let live = json!({ "status": "ok", "service": service, "version": crate::VERSION });
    routes
        .route("/health/live", get(async move || Json(live)))
        .route("/metrics", get(async || scrape()))
        .layer(middleware::from_fn_with_state(hosts, check_hosts))
}

/// The reply to `GET /metrics`.
pub fn scrape() -> Response {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, kind)], metrics::render()).into_response()
}

async fn check_hosts(State(hosts): State<Hosts>, request: Request, next: Next) -> Response {
    match hosts.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    }
}
