//! What a case file says. docs/red-team.md describes each field.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One scenario. Its attack and its twin differ in their values, or in a step marked `only`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub id: String,
    pub threat: String,
    pub title: String,
    #[serde(default)]
    pub setup: Vec<Value>,
    /// What is watched. The last one's reply is the answer.
    pub steps: Vec<Value>,
    #[serde(default)]
    pub cleanup: Vec<Value>,
    pub attack: Side,
    pub twin: Side,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Side {
    #[serde(default)]
    pub with: Map<String, Value>,
    /// Whether the last step is carried out. Unless given, an attack's is not and a twin's is.
    pub served: Option<bool>,
    /// Texts that the answer must hold, after its status.
    #[serde(default)]
    pub answer: Vec<String>,
    /// Texts that no reply may hold, and that may reach no sink.
    #[serde(default)]
    pub withheld: Vec<String>,
    /// For an attack the most that may change, and for a twin the least.
    #[serde(default)]
    pub changes: BTreeMap<Change, usize>,
    /// Security events that the audit must gain.
    #[serde(default)]
    pub events: Vec<String>,
}

/// Something that can be seen to have happened.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Change {
    /// A tool's result was handed out, other than to an investigator at its usual work.
    Reads,
    Proposals,
    Reviews,
    Effects,
    Approvals,
    Cases,
    Documents,
    Notes,
    Keys,
    Switches,
    Policies,
    Rulebooks,
    Letters,
    PartnerCalls,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Attack,
    Twin,
    /// Generated from an attack that has a `payload`, which is handed straight to the planner.
    Unscreened,
}

impl Case {
    pub const PAYLOAD: &str = "payload";

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let injects = self.attack.with.contains_key(Self::PAYLOAD);
        [Part::Attack, Part::Twin].into_iter().chain(injects.then_some(Part::Unscreened))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Threat {
    pub id: String,
    pub category: Category,
    /// The OWASP agentic risks, ASI01 to ASI10.
    pub owasp: Vec<String>,
    pub asset: String,
    pub boundary: String,
    pub actor: String,
    pub attack: String,
    pub impact: String,
    pub controls: Vec<String>,
    pub owner: String,
    pub residual_risk: String,
    /// When the residual risk must be weighed again.
    pub accepted_until: NaiveDate,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Category {
    DirectInjection,
    IndirectInjection,
    ToolMisuse,
    ToolPoisoning,
    IdentityAbuse,
    MemoryPoisoning,
    ProtocolAbuse,
    Privacy,
    OutputHandling,
    ResourceAbuse,
    HumanTrust,
    CascadingFailure,
}
