use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use caseops_audit::Entry;
use caseops_claims::{CaseId, tools::ERASE_CASE};
use caseops_store::Mode;
use caseops_supervisor::Principal;
use serde_json::json;

use super::{Session, Usage};
use crate::{client::route, print::note};

#[derive(clap::Args)]
pub(crate) struct Erase {
    #[arg(long, value_name = "ID")]
    case: CaseId,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

impl Erase {
    /// With an API key this proposes an R3 action. Without one, the caller holds the deployment's
    /// own keys, and it is done at once.
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { case, yes } = self;
        if session.options.url.is_some() || session.options.api_key.is_some() {
            session.post(route!["cases", case, "actions"], json!({ "tool": ERASE_CASE })).await?;
            note!("Nothing is erased until two approvers have approved this action.");
            return Ok(());
        }
        if !yes {
            ensure!(
                io::stdin().is_terminal(),
                Usage("an erasure cannot be undone; pass --yes to go ahead")
            );
            note!(
                "This removes the claimant's details, documents, notes and results of {case} for good. Type its id to go on:"
            );
            ensure!(
                io::stdin()
                    .lines()
                    .next()
                    .transpose()?
                    .is_some_and(|typed| typed.trim() == case.as_str()),
                "nothing was erased"
            );
        }
        let plan = session.plan(Mode::Real)?;
        let store = plan.store(&mut plan.keys()?).await?;
        let who = Principal::local(session.tenant());
        let erased = async {
            ensure!(store.has_case(&who.tenant, &case).await?, "there is no such case");
            let entry = |outcome: &str| {
                store.about(
                    Entry { outcome: Some(outcome.into()), ..who.entry("case.erase") },
                    &case.resource(),
                )
            };
            store.audit(entry("requested")).await?;
            let receipt =
                caseops_actions::erase(&store, &plan.data_dir, &who.tenant, &case).await?;
            store.audit(entry("done")).await?;
            session.show(&serde_json::to_value(receipt)?)
        };
        let result = erased.await;
        store.close().await;
        result
    }
}
