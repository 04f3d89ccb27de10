//! Signing in at the identity provider: the authorisation code flow, with PKCE.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{RawQuery, State},
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use caseops_api::{InnerCaller, Refusal};
use caseops_authority::Digest;
use caseops_telemetry::http::read_body;
use serde::{Deserialize, Serialize};
use url::Url;
use uuid::Uuid;

use crate::{
    Console,
    protect::cookie,
    sign_in::Asked,
    visit::{Failure, Tongue, escaped, query},
};

const ATTEMPT: &str = "caseops_sign_in";

/// What the browser keeps while it is away, which ties the answer to this browser.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: Uuid,
    verifier: String,
    next: String,
}

pub(crate) async fn start(
    State(console): State<Arc<Console>>,
    RawQuery(asked): RawQuery,
    headers: HeaderMap,
) -> Response {
    let next = Asked::read(asked.unwrap_or_default().as_bytes()).next().to_owned();
    let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let attempt = Attempt { state: Uuid::new_v4(), verifier, next };
    match console.authorisation_url(&attempt).await {
        Some(url) => {
            ([console.set_cookie(ATTEMPT, &query(&attempt), 600)], Redirect::to(url.as_str()))
                .into_response()
        }
        None => console.sign_in_page(Tongue::of(&headers), &attempt.next, Some(unavailable())),
    }
}

pub(crate) async fn finish(
    State(console): State<Arc<Console>>,
    RawQuery(answer): RawQuery,
    headers: HeaderMap,
) -> Response {
    let attempt = cookie(&headers, ATTEMPT).and_then(|it| serde_html_form::from_str(&it).ok());
    let entered = console.redeem(attempt, &answer.unwrap_or_default()).await;
    let response = entered
        .unwrap_or_else(|why| console.sign_in_page(Tongue::of(&headers), "/console", Some(why)));
    (AppendHeaders([console.set_cookie(ATTEMPT, "", 0)]), response).into_response()
}

impl Console {
    async fn authorisation_url(&self, attempt: &Attempt) -> Option<Url> {
        let provider = self.identity.as_ref()?;
        let mut url = provider.published().await.ok()?.authorization_endpoint.clone()?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", provider.config.client_id.as_ref()?),
            ("redirect_uri", &self.callback()),
            ("scope", &provider.config.scopes),
            ("state", &attempt.state.to_string()),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Digest::of(&attempt.verifier).as_bytes())),
            ("code_challenge_method", "S256"),
        ]);
        Some(url)
    }

    async fn redeem(&self, attempt: Option<Attempt>, answer: &str) -> Result<Response, Refusal> {
        #[derive(Deserialize)]
        struct Answer {
            code: String,
            state: Uuid,
        }
        let answered = attempt.zip(serde_html_form::from_str::<Answer>(answer).ok());
        let Some((attempt, Answer { code, .. })) =
            answered.filter(|(ours, theirs)| ours.state == theirs.state)
        else {
            return Err(Failure::new(StatusCode::UNAUTHORIZED, "SIGN_IN_INTERRUPTED", "").0);
        };
        let tokens = self.tokens(&code, &attempt.verifier).await.ok_or_else(unavailable)?;
        let asked = Asked::read(query(&[("next", &attempt.next)]).as_bytes());
        // Providers differ in which of the two is a JWT for us that carries the roles.
        match (
            self.enter(InnerCaller::Token(&tokens.access_token), asked.next()).await,
            tokens.id_token,
        ) {
            (Err(_), Some(id_token)) => {
                self.enter(InnerCaller::Token(&id_token), asked.next()).await
            }
            (entered, _) => entered,
        }
    }

    async fn tokens(&self, code: &str, verifier: &str) -> Option<Tokens> {
        let provider = self.identity.as_ref()?;
        let (url, client) = (
            provider.published().await.ok()?.token_endpoint.clone()?,
            provider.config.client_id.as_ref()?,
        );
        let form = query(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("client_id", client),
            ("redirect_uri", &self.callback()),
        ]);
        let mut request =
            self.http.post(url).header("content-type", "application/x-www-form-urlencoded");
        if let Some(secret) = &self.client_secret {
            request = request.basic_auth(escaped(client), Some(escaped(secret)));
        }
        let response = request.body(form).timeout(Duration::from_secs(10)).send().await.ok()?;
        serde_json::from_slice(&read_body(response, 1 << 20).await.ok()?).ok()
    }

    fn callback(&self) -> String {
        format!("{}/console/oidc/callback", self.public_url)
    }
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    id_token: Option<String>,
}

fn unavailable() -> Refusal {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "IDENTITY_PROVIDER_UNAVAILABLE", "").0
}
