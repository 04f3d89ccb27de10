//! The MCP endpoint: stateless streamable HTTP, for the current revision and the earlier ones.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{StatusCode, header, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use caseops_authority::{Authority, Risk};
use caseops_guard::{APPROVALS_META, Call, Definition, Ledger, Manifest, SignedApproval};
use caseops_telemetry::{Hosts, VERSION, http, trace};
use chrono::Utc;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{Instrument, field::Empty};

use crate::ToolServer;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const MAX_BODY_BYTES: usize = 256 * 1024;

/// The tool server's whole HTTP surface. `public_url` is its base as clients reach it, and
/// `issuer` that of the API, which issues tokens.
pub fn router<L: Ledger + Send + 'static>(
    server: ToolServer<L>,
    hosts: Hosts,
    public_url: &str,
    issuer: &str,
) -> Router {
    let public_url = public_url.trim_end_matches('/');
    let handler = Handler {
        server: Arc::new(server),
        challenge: format!("Bearer resource_metadata=\"{public_url}{METADATA_PATH}/mcp\"").into(),
    };
    // `serve_as` checks Host and Origin for every route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES)
        .disable_allowed_hosts();
    let authenticate = middleware::from_fn_with_state(handler.clone(), authenticate);
    let sessions = Arc::new(NeverSessionManager::default());
    let mcp = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    let metadata = json!({
        "resource": format!("{public_url}/mcp"),
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
    });
    let metadata = get(async move || Json(metadata));
    let routes = Router::new()
        .route_service("/mcp", mcp)
        .route_layer(authenticate)
        .route(&format!("{METADATA_PATH}/mcp"), metadata.clone())
        .route(METADATA_PATH, metadata);
    http::serve_as("caseops-mcp", hosts, routes)
}

struct Handler<L> {
    server: Arc<ToolServer<L>>,
    challenge: Arc<str>,
}

impl<L> Clone for Handler<L> {
    fn clone(&self) -> Self {
        Self { server: self.server.clone(), challenge: self.challenge.clone() }
    }
}

async fn authenticate<L: Ledger>(
    State(handler): State<Handler<L>>,
    mut request: Request,
    next: Next,
) -> Response {
    let token = http::bearer(request.headers()).unwrap_or_default();
    let refusal = match handler.server.verifier.verify(token, Utc::now()) {
        Ok(authority) => {
            request.extensions_mut().insert(Arc::new(authority));
            return next.run(request).await;
        }
        Err(refusal) => refusal,
    };
    // What anyone can make up without a key is not audited, or anyone could fill the disk.
    if handler.server.verifier.knows_root(token) {
        // The answer is no whether or not this is recorded.
        let _ = handler.server.ledger.refuse(refusal).await;
    }
    let body = json!({ "code": "INVALID_TASK_TOKEN", "reason_codes": [<&str>::from(refusal)], "detail": refusal.to_string() });
    let challenge = [(header::WWW_AUTHENTICATE, handler.challenge.to_string())];
    (StatusCode::UNAUTHORIZED, challenge, Json(body)).into_response()
}

impl<L: Ledger + Send + 'static> ServerHandler for Handler<L> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("caseops-mcp", VERSION))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (authority, _) = caller(&context)?;
        Ok(ListToolsResult::with_all_items(
            self.server.guard.visible(&authority).map(listed).collect(),
        ))
    }

    /// The guard judges the body of the request. Old revisions' headers need not agree with it.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (authority, in_header) = caller(&context)?;
        let approvals: Vec<SignedApproval> = match context.meta.get(APPROVALS_META) {
            None => Vec::new(),
            Some(all) => Vec::deserialize(all)
                .ok()
                .filter(|all| all.len() <= 8)
                .ok_or_else(|| ErrorData::invalid_params("the approvals cannot be read", None))?,
        };
        let span = tracing::info_span!(
            parent: None,
            "tools/call",
            otel.kind = "server",
            mcp.method.name = "tools/call",
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = Empty,
            caseops.guard.effect = Empty,
            caseops.guard.reasons = Empty,
            caseops.guard.policy_version = Empty,
        );
        trace::adopt(&span, context.meta.get_traceparent().or(in_header));
        let server = self.server.clone();
        let work = async move {
            let arguments = Value::Object(request.arguments.unwrap_or_default());
            server
                .call(
                    &authority,
                    Call { name: &request.name, arguments: &arguments, approvals: &approvals },
                )
                .await
        };
        // Spawned, so that a client that hangs up cannot stop a call between decision and record.
        Ok(match tokio::spawn(work.instrument(span)).await {
            Ok(Ok(result)) => CallToolResult::structured(result),
            Ok(Err(failure)) => CallToolResult::structured_error(json!(failure)),
            Err(panic) => {
                CallToolResult::structured_error(json!(crate::ToolFailure::unexpected(panic)))
            }
        }
        .into())
    }
}

/// The verified authority of a request, and the `traceparent` in its HTTP headers.
fn caller(
    context: &RequestContext<RoleServer>,
) -> Result<(Arc<Authority>, Option<&str>), ErrorData> {
    let found = context.extensions.get::<Parts>().and_then(|parts| {
        let authority = parts.extensions.get::<Arc<Authority>>()?;
        Some((authority.clone(), http::header(&parts.headers, trace::TRACEPARENT)))
    });
    found.ok_or_else(|| ErrorData::invalid_request("no envelope", None))
}

fn listed((definition, manifest): (&Definition, &Manifest)) -> Tool {
    let object = |schema: &Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
    let Definition { name, description, input_schema, output_schema, .. } = definition;
    Tool::new(name.to_string(), description.clone(), object(input_schema))
        .with_raw_output_schema(object(output_schema))
        .with_annotations(ToolAnnotations::new().read_only(manifest.risk == Risk::R0))
}
