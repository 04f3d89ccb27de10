use std::collections::BTreeMap;

use caseops_authority::KeyRing;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Head, Record};

/// Reads records in order of chain and sequence number, and stops at the first damaged one.
pub struct Inspection<'a> {
    keys: &'a KeyRing,
    /// What each chain is known to have held. An empty hash asks only for the length.
    expected: BTreeMap<(String, i64), String>,
    heads: Vec<Head>,
    /// The last record of the current chain that a signature vouches for.
    sealed: i64,
}

/// The first record that cannot be trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("record {seq} of chain {chain_id} {fault}")]
pub struct Damage {
    pub chain_id: String,
    pub seq: i64,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    #[error("is missing")]
    Missing,
    #[error("was changed or moved")]
    Altered,
    #[error("is not covered by the signature of a pinned audit key")]
    Unsigned,
    #[error("differs from the checkpoint")]
    Diverged,
}

impl<'a> Inspection<'a> {
    pub fn new(keys: &'a KeyRing, checkpoint: impl IntoIterator<Item = Head>) -> Self {
        let heads = checkpoint.into_iter().filter(|head| head.seq > 0);
        let expected = heads.map(|head| ((head.chain_id, head.seq), head.hash)).collect();
        Self { keys, expected, heads: Vec::new(), sealed: 0 }
    }

    pub fn read(&mut self, record: &Record) -> Result<(), Damage> {
        let head = match self.heads.pop_if(|head| head.chain_id == record.chain_id) {
            Some(head) => head,
            None => {
                self.check_tail()?;
                self.sealed = 0;
                Head::start(record.chain_id.clone())
            }
        };
        let damage = |seq, fault| Err(Damage { chain_id: record.chain_id.clone(), seq, fault });
        if record.seq > head.seq + 1 {
            return damage(head.seq + 1, Fault::Missing);
        }
        if record.seq <= head.seq || record.hash != record.hash_after(&head.hash) {
            return damage(record.seq, Fault::Altered);
        }
        if !record.signature.is_empty() {
            if !record.is_sealed(self.keys) {
                return damage(self.sealed + 1, Fault::Unsigned);
            }
            self.sealed = record.seq;
        }
        let expected = self.expected.remove(&(record.chain_id.clone(), record.seq));
        if expected.is_some_and(|hash| !hash.is_empty() && hash != record.hash) {
            return damage(record.seq, Fault::Diverged);
        }
        self.heads.push(record.head());
        Ok(())
    }

    /// The head of every chain, which is a new checkpoint.
    pub fn finish(mut self) -> Result<Vec<Head>, Damage> {
        self.check_tail()?;
        let Some(((chain_id, _), _)) = self.expected.pop_first() else { return Ok(self.heads) };
        let held = self.heads.iter().find(|head| head.chain_id == chain_id).map_or(0, |h| h.seq);
        Err(Damage { chain_id, seq: held + 1, fault: Fault::Missing })
    }

    fn check_tail(&self) -> Result<(), Damage> {
        match self.heads.last() {
            Some(Head { chain_id, seq, .. }) if *seq > self.sealed => Err(Damage {
                chain_id: chain_id.clone(),
                seq: self.sealed + 1,
                fault: Fault::Unsigned,
            }),
            _ => Ok(()),
        }
    }
}
