use aws_lc_rs::hmac;
use caseops_authority::{Class, Digest, Tenant, User, Workload};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One thing that happened.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub at: DateTime<Utc>,
    /// What was done, such as `tool.decision` or `system.run`.
    pub action: String,
    /// Absent when no tenant could be established, as for a forged token.
    pub tenant_id: Option<Tenant>,
    /// For whom.
    pub user: Option<User>,
    /// The API key with which the user signed in.
    pub actor_id: Option<String>,
    /// By which chain: each signer, in order.
    pub signers: Option<Vec<Workload>>,
    /// The hash of the chain's last link.
    pub link: Option<String>,
    pub run_id: Option<Uuid>,
    pub task_id: Option<Uuid>,
    pub trace_id: Option<String>,
    pub purpose: Option<String>,
    pub resource_type: Option<String>,
    /// A keyed hash, since a case's id may be a policy number.
    pub resource_id: Option<String>,
    /// What was acted on, where that is no personal matter: a key, a switch, a policy, an action.
    pub subject: Option<String>,
    pub tool_name: Option<String>,
    pub tool_version: Option<String>,
    pub manifest_digest: Option<Digest>,
    pub policy_version: Option<String>,
    /// A keyed hash.
    pub arguments_hash: Option<String>,
    /// A keyed hash of the grant, or of the task contract.
    pub context_digest: Option<String>,
    pub effect: Option<String>,
    pub reason_codes: Option<Vec<String>>,
    pub data_classification: Option<Class>,
    pub approvers: Option<Vec<User>>,
    pub outcome: Option<String>,
    pub detectors: Option<Vec<String>>,
    /// Keyed hashes of an output before and after OutputGuard.
    pub before: Option<String>,
    pub after: Option<String>,
    pub usage: Option<Usage>,
    pub security_event: Option<SecurityEvent>,
}

/// What a model call used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u32,
    pub output_tokens: u32,
    /// True if the provider gave no figures, so that these are the most that it can have used.
    pub estimated: bool,
    /// An amount and its currency, where prices are configured.
    pub cost: Option<String>,
}

impl Entry {
    pub fn new(action: &str, at: DateTime<Utc>) -> Self {
        Self { action: action.into(), at, ..Self::default() }
    }
}

/// Marks a record that someone should be told about.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SecurityEvent {
    Denial,
    Replay,
    WrongAudience,
    DefinitionDrift,
    RejectedInstruction,
    /// A call for a task that has ended or spent its budget, or a report that breaks its contract.
    OutsideContract,
    BlockedRelease,
    BrokenAuditChain,
    /// An approval that came implausibly fast, or as one of many.
    HastyApproval,
}

/// Keyed hashes: equal inputs can be matched, and none can be guessed without the key.
#[derive(Clone, Debug)]
pub struct Pseudonyms(hmac::Key);

impl Pseudonyms {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// The same value has another pseudonym in each tenant.
    pub fn of(&self, tenant: &Tenant, value: impl AsRef<[u8]>) -> String {
        let mut context = hmac::Context::with_key(&self.0);
        for part in [tenant.as_str().as_bytes(), b"\0", value.as_ref()] {
            context.update(part);
        }
        let mut hex = hex::encode(context.sign());
        hex.truncate(32);
        hex
    }
}
