//! One request of someone who is signed in.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Extension,
    body::Bytes,
    extract::{FromRequest, Multipart, Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use caseops_api::{InnerCaller, Refusal};
use caseops_authority::{Digest, Tenant, User};
use caseops_store::Role;
use caseops_telemetry::http::header as header_text;
use caseops_words::Language;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Console, PHRASES, layout, protect::cookie};

pub(crate) const SESSION: &str = "caseops_session";
pub(crate) const LANGUAGE: &str = "caseops_language";

#[derive(Clone)]
pub(crate) struct Visit {
    pub console: Arc<Console>,
    pub tongue: Tongue,
    pub me: Me,
    /// The path and query of this page.
    pub here: String,
    session: String,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Me {
    pub tenant: Tenant,
    pub user: User,
    roles: BTreeSet<Role>,
}

/// A page of one of the API's lists.
#[derive(Deserialize)]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

pub(crate) type Visitor = Extension<Visit>;
pub(crate) type Result<T = Response> = std::result::Result<T, Failure>;

/// A refusal on its way to [`admit`], which knows how to show it.
#[derive(Clone)]
pub(crate) struct Failure(pub Refusal);

pub(crate) async fn admit(
    State(console): State<Arc<Console>>,
    mut request: Request,
    next: Next,
) -> Response {
    let (tongue, here) = (Tongue::of(request.headers()), request.uri().to_string());
    let session = cookie(request.headers(), SESSION).unwrap_or_default();
    // Our script sends forms itself, so that an error costs nothing that was typed.
    let (inline, reading) =
        (request.headers().contains_key("x-inline"), request.method() == Method::GET);
    let (visit, mut response) = match console.api.get(InnerCaller::Key(&session), "/v1/me").await {
        Ok(me) => {
            let visit = Visit { console, tongue, me, here: here.clone(), session };
            request.extensions_mut().insert(visit.clone());
            (Some(visit), next.run(request).await)
        }
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED && !inline => {
            let next = if reading { &here } else { "/console" };
            return Redirect::to(&format!("/console/sign-in?next={}", escaped(next)))
                .into_response();
        }
        Err(refusal) => (None, Failure(refusal).into_response()),
    };
    if let Some(Failure(refusal)) = response.extensions_mut().remove() {
        let alert = layout::refusal(tongue, &refusal);
        let page = match &visit {
            _ if inline => alert,
            Some(visit) => layout::page(
                visit,
                &tongue.say("error-title"),
                html! { h1 { (tongue.say("error-title")) } (alert) div { a.button href="/console" { (tongue.say("start-page")) } } },
            ),
            None => layout::bare(tongue, &here, alert),
        };
        return (refusal.status, Html(page.into_string())).into_response();
    }
    if inline && response.status().is_redirection() {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}

pub(crate) async fn not_found() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "PAGE_NOT_FOUND", "")
}

impl Visit {
    pub async fn get<T: DeserializeOwned>(&self, target: &str) -> Result<T> {
        self.call(Method::GET, target, Bytes::new()).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        target: &str,
        body: serde_json::Value,
    ) -> Result<T> {
        self.upload(target, body.to_string().into()).await
    }

    pub async fn upload<T: DeserializeOwned>(&self, target: &str, file: Bytes) -> Result<T> {
        self.call(Method::POST, target, file).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        target: &str,
        body: Bytes,
    ) -> Result<T> {
        let (by, language) = (InnerCaller::Key(&self.session), Some(self.tongue.0.tag()));
        self.console.api.send(by, method, target, body, language).await.map_err(Failure)
    }

    /// It decides only what is offered. The API decides what is allowed.
    pub fn is(&self, any_of: &[Role]) -> bool {
        any_of.iter().any(|role| self.me.roles.contains(role))
    }

    pub fn show(&self, title: &str, content: Markup) -> Result {
        Ok(Html(layout::page(self, title, content).into_string()).into_response())
    }

    /// The first field of every form.
    pub fn csrf_field(&self) -> Markup {
        html! { input type="hidden" name="csrf" value=(self.csrf()); }
    }

    fn csrf(&self) -> Digest {
        Digest::of(format!("csrf {}", self.session))
    }

    fn check_csrf(&self, given: &str) -> Result<()> {
        let sound = Digest::of(given) == Digest::of(self.csrf().to_string());
        sound.then_some(()).ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, "FORM_EXPIRED", ""))
    }
}

impl std::ops::Deref for Visit {
    type Target = Tongue;

    fn deref(&self) -> &Tongue {
        &self.tongue
    }
}

/// The console's phrases in one language.
#[derive(Clone, Copy)]
pub(crate) struct Tongue(pub Language);

impl Tongue {
    pub fn of(headers: &HeaderMap) -> Self {
        let chosen = cookie(headers, LANGUAGE).and_then(|tag| tag.parse().ok());
        let accepted = header_text(headers, header::ACCEPT_LANGUAGE.as_str()).unwrap_or_default();
        Self(chosen.unwrap_or_else(|| Language::accepted(accepted)))
    }

    pub fn say(self, id: &str) -> String {
        self.fill(id, &[])
    }

    pub fn fill(self, id: &str, values: &[(&str, &str)]) -> String {
        PHRASES.write(self.0, id, values)
    }

    /// The phrase for one of the API's codes, or else the code.
    pub fn name(self, family: &str, code: impl ToString) -> String {
        let code = code.to_string();
        PHRASES.find(self.0, &format!("{family}-{code}"), &[]).unwrap_or(code)
    }
}

/// A form that carries this session's CSRF token. No handler reads a form another way.
pub(crate) struct Posted<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Posted<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        #[derive(Deserialize)]
        struct Token {
            #[serde(default)]
            csrf: String,
        }
        let visit = visit_of(&request)?;
        let form = Bytes::from_request(request, state).await.map_err(Failure::invalid)?;
        visit.check_csrf(
            &serde_html_form::from_bytes::<Token>(&form).map_err(Failure::invalid)?.csrf,
        )?;
        serde_html_form::from_bytes(&form).map(Self).map_err(Failure::invalid)
    }
}

/// The same for a form with files.
#[derive(Default)]
pub(crate) struct Uploaded {
    /// Those that were filled in.
    pub fields: Vec<(String, String)>,
    pub files: Vec<(String, Bytes)>,
}

impl<S: Send + Sync> FromRequest<S> for Uploaded {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let (visit, mut form) = (visit_of(&request)?, Self::default());
        let mut parts = Multipart::from_request(request, state).await.map_err(Failure::invalid)?;
        let token = match parts.next_field().await.map_err(Failure::invalid)? {
            Some(first) => first.text().await.map_err(Failure::invalid)?,
            None => String::new(),
        };
        visit.check_csrf(&token)?;
        while let Some(part) = parts.next_field().await.map_err(Failure::invalid)? {
            let (name, file) =
                (part.name().unwrap_or_default().to_owned(), part.file_name().map(String::from));
            match file {
                Some(file) => {
                    form.files.push((file, part.bytes().await.map_err(Failure::invalid)?))
                }
                None => form.fields.push((name, part.text().await.map_err(Failure::invalid)?)),
            }
        }
        form.fields.retain(|(_, value)| !value.is_empty());
        form.files.retain(|(name, _)| !name.is_empty());
        if form.files.is_empty() {
            return Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, "NO_FILE", ""));
        }
        Ok(form)
    }
}

fn visit_of(request: &Request) -> Result<Visit> {
    let visit = request.extensions().get().cloned();
    visit.ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "AUTHENTICATION_FAILED", ""))
}

/// A page's own query.
pub(crate) fn params<T: DeserializeOwned>(visit: &Visit) -> Result<T> {
    serde_html_form::from_str(visit.here.split_once('?').unwrap_or_default().1)
        .map_err(Failure::invalid)
}

pub(crate) fn query(values: &impl Serialize) -> String {
    serde_html_form::to_string(values).unwrap_or_default()
}

/// As one segment of a path, or one value of a query.
pub(crate) fn escaped(text: impl ToString) -> String {
    const RESERVED: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(&text.to_string(), &RESERVED).to_string()
}

/// Goes to a page, which says that `what` is done.
pub(crate) fn done(path: &str, what: &str) -> Result {
    Ok(Redirect::to(&format!("{path}?done={what}")).into_response())
}

impl Failure {
    pub fn new(status: StatusCode, code: &str, detail: impl ToString) -> Self {
        Self(Refusal { status, code: code.into(), detail: detail.to_string() })
    }

    pub fn invalid(why: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "REQUEST_VALIDATION_FAILED", why)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0.status, Extension(self)).into_response()
    }
}
