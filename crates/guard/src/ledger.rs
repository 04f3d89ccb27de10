use std::sync::Arc;

use caseops_authority::{Allowance, Authority, Class, Digest, Refusal, Resource, Tenant, User};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Manifest, Permit, Policy, Reason, Switches};

/// The durable state that ToolGuard consults and writes. Any error denies.
pub trait Ledger: Sync {
    type Error: std::error::Error + Send;

    /// The switches and the policy, less than a second old.
    fn controls(&self) -> impl Future<Output = Result<Arc<Controls>, Self::Error>> + Send;

    /// Whether `resource`, in this tenant, has a part of this kind and id.
    fn holds(
        &self,
        tenant: &Tenant,
        resource: &Resource,
        kind: &str,
        id: &str,
    ) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// The label of all that the caller's task has been served.
    fn label(&self, of: &Authority) -> impl Future<Output = Result<Label, Self::Error>> + Send;

    /// Makes the decision durable, and in the same commit charges one call to each allowance.
    /// If one of them is spent or ended, records a denial instead and returns its reason.
    fn commit(
        &self,
        decision: &Decision<'_>,
        charge: Vec<Allowance>,
    ) -> impl Future<Output = Result<Option<Reason>, Self::Error>> + Send;

    /// Records how a permitted call ended. Its result is held until this has committed.
    fn settle(
        &self,
        permit: &Permit,
        outcome: Outcome,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Records an envelope that did not verify.
    fn refuse(&self, refusal: Refusal) -> impl Future<Output = Result<(), Self::Error>> + Send;
}

/// How a permitted call ended.
#[derive(Debug)]
pub struct Outcome {
    /// `ok`, or the code of the error.
    pub code: String,
    /// The evidence that the caller is given, if it is given anything.
    pub served: Option<Vec<String>>,
    /// What OutputGuard made of a result for an outside client.
    pub release: Option<caseops_release::Record>,
}

impl Outcome {
    /// The code of a call whose result the screen kept from its caller.
    pub const REJECTED_INSTRUCTION: &str = "REJECTED_UNTRUSTED_INSTRUCTION";
    /// The code of a call whose arguments or result held a secret.
    pub const BLOCKED: &str = "OUTPUT_BLOCKED";
}

/// What operators can change while the system runs.
pub struct Controls {
    pub switches: Switches,
    pub policy: Arc<Policy>,
}

/// What a task has read. It only ever rises, and nobody reports their own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub class: Class,
    pub untrusted: bool,
}

impl Label {
    /// What every task starts with: its goal, which a person typed.
    pub const HANDED: Self = Self { class: Class::Confidential, untrusted: false };

    pub fn raise(self, by: Self) -> Self {
        Self { class: self.class.max(by.class), untrusted: self.untrusted || by.untrusted }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Allow,
    /// The call may be proposed to approvers, and may not run yet.
    Defer,
    Deny,
}

/// One decision, as it goes into the audit.
#[derive(Debug)]
pub struct Decision<'a> {
    pub authority: &'a Authority,
    /// As the caller wrote it.
    pub tool: &'a str,
    pub manifest: Option<&'a Manifest>,
    pub resource: Option<&'a Resource>,
    pub call: Digest,
    pub policy_version: &'a str,
    pub effect: Effect,
    pub reasons: &'a [Reason],
    pub approvers: Vec<User>,
    pub at: DateTime<Utc>,
}
