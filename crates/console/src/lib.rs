//! The review console: pages rendered on the server, at `/console`.
//!
//! It reaches data only through [`Inner`], the API's own route table, with the visitor's session.
//! So it has the API's roles and audit, and can show nothing but what OutputGuard released. All
//! markup is written with `maud`, which escapes every value.

mod layout;
mod oidc;
mod pages;
mod protect;
mod sign_in;
mod visit;

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header,
    middleware,
    response::Redirect,
    routing::{get, post},
};
use caseops_api::{IdentityProvider, Inner};
use caseops_intake::table;
use caseops_telemetry::Hosts;
use caseops_words::Phrasebook;
use pages::{approvals, batch, case, document, export, import, queue, run, security};

const ENGLISH: &str = include_str!("../phrases/en.ftl");
const CHINESE: &str = include_str!("../phrases/zh-CN.ftl");
static PHRASES: LazyLock<Phrasebook> = LazyLock::new(|| Phrasebook::new(ENGLISH, CHINESE));

pub struct Console {
    pub api: Inner,
    pub hosts: Hosts,
    /// The API's base URL, as browsers reach it.
    pub public_url: String,
    pub identity: Option<Arc<IdentityProvider>>,
    pub client_secret: Option<String>,
    /// For the identity provider.
    pub http: reqwest::Client,
}

impl Console {
    pub fn router(self) -> Router {
        let console = Arc::new(self);
        let upload = DefaultBodyLimit::max(table::MAX_BYTES + (1 << 20));
        let signed_in = Router::new()
            .route("/console", get(queue::page))
            .route("/console/queue.csv", get(export::csv))
            .route("/console/investigate", post(batch::next))
            .route("/console/import", get(import::page).post(import::cases).layer(upload))
            .route("/console/import/preview", post(import::preview).layer(upload))
            .route("/console/import/rulebook", post(import::rulebook))
            .route("/console/cases/{case}", get(case::page).post(case::act))
            .route("/console/cases/{case}/documents", post(document::upload).layer(upload))
            .route(
                "/console/cases/{case}/documents/{id}",
                get(document::page).post(document::review),
            )
            .route("/console/runs/{id}", get(run::page))
            .route("/console/approvals", get(approvals::list))
            .route("/console/approvals/{id}", get(approvals::page).post(approvals::decide))
            .route("/console/security", get(security::first))
            .route("/console/security/events", get(security::events))
            .route("/console/security/audit", get(security::audit).post(security::verify))
            .route("/console/security/switches", get(security::switches).post(security::switch))
            .route("/console/security/policies", get(security::policies).post(security::roll_back))
            .route("/console/security/tools", get(security::tools))
            .route("/console/sign-out", post(sign_in::sign_out))
            .route("/console/{*unknown}", get(visit::not_found))
            .layer(middleware::from_fn_with_state(console.clone(), visit::admit));
        let asset = |kind: &'static str, text: &'static str| {
            get(async move || ([(header::CONTENT_TYPE, kind)], text))
        };
        Router::new()
            .route("/console/", get(async || Redirect::to("/console")))
            .route("/console/sign-in", get(sign_in::page).post(sign_in::with_key))
            .route("/console/oidc", get(oidc::start))
            .route("/console/oidc/callback", get(oidc::finish))
            .route("/console/language", get(sign_in::language))
            .route("/console/console.css", asset("text/css", include_str!("../assets/console.css")))
            .route(
                "/console/console.js",
                asset("text/javascript", include_str!("../assets/console.js")),
            )
            .route("/console/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
            .merge(signed_in)
            .layer(middleware::from_fn_with_state(console.clone(), protect::surround))
            .with_state(console)
    }
}

#[test]
fn every_phrase_is_in_both_languages() {
    assert_eq!(Phrasebook::faults(ENGLISH, CHINESE), [].into());
}
