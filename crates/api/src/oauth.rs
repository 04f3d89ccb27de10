//! OAuth token exchange (RFC 8693): a person's OIDC token for a task token.
//!
//! It is `POST /v1/tokens` in OAuth's words, and is passed to that route, so it meets the same
//! checks and leaves the same records.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use caseops_authority::Workload;
use chrono::{DateTime, Utc};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;

use crate::{Api, Inner, InnerCaller};

const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const TYPES: &str = "urn:ietf:params:oauth:token-type:";

pub(crate) fn router(api: &Arc<Api>, inner: Inner) -> Router<Arc<Api>> {
    let offered = api.lock.0.values().filter(|it| it.callers.contains(&Workload::CLIENT));
    let metadata = json!({
        "issuer": api.public_url,
        "token_endpoint": format!("{}/oauth/token", api.public_url),
        "grant_types_supported": [EXCHANGE],
        "response_types_supported": [],
        "token_endpoint_auth_methods_supported": ["none"],
        "scopes_supported": Vec::from_iter(offered.map(|manifest| &manifest.id)),
    });
    let token = async move |State(api): State<Arc<Api>>, form: Bytes| {
        exchange(&api, &inner, &form).await.unwrap_or_else(|(error, why)| {
            let later = error == "temporarily_unavailable";
            let status =
                if later { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
            (status, Json(json!({ "error": error, "error_description": why }))).into_response()
        })
    };
    Router::new()
        .route("/.well-known/oauth-authorization-server", get(async move || Json(metadata)))
        .route("/oauth/token", post(token))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    grant_type: String,
    subject_token: String,
    subject_token_type: String,
    requested_token_type: Option<String>,
    actor_token: Option<String>,
    resource: Vec<String>,
    /// Tool names, and `case:` with the percent-encoded id of one case.
    scope: String,
}

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: DateTime<Utc>,
}

async fn exchange(
    api: &Api,
    inner: &Inner,
    form: &[u8],
) -> Result<Response, (&'static str, String)> {
    let refuse = |error, why: &str| (error, why.to_owned());
    let form: Form = serde_html_form::from_bytes(form)
        .map_err(|_| refuse("invalid_request", "send a form, with each field once"))?;
    let (mcp, access_token) =
        (format!("{}/mcp", api.tools_public_url), format!("{TYPES}access_token"));
    if form.grant_type != EXCHANGE {
        return Err(refuse("unsupported_grant_type", "only token exchange is offered"));
    }
    if !matches!(
        form.subject_token_type.strip_prefix(TYPES),
        Some("access_token" | "id_token" | "jwt")
    ) || form.requested_token_type.is_some_and(|wanted| wanted != access_token)
        || form.actor_token.is_some()
    {
        return Err(refuse(
            "invalid_request",
            "a JWT is exchanged for an access token, with no actor",
        ));
    }
    if form.resource != [mcp.as_str()] {
        return Err(("invalid_target", format!("resource must be {mcp}")));
    }
    let (cases, tools): (Vec<_>, Vec<_>) =
        form.scope.split_whitespace().partition(|it| it.starts_with("case:"));
    let [case] = cases.as_slice() else {
        return Err(refuse("invalid_scope", "name one case as case:ID, and the tools"));
    };
    let case = percent_decode_str(case.strip_prefix("case:").unwrap_or(case)).decode_utf8_lossy();

    let request = json!({ "case_id": case, "tools": tools });
    let issued = inner.post(InnerCaller::Token(&form.subject_token), "/v1/tokens", &request).await;
    let Issued { token, expires_at } = issued.map_err(|refusal| match refusal.status.as_u16() {
        401 | 403 => ("invalid_request", refusal.detail),
        404 | 422 => ("invalid_scope", refusal.detail),
        _ => ("temporarily_unavailable", refusal.detail),
    })?;
    let reply = json!({
        "access_token": token,
        "issued_token_type": access_token,
        "token_type": "Bearer",
        "expires_in": (expires_at - Utc::now()).num_seconds().max(0),
        "scope": form.scope,
    });
    Ok(([(header::PRAGMA, "no-cache")], Json(reply)).into_response())
}
