//! The two bindings. Both turn a request into one [`Operation`].

use std::{collections::HashMap, sync::Arc};

use a2a::{
    A2AError, GetTaskRequest, JsonRpcId, JsonRpcRequest, JsonRpcResponse, ListTasksRequest,
    SendMessageRequest, error_code, methods,
};
use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequestParts, Path, Query, State},
    http::{Method, StatusCode, Uri, header, request::Parts},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
    routing::{any, get, post},
};
use caseops_authority::Authority;
use caseops_telemetry::{Hosts, http, trace};
use chrono::Utc;
use futures::StreamExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tracing::Instrument;

use super::{
    AgentService, CARD_PATH, MAX_BODY_BYTES, REST_PATH, RPC_PATH, card, service::Rejection, stream,
    tasks::Slot,
};

type Service = State<Arc<AgentService>>;

/// An agent's whole HTTP surface. Only its card, liveness and metrics need no envelope.
pub fn router(service: AgentService, hosts: Hosts) -> Router {
    let routes = Router::new()
        .route(CARD_PATH, get(agent_card))
        .route(&format!("{REST_PATH}/{{*operation}}"), any(rest))
        .route(RPC_PATH, post(json_rpc))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(service));
    http::serve_as("caseops-a2a", hosts, routes)
}

enum Operation {
    Send(Box<SendMessageRequest>),
    Stream(Box<SendMessageRequest>),
    Subscribe(String),
    Get(String),
    Cancel(String),
    List(ListTasksRequest),
}

enum Performed {
    Reply(Value),
    Stream(Slot),
}

/// A request whose envelope has verified.
struct Caller {
    authority: Authority,
    version: String,
    traceparent: Option<String>,
}

impl FromRequestParts<Arc<AgentService>> for Caller {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<AgentService>,
    ) -> Result<Self, Response> {
        let token = http::bearer(&parts.headers).unwrap_or_default();
        let authority = service.verifier.verify(token, Utc::now()).map_err(|refusal| {
            tracing::info!(reason = <&str>::from(refusal), "an envelope was refused");
            let body = json!({ "code": "INVALID_TASK_TOKEN", "detail": refusal.to_string() });
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], Json(body))
                .into_response()
        })?;
        let in_query = || {
            let query = Query::<HashMap<String, String>>::try_from_uri(&parts.uri).ok()?;
            query.get(a2a::SVC_PARAM_VERSION).cloned()
        };
        let version =
            http::header(&parts.headers, "a2a-version").map(String::from).or_else(in_query);
        let traceparent = http::header(&parts.headers, trace::TRACEPARENT).map(String::from);
        // The spec reads a request that names no version as 0.3.
        Ok(Self { authority, version: version.unwrap_or("0.3".into()), traceparent })
    }
}

impl Caller {
    /// The version is checked before the request is read, since another version's would not parse.
    async fn perform(
        self,
        service: &Arc<AgentService>,
        operation: Result<Operation, A2AError>,
    ) -> Result<Performed, Rejection> {
        let Self { authority, version, traceparent } = self;
        if version != a2a::VERSION && !version.starts_with("1.0.") {
            return Err(A2AError::version_not_supported(&version).into());
        }
        let span = tracing::info_span!("a2a", otel.kind = "server");
        trace::adopt(&span, traceparent.as_deref());
        let reply = match operation? {
            Operation::Stream(request) => {
                return span.in_scope(|| service.start(authority, &request)).map(Performed::Stream);
            }
            Operation::Subscribe(id) => {
                return Ok(Performed::Stream(service.subscribe(&authority, &id)?));
            }
            Operation::Send(request) => {
                wire(&service.send(authority, *request).instrument(span).await?)
            }
            Operation::Get(id) => wire(&*service.get(&authority, &id)?.borrow()),
            Operation::Cancel(id) => wire(&*service.cancel(&authority, &id)?.borrow()),
            Operation::List(request) => wire(&service.list(&authority, request)?),
        };
        Ok(Performed::Reply(reply?))
    }
}

async fn agent_card(State(service): Service) -> Result<Json<Value>, StatusCode> {
    let card = card::signed(&service.agent.profile, &service.public_url, &service.key.get());
    card.map(Json).ok_or(StatusCode::INTERNAL_SERVER_ERROR)
}

async fn rest(
    State(service): Service,
    caller: Caller,
    (method, uri, Path(path)): (Method, Uri, Path<String>),
    body: Bytes,
) -> Response {
    let task = path.strip_prefix("tasks/").map(|rest| rest.split_once(':').unwrap_or((rest, "")));
    let operation = match (method.as_str(), path.as_str(), task) {
        ("POST", "message:send", _) => {
            serde_json::from_slice(&body).map(Operation::Send).map_err(invalid)
        }
        ("POST", "message:stream", _) => {
            serde_json::from_slice(&body).map(Operation::Stream).map_err(invalid)
        }
        ("GET", "tasks", _) => {
            Query::try_from_uri(&uri).map(|q| Operation::List(q.0)).map_err(invalid)
        }
        _ if path.contains("/pushNotificationConfigs") => {
            Err(A2AError::push_notification_not_supported())
        }
        ("GET", _, Some((id, ""))) => Ok(Operation::Get(id.into())),
        ("POST", _, Some((id, "cancel"))) => Ok(Operation::Cancel(id.into())),
        // The spec's prose says POST, and its proto says GET.
        ("GET" | "POST", _, Some((id, "subscribe"))) => Ok(Operation::Subscribe(id.into())),
        (_, "extendedAgentCard", _) => Err(undeclared()),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let (status, body) = match caller.perform(&service, operation).await {
        Ok(Performed::Reply(result)) => (200, result),
        Ok(Performed::Stream(slot)) => return server_sent(slot, |event| event),
        Err(Rejection::Protocol(error)) => (error.http_status_code(), rest_error(&error)),
        Err(other) => return other.into_response(),
    };
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(header::CONTENT_TYPE, "application/a2a+json")], body.to_string()).into_response()
}

async fn json_rpc(State(service): Service, caller: Caller, body: Bytes) -> Response {
    let (id, operation) = match serde_json::from_slice::<JsonRpcRequest>(&body) {
        Ok(request) => (request.id, rpc_operation(&request.method, request.params)),
        Err(error) if error.is_data() => {
            (JsonRpcId::Null, Err(A2AError::invalid_request(error.to_string())))
        }
        Err(error) => (JsonRpcId::Null, Err(A2AError::parse_error(error.to_string()))),
    };
    match caller.perform(&service, operation).await {
        Ok(Performed::Reply(result)) => Json(JsonRpcResponse::success(id, result)).into_response(),
        Ok(Performed::Stream(slot)) => {
            server_sent(slot, move |event| JsonRpcResponse::success(id.clone(), event))
        }
        Err(Rejection::Protocol(error)) => {
            Json(JsonRpcResponse::error(id, error.to_jsonrpc_error())).into_response()
        }
        Err(other) => other.into_response(),
    }
}

fn rpc_operation(method: &str, params: Option<Value>) -> Result<Operation, A2AError> {
    fn read<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
        serde_json::from_value(params.unwrap_or(json!({}))).map_err(invalid)
    }
    match method {
        methods::SEND_MESSAGE => read(params).map(Operation::Send),
        methods::SEND_STREAMING_MESSAGE => read(params).map(Operation::Stream),
        methods::SUBSCRIBE_TO_TASK => {
            read(params).map(|task: GetTaskRequest| Operation::Subscribe(task.id))
        }
        methods::GET_TASK => read(params).map(|task: GetTaskRequest| Operation::Get(task.id)),
        methods::CANCEL_TASK => read(params).map(|task: GetTaskRequest| Operation::Cancel(task.id)),
        methods::LIST_TASKS => read(params).map(Operation::List),
        _ if !methods::is_valid(method) => Err(A2AError::method_not_found(method)),
        _ if method.contains("PushNotification") => {
            Err(A2AError::push_notification_not_supported())
        }
        _ => Err(undeclared()),
    }
}

/// `wrap` puts each event as its binding does.
fn server_sent<T: Serialize>(slot: Slot, wrap: impl Fn(Value) -> T + Send + 'static) -> Response {
    let events = stream::events(slot).map(move |event| {
        Event::default().json_data(wrap(wire(&event).map_err(axum::Error::new)?))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        match self {
            Self::Protocol(error) => {
                (StatusCode::BAD_REQUEST, Json(rest_error(&error))).into_response()
            }
            Self::Forbidden(why) => {
                let body = json!({ "code": "INVALID_TASK_TOKEN", "detail": why });
                (StatusCode::FORBIDDEN, Json(body)).into_response()
            }
            Self::Busy => {
                (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")]).into_response()
            }
        }
    }
}

fn rest_error(error: &A2AError) -> Value {
    let status = match error.code {
        error_code::TASK_NOT_FOUND => "NOT_FOUND",
        error_code::INVALID_PARAMS | error_code::CONTENT_TYPE_NOT_SUPPORTED => "INVALID_ARGUMENT",
        error_code::INTERNAL_ERROR => "INTERNAL",
        _ => "FAILED_PRECONDITION",
    };
    let (code, details) = (error.http_status_code(), error.to_jsonrpc_error().data);
    json!({ "error": { "code": code, "status": status, "message": error.message, "details": details } })
}

fn wire(result: &impl Serialize) -> Result<Value, A2AError> {
    serde_json::to_value(result).map_err(|_| A2AError::internal("the reply cannot be written"))
}

fn invalid(error: impl ToString) -> A2AError {
    A2AError::invalid_params(error.to_string())
}

fn undeclared() -> A2AError {
    A2AError::unsupported_operation("the agent card does not declare this capability")
}
