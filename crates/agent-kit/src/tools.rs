//! The MCP client. Revision 2026-07-28 is stateless, so a call is one POST with its own token.

use std::time::Duration;

use caseops_authority::{Digest, Envelope, Grant, Handover, Live, SigningKey, Workload};
use caseops_telemetry::{VERSION, http, trace};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tracing::Instrument;
use uuid::Uuid;

use crate::ToolCall;

const REVISION: &str = "2026-07-28";
const MAX_REPLY_BYTES: usize = 4 << 20;

/// Calls tools on behalf of one workload.
#[derive(Clone)]
pub struct ToolClient {
    http: reqwest::Client,
    url: reqwest::Url,
    key: Live<SigningKey>,
}

/// Why a call gave no result. Each prints as a stable code.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ToolError {
    /// ToolGuard denied it, or the tool itself failed.
    #[error("MCP_TOOL_ERROR")]
    Refused { reason_codes: Vec<String>, detail: Option<String> },
    #[error("INVALID_TASK_TOKEN")]
    Unauthorized,
    #[error("TOOL_TIMEOUT")]
    Timeout,
    #[error("MCP_TRANSPORT_ERROR")]
    Transport,
    #[error("MCP_PROTOCOL_ERROR")]
    Protocol,
    #[error("MCP_OUTPUT_CONTRACT_ERROR")]
    OutputContract,
}

impl ToolError {
    /// The first of its [codes](Self::codes).
    pub fn code(&self) -> String {
        match self {
            Self::Refused { reason_codes, .. } if let Some(code) = reason_codes.first() => {
                code.clone()
            }
            other => other.to_string(),
        }
    }

    /// The guard's or the tool's reason codes, or else its own code.
    pub fn codes(&self) -> String {
        match self {
            Self::Refused { reason_codes, .. } => reason_codes.join(", "),
            other => other.to_string(),
        }
    }
}

#[derive(Deserialize)]
struct Reply {
    result: CallResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallResult {
    structured_content: Value,
    #[serde(default)]
    is_error: bool,
}

#[derive(Deserialize)]
struct Refusal {
    reason_codes: Vec<String>,
    detail: Option<String>,
}

impl ToolClient {
    pub fn new(http: reqwest::Client, url: reqwest::Url, key: Live<SigningKey>) -> Self {
        Self { http, url, key }
    }

    /// Adds a link for this one call to the chain, and makes the call. The tool's own time limit is
    /// the tool server's to keep, so this waits as long as the chain lasts.
    pub async fn call(&self, chain: &Envelope, call: ToolCall) -> Result<Value, ToolError> {
        let envelope = self.sign(chain, &call)?;
        let left = (chain.last().grant.deadline - Utc::now()).to_std().unwrap_or_default();
        self.send(envelope.token(), &call, Map::new(), left).await
    }

    /// The single-use envelope for a call.
    pub fn sign(&self, chain: &Envelope, call: &ToolCall) -> Result<Envelope, ToolError> {
        let payload =
            Digest::of_call(&call.name, &call.arguments).map_err(|_| ToolError::Protocol)?;
        let handover = Handover {
            to: Workload::TOOLS,
            grant: Grant { calls: 1, depth: 0, ..chain.last().grant.clone() },
            task: None,
            payload: Some(payload),
            nonce: Uuid::new_v4(),
            now: Utc::now(),
        };
        chain.delegate(&self.key.get(), handover).map_err(|_| ToolError::Unauthorized)
    }

    /// Makes a call with a token that is already addressed to the tool server.
    pub async fn send(
        &self,
        token: &str,
        call: &ToolCall,
        meta: Map<String, Value>,
        timeout: Duration,
    ) -> Result<Value, ToolError> {
        let span =
            tracing::info_span!("tools/call", otel.kind = "client", mcp.method.name = "tools/call");
        self.post(token, call, meta, timeout).instrument(span).await
    }

    async fn post(
        &self,
        token: &str,
        call: &ToolCall,
        mut meta: Map<String, Value>,
        timeout: Duration,
    ) -> Result<Value, ToolError> {
        meta.extend([
            ("io.modelcontextprotocol/protocolVersion".into(), REVISION.into()),
            ("io.modelcontextprotocol/clientCapabilities".into(), json!({})),
            (
                "io.modelcontextprotocol/clientInfo".into(),
                json!({ "name": "caseops", "version": VERSION }),
            ),
        ]);
        meta.extend(trace::traceparent().map(|parent| (trace::TRACEPARENT.into(), parent.into())));
        let params = json!({ "name": call.name, "arguments": call.arguments, "_meta": meta });
        let request = self
            .http
            .post(self.url.clone())
            .bearer_auth(token)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", REVISION)
            .header("mcp-method", "tools/call")
            .header("mcp-name", &call.name)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
        let exchange = async {
            let lost = |e: reqwest::Error| {
                if e.is_builder() { ToolError::Protocol } else { ToolError::Transport }
            };
            let response = request.send().await.map_err(lost)?;
            match response.status().as_u16() {
                200 => {
                    http::read_body(response, MAX_REPLY_BYTES).await.or(Err(ToolError::Transport))
                }
                401 => Err(ToolError::Unauthorized),
                502..=504 => Err(ToolError::Transport),
                _ => Err(ToolError::Protocol),
            }
        };
        let body =
            tokio::time::timeout(timeout, exchange).await.map_err(|_| ToolError::Timeout)??;
        let Reply { result } = serde_json::from_slice(&body).map_err(|_| ToolError::Protocol)?;
        if !result.is_error {
            return Ok(result.structured_content);
        }
        let Refusal { reason_codes, detail } =
            serde_json::from_value(result.structured_content).map_err(|_| ToolError::Protocol)?;
        Err(ToolError::Refused { reason_codes, detail })
    }
}
