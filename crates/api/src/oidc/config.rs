use std::collections::{BTreeMap, BTreeSet};

use caseops_authority::Tenant;
use caseops_store::Role;
use caseops_tool_kit::SecretSource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An OpenID Connect provider whose JWTs are accepted. A claim is named as it is written, or by a
/// JSON pointer such as `/realm_access/roles`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// Exactly as the provider writes it.
    pub issuer: String,
    /// What a token's `aud` must hold, unless it holds `client_id`.
    pub audience: String,
    /// Dual control tells people apart by this, so they must not be able to choose it.
    #[serde(default = "subject")]
    pub user_claim: String,
    /// Without it, everyone belongs to `tenant`.
    pub tenant_claim: Option<String>,
    #[serde(default = "default_tenant")]
    pub tenant: Tenant,
    #[serde(default = "groups")]
    pub roles_claim: String,
    /// The roles that each value of `roles_claim` gives. Other values give none.
    pub roles: BTreeMap<String, BTreeSet<Role>>,
    /// The console's registration with the provider. Without it, the console takes API keys only.
    pub client_id: Option<String>,
    pub client_secret: Option<SecretSource>,
    /// What the console asks for.
    #[serde(default = "scopes")]
    pub scopes: String,
}

fn subject() -> String {
    "sub".into()
}

fn default_tenant() -> Tenant {
    Tenant::fixed("default")
}

fn groups() -> String {
    "groups".into()
}

fn scopes() -> String {
    "openid profile email".into()
}
