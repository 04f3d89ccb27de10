use caseops_authority::{Allowance, Digest, KeyRing, Resource, SigningKey, Tenant, User, Workload};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The key in an MCP request's `_meta` under which a call carries its signed approvals.
pub const APPROVALS_META: &str = "dev.caseops/approvals";

/// One person's yes to one exact action, good for one use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub action_id: Uuid,
    /// The hash of everything that the approver was shown.
    pub action_hash: Digest,
    /// The hash of the tool's name and arguments.
    pub call: Digest,
    pub tenant: Tenant,
    pub resource: Resource,
    pub expected_version: u32,
    pub policy_version: String,
    pub proposer: User,
    /// The workload and the run that proposed it. A switch on either stops it still.
    pub proposed_by: Workload,
    pub proposed_in: Uuid,
    /// How many approvers the proposal was found to need.
    pub required: u8,
    pub approver: User,
    /// The API key with which the approver signed in.
    pub credential: String,
    pub expires_at: DateTime<Utc>,
}

/// An approval under the authority's signature, so that access to the database cannot forge one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedApproval {
    statement: String,
    seal: String,
}

impl Approval {
    pub fn sign(&self, authority: &SigningKey) -> serde_json::Result<SignedApproval> {
        let statement = serde_json::to_string(self)?;
        Ok(SignedApproval { seal: authority.seal(&signed_bytes(&statement)), statement })
    }

    /// Spent like a nonce, and under the action's id, so that no other approval of it counts either.
    pub(crate) fn allowance(&self) -> Allowance {
        let link = Digest::of(self.action_id);
        Allowance { link, calls: 1, single_use: true, expires: self.expires_at }
    }
}

impl SignedApproval {
    pub(crate) fn key_id(&self) -> &str {
        self.seal.split_once('.').unwrap_or_default().0
    }

    pub fn verify(&self, keys: &KeyRing) -> Option<Approval> {
        let signer = keys.signer(&signed_bytes(&self.statement), &self.seal)?;
        serde_json::from_str(&self.statement).ok().filter(|_| *signer == Workload::AUTHORITY)
    }
}

fn signed_bytes(statement: &str) -> Vec<u8> {
    format!("caseops-approval-v1 {statement}").into_bytes()
}
