use std::{fmt, str::FromStr};

use anyhow::Result;
use caseops_authority::Workload;
use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use url::Url;

/// A service's name and base URL, written `NAME=URL`.
#[derive(Clone, Debug, SerializeDisplay, DeserializeFromStr, JsonSchema)]
#[schemars(with = "String")]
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

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.url)
    }
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
}

impl From<LogLevel> for tracing::Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Error => Self::ERROR,
            LogLevel::Warn => Self::WARN,
            LogLevel::Info => Self::INFO,
        }
    }
}

/// A span of time such as `90s`, `10m` or `2h`. A bare number is seconds.
pub(crate) fn span(text: &str) -> Result<TimeDelta> {
    let seconds = text.parse().map(std::time::Duration::from_secs);
    Ok(TimeDelta::from_std(seconds.or_else(|_| humantime::parse_duration(text))?)?)
}
