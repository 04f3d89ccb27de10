use std::sync::Arc;

use anyhow::{Result, ensure};
use caseops_store::Mode;
use caseops_upstream::{Pins, Publisher, Upstream};
use serde_json::json;

use super::Session;
use crate::{
    client::route,
    print::{Rows, note},
};

#[derive(clap::Subcommand)]
pub(crate) enum Tools {
    /// List each tool, its digest, and whether its manifest pins that digest
    List,
    /// Write manifests, for review, of what third-party servers list now
    Pin {
        /// As named under [upstreams] in the configuration [default: all]
        publishers: Vec<Publisher>,
    },
    /// Show what third-party servers have changed since they were pinned, and fail if anything
    Diff {
        /// As named under [upstreams] in the configuration [default: all]
        publishers: Vec<Publisher>,
    },
}

impl Tools {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List => {
                let columns = ["name", "scope", "risk", "class", "pinned", "digest"];
                session.list(route!["tools"], None, &columns).await
            }
            Self::Pin { publishers } => compare(session, publishers, true).await.map(drop),
            Self::Diff { publishers } => {
                let changed = compare(session, publishers, false).await?;
                ensure!(!changed, "the servers are not as they were pinned");
                Ok(())
            }
        }
    }
}

/// Prints the differences, and says whether there were any.
async fn compare(session: &Session, named: Vec<Publisher>, pin: bool) -> Result<bool> {
    let mut plan = session.plan(Mode::Real)?;
    let configured = &mut plan.settings.upstreams;
    if let Some(unknown) = named.iter().find(|name| !configured.contains_key(name)) {
        anyhow::bail!("the configuration has no [upstreams.{unknown}]");
    }
    configured.retain(|name, _| named.is_empty() || named.contains(name));
    ensure!(!configured.is_empty(), "the configuration has no [upstreams]");
    plan.settings.model = None;

    let (around, folder) = (plan.surroundings(Arc::new(plan.broker()?))?, &plan.settings.manifests);
    let mut rows = Rows::new(session.format(), &["tool", "change", "suspicious", "pinned", "now"])?;
    let mut changed = false;
    for (publisher, server) in &plan.settings.upstreams {
        let upstream = Upstream::new(publisher.clone(), server.clone(), around.clone());
        let (pins, differences) = Pins::read(folder, publisher)?.renew(&upstream).await?;
        changed |= !differences.is_empty();
        differences.iter().try_for_each(|difference| rows.add(&json!(difference)))?;
        if pin {
            pins.write(folder, publisher)?;
            note!(
                "Review {}.toml, and then restart the services.",
                folder.join(publisher.as_str()).display()
            );
        }
    }
    rows.finish()?;
    Ok(changed)
}
