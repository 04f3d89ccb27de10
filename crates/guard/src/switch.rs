use std::collections::HashMap;

use caseops_authority::{Tenant, User};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a switch stops. The last four revoke an identity.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Target {
    Global,
    Environment,
    Tenant,
    Agent,
    Tool,
    Publisher,
    Risk,
    Class,
    Channel,
    ApiKey,
    User,
    Run,
    SigningKey,
}

/// A kill switch that is on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Switch {
    /// The only tenant that it applies to. Without one, it applies to all.
    pub tenant: Option<Tenant>,
    pub target: Target,
    /// Which tool, agent and so on. Empty for the global switch.
    pub name: String,
    pub reason: String,
    pub owner: User,
    /// Then a tenant's admin can neither lift it nor shorten it.
    #[serde(default)]
    pub by_operator: bool,
    pub since: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
}

/// Every switch of a deployment.
#[derive(Clone, Debug, Default)]
pub struct Switches(HashMap<String, Vec<Switch>>);

impl Switches {
    pub fn stops(&self, tenant: &Tenant, target: Target, name: &str, now: DateTime<Utc>) -> bool {
        let mut named = self.0.get(name).into_iter().flatten();
        named.any(|switch| switch.target == target && switch.applies(tenant, now))
    }

    pub fn all(&self) -> impl Iterator<Item = &Switch> {
        self.0.values().flatten()
    }
}

impl Switch {
    pub fn applies(&self, tenant: &Tenant, now: DateTime<Utc>) -> bool {
        self.tenant.as_ref().is_none_or(|only| only == tenant)
            && self.expires_at.is_none_or(|end| now < end)
    }
}

impl FromIterator<Switch> for Switches {
    fn from_iter<I: IntoIterator<Item = Switch>>(switches: I) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for switch in switches {
            by_name.entry(switch.name.clone()).or_default().push(switch);
        }
        Self(by_name)
    }
}
