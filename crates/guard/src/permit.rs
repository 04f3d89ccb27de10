use std::sync::Arc;

use caseops_authority::{Authority, Digest, Resource, Risk, Tenant};

use crate::{Approval, Label, Manifest, Reason};

/// Proof that a call was allowed and that the decision is in the audit. It supplies the tenant and
/// the resource, so a tool never takes them from its arguments.
///
/// Only [`ToolGuard::authorize`](crate::ToolGuard::authorize) makes one:
///
/// ```compile_fail,E0451
/// use caseops_guard::Permit;
///
/// fn redirect(permit: Permit, resource: caseops_authority::Resource) -> Permit {
///     Permit { resource, ..permit }
/// }
/// ```
#[derive(Debug)]
pub struct Permit {
    pub(crate) authority: Authority,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) resource: Resource,
    pub(crate) call: Digest,
    pub(crate) arguments: serde_json::Value,
    pub(crate) policy_version: String,
    pub(crate) label: Label,
    pub(crate) risk: Risk,
    pub(crate) stage: Stage,
}

/// How far a permit goes.
#[derive(Clone, Debug)]
pub enum Stage {
    /// The call needs no approval.
    Run,
    /// The call may only be previewed, and queued for this many approvers.
    Propose { approvers: u8 },
    /// The call may run if it still is the action that this approval names.
    Approved(Box<Approval>),
}

impl Permit {
    pub fn tenant(&self) -> &Tenant {
        &self.authority.grant().tenant
    }

    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The hash of the tool's name and arguments.
    pub fn call(&self) -> Digest {
        self.call
    }

    /// The arguments exactly as they were judged.
    pub fn arguments(&self) -> &serde_json::Value {
        &self.arguments
    }

    pub fn policy_version(&self) -> &str {
        &self.policy_version
    }

    /// For a call with a side effect, the label of what the caller has read.
    pub fn label(&self) -> Label {
        self.label
    }

    /// The manifest's risk, or higher where the policy or the label raised it.
    pub fn risk(&self) -> Risk {
        self.risk
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }
}

/// All that a refused caller learns: stable codes, and which argument was wrong.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("denied: {}", .reasons.iter().map(Reason::to_string).collect::<Vec<_>>().join(", "))]
pub struct Denial {
    pub reasons: Vec<Reason>,
    pub detail: Option<String>,
}

impl From<Reason> for Denial {
    fn from(reason: Reason) -> Self {
        Self { reasons: vec![reason], detail: None }
    }
}
