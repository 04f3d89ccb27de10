use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// What happened to an output. The greater effect wins.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Released,
    Redacted,
    Blocked,
}

/// Why an output had its effect. Reasons are listed in this order, the gravest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    SecretCanaryDetected,
    SecretCredentialDetected,
    RestrictedOutputRequiresExplicitRelease,
    ClassAboveClearance,
    ClaimWithoutEvidence,
    OutputTooLarge,
    OutputNotSerializable,
    FieldsWithheld,
    PiiMinimized,
    OutputPolicyAllow,
}

/// What the steps have found so far.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    blocks: BTreeSet<Reason>,
    redactions: BTreeSet<Reason>,
}

impl Decision {
    pub fn block(&mut self, reason: impl Into<Option<Reason>>) {
        self.blocks.extend(reason.into());
    }

    pub fn redact(&mut self, reason: Reason) {
        self.redactions.insert(reason);
    }

    pub fn effect(&self) -> Effect {
        match (self.blocks.is_empty(), self.redactions.is_empty()) {
            (false, _) => Effect::Blocked,
            (true, false) => Effect::Redacted,
            (true, true) => Effect::Released,
        }
    }

    /// A block makes redactions moot, but a secret is reported whatever else happened.
    pub fn reasons(&self) -> Vec<Reason> {
        match self.effect() {
            Effect::Released => vec![Reason::OutputPolicyAllow],
            Effect::Redacted => self.redactions.iter().copied().collect(),
            Effect::Blocked => (self.blocks.union(&self.redactions).copied())
                .filter(|reason| !matches!(reason, Reason::FieldsWithheld | Reason::PiiMinimized))
                .collect(),
        }
    }
}
