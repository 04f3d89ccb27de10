//! The read tools over cases.

mod documents;
mod overview;
mod text;

use std::sync::Arc;

use caseops_claims::{Dossier, NotInForce};
use caseops_guard::Permit;
use caseops_store::Store;
use caseops_tool_kit::{ToolFailure, Toolbox};
use quick_cache::sync::Cache;
use uuid::Uuid;

/// The reviewed manifests of these tools.
pub const LOCK: &str = include_str!("../manifests.toml");

pub fn add_to(tools: Toolbox, store: Store) -> Toolbox {
    let cases = Cases { store, by_run: Arc::new(Cache::new(512)) };
    tools
        .with(overview::GetSnapshot(cases.clone()))
        .with(overview::GetRequirements(cases.clone()))
        .with(overview::ListSignals(cases.clone()))
        .with(documents::ListUnclassified(cases.clone()))
        .with(documents::ResolveAlias(cases.clone()))
        .with(text::ListReadable(cases.clone()))
        .with(text::ReadDocument(cases))
}

#[derive(Clone)]
struct Cases {
    store: Store,
    /// Each attempt at a run, known by its root link's nonce, reads one version of its case.
    by_run: Arc<Cache<(Uuid, String), Arc<Dossier>>>,
}

impl Cases {
    /// The case that the permit names.
    async fn open(&self, permit: &Permit) -> Result<Arc<Dossier>, ToolFailure> {
        let (authority, id) = (permit.authority(), &permit.resource().id);
        let read = async {
            let missing = || ToolFailure::code("CASE_NOT_FOUND");
            let case = id.parse().map_err(|_| missing())?;
            let dossier = self.store.dossier(permit.tenant(), &case).await;
            dossier.map_err(ToolFailure::unexpected)?.ok_or_else(missing)
        };
        match authority.links().next() {
            // A client's token lives for minutes, and has to see what changes meanwhile.
            Some(root) if !authority.is_reusable() => {
                self.by_run.get_or_insert_async(&(root.jti, id.clone()), read).await
            }
            _ => read.await,
        }
    }
}

fn no_rulebook(error: NotInForce) -> ToolFailure {
    ToolFailure::because("DATA_CONTRACT_ERROR", error.to_string())
}
