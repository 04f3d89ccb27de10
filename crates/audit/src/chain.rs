use caseops_authority::{Digest, KeyRing, SigningKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Entry;

/// Only keys whose owner's name starts so may seal records.
const AUDIT_KEY_PREFIX: &str = "audit-";

/// A record as it is stored and exported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub chain_id: String,
    pub seq: i64,
    /// These five repeat parts of the entry, for searching. They are hashed with it.
    pub tenant_id: String,
    pub run_id: String,
    pub action: String,
    pub security_event: String,
    pub at: i64,
    /// The entry, as JSON.
    pub entry: String,
    pub hash: String,
    /// Set on the last record of each commit, and vouches for all before it.
    pub signature: String,
}

impl Record {
    pub(crate) fn hash_after(&self, previous: &str) -> String {
        let Self { chain_id, seq, tenant_id, run_id, action, security_event, at, entry, .. } = self;
        let fields = (previous, chain_id, seq, tenant_id, run_id, action, security_event, at);
        let mut bytes = serde_json::to_vec(&fields).unwrap_or_default();
        bytes.extend_from_slice(entry.as_bytes());
        Digest::of(bytes).to_string()
    }

    /// Whether a pinned audit key signed this record's place and hash.
    pub fn is_sealed(&self, keys: &KeyRing) -> bool {
        let signer = keys.signer(self.head().statement().as_bytes(), &self.signature);
        signer.is_some_and(|owner| owner.as_str().starts_with(AUDIT_KEY_PREFIX))
    }

    pub fn head(&self) -> Head {
        Head { chain_id: self.chain_id.clone(), seq: self.seq, hash: self.hash.clone() }
    }
}

/// The end of a chain. The heads of all chains, kept elsewhere, are a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Head {
    pub chain_id: String,
    pub seq: i64,
    pub hash: String,
}

impl Head {
    pub fn start(chain_id: String) -> Self {
        Self { chain_id, seq: 0, hash: String::new() }
    }

    /// Chains the entries on, and signs the last.
    pub fn append(
        &mut self,
        entries: &[Entry],
        key: &SigningKey,
    ) -> serde_json::Result<Vec<Record>> {
        let mut records = Vec::with_capacity(entries.len());
        for entry in entries {
            let mut record = Record {
                chain_id: self.chain_id.clone(),
                seq: self.seq + 1,
                tenant_id: entry.tenant_id.as_ref().map(ToString::to_string).unwrap_or_default(),
                run_id: entry.run_id.map(String::from).unwrap_or_default(),
                action: entry.action.clone(),
                security_event: entry.security_event.map_or("", Into::into).into(),
                at: entry.at.timestamp_micros(),
                entry: serde_json::to_string(entry)?,
                hash: String::new(),
                signature: String::new(),
            };
            record.hash = record.hash_after(&self.hash);
            *self = record.head();
            records.push(record);
        }
        if let Some(last) = records.last_mut() {
            last.signature = key.seal(self.statement().as_bytes());
        }
        Ok(records)
    }

    fn statement(&self) -> String {
        format!("caseops-audit-v1 {} {} {}", self.chain_id, self.seq, self.hash)
    }
}
