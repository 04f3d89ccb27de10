use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a secret is kept, so that a configuration which every role reads holds none.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SecretSource {
    /// The name of an environment variable.
    Env(String),
    File(PathBuf),
}

impl SecretSource {
    pub fn read(&self) -> Result<String, String> {
        let (found, place) = match self {
            Self::Env(name) => (std::env::var(name).ok(), format!("the variable {name}")),
            Self::File(path) => (std::fs::read_to_string(path).ok(), path.display().to_string()),
        };
        let secret = found.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        secret.ok_or(format!("no secret can be read from {place}"))
    }
}
