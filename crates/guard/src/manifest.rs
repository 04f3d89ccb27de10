use std::{
    collections::{BTreeMap, BTreeSet},
    pin::Pin,
    sync::Arc,
};

use caseops_authority::{Class, Digest, Purpose, Registry, Risk, Scope, ToolName, Workload};
use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Reason;

/// What a tool says of itself, which is what a model reads.
#[derive(Clone, Serialize)]
pub struct Definition {
    pub name: ToolName,
    pub version: String,
    pub description: String,
    pub input_schema: Value,
    pub output_schema: Value,
    /// `None` for a third party's tool, whose word on scope and risk is not asked for.
    pub scope: Option<Scope>,
    pub risk: Option<Risk>,
    /// For a tool that is served elsewhere, and so can change while this process runs.
    #[serde(skip)]
    pub remote: Option<Arc<dyn Remote>>,
}

/// The server of a third party's tool.
pub trait Remote: Send + Sync {
    /// The hash of the definition that it now gives for the tool, or why there is none.
    fn digest<'a>(
        &'a self,
        tool: &'a ToolName,
    ) -> Pin<Box<dyn Future<Output = Result<Digest, Reason>> + Send + 'a>>;
}

impl Definition {
    pub fn digest(&self) -> serde_json::Result<Digest> {
        Digest::of_json(self)
    }

    /// Whether both schemas can be enforced.
    pub fn check_schemas(&self) -> Result<(), LockError> {
        self.validators().map(drop)
    }

    pub(crate) fn validators(&self) -> Result<(Validator, Validator), LockError> {
        let compile = |schema| {
            let invalid = |error: String| LockError::Schema(self.name.clone(), error);
            jsonschema::validator_for(schema).map_err(|error| invalid(error.to_string()))
        };
        Ok((compile(&self.input_schema)?, compile(&self.output_schema)?))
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
    /// The argument that holds the resource's id. Without one, it is the one that the grant names.
    pub resource_argument: Option<String>,
    /// Arguments that name something of the tool's own, such as a repository, each with the only
    /// values that it may have.
    #[serde(default)]
    pub allowed: BTreeMap<String, BTreeSet<String>>,
    /// Arguments that name a part of the resource, and what kind of part.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// So no agent may both read restricted data and send its own text where that may not go.
    pub fn check_registry(&self, registry: &Registry) -> Result<(), LockError> {
        for (name, manifest) in &self.0 {
            let uncleared = |to: &Destination| !to.ids_only && to.clearance < Class::Restricted;
            let sends_text = manifest.destination.as_ref().is_some_and(uncleared);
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
