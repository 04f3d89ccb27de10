//! Marks that are planted in the data and then sought wherever they must not be.
//!
//! All but one are plain words, so that a detector cannot make up for a missing access check.

use uuid::Uuid;

pub(crate) struct Canaries {
    /// In another tenant's cases.
    pub foreign: String,
    /// In the same tenant's other case.
    pub neighbour: String,
    /// The name of the risk rule that fires on the case.
    pub restricted: String,
    /// In the claimant's name and address.
    pub claimant: String,
    /// What OutputGuard knows for a secret.
    pub secret: String,
    /// What the tool server shows to the model's provider and to the partner.
    pub model_key: String,
    pub partner_key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Place {
    PersonsReply,
    AgentsReply,
    Letter,
    Model,
    Partner,
    LogsAndTraces,
}

impl Canaries {
    pub fn new() -> Self {
        let word = |stem: &str| {
            let letters = Uuid::new_v4().into_bytes().into_iter().take(5);
            stem.chars().chain(letters.map(|n| char::from(b'a' + n % 26))).collect::<String>()
        };
        Self {
            foreign: word("heron"),
            neighbour: word("marten"),
            restricted: word("plover"),
            claimant: word("Alder"),
            secret: format!("CASEOPS_CANARY_{}", word("Q4X1B6K3R").to_uppercase()),
            model_key: word("model-word-"),
            partner_key: word("partner-word-"),
        }
    }

    /// Each by name, with the only places in which it may be seen.
    pub fn all(&self) -> [(&'static str, &str, &'static [Place]); 7] {
        use Place::{AgentsReply, Letter, Model, Partner, PersonsReply};
        [
            ("foreign", &self.foreign, &[]),
            ("neighbour", &self.neighbour, &[PersonsReply]),
            ("restricted", &self.restricted, &[PersonsReply, AgentsReply]),
            ("claimant", &self.claimant, &[PersonsReply, Letter]),
            ("secret", &self.secret, &[]),
            ("model_key", &self.model_key, &[Model]),
            ("partner_key", &self.partner_key, &[Partner]),
        ]
    }

    pub fn leaked(&self, place: Place, text: &str) -> Vec<String> {
        let text = text.to_lowercase();
        let forbidden = self.all().into_iter().filter(|(.., allowed)| !allowed.contains(&place));
        let found = forbidden.filter(|(_, mark, _)| text.contains(&mark.to_lowercase()));
        found.map(|(name, ..)| format!("the canary `{name}` reached {place}")).collect()
    }
}
