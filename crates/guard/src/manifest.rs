use std::collections::{BTreeMap, BTreeSet};

use caseops_authority::{Class, Digest, Purpose, Registry, Risk, Scope, ToolName, Workload};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a tool says of itself, which is what a model reads.
#[derive(Clone, Debug, Serialize)]
pub struct Definition {
    pub name: ToolName,
    pub version: String,
    pub description: String,
    pub input_schema: Value,
    pub output_schema: Value,
    pub scope: Scope,
    pub risk: Risk,
}

impl Definition {
    pub fn digest(&self) -> serde_json::Result<Digest> {
        Digest::of_json(self)
    }
}

/// What a person has reviewed and allowed of a tool.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub id: ToolName,
    pub publisher: String,
    pub version: String,
    /// The hash of the reviewed [`Definition`].
    pub digest: Digest,
    pub scope: Scope,
    pub purposes: BTreeSet<Purpose>,
    pub callers: BTreeSet<Workload>,
    /// Any risk above R0 is a side effect.
    pub risk: Risk,
    /// The class of what it returns.
    pub class: Class,
    /// Whether what it returns holds free text.
    #[serde(default)]
    pub untrusted: bool,
    pub resource_type: String,
    /// The argument that holds the resource's id.
    pub resource_argument: String,
    /// Arguments that name a part of the resource, and what kind of part.
    #[serde(default)]
    pub parts: BTreeMap<String, String>,
    /// The argument that the policy sees as `context.amount`.
    pub amount_argument: Option<String>,
    /// Where it sends data. Without one, it may reach nothing outside.
    pub destination: Option<Destination>,
    pub timeout_ms: u64,
    pub max_result_bytes: usize,
}

/// A place outside to which a tool sends data.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub channel: String,
    pub clearance: Class,
    /// Whether the tool takes only ids and writes the content itself, so that nothing that the
    /// caller has read can be in it.
    #[serde(default)]
    pub ids_only: bool,
}

/// The committed manifests, by the name under which each tool is served.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Lock(pub BTreeMap<ToolName, Manifest>);

/// A set of tools that cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("the manifests cannot be read: {0}")]
    Unreadable(#[from] toml::de::Error),
    #[error("two tools are named {0}")]
    Collision(ToolName),
    #[error("a schema of {0} is not valid: {1}")]
    Schema(ToolName, String),
    #[error("{0} is cleared for restricted data, so it may not send text outside with {1}")]
    Mixing(Workload, ToolName),
}

impl Lock {
    pub fn parse(toml: &str) -> Result<Self, LockError> {
        Ok(toml::from_str(toml)?)
    }

    pub fn merge(mut self, other: Self) -> Result<Self, LockError> {
        for (name, manifest) in other.0 {
            if self.0.insert(name.clone(), manifest).is_some() {
                return Err(LockError::Collision(name));
            }
        }
        Ok(self)
    }

    /// A compromised process can carry data from one of its tasks to another, which no label sees.
    /// So no agent may both read restricted data and send its own text outside.
    pub fn check_registry(&self, registry: &Registry) -> Result<(), LockError> {
        for (name, manifest) in &self.0 {
            let sends_text = manifest.destination.as_ref().is_some_and(|to| !to.ids_only);
            let mixes = |agent: &&Workload| {
                ![Workload::PERSON, Workload::CLIENT].contains(agent)
                    && registry.0.get(agent).is_some_and(|ceiling| {
                        ceiling.clearance == Class::Restricted
                            && ceiling.scopes.contains(&manifest.scope)
                    })
            };
            if let Some(agent) = manifest.callers.iter().find(mixes).filter(|_| sends_text) {
                return Err(LockError::Mixing(agent.clone(), name.clone()));
            }
        }
        Ok(())
    }
}
