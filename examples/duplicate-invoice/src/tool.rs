use caseops_claims::{DocumentId, tools::OfCase};
use caseops_store::Store;
use caseops_tool_kit::{About, Permit, Scope, Tool, ToolFailure, ToolName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const NAME: ToolName = ToolName::fixed("acme_find_duplicate_invoices");
pub const SCOPE: Scope = Scope::fixed("invoice:read");

/// It does not say which other case: no evidence crosses from one case to another.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Duplicates {
    pub document_ids: Vec<DocumentId>,
    pub evidence_ref: String,
}

pub struct FindDuplicates(pub Store);

impl Tool for FindDuplicates {
    type Arguments = OfCase;
    type Output = Duplicates;

    fn about(&self) -> About {
        About::reads(NAME, SCOPE, "Lists a case's invoices that another case holds too.")
    }

    async fn run(&self, permit: &Permit, _: OfCase) -> Result<Duplicates, ToolFailure> {
        let case = permit.resource().id.parse().map_err(ToolFailure::unexpected)?;
        let shared = self.0.documents_held_elsewhere(permit.tenant(), &case).await;
        let mut files = shared.map_err(ToolFailure::unexpected)?;
        files.retain(|file| file.label.to_lowercase().contains("invoice"));
        Ok(Duplicates {
            document_ids: files.into_iter().map(|file| file.document_id).collect(),
            evidence_ref: format!("invoices://{case}"),
        })
    }

    fn evidence(found: &Duplicates) -> Vec<String> {
        vec![found.evidence_ref.clone()]
    }
}
