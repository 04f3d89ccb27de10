use caseops_words::Language;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CaseId, Code, PHRASES, Rulebook};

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
        language: Language,
    ) -> Self {
        let wanted = rulebook.required_documents.iter().filter(|d| missing.contains(&d.code));
        let list = Vec::from_iter(wanted.map(|document| format!("- {}", document.name))).join("\n");
        let unnamed = PHRASES.write(language, "letter-unnamed", &[]);
        let name = Vec::from_iter(claimant.unwrap_or(&unnamed).split_whitespace()).join(" ");
        let values = [("case", case.as_str()), ("name", &name), ("list", &list)];
        let write = |phrase| PHRASES.write(language, phrase, &values);
        Self { subject: write("letter-subject"), body: write("letter-body") + "\n" }
    }
}
