//! The HTTP API.
//!
//! Every route is a line in the table in `routes`. The table authenticates the caller, checks the
//! role, applies idempotency, passes the reply through OutputGuard and writes the OpenAPI document,
//! so a handler can forget none of these.

mod framework;
mod health;
mod inner;
mod oauth;
mod oidc;
mod routes;

use std::sync::{Arc, LazyLock};

use axum::{Json, Router, middleware, routing::get};
use caseops_authority::{Tenant, ToolName};
use caseops_guard::{Definition, Lock};
use caseops_intake::document::Sandbox;
use caseops_relay::JetStream;
use caseops_store::Store;
use caseops_supervisor::Supervisor;
use caseops_telemetry::Hosts;
pub use framework::{Access, Limits};
pub use inner::{Inner, InnerCaller, Refusal};
pub use oidc::{IdentityProvider, Oidc};
pub use routes::{
    actions::ActionView,
    documents::{TextPart, prepare_documents},
    imports::TablePreview,
};
use tokio_util::sync::CancellationToken;

/// Everything that the routes work with.
pub struct Api {
    pub supervisor: Arc<Supervisor>,
    /// For the health routes.
    pub broker: Option<JetStream>,
    /// Ends the streams of events, which would otherwise hold up a shutdown.
    pub stopping: CancellationToken,
    pub hosts: Hosts,
    pub http: reqwest::Client,
    /// The tool server's base URL, as this process and as outside clients reach it.
    pub tools_url: String,
    pub tools_public_url: String,
    /// The API's own, as outside clients reach it.
    pub public_url: String,
    /// The name that this environment's kill switch goes by.
    pub environment: String,
    pub identity: Option<Arc<IdentityProvider>>,
    pub lock: Lock,
    pub definitions: Vec<Definition>,
    pub sandbox: Sandbox,
    pub limits: Limits,
    /// A secret that only this process knows, with which its own command acts as the user `local`.
    pub local: Option<(String, Tenant)>,
}

impl Api {
    fn store(&self) -> &Store {
        &self.supervisor.store
    }

    fn manifest(&self, tool: &ToolName) -> Option<&caseops_guard::Manifest> {
        self.lock.0.get(tool)
    }

    /// Its whole HTTP surface, and its routes for another front to call.
    pub fn router(self) -> (Router, Inner) {
        static OPENAPI: LazyLock<serde_json::Value> = LazyLock::new(|| routes::table().openapi());
        let (api, routes) = (Arc::new(self), routes::table().into_router());
        let finish = |routes: Router<Arc<Api>>| {
            routes
                .fallback(async || framework::Problem::not_found("ROUTE_NOT_FOUND", "route"))
                .method_not_allowed_fallback(async || framework::Problem::wrong_method())
                .layer(middleware::from_fn_with_state(api.clone(), framework::envelope))
                .with_state(api.clone())
        };
        let inner = Inner(finish(routes.clone()));
        let all = routes
            .merge(oauth::router(&api, inner.clone()))
            .route("/health/live", get(health::live))
            .route("/health/startup", get(health::startup))
            .route("/health/ready", get(health::ready))
            .route("/metrics", get(async || caseops_telemetry::http::scrape()))
            .route("/openapi.json", get(async || Json(&*OPENAPI)));
        (finish(all), inner)
    }
}

/// Each route that needs a key, and the roles that may call it.
pub fn access() -> Vec<Access> {
    routes::table().access()
}
