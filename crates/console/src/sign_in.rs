//! Signing in with an API key, signing out, and choosing a language.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::{RawQuery, State},
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
};
use caseops_api::{InnerCaller, Refusal};
use caseops_words::Language;
use chrono::{DateTime, Utc};
use maud::html;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    Console, layout,
    visit::{LANGUAGE, Posted, Result, SESSION, Tongue, Visitor, escaped},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Asked {
    next: String,
    key: String,
    to: Language,
}

impl Asked {
    pub fn read(form: &[u8]) -> Self {
        serde_html_form::from_bytes(form).unwrap_or_default()
    }

    /// Where to go afterwards, which is never anywhere but a page of the console.
    pub fn next(&self) -> &str {
        let own =
            self.next.starts_with("/console") && self.next.bytes().all(|b| b.is_ascii_graphic());
        if own { &self.next } else { "/console" }
    }
}

pub(crate) async fn page(
    State(console): State<Arc<Console>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    console.sign_in_page(
        Tongue::of(&headers),
        Asked::read(query.unwrap_or_default().as_bytes()).next(),
        None,
    )
}

pub(crate) async fn with_key(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    form: Bytes,
) -> Response {
    let asked = Asked::read(&form);
    let entered = console.enter(InnerCaller::Key(asked.key.trim()), asked.next()).await;
    entered.unwrap_or_else(|refusal| {
        console.sign_in_page(Tongue::of(&headers), asked.next(), Some(refusal))
    })
}

pub(crate) async fn sign_out(visit: Visitor, _: Posted<IgnoredAny>) -> Result {
    visit.post::<IgnoredAny>("/v1/sessions/revocations", json!({})).await?;
    Ok(([visit.console.set_cookie(SESSION, "", 0)], Redirect::to("/console/sign-in"))
        .into_response())
}

pub(crate) async fn language(
    State(console): State<Arc<Console>>,
    RawQuery(query): RawQuery,
) -> Response {
    const YEAR: i64 = 365 * 24 * 3600;
    let asked = Asked::read(query.unwrap_or_default().as_bytes());
    ([console.set_cookie(LANGUAGE, asked.to.tag(), YEAR)], Redirect::to(asked.next()))
        .into_response()
}

impl Console {
    /// The browser gets a session, and never the credential itself.
    pub(crate) async fn enter(
        &self,
        by: InnerCaller<'_>,
        next: &str,
    ) -> std::result::Result<Response, Refusal> {
        #[derive(Deserialize)]
        struct Session {
            session: String,
            expires_at: DateTime<Utc>,
        }
        let Session { session, expires_at } = self.api.post(by, "/v1/sessions", &json!({})).await?;
        let cookie = self.set_cookie(SESSION, &session, (expires_at - Utc::now()).num_seconds());
        Ok((AppendHeaders([cookie]), Redirect::to(next)).into_response())
    }

    pub(crate) fn sign_in_page(
        &self,
        tongue: Tongue,
        next: &str,
        refusal: Option<Refusal>,
    ) -> Response {
        let has_provider = self.identity.as_ref().is_some_and(|it| it.config.client_id.is_some());
        let content = html! {
            h1 { (tongue.say("sign-in")) }
            @if let Some(refusal) = &refusal { (layout::refusal(tongue, refusal)) }
            @if has_provider {
                a.button.primary.wide href={ "/console/oidc?next=" (escaped(next)) } { (tongue.say("sign-in-provider")) }
                p.muted.centre { (tongue.say("or")) }
            }
            form.stack method="post" action="/console/sign-in" data-plain {
                input type="hidden" name="next" value=(next);
                label { (tongue.say("api-key")) input type="password" name="key" required autofocus autocomplete="current-password"; }
                button.wide.primary[!has_provider] { (tongue.say("sign-in")) }
            }
            p.muted { (tongue.say("key-hint")) " " code { "caseops key create" } }
        };
        let page =
            layout::bare(tongue, &format!("/console/sign-in?next={}", escaped(next)), content);
        (refusal.map_or(StatusCode::OK, |it| it.status), Html(page.into_string())).into_response()
    }
}
