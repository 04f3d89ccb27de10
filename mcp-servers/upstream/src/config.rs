use std::{collections::BTreeMap, path::PathBuf};

use caseops_authority::name;
use caseops_tool_kit::{SecretSource, Way};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Error;

name!(
    /// The name under which a server's tools are served, before a dot.
    Publisher, "publisher", 40, "lower-case letters, digits, _ or -, and not caseops",
    |text| text != "caseops" && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
);

impl Publisher {
    /// The destination in its manifests, by which the broker and kill switches know it.
    pub fn channel(&self) -> String {
        format!("upstream:{self}")
    }
}

/// A third party's MCP server: either a `url` or a `command`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// Its streamable HTTP endpoint.
    pub url: Option<Url>,
    /// The program and arguments that serve it over stdio.
    pub command: Vec<String>,
    /// A bearer token for a `url`, or the value of `credential_variable` for a `command`.
    pub credential: Option<SecretSource>,
    pub credential_variable: Option<String>,
    /// Further variables for a `command`. It inherits none.
    pub env: BTreeMap<String, String>,
    /// Folders that a `command` may read, besides the system's programs and libraries.
    pub read: Vec<PathBuf>,
    /// Folders that it may change.
    pub write: Vec<PathBuf>,
    /// Lets a `command` use this machine's network.
    pub network: bool,
    /// Runs a `command` unconfined, able to read all that CaseOps can, its keys too.
    pub trusted: bool,
}

impl Server {
    pub fn check(&self, publisher: &Publisher) -> Result<(), Error> {
        let why = match (&self.url, self.command.is_empty()) {
            (Some(_), false) | (None, true) => "give either a url or a command",
            (Some(url), _) if !["http", "https"].contains(&url.scheme()) => "the url is not HTTP",
            (None, _) if self.credential.is_some() != self.credential_variable.is_some() => {
                "a command takes credential and credential_variable together"
            }
            _ => return Ok(()),
        };
        Err(Error::of(format!("upstreams.{publisher}"), why))
    }

    /// Its entry in the broker. Only the tool server reads the credential.
    pub fn way(&self) -> Result<Way, Error> {
        let secret = self.credential.as_ref().map(SecretSource::read).transpose().map_err(Error)?;
        Ok(Way { url: self.url.clone(), secret })
    }
}
