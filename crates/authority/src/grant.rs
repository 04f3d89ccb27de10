use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Class, Purpose, Risk, Scope, Tenant, ToolName, User};

/// What may be done, for whom, and within which limits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub tenant: Tenant,
    pub user: User,
    /// The id of the key with which the user signed in, so that revoking it stops the chain.
    pub credential: String,
    pub purpose: Purpose,
    /// Pairs, not two lists: reading A and writing B must not add up to reading B.
    pub rights: BTreeSet<Right>,
    /// The tools that may be called. `None` leaves that to the rights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<BTreeSet<ToolName>>,
    pub risk: Risk,
    pub clearance: Class,
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub deadline: DateTime<Utc>,
    /// Tool calls, shared by everything delegated from this grant.
    pub calls: u32,
    /// How many more links may follow.
    pub depth: u8,
}

/// One scope on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Right(pub Scope, pub Resource);

/// A thing that rights are held on, written `kind:id`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Resource {
    pub kind: String,
    pub id: String,
}

/// A way in which one grant can be wider than another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Dimension {
    Tenant,
    User,
    Purpose,
    Rights,
    Tools,
    Risk,
    Clearance,
    Deadline,
    Calls,
    Depth,
}

impl Grant {
    /// The first dimension in which this grant could not have been delegated from `parent`.
    pub fn exceeds(&self, parent: &Self) -> Option<Dimension> {
        // Taken apart in full, so that a new field does not compile until it is compared.
        let Self {
            tenant,
            user,
            credential,
            purpose,
            rights,
            tools,
            risk,
            clearance,
            deadline,
            calls,
            depth,
        } = self;
        let tools_within = match (tools, &parent.tools) {
            (_, None) => true,
            (None, Some(_)) => false,
            (Some(own), Some(allowed)) => own.is_subset(allowed),
        };
        [
            (Dimension::Tenant, *tenant == parent.tenant),
            (Dimension::User, *user == parent.user && *credential == parent.credential),
            (Dimension::Purpose, *purpose == parent.purpose),
            (Dimension::Rights, rights.is_subset(&parent.rights)),
            (Dimension::Tools, tools_within),
            (Dimension::Risk, *risk <= parent.risk),
            (Dimension::Clearance, *clearance <= parent.clearance),
            (Dimension::Deadline, *deadline <= parent.deadline),
            (Dimension::Calls, *calls <= parent.calls),
            (Dimension::Depth, *depth < parent.depth),
        ]
        .into_iter()
        .find_map(|(dimension, within)| (!within).then_some(dimension))
    }

    /// The widest grant that can be delegated from this one, to be narrowed further.
    pub fn child(&self) -> Self {
        Self { depth: self.depth.saturating_sub(1), ..self.clone() }
    }
}

impl TryFrom<String> for Resource {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (kind, id) = text.split_once(':').ok_or("a resource is written kind:id")?;
        Ok(Self { kind: kind.into(), id: id.into() })
    }
}

impl From<Resource> for String {
    fn from(Resource { kind, id }: Resource) -> Self {
        format!("{kind}:{id}")
    }
}
