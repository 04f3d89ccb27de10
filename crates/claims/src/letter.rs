use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CaseId, Code, Rulebook};

/// Words for a claimant.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Letter {
    pub subject: String,
    pub body: String,
}

impl Letter {
    /// Asks for everything that is missing, in the rulebook's words and nobody else's.
    pub fn request(
        case: &CaseId,
        claimant: Option<&str>,
        rulebook: &Rulebook,
        missing: &[Code],
    ) -> Self {
        let wanted = rulebook.required_documents.iter().filter(|d| missing.contains(&d.code));
        let list: String = wanted.map(|document| format!("- {}\n", document.name)).collect();
        let name = claimant.unwrap_or("claimant").split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            subject: format!("Documents needed for claim {case}"),
            body: format!(
                "Dear {name},\n\nTo go on with claim {case}, we still need:\n\n{list}\n\
                 Please reply to this message with a copy of each.\n\nThe claims team\n"
            ),
        }
    }
}
