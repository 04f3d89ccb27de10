use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};
use jsonwebtoken::{Algorithm, Validation};
use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::{
    Class, Digest, Dimension, Envelope, Grant, KeyRing, Link, Live, Risk, Scope, Workload,
    envelope::{LINK_TYPE, SEPARATOR},
};

/// How far two machines' clocks may differ. A link may be dated this far ahead, and whoever signs
/// a short-lived one adds this to its deadline.
pub const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(3);
const MAX_LINKS: usize = 8;
const MAX_BYTES: usize = 32 * 1024;

/// Checks envelopes on behalf of one receiver.
#[derive(Clone)]
pub struct Verifier {
    receiver: Workload,
    keys: Live<KeyRing>,
    registry: Registry,
    validation: Validation,
    /// Parent links whose signature has been checked. Nothing else about them is remembered.
    signed: Arc<Cache<Digest, Arc<Signed>>>,
}

/// A link whose signature is good.
#[derive(Debug)]
struct Signed {
    id: Digest,
    key: String,
    link: Link,
}

impl Verifier {
    pub fn new(receiver: Workload, keys: Live<KeyRing>, registry: Registry) -> Self {
        // The library checks signatures only: it reads the system clock, and lets absent claims pass.
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        validation.validate_aud = false;
        Self { receiver, keys, registry, validation, signed: Arc::new(Cache::new(256)) }
    }

    /// For another receiver in the same process, which need not check a parent's signature again.
    pub fn for_receiver(&self, receiver: Workload) -> Self {
        Self { receiver, ..self.clone() }
    }

    /// Checks every link of `token`. A link that is wider than its parent is refused, not trimmed.
    pub fn verify(&self, token: &str, now: DateTime<Utc>) -> Result<Authority, Refusal> {
        let count = token.matches(SEPARATOR).count() + 1;
        if token.len() > MAX_BYTES || count > MAX_LINKS {
            return Err(Refusal::Malformed);
        }
        let keys = self.keys.get();
        let mut chain: Vec<Arc<Signed>> = Vec::with_capacity(count);
        for text in token.split(SEPARATOR) {
            let id = Digest::of(text);
            let check = || self.check_signature(text, id, &keys);
            let is_parent = chain.len() + 1 < count;
            let signed =
                if is_parent { self.signed.get_or_insert_with(&id, check)? } else { check()? };
            // The key may have been withdrawn since the link was cached.
            keys.find(&signed.key).ok_or(Refusal::UnknownSigner)?;
            match chain.last() {
                Some(parent) => check_descent(&signed.link, parent)?,
                None => check_root(&signed.link)?,
            }
            check_time(&signed.link, now)?;
            chain.push(signed);
        }
        let Signed { id, link: last, .. } = &**chain.last().ok_or(Refusal::Malformed)?;
        self.check_address(last)?;
        let caller = match (last.parent, last.payload) {
            (Some(_), _) => last.iss.clone(),
            (None, Some(_)) => Workload::PERSON,
            (None, None) => Workload::CLIENT,
        };
        let delegates = chain.iter().skip(1).map(|signed| &signed.link.iss);
        let ceiling = self.registry.lowest(&caller, delegates)?;
        let envelope = Envelope::received(token, last.clone(), *id);
        Ok(Authority { envelope, chain, caller, ceiling })
    }

    /// Whether a pinned key signed the first link, so that the token is no mere invention.
    pub fn knows_root(&self, token: &str) -> bool {
        let root = token.split(SEPARATOR).next().filter(|root| root.len() <= MAX_BYTES);
        root.is_some_and(|root| {
            self.check_signature(root, Digest::of(root), &self.keys.get()).is_ok()
        })
    }

    fn check_signature(
        &self,
        text: &str,
        id: Digest,
        keys: &KeyRing,
    ) -> Result<Arc<Signed>, Refusal> {
        let header = jsonwebtoken::decode_header(text).map_err(|_| Refusal::Malformed)?;
        let is_link = header.typ.as_deref() == Some(LINK_TYPE);
        let key = header.kid.filter(|_| is_link).ok_or(Refusal::Malformed)?;
        let (owner, public) = keys.find(&key).ok_or(Refusal::UnknownSigner)?;
        let link = jsonwebtoken::decode::<Link>(text, &public.jws(), &self.validation)
            .map_err(|_| Refusal::BadSignature)?
            .claims;
        if link.iss != *owner {
            return Err(Refusal::BadSignature);
        }
        Ok(Arc::new(Signed { id, key, link }))
    }

    fn check_address(&self, last: &Link) -> Result<(), Refusal> {
        if last.aud != self.receiver {
            Err(Refusal::WrongAudience)
        } else if last.payload.is_none() && last.parent.is_some() {
            Err(Refusal::Unbound)
        } else {
            Ok(())
        }
    }
}

fn check_root(link: &Link) -> Result<(), Refusal> {
    let is_root = link.iss == Workload::AUTHORITY && link.parent.is_none();
    if is_root { Ok(()) } else { Err(Refusal::BrokenChain) }
}

fn check_descent(link: &Link, Signed { id, link: parent, .. }: &Signed) -> Result<(), Refusal> {
    let follows = link.parent.as_ref() == Some(id)
        && link.iss == parent.aud
        && link.run == parent.run
        && (parent.task.is_none() || link.task == parent.task);
    if !follows {
        return Err(Refusal::BrokenChain);
    }
    link.grant.exceeds(&parent.grant).map_or(Ok(()), |dimension| Err(Refusal::Wider(dimension)))
}

fn check_time(link: &Link, now: DateTime<Utc>) -> Result<(), Refusal> {
    if link.grant.deadline <= now {
        Err(Refusal::Expired)
    } else if link.iat > now + CLOCK_SKEW {
        Err(Refusal::NotYetValid)
    } else {
        Ok(())
    }
}

/// Why an envelope was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", prefix = "ENVELOPE_")]
pub enum Refusal {
    #[error("the token is not an envelope")]
    Malformed,
    #[error("a link is signed by a key that is not pinned")]
    UnknownSigner,
    #[error("a link's signature does not match what it says")]
    BadSignature,
    #[error("a link does not follow from the one before it")]
    BrokenChain,
    #[error("a link is wider than its parent in {0}")]
    Wider(Dimension),
    #[error("the envelope has expired")]
    Expired,
    #[error("a link is dated in the future")]
    NotYetValid,
    #[error("the envelope is addressed to another receiver")]
    WrongAudience,
    #[error("only the authority may sign a link that names no payload")]
    Unbound,
    #[error("a signer is not a registered workload")]
    Unregistered,
}

/// The most that a workload may ever do, whatever it is handed.
#[derive(Clone, Debug, PartialEq)]
pub struct Ceiling {
    pub scopes: BTreeSet<Scope>,
    pub risk: Risk,
    pub clearance: Class,
}

/// The receiver's own record of each workload. A token has no say in it.
#[derive(Clone, Debug, Default)]
pub struct Registry(pub BTreeMap<Workload, Ceiling>);

impl Registry {
    fn lowest<'a>(
        &self,
        caller: &Workload,
        delegates: impl Iterator<Item = &'a Workload>,
    ) -> Result<Ceiling, Refusal> {
        let of = |workload| self.0.get(workload).ok_or(Refusal::Unregistered);
        let mut lowest = of(caller)?.clone();
        for delegate in delegates {
            let ceiling = of(delegate)?;
            lowest.scopes.retain(|scope| ceiling.scopes.contains(scope));
            lowest.risk = lowest.risk.min(ceiling.risk);
            lowest.clearance = lowest.clearance.min(ceiling.clearance);
        }
        Ok(lowest)
    }
}

/// Proof that a whole chain was verified. Only [`Verifier::verify`] makes one:
///
/// ```compile_fail,E0451
/// use caseops_authority::{Authority, Envelope};
///
/// fn forge(envelope: Envelope, other: Authority) -> Authority {
///     Authority { envelope, ..other }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Authority {
    envelope: Envelope,
    chain: Vec<Arc<Signed>>,
    caller: Workload,
    ceiling: Ceiling,
}

/// The tool calls that one link of a chain allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    pub link: Digest,
    pub calls: u32,
    /// Whether the link is for one call, so that a second use is a replay.
    pub single_use: bool,
    pub expires: DateTime<Utc>,
}

impl Authority {
    /// The last link's grant, which is the narrowest.
    pub fn grant(&self) -> &Grant {
        &self.envelope.last().grant
    }

    /// The workload that made the request.
    pub fn caller(&self) -> &Workload {
        &self.caller
    }

    pub fn run(&self) -> Uuid {
        self.envelope.last().run
    }

    pub fn task(&self) -> Option<Uuid> {
        self.envelope.last().task
    }

    /// Whether this is a token that an ordinary client sends with many calls.
    pub fn is_reusable(&self) -> bool {
        self.envelope.last().payload.is_none()
    }

    /// Whether the last link was signed for the message or call with this hash.
    pub fn is_for(&self, payload: &Digest) -> bool {
        self.envelope.last().payload.as_ref() == Some(payload)
    }

    /// The registry's limits on every workload that the chain passed through.
    pub fn ceiling(&self) -> &Ceiling {
        &self.ceiling
    }

    /// The links, root first.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.chain.iter().map(|signed| &signed.link)
    }

    /// The ids of the keys that signed the links.
    pub fn signing_keys(&self) -> impl Iterator<Item = &str> {
        self.chain.iter().map(|signed| signed.key.as_str())
    }

    /// What a tool call is charged to: every link, so that siblings share their parent's budget.
    pub fn allowances(&self) -> Vec<Allowance> {
        let allowance = |signed: &Arc<Signed>| {
            let Signed { id, link, .. } = &**signed;
            let single_use = *id == self.envelope.id() && !self.is_reusable();
            let calls = if single_use { link.grant.calls.min(1) } else { link.grant.calls };
            Allowance { link: *id, calls, single_use, expires: link.grant.deadline }
        };
        self.chain.iter().map(allowance).collect()
    }

    /// The chain itself, to delegate from.
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }
}
