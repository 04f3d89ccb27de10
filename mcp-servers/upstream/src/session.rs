//! The connection to one server, and what it lists now.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use caseops_authority::{Digest, ToolName};
use caseops_guard::{Reason, Remote};
use caseops_tool_kit::{Broker, Loan};
use futures::future::BoxFuture;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ProtocolVersion},
    service::{
        ClientCacheConfig, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Map, Value};
use tokio::{
    process::Child,
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{Error, Publisher, Server, confine, pins::Listed};

/// How long a change of definition can go unseen.
const MAX_AGE: Duration = Duration::from_millis(250);
/// Longer than the SDK waits for an old server to answer a request that it does not know.
const TIME_TO_START: Duration = Duration::from_secs(20);
const TIME_TO_LIST: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_TOOLS: usize = 1000;

/// What every server is reached with.
#[derive(Clone)]
pub struct Surroundings {
    pub broker: Arc<Broker>,
    pub http: reqwest::Client,
    /// The files and folders that a child process must not see.
    pub private: Vec<PathBuf>,
}

/// One server.
pub struct Upstream {
    pub(crate) publisher: Publisher,
    server: Server,
    pub(crate) around: Surroundings,
    session: Mutex<Option<Session>>,
    /// When it was last asked, and each tool's digest if it answered.
    listing: Mutex<Option<(Instant, Option<Digests>)>>,
}

type Digests = BTreeMap<ToolName, Digest>;

struct Session {
    service: RunningService<RoleClient, ()>,
    /// Killed when it is dropped.
    _child: Option<Child>,
}

/// Why a call gave no result.
pub(crate) enum Lost {
    /// The server said no, or was never asked.
    Refused,
    /// It may have acted.
    Unanswered,
}

impl Upstream {
    pub fn new(publisher: Publisher, server: Server, around: Surroundings) -> Self {
        Self { publisher, server, around, session: Mutex::default(), listing: Mutex::default() }
    }

    pub(crate) async fn list(&self) -> Result<Vec<Listed>, Error> {
        let failed = |why: &str| Error::of(&self.publisher, why);
        let loan = self.around.broker.lend_for_listing(&self.publisher.channel());
        let peer = self.peer(loan.map_err(|why| failed(&why.to_string()))?).await?;
        let Ok(Ok(all)) = timeout(TIME_TO_LIST, peer.list_all_tools_with_max_pages(100)).await
        else {
            *self.session.lock().await = None;
            return Err(failed("it does not list its tools"));
        };
        if all.items.len() > MAX_TOOLS {
            return Err(failed("it lists more than 1,000 tools"));
        }
        let mut tools: Vec<_> = all.items.into_iter().map(Listed::from).collect();
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        if tools.array_windows().any(|[a, b]| a.name == b.name) {
            return Err(failed("it lists two tools of one name"));
        }
        Ok(tools)
    }

    /// The request is made afresh, so it holds none of the caller's token, headers or `_meta`.
    pub(crate) async fn call(
        &self,
        loan: Loan<'_>,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Lost> {
        let peer = self.peer(loan).await.map_err(|_| Lost::Refused)?;
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        match peer.call_tool_once(request).await {
            Ok(CallToolResponse::Complete(result)) => Ok(result),
            Err(ServiceError::McpError(_)) => Err(Lost::Refused),
            _ => Err(Lost::Unanswered),
        }
    }

    async fn peer(&self, loan: Loan<'_>) -> Result<Peer<RoleClient>, Error> {
        let mut slot = self.session.lock().await;
        let session = match slot.take().filter(|old| !old.service.is_transport_closed()) {
            Some(session) => session,
            None => {
                let opened = timeout(TIME_TO_START, self.open(loan)).await;
                let opened = opened.unwrap_or(Err("it does not answer".into()));
                opened.map_err(|why| Error::of(&self.publisher, why))?
            }
        };
        Ok(slot.insert(session).service.peer().clone())
    }

    async fn open(&self, loan: Loan<'_>) -> Result<Session, String> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        let (service, _child) = if let Ok(url) = loan.url() {
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            config.auth_header = loan.secret().map(String::from);
            config.max_concurrent_requests = 64;
            config.max_json_response_size = MAX_MESSAGE_BYTES;
            config.max_sse_event_size = MAX_MESSAGE_BYTES;
            let http = StreamableHttpClientTransport::with_client(self.around.http.clone(), config);
            let service = serve_client_with_lifecycle((), http, lifecycle).await;
            (service.map_err(|_| "it cannot be reached, or refuses the credential")?, None)
        } else {
            let advice = match self.server.trusted {
                true => "its command does not start an MCP server",
                false => {
                    "its command does not start an MCP server inside bubblewrap. Is bwrap installed, \
                     and are the program and its libraries under /usr or in `read`? \
                     Without confinement it starts only with `trusted = true`"
                }
            };
            let mut command = confine::command(&self.server, loan.secret(), &self.around.private)?;
            let mut child = command.spawn().map_err(|_| advice)?;
            let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or(advice)?;
            let pipes =
                AsyncRwTransport::new(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
            let service = serve_client_with_lifecycle((), pipes, lifecycle).await;
            (service.map_err(|_| advice)?, Some(child))
        };
        // The server must not choose how long its old definitions are believed.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Session { service, _child })
    }

    async fn digests(&self) -> Option<Digests> {
        // A second try is on a new connection, in case the server has restarted.
        let tools = match self.list().await {
            Ok(tools) => Ok(tools),
            Err(_) => self.list().await,
        };
        let tools = tools.inspect_err(|error| tracing::warn!(%error, "an upstream is unavailable"));
        let digest = |listed: &Listed| {
            let definition = listed.definition(&self.publisher).ok()?;
            Some((definition.name.clone(), definition.digest().ok()?))
        };
        Some(tools.ok()?.iter().filter_map(digest).collect())
    }
}

impl Remote for Upstream {
    fn digest<'a>(&'a self, tool: &'a ToolName) -> BoxFuture<'a, Result<Digest, Reason>> {
        Box::pin(async move {
            let asked = Instant::now();
            let mut listing = self.listing.lock().await;
            let (_, digests) = match listing.take().filter(|(at, _)| *at + MAX_AGE > asked) {
                Some(fresh) => listing.insert(fresh),
                None => {
                    let digests = self.digests().await;
                    listing.insert((Instant::now(), digests))
                }
            };
            let digests = digests.as_ref().ok_or(Reason::ToolUnavailable)?;
            digests.get(tool).copied().ok_or(Reason::ToolDefinitionDrift)
        })
    }
}
