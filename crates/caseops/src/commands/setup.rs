//! What an operator does to a database: set it up, back it up, and prove that a backup restores.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use caseops_audit::Entry;
use caseops_authority::{Tenant, User};
use caseops_store::{ApiKey, Database, Mode, Role, Store};
use caseops_supervisor::Principal;
use serde_json::json;

use super::{Session, Usage, audit};
use crate::{
    keys::{API, TOOLS},
    print::note,
    stack::{seed, with_password},
};

#[derive(clap::Subcommand)]
pub(crate) enum Setup {
    /// Generate the keys and database passwords that the data folder lacks
    Keys,
    /// Migrate the database, as its owner
    Database {
        /// Create PostgreSQL's logins caseops_api and caseops_tools, with the least rights they need
        #[arg(long)]
        logins: bool,
        /// Load the book's case and its well-known API keys
        #[arg(long)]
        demo: bool,
        /// Make an operator's API key for this user, and print it
        #[arg(long, value_name = "USER")]
        operator: Option<User>,
    },
}

impl Setup {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::Database { logins, demo, operator } = self else {
            return session.plan(Mode::Real)?.keys().map(drop);
        };
        let plan = session.plan(if demo { Mode::Demo } else { Mode::Real })?;
        ensure!(
            !logins || plan.settings.database_url.is_some(),
            Usage("--logins needs a PostgreSQL --database-url")
        );
        let mut keys = plan.keys()?;
        let store = plan.store(&mut keys).await?;
        if logins {
            store
                .database()
                .grant_logins(&keys.database_password(API)?, &keys.database_password(TOOLS)?)
                .await?;
        }
        if demo {
            seed::load(&store).await?;
        }
        if let Some(user) = operator {
            add_operator(&store, if demo { seed::TENANT } else { session.tenant() }, user).await?;
        }
        note!("The database is at revision {}.", store.database().revision().await?);
        store.close().await;
        Ok(())
    }
}

/// A deployment's first key cannot come from its API, which asks for one.
async fn add_operator(store: &Store, tenant: Tenant, user: User) -> Result<()> {
    let secret = ApiKey::generate().context("the system has no random source")?;
    let key = ApiKey::new(&secret, tenant.clone(), user, [Role::Operator].into());
    let who = Principal::local(tenant);
    store.audit(Entry { subject: Some(key.key_id.clone()), ..who.entry("setup.operator") }).await?;
    store.add_key(&secret, &key).await?;
    Ok(writeln!(std::io::stdout(), "{secret}")?)
}

#[derive(clap::Args)]
pub(crate) struct Backup {
    /// A file that does not exist yet
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, session: &Session) -> Result<()> {
        ensure!(!self.file.exists(), "{} already exists", self.file.display());
        let plan = session.plan(Mode::Real)?;
        // Made beside its place, so that it appears whole and readable by its owner only.
        let folder = std::path::absolute(&self.file)?.with_file_name("");
        let draft = tempfile::NamedTempFile::new_in(&folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        plan.database(&plan.keys()?).await?.back_up(draft.path()).await?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&self.file)?;
        note!(
            "Keep keys/ and tombstones/ of {} too: the backup does not open without the keys.",
            plan.data_dir.display()
        );
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Drill {
    /// A file from `backup`, or the URL of the database that a dump was restored into
    restored: String,
}

impl Drill {
    /// The live database must have been quiet since the backup, or its new rows show as differences.
    pub async fn run(self, session: &Session) -> Result<()> {
        let plan = session.plan(Mode::Real)?;
        let (keys, scratch) = (plan.keys()?, tempfile::tempdir()?);
        let url = if self.restored.starts_with("postgres") && self.restored.contains("://") {
            with_password(&self.restored, &keys)?
        } else {
            let copy = scratch.path().join("restored.db");
            std::fs::copy(&self.restored, &copy)
                .with_context(|| format!("cannot read {}", self.restored))?;
            Database::sqlite_url(&copy).context("the temporary folder has no URL")?
        };
        let (live, restored) = (plan.database(&keys).await?, Database::connect(&url).await?);
        let (expected, found) = (live.signatures().await?, restored.signatures().await?);
        let differing: Vec<_> =
            expected.keys().filter(|table| expected.get(*table) != found.get(*table)).collect();
        let verification = restored.verify_audit(&keys.ring.get(), Vec::new()).await?;
        let passed = differing.is_empty() && verification.damage.is_none();
        session.show(&json!({
            "status": if passed { "passed" } else { "failed" },
            "revision": restored.revision().await?,
            "tables": found.len(),
            "rows": found.values().map(|(rows, _)| rows).sum::<u64>(),
            "cases": found.get("cases").map(|(rows, _)| rows),
            "differing_tables": differing,
            "audit_records": verification.records,
        }))?;
        ensure!(differing.is_empty(), "the restored database differs from the live one");
        audit::sound(verification).map(drop)
    }
}
