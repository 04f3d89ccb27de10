use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use caseops_guard::Policy as Rules;
use serde_json::json;

use super::{Session, read_file};
use crate::{client::route, print::say};

#[derive(clap::Subcommand)]
pub(crate) enum Policy {
    /// Validate a policy file and run its tests
    Check { file: PathBuf },
    /// Check a policy file and put it in force under a new version
    Publish { file: PathBuf },
    /// Put an earlier policy back in force
    Rollback {
        /// Its number, where 0 is the built-in one [default: the one before]
        number: Option<u32>,
    },
    /// List the published versions. The last is in force
    List,
    /// Print the built-in policy, to start your own from
    Template,
}

impl Policy {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Check { file } => {
                Rules::load(String::new(), &source(&file)?)
                    .with_context(|| file.display().to_string())?;
                session.show(&json!({ "file": file, "result": "valid, and its tests pass" }))
            }
            Self::Publish { file } => {
                session.post(route!["policies"], json!({ "source": source(&file)? })).await
            }
            Self::Rollback { number } => {
                session.post(route!["policies", "rollbacks"], json!({ "number": number })).await
            }
            Self::List => {
                let columns = ["number", "version", "published_by", "published_at", "restores"];
                session.list(route!["policies"], None, &columns).await
            }
            Self::Template => Ok(say!("{}", Rules::DEFAULT.trim_end())?),
        }
    }
}

fn source(file: &Path) -> Result<String> {
    let (name, bytes) = read_file(file, Rules::MAX_BYTES)?;
    Ok(caseops_intake::decode(&bytes).map_err(|why| anyhow!("{name} {why}"))?.into())
}
