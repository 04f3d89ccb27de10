//! The authority: the first link of every chain.

use caseops_audit::Entry;
use caseops_authority::{
    Class, Digest, Envelope, Grant, Handover, KeyError, Live, Right, Risk, Scope, SigningKey,
    Tenant, User, Workload,
};
use caseops_claims::{CaseId, tools::CASE_INVESTIGATION};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A person who has signed in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Principal {
    pub tenant: Tenant,
    pub user: User,
    /// The id of the key that they used.
    pub credential: String,
}

impl Principal {
    /// The user and the credential of a command that runs on the data folder itself.
    pub const LOCAL: &str = "local";

    /// Whoever runs such a command.
    pub fn local(tenant: Tenant) -> Self {
        Self { tenant, user: User::fixed(Self::LOCAL), credential: Self::LOCAL.into() }
    }

    /// The start of an audit record of something that they did.
    pub fn entry(&self, action: &str) -> Entry {
        Entry {
            tenant_id: Some(self.tenant.clone()),
            user: Some(self.user.clone()),
            actor_id: Some(self.credential.clone()),
            trace_id: caseops_telemetry::trace::id(),
            ..Entry::new(action, Utc::now())
        }
    }

    /// One confidential read of one case, not to be passed on: the least there is, for the caller
    /// to widen by name.
    pub fn grant(
        &self,
        case: &CaseId,
        scopes: impl IntoIterator<Item = Scope>,
        deadline: DateTime<Utc>,
    ) -> Grant {
        Grant {
            tenant: self.tenant.clone(),
            user: self.user.clone(),
            credential: self.credential.clone(),
            purpose: CASE_INVESTIGATION,
            rights: scopes.into_iter().map(|scope| Right(scope, case.resource())).collect(),
            tools: None,
            risk: Risk::R0,
            clearance: Class::Confidential,
            deadline,
            calls: 1,
            depth: 0,
        }
    }
}

/// Holds the authority's key.
#[derive(Clone)]
pub struct Issuer(pub Live<SigningKey>);

impl Issuer {
    /// Starts a chain. With a `payload` it is for that one call.
    pub fn issue(
        &self,
        run: Uuid,
        to: Workload,
        grant: Grant,
        payload: Option<Digest>,
    ) -> Result<Envelope, KeyError> {
        let handover =
            Handover { to, grant, task: None, payload, nonce: Uuid::new_v4(), now: Utc::now() };
        Envelope::issue(&self.0.get(), run, handover)
    }
}
