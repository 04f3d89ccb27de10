//! Third parties' MCP servers, behind ToolGuard.
//!
//! Callers see the definition that was pinned, never the one that the server gives today. A server
//! gets the checked arguments and its own credential, and nothing else of the caller's. What it
//! answers is untrusted text.

mod config;
mod confine;
mod pins;
mod proxy;
mod session;

use std::sync::Arc;

use caseops_actions::Office;
use caseops_authority::ToolName;
use caseops_tool_kit::Toolbox;
pub use config::{Publisher, Server};
pub use pins::{Difference, Pins};
pub use session::{Surroundings, Upstream};

/// Why a server cannot be pinned or served. It never holds the server's own words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn of(subject: impl std::fmt::Display, why: impl std::fmt::Display) -> Self {
        Self(format!("{subject}: {why}"))
    }
}

/// Adds a server's pinned tools. The server itself is first reached when one of them is called.
pub fn add_to(
    mut tools: Toolbox,
    upstream: Upstream,
    pins: &Pins,
    office: &Arc<Office>,
) -> Result<Toolbox, Error> {
    let upstream = Arc::new(upstream);
    for listed in &pins.reviewed {
        let mut definition = listed.definition(&upstream.publisher)?;
        definition.remote = Some(upstream.clone());
        let (upstream, name, office) = (upstream.clone(), listed.name.clone(), office.clone());
        let proxy = Arc::new(proxy::Proxy { upstream, name, office });
        tools = tools.with_untyped(definition, move |permit, arguments| {
            let proxy = proxy.clone();
            Box::pin(async move { proxy.run(permit, arguments).await })
        });
    }
    Ok(tools)
}

fn qualified(publisher: &Publisher, name: &str) -> Result<ToolName, Error> {
    format!("{publisher}.{name}").parse().map_err(|why| Error::of(publisher, why))
}
