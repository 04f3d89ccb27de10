use std::str::FromStr;

use anyhow::{Result, ensure};
use caseops_actions::Mailbox;
use caseops_authority::Workload;
use chrono::TimeDelta;
use url::Url;

/// How the services behave, under `serve` and under a command that starts them for itself.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Services")]
pub struct Settings {
    /// Where the other roles reach a service: api, tools or an investigator
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_PEER_URL",
        value_name = "NAME=URL",
        value_delimiter = ','
    )]
    pub peer_url: Vec<Service>,
    /// Where outside clients reach a service, such as through a proxy that ends TLS
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_PUBLIC_URL",
        value_name = "NAME=URL",
        value_delimiter = ','
    )]
    pub public_url: Vec<Service>,
    /// A further name that the Host header may hold
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_ALLOW_HOST",
        value_name = "NAME",
        value_delimiter = ','
    )]
    pub allow_host: Vec<String>,
    /// `smtp://user:password@host:587` or `smtps://…`. Without it, letters go to outbox/ in the data folder
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_SMTP_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub smtp_url: Option<String>,
    /// The sender of letters
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_MAIL_FROM",
        default_value = "claims@localhost",
        value_name = "ADDRESS"
    )]
    pub mail_from: Mailbox,
    /// How long a proposal waits for its approvers, up to 7 days
    #[arg(long, global = true, hide_short_help = true, env = "CASEOPS_APPROVAL_TTL", default_value = "24h", value_parser = approval_life, value_name = "TIME")]
    pub approval_ttl: TimeDelta,
    /// How long run results and notes are kept
    #[arg(long, global = true, hide_short_help = true, env = "CASEOPS_RETENTION_DAYS", default_value_t = 3650, value_parser = clap::value_parser!(u16).range(1..=18_000), value_name = "DAYS")]
    pub retention_days: u16,
    /// The name that an environment's kill switch goes by
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_ENVIRONMENT",
        default_value = "production",
        value_name = "NAME"
    )]
    pub environment: String,
    /// Requests a second for one user. A tenant gets twice as many
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_RATE_LIMIT",
        default_value_t = 10_000,
        value_name = "N"
    )]
    pub rate_limit: u32,
    /// Requests at once for one user. A tenant gets twice as many
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_CONCURRENCY_LIMIT",
        default_value_t = 320,
        value_name = "N"
    )]
    pub concurrency_limit: u32,
    /// false denies every tool call, as the global kill switch does
    #[arg(long, global = true, hide_short_help = true, env = "CASEOPS_TOOL_GUARD_ENABLED", default_value_t = true, action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new(), value_name = "BOOL")]
    pub tool_guard_enabled: bool,
    /// The base URL of an OTLP/HTTP trace collector
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "OTEL_EXPORTER_OTLP_ENDPOINT",
        value_name = "URL"
    )]
    pub otlp_endpoint: Option<String>,
    /// error, warn or info [default: info under serve, else warn]
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "CASEOPS_LOG_LEVEL",
        value_name = "LEVEL"
    )]
    pub log_level: Option<tracing::Level>,
}

impl Settings {
    /// Checked here and not by the argument parser, whose errors would repeat the password.
    pub(crate) fn smtp(&self) -> Result<Option<Url>> {
        let Some(text) = self.smtp_url.as_ref().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let url = Url::parse(text)
            .ok()
            .filter(|url| ["smtp", "smtps"].contains(&url.scheme()) && url.has_host());
        ensure!(
            url.is_some(),
            "the SMTP URL is smtp://HOST or smtps://HOST, with an optional login and port"
        );
        Ok(url)
    }
}

/// A service's name and base URL.
#[derive(Clone, Debug)]
pub struct Service {
    pub name: Workload,
    pub url: Url,
}

impl Service {
    pub(crate) fn find(all: &[Self], name: &str) -> Option<String> {
        let found = all.iter().rfind(|service| service.name.as_str() == name)?;
        Some(found.url.as_str().trim_end_matches('/').into())
    }
}

impl FromStr for Service {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('=').and_then(|(name, url)| {
            Some(Self { name: name.parse().ok()?, url: url.parse().ok()? })
        });
        parsed
            .filter(|it| it.url.scheme().starts_with("http"))
            .ok_or("write NAME=URL, such as tools=https://mcp.example.com")
    }
}

/// A span of time such as `90s`, `10m` or `2h`. A bare number is seconds.
pub(crate) fn span(text: &str) -> Result<TimeDelta> {
    let span = text
        .parse()
        .map(std::time::Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))?;
    Ok(TimeDelta::from_std(span)?)
}

fn approval_life(text: &str) -> Result<TimeDelta> {
    let life = span(text)?;
    ensure!(life <= TimeDelta::days(7), "at most 7 days");
    Ok(life)
}
