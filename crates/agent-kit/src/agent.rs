use std::sync::Arc;

use caseops_authority::{Ceiling, Class, Risk, Scope, ToolName, Workload};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Limits, Planner, Report};

/// An investigator.
#[derive(Clone)]
pub struct Agent {
    pub profile: Profile,
    pub planner: Arc<dyn Planner<Answer = Report>>,
    pub limits: Limits,
}

/// What an agent is for, and the most that it may do. Its Supervisor and the tool server each hold
/// their own copy, so a running agent cannot widen it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub id: Workload,
    pub description: String,
    /// The key of the claim without which its report does not count.
    pub claim: String,
    pub scopes: Vec<Scope>,
    /// The tools that it may call, besides those whose manifests name it.
    #[serde(default)]
    pub tools: Vec<ToolName>,
    /// The schemes of the references that it may cite, such as `policy` for `policy://…`.
    pub evidence_kinds: Vec<String>,
    #[serde(default = "Profile::usual_clearance")]
    pub clearance: Class,
    /// How long a task may take, within the request's own deadline.
    #[serde(default = "Profile::usual_seconds")]
    pub seconds: u16,
}

impl Agent {
    pub fn new(profile: Profile, planner: impl Planner<Answer = Report> + 'static) -> Self {
        Self { profile, planner: Arc::new(planner), limits: Limits::default() }
    }
}

impl Profile {
    /// An agent that may call nothing and cite nothing, to be widened field by field.
    pub fn new(id: &'static str, claim: &str, description: &str) -> Self {
        Self {
            id: Workload::fixed(id),
            description: description.into(),
            claim: claim.into(),
            scopes: Vec::new(),
            tools: Vec::new(),
            evidence_kinds: Vec::new(),
            clearance: Self::usual_clearance(),
            seconds: Self::usual_seconds(),
        }
    }

    /// Its entry in a receiver's registry. Investigators only read.
    pub fn ceiling(&self) -> Ceiling {
        Ceiling {
            scopes: self.scopes.iter().cloned().collect(),
            risk: Risk::R0,
            clearance: self.clearance,
        }
    }

    fn usual_clearance() -> Class {
        Class::Confidential
    }

    fn usual_seconds() -> u16 {
        10
    }
}
