//! What keeps another site from reading, framing or driving the console.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use caseops_telemetry::http::header as header_text;
use cookie::{Cookie, SameSite, time::Duration};

use crate::Console;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    // With no referrer at all, a browser would send `Origin: null` with our own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) async fn surround(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Response {
    let foreign =
        header_text(request.headers(), "sec-fetch-site").is_some_and(|it| it != "same-origin");
    let mut response = match console.hosts.check(request.headers()) {
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
        Ok(()) if foreign && request.method() != Method::GET => {
            StatusCode::FORBIDDEN.into_response()
        }
        Ok(()) => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub(crate) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let found = lines.flat_map(Cookie::split_parse).flatten().find(|one| one.name() == name)?;
    Some(found.value().into())
}

impl Console {
    /// No script can read it, and no other site's form sends it. With no life, it is removed.
    pub(crate) fn set_cookie(
        &self,
        name: &str,
        value: &str,
        seconds: i64,
    ) -> (header::HeaderName, String) {
        let cookie = Cookie::build((name, value))
            .path("/console")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.public_url.starts_with("https:"))
            .max_age(Duration::seconds(seconds));
        (header::SET_COOKIE, cookie.to_string())
    }
}
