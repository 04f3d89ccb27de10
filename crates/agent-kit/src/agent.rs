use std::sync::Arc;

use caseops_authority::{Ceiling, Class, Risk, Scope, Workload};

use crate::{Planner, Report};

/// An investigator.
#[derive(Clone)]
pub struct Agent {
    pub profile: Profile,
    pub planner: Arc<dyn Planner<Answer = Report>>,
}

/// What an agent is for, and the most that it may do. Its Supervisor and the tool server each hold
/// their own copy, so a running agent cannot widen it.
#[derive(Clone, Debug)]
pub struct Profile {
    pub id: Workload,
    pub description: String,
    pub scopes: Vec<Scope>,
    pub clearance: Class,
    /// The schemes of the references that it may cite, such as `policy` for `policy://…`.
    pub evidence_kinds: Vec<String>,
    /// The key of the claim without which its report does not count.
    pub claim: String,
}

impl Agent {
    pub fn new(profile: Profile, planner: impl Planner<Answer = Report> + 'static) -> Self {
        Self { profile, planner: Arc::new(planner) }
    }
}

impl Profile {
    /// Its entry in a receiver's registry. Investigators only read.
    pub fn ceiling(&self) -> Ceiling {
        Ceiling {
            scopes: self.scopes.iter().cloned().collect(),
            risk: Risk::R0,
            clearance: self.clearance,
        }
    }
}
