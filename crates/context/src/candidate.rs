use caseops_authority::{Class, Digest, Purpose, Resource, Tenant};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Evidence, Segment, Untrusted};

/// Something that retrieval found. It is not in the pack until it has passed every gate.
#[derive(Clone, Debug)]
pub struct Candidate<F> {
    pub object: Object,
    pub scope: Scope,
    /// The hash that was recorded when the content was stored. Derived content has none.
    pub stored_hash: Option<Digest>,
    pub content: Content<F>,
}

/// Where a piece of knowledge comes from, and when it holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Object {
    pub object_id: String,
    pub object_type: String,
    pub source_id: String,
    pub source_version: String,
    pub title: String,
    /// The reference by which it is cited.
    pub locator: String,
    pub classification: Class,
    pub valid_from: DateTime<Utc>,
    /// The first moment at which it no longer holds.
    pub valid_to: Option<DateTime<Utc>>,
    pub observed_at: DateTime<Utc>,
}

/// Whose it is and what it may be used for.
#[derive(Clone, Debug)]
pub struct Scope {
    pub tenant: Tenant,
    /// `None` for knowledge that the whole tenant shares.
    pub subject: Option<Resource>,
    pub purposes: &'static [Purpose],
}

#[derive(Clone, Debug)]
pub enum Content<F> {
    Evidence(Segment<Evidence<F>>),
    /// Free text has no fact and supports no claim.
    Text(Segment<Untrusted>, Vetting),
}

/// What has been decided about the document that a text is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Vetting {
    /// The screen passed it on arrival, and looks at each passage again.
    Passed,
    /// The screen rejected it.
    Rejected,
    /// A person read it and let it in.
    Released,
    /// A person shut it out.
    Quarantined,
}

impl Vetting {
    pub fn is_held_back(self) -> bool {
        matches!(self, Self::Rejected | Self::Quarantined)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Authoritative,
    Untrusted,
}

impl<F> Content<F> {
    pub fn text(&self) -> &str {
        match self {
            Self::Evidence(segment) => segment.text(),
            Self::Text(segment, _) => segment.text(),
        }
    }

    pub fn hash(&self) -> Digest {
        match self {
            Self::Evidence(segment) => segment.hash(),
            Self::Text(segment, _) => segment.hash(),
        }
    }

    pub fn supports(&self) -> &'static [&'static str] {
        match self {
            Self::Evidence(segment) => segment.supports(),
            Self::Text(..) => &[],
        }
    }

    pub fn tokens(&self) -> usize {
        self.text().len().div_ceil(4)
    }
}
