use std::fmt;

use chrono::{DateTime, Utc};
use jsonwebtoken::{Algorithm, Header};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Digest, Grant, KeyError, Refusal, SigningKey, Workload};

pub(crate) const SEPARATOR: char = '~';
/// The `typ` of every link, so that nothing else that these keys sign can pass for one.
pub(crate) const LINK_TYPE: &str = "caseops-link+jwt";

/// A chain of compact JWS links, sent as a bearer token. It proves nothing until it is verified.
#[derive(Clone)]
pub struct Envelope {
    token: String,
    last: Link,
    last_id: Digest,
}

/// What one signer says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub iss: Workload,
    pub aud: Workload,
    pub jti: Uuid,
    #[serde(with = "chrono::serde::ts_seconds")]
    pub iat: DateTime<Utc>,
    pub run: Uuid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Uuid>,
    /// The hash of the link before this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Digest>,
    /// The hash of the one message or call that this link is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Digest>,
    pub grant: Grant,
}

/// What a signer chooses about a new link.
#[derive(Debug)]
pub struct Handover {
    pub to: Workload,
    pub grant: Grant,
    /// Names the task, where the parent link has none.
    pub task: Option<Uuid>,
    pub payload: Option<Digest>,
    pub nonce: Uuid,
    pub now: DateTime<Utc>,
}

impl Envelope {
    /// Starts a chain. Receivers accept it only if `key` is the authority's.
    pub fn issue(key: &SigningKey, run: Uuid, handover: Handover) -> Result<Self, KeyError> {
        Self::append(String::new(), key, handover.into_link(key, run))
    }

    /// Adds a link. Nothing is checked here: each receiver decides for itself.
    pub fn delegate(&self, key: &SigningKey, handover: Handover) -> Result<Self, KeyError> {
        let mut link = handover.into_link(key, self.last.run);
        link.task = link.task.or(self.last.task);
        link.parent = Some(self.last_id);
        Self::append(format!("{}{SEPARATOR}", self.token), key, link)
    }

    fn append(mut token: String, key: &SigningKey, last: Link) -> Result<Self, KeyError> {
        let mut header = Header::new(Algorithm::EdDSA);
        header.typ = Some(LINK_TYPE.into());
        header.kid = Some(key.public().id().into());
        let signed = jsonwebtoken::encode(&header, &last, &key.jws).map_err(|_| KeyError)?;
        token.push_str(&signed);
        Ok(Self { token, last, last_id: Digest::of(signed) })
    }

    /// Takes a token at its word, to delegate from. That gains nothing: each receiver verifies.
    pub fn unverified(token: &str) -> Result<Self, Refusal> {
        let text = token.rsplit(SEPARATOR).next().unwrap_or_default();
        let last =
            jsonwebtoken::dangerous::insecure_decode(text).map_err(|_| Refusal::Malformed)?;
        Ok(Self::received(token, last.claims, Digest::of(text)))
    }

    pub(crate) fn received(token: &str, last: Link, last_id: Digest) -> Self {
        Self { token: token.into(), last, last_id }
    }

    /// The bearer token.
    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn last(&self) -> &Link {
        &self.last
    }

    /// The hash of the last link, under which its calls are counted and its end is recorded.
    pub fn id(&self) -> Digest {
        self.last_id
    }
}

/// Leaves the token out, so that a log line cannot hold it.
impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Envelope({})", self.last_id)
    }
}

impl Handover {
    fn into_link(self, key: &SigningKey, run: Uuid) -> Link {
        let Self { to, grant, task, payload, nonce, now } = self;
        let iss = key.owner().clone();
        Link { iss, aud: to, jti: nonce, iat: now, run, task, parent: None, payload, grant }
    }
}
