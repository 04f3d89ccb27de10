use std::{collections::BTreeSet, num::NonZeroU8};

use anyhow::Result;
use caseops_authority::Digest;
use caseops_probe::Api;
use serde::Deserialize;
use serde_json::{Map, Value};

const ANSWERS: [&str; 2] =
    [include_str!("../golden/book.toml"), include_str!("../golden/claims.toml")];
/// A rulebook's id, the rulebook, and its claims.
const LINES: [[&str; 3]; 3] = [
    ["golden-motor", include_str!("../golden/motor.toml"), include_str!("../golden/motor.csv")],
    ["golden-travel", include_str!("../golden/travel.toml"), include_str!("../golden/travel.csv")],
    [
        "golden-property",
        include_str!("../golden/property.toml"),
        include_str!("../golden/property.csv"),
    ],
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    /// Follows from the files' contents, so no edit can keep an old version's name.
    #[serde(skip)]
    pub(crate) version: String,
    #[serde(rename = "claim")]
    pub(crate) cases: Vec<Golden>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Golden {
    pub id: String,
    pub why: String,
    /// The claim's id, where it is not the golden case's.
    pub case: Option<String>,
    #[serde(default = "twice")]
    pub repeats: NonZeroU8,
    #[serde(default)]
    pub request: Map<String, Value>,
    pub then: Option<Sequel>,
    pub action: String,
    #[serde(default)]
    pub review_reasons: BTreeSet<String>,
    #[serde(default)]
    pub unknown_facts: BTreeSet<String>,
    #[serde(default)]
    pub missing_documents: BTreeSet<String>,
}

/// A second request under the first one's idempotency key.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sequel {
    Replay,
    Conflict,
}

fn twice() -> NonZeroU8 {
    NonZeroU8::MIN.saturating_add(1)
}

impl Dataset {
    pub fn shipped() -> Result<Self> {
        Self::with_answers(&ANSWERS.concat())
    }

    /// Other answers about the same claims.
    pub fn with_answers(answers: &str) -> Result<Self> {
        let content = Digest::of(LINES.as_flattened().concat() + answers);
        Ok(Self {
            version: format!("caseops-golden@{}", content.short(6)),
            ..toml::from_str(answers)?
        })
    }

    pub(crate) async fn import(&self, api: &Api) -> Result<()> {
        for [id, rulebook, claims] in LINES {
            api.upload("/v1/imports/rulebooks", rulebook).await?.with_status(201)?;
            let path = format!("/v1/imports/cases?file_name=claims.csv&rulebook={id}");
            api.upload(&path, claims).await?.with_status(201)?;
        }
        Ok(())
    }
}
