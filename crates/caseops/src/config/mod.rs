//! The configuration. One type gives the flags, the variables, the file and its JSON Schema.

mod load;
mod transport;
mod values;

use std::{
    collections::BTreeMap,
    net::IpAddr,
    num::{NonZeroU8, NonZeroU16},
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, ensure};
use caseops_actions::Mailbox;
use caseops_agent_kit::Profile;
use caseops_api::Oidc;
use caseops_model::Provider;
use caseops_tool_kit::SecretSource;
use caseops_upstream::{Publisher, Server};
use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use transport::{PlainHttp, Tls};
use url::Url;
pub(crate) use values::span;
pub use values::{LogLevel, Service};

/// How the services behave, under `serve` and under a command that starts them for itself.
#[derive(Clone, clap::Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Settings, which caseops.toml can hold too")]
#[serde(deny_unknown_fields)]
#[rustfmt::skip]
pub struct Settings {
    /// A PostgreSQL database to use instead of caseops.db
    #[arg(long, global = true, env = "CASEOPS_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// A NATS server with JetStream, for replicas to share queued runs and for events
    #[arg(long, global = true, env = "CASEOPS_NATS_URL", hide_env_values = true, value_name = "URL")]
    pub nats_url: Option<String>,
    /// How many servers of a NATS cluster keep each new stream
    #[arg(long, global = true, env = "CASEOPS_NATS_REPLICAS", default_value = "1", value_name = "N")]
    pub nats_replicas: NonZeroU8,
    /// The address that `serve` listens on, or a name for it
    #[arg(long, global = true, env = "CASEOPS_HOST", default_value = "127.0.0.1")]
    pub host: String,
    /// The API's port. MCP is on the next, and the investigators on those after. 0 picks free ones
    #[arg(long, global = true, env = "CASEOPS_PORT", default_value_t = 8080)]
    pub port: u16,
    /// What protects traffic beyond loopback, where there is no TLS
    #[arg(long, global = true, env = "CASEOPS_PLAIN_HTTP", value_name = "BECAUSE")]
    pub plain_http: Option<PlainHttp>,
    /// Where the other roles reach a service: api, tools or an investigator
    #[arg(long, global = true, env = "CASEOPS_PEER_URL", value_name = "NAME=URL", value_delimiter = ',')]
    pub peer_url: Vec<Service>,
    /// Where outside clients reach a service, such as through a proxy that ends TLS
    #[arg(long, global = true, env = "CASEOPS_PUBLIC_URL", value_name = "NAME=URL", value_delimiter = ',')]
    pub public_url: Vec<Service>,
    /// A further name that the Host header may hold
    #[arg(long, global = true, env = "CASEOPS_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    pub allow_host: Vec<String>,
    /// `smtp://user:password@host:587` or `smtps://…`. Without it, letters go to outbox/ in the data folder
    #[arg(long, global = true, env = "CASEOPS_SMTP_URL", hide_env_values = true, value_name = "URL")]
    pub smtp_url: Option<String>,
    /// The sender of letters
    #[arg(long, global = true, env = "CASEOPS_MAIL_FROM", default_value = "claims@localhost", value_name = "ADDRESS")]
    pub mail_from: String,
    /// A phone number, address or account of your own, as letters write it. It is not redacted there
    #[arg(long, global = true, env = "CASEOPS_OWN_CONTACT", value_name = "TEXT", value_delimiter = ',')]
    pub own_contact: Vec<String>,
    /// How long a proposal waits for its approvers, up to 7 days
    #[arg(long, global = true, env = "CASEOPS_APPROVAL_TTL", default_value = "24h", value_name = "TIME")]
    pub approval_ttl: String,
    /// How long run results and notes are kept
    #[arg(long, global = true, env = "CASEOPS_RETENTION_DAYS", default_value = "3650", value_name = "DAYS")]
    pub retention_days: NonZeroU16,
    /// The name that an environment's kill switch goes by
    #[arg(long, global = true, env = "CASEOPS_ENVIRONMENT", default_value = "production", value_name = "NAME")]
    pub environment: String,
    /// Requests a second for one user. A tenant gets twice as many
    #[arg(long, global = true, env = "CASEOPS_RATE_LIMIT", default_value_t = 10_000, value_name = "N")]
    pub rate_limit: u32,
    /// Requests at once for one user, at each replica. A tenant gets twice as many
    #[arg(long, global = true, env = "CASEOPS_CONCURRENCY_LIMIT", default_value_t = 320, value_name = "N")]
    pub concurrency_limit: u32,
    /// Runs at once whose callers wait, at each replica. More wait up to 3 seconds for a place
    #[arg(long, global = true, env = "CASEOPS_CAPACITY", default_value = "32", value_name = "N")]
    pub capacity: NonZeroU16,
    /// Queued runs at once, at each replica [default: 16, or 2 if a model is configured]
    #[arg(long, global = true, env = "CASEOPS_WORKERS", value_name = "N")]
    pub workers: Option<NonZeroU16>,
    /// false denies every tool call, as the global kill switch does
    #[arg(long, global = true, env = "CASEOPS_TOOL_GUARD_ENABLED", default_value_t = true, value_name = "BOOL")]
    #[arg(action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new())]
    pub tool_guard_enabled: bool,
    /// The base URL of an OTLP/HTTP trace collector
    #[arg(long, global = true, env = "OTEL_EXPORTER_OTLP_ENDPOINT", value_name = "URL")]
    pub otlp_endpoint: Option<String>,
    /// Unless given, info under serve and else warn
    #[arg(long, global = true, env = "CASEOPS_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,

    #[arg(skip)]
    pub tls: Option<Tls>,
    #[arg(skip)]
    pub oidc: Option<Oidc>,
    #[arg(skip)]
    pub model: Option<Provider>,
    /// Investigators that run elsewhere. `peer_url` says where.
    #[arg(skip)]
    pub investigators: Vec<Profile>,
    /// Third parties' MCP servers, by publisher.
    #[arg(skip)]
    pub upstreams: BTreeMap<Publisher, Server>,
    /// The folder of their pinned manifests. Unless given, `manifests` beside this file.
    #[arg(skip = PathBuf::from("manifests"))]
    pub manifests: PathBuf,
    /// The file that these settings were read from.
    #[arg(skip)]
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Settings {
    /// All that can be told without a secret and without the network.
    pub(crate) fn check(&self) -> Result<()> {
        self.smtp()?;
        self.nats()?;
        self.sender()?;
        self.approval_life()?;
        ensure!(self.retention_days.get() <= 18_000, "retention_days: at most 18000");
        for (publisher, server) in &self.upstreams {
            server.check(publisher)?;
        }
        for Profile { id, .. } in &self.investigators {
            let placed = Service::find(&self.peer_url, id.as_str()).is_some();
            ensure!(placed, "investigators: peer_url does not say where {id} runs");
        }
        if let Some(Oidc { issuer, audience, .. }) = &self.oidc {
            Url::parse(issuer).context("oidc.issuer")?;
            ensure!(!audience.is_empty(), "oidc.audience: must not be empty");
        }
        self.check_outbound()
    }

    pub(crate) fn address(&self) -> Result<IpAddr> {
        // A container knows its name on a network ahead of time, but not its address there.
        let found = std::net::ToSocketAddrs::to_socket_addrs(&(self.host.as_str(), 0));
        let first = found.ok().and_then(|mut all| all.next());
        Ok(first.with_context(|| format!("host: {} has no address", self.host))?.ip())
    }

    pub(crate) fn smtp(&self) -> Result<Option<Url>> {
        server_url("smtp_url", self.smtp_url.as_deref(), ["smtp", "smtps"])
    }

    pub(crate) fn nats(&self) -> Result<Option<Url>> {
        server_url("nats_url", self.nats_url.as_deref(), ["nats", "tls"])
    }

    pub(crate) fn workers(&self) -> usize {
        let usual = if self.model.is_some() { 2 } else { 16 };
        self.workers.map_or(usual, NonZeroU16::get).into()
    }

    pub(crate) fn sender(&self) -> Result<Mailbox> {
        self.mail_from.parse().map_err(|why| anyhow!("mail_from: {why}"))
    }

    pub(crate) fn approval_life(&self) -> Result<TimeDelta> {
        let life = span(&self.approval_ttl).context("approval_ttl")?;
        ensure!(life <= TimeDelta::days(7), "approval_ttl: at most 7 days");
        Ok(life)
    }

    pub(crate) fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        let sources = (self.upstreams.values().map(|server| &server.credential))
            .chain(self.model.iter().map(|model| &model.api_key))
            .chain(self.oidc.iter().map(|oidc| &oidc.client_secret));
        let files = sources.filter_map(|source| match source {
            Some(SecretSource::File(path)) => Some(path.clone()),
            _ => None,
        });
        files.chain(self.tls.iter().filter_map(|tls| tls.key.clone()))
    }

    pub(crate) fn retention(&self) -> TimeDelta {
        TimeDelta::days(self.retention_days.get().into())
    }
}

/// An empty one is none. The error does not repeat the URL, which may hold a password.
fn server_url(
    name: &str,
    text: Option<&str>,
    schemes @ [plain, secure]: [&str; 2],
) -> Result<Option<Url>> {
    let read = |text| {
        let url =
            Url::parse(text).ok().filter(|url| schemes.contains(&url.scheme()) && url.has_host());
        url.with_context(|| {
            format!(
                "{name}: write {plain}://HOST or {secure}://HOST, with an optional login and port"
            )
        })
    };
    text.filter(|text| !text.is_empty()).map(read).transpose()
}
