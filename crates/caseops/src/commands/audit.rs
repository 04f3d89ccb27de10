use std::path::PathBuf;

use anyhow::{Context, Result};
use caseops_store::Verification;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Session, read_file};
use crate::{
    client::{Route, route},
    print::{Format, Rows, say},
};

#[derive(clap::Subcommand)]
pub(crate) enum Audit {
    /// List the tenant's entries, oldest first
    List(Filter),
    /// Write the tenant's records with their hashes and signatures, as JSON Lines by default
    Export(Filter),
    /// Check every chain. Exits with 1 and names the first damaged record
    Verify {
        /// A file from `audit checkpoint`, against which a cut tail or a missing chain shows
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
    },
    /// Verify, and print the head of every chain. Keep it away from the database
    Checkpoint,
}

#[derive(clap::Args)]
pub(crate) struct Filter {
    #[arg(long, value_name = "ID")]
    run: Option<Uuid>,
    /// Such as tool.decision
    #[arg(long)]
    action: Option<String>,
    /// Only security events
    #[arg(long)]
    security: bool,
    /// The records that belong to no tenant, such as refused envelopes
    #[arg(long)]
    deployment: bool,
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl Filter {
    fn on(&self, route: Route) -> Route {
        let flags = route.with("security", [self.security]).with("deployment", [self.deployment]);
        flags.with("run_id", self.run).with("action", self.action.as_ref())
    }
}

impl Audit {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List(filter) => {
                let columns = [
                    "at",
                    "action",
                    "user",
                    "tool_name",
                    "effect",
                    "reason_codes",
                    "outcome",
                    "security_event",
                    "run_id",
                ];
                session.list(filter.on(route!["audit", "events"]), filter.limit, &columns).await
            }
            Self::Export(filter) => {
                let columns = [
                    "chain_id",
                    "seq",
                    "tenant_id",
                    "run_id",
                    "action",
                    "security_event",
                    "at",
                    "entry",
                    "hash",
                    "signature",
                ];
                let client = session.client().await?;
                let mut rows =
                    Rows::new(session.options.format.unwrap_or(Format::Jsonl), &columns)?;
                client
                    .each(filter.on(route!["audit", "records"]), filter.limit, |record| {
                        rows.add(&record)
                    })
                    .await?;
                rows.finish()
            }
            Self::Verify { checkpoint } => {
                let heads = match checkpoint {
                    Some(file) => serde_json::from_slice(&read_file(&file, 1 << 20)?.1)
                        .context("the checkpoint is not JSON")?,
                    None => json!([]),
                };
                let found = verify(session, heads).await?;
                match session.format() {
                    Format::Table if found.damage.is_some() => {}
                    Format::Table => say!(
                        "The audit is sound. Records: {}. Chains: {}.",
                        found.records,
                        found.checkpoint.len()
                    )?,
                    _ => session.show(&serde_json::to_value(&found)?)?,
                }
                sound(found).map(drop)
            }
            Self::Checkpoint => Ok(say!("{:#}", json!(sound(verify(session, json!([])).await?)?))?),
        }
    }
}

async fn verify(session: &Session, checkpoint: Value) -> Result<Verification> {
    let found = session
        .client()
        .await?
        .post(route!["audit", "verifications"], json!({ "checkpoint": checkpoint }));
    Ok(serde_json::from_value(found.await?)?)
}

pub(super) fn sound(found: Verification) -> Result<Vec<caseops_audit::Head>> {
    found.damage.map_or(Ok(found.checkpoint), Err).context("the audit is damaged")
}
