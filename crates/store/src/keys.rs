//! API keys. Only their hashes are stored.

use std::collections::BTreeSet;

use caseops_authority::{Digest, Tenant, User};
use caseops_guard::{Switch, Target};
use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use crate::{
    Result, Store,
    connect::db_span,
    controls::write_switch,
    sql::{Row, json, sql},
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Reads results, without restricted fields.
    Viewer,
    /// Imports, investigates, reads risk data and proposes actions.
    Handler,
    /// Reads what a handler reads, and approves.
    Approver,
    /// Reads the audit.
    Auditor,
    /// Manages the tenant's keys and kill switches, but cannot make approvers.
    Admin,
    /// Manages the whole deployment.
    Operator,
}

/// Whom a key stands for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ApiKey {
    /// `api-key:` and the first 12 hex digits of the key's hash.
    pub key_id: String,
    pub tenant: Tenant,
    pub user: User,
    pub roles: BTreeSet<Role>,
    /// Who created it, who created their key, and so on. Each of them could be the one using it.
    #[serde(default)]
    pub issued_by: BTreeSet<User>,
    pub created_at: DateTime<Utc>,
    pub revoked_at: Option<DateTime<Utc>>,
}

/// Longer than any token or approval that a key can have caused.
const REVOCATION_LIFE: TimeDelta = TimeDelta::days(8);

impl ApiKey {
    /// Starts the id of a person whom the identity provider vouches for. They have no secret here.
    pub const OIDC: &str = "oidc:";
    pub const PREFIX: &str = "caseops_key_";
    /// Starts the secret of a session, which stands for a key for some hours.
    pub const SESSION: &str = "session_caseops_key_";

    pub fn new(secret: &str, tenant: Tenant, user: User, roles: BTreeSet<Role>) -> Self {
        Self {
            key_id: Self::id_of(secret),
            tenant,
            user,
            roles,
            issued_by: BTreeSet::new(),
            created_at: Utc::now(),
            revoked_at: None,
        }
    }

    pub fn id_of(secret: &str) -> String {
        format!("api-key:{}", Digest::of(secret).short(6))
    }

    /// A new key's text.
    pub fn generate() -> Option<String> {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).ok()?;
        Some(format!("{}{}", Self::PREFIX, hex::encode(random)))
    }

    fn read(row: &Row) -> Result<Self> {
        let revoked_at = Some(row.time(1)?).filter(|at| *at != DateTime::UNIX_EPOCH);
        Ok(Self { revoked_at, ..row.json(0)? })
    }
}

impl Store {
    pub async fn add_key(&self, secret: &str, key: &ApiKey) -> Result<()> {
        let insert = sql!(
            "INSERT INTO api_keys VALUES ($1, $2, $3, $4, 0) ON CONFLICT (key_hash) DO NOTHING",
            Digest::of(secret),
            &key.key_id,
            &key.tenant,
            json(key)?
        );
        insert.run(self.of(&key.tenant)).await.map(drop)
    }

    /// The one query that names no tenant, because it is what finds the tenant.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<ApiKey>> {
        let hash = Digest::of(secret);
        let find = sql!("SELECT body FROM api_keys WHERE key_hash = $1 AND revoked_at = 0", hash);
        Ok(find.bodies(self.everyone()).instrument(db_span!(self, "SELECT api_keys")).await?.pop())
    }

    /// Keeps the roles with which a person last came from the identity provider.
    pub async fn note_identity(&self, seen: &ApiKey) -> Result<()> {
        if self.key(&seen.tenant, &seen.key_id).await?.is_some_and(|old| old.roles == seen.roles) {
            return Ok(());
        }
        // No secret hashes to this `key_hash`.
        let upsert = sql!(
            "INSERT INTO api_keys VALUES ($1, $1, $2, $3, 0)
             ON CONFLICT (key_hash) DO UPDATE SET body = excluded.body",
            &seen.key_id,
            &seen.tenant,
            json(seen)?
        );
        upsert.run(self.of(&seen.tenant)).await.map(drop)
    }

    pub async fn key(&self, tenant: &Tenant, id: &str) -> Result<Option<ApiKey>> {
        let find = sql!(
            "SELECT body, revoked_at FROM api_keys WHERE tenant_id = $1 AND key_id = $2",
            tenant,
            id
        );
        find.first(self.of(tenant)).await?.as_ref().map(ApiKey::read).transpose()
    }

    pub async fn keys(&self, tenant: &Tenant, after: &str, limit: u32) -> Result<Vec<ApiKey>> {
        let page = sql!(
            "SELECT body, revoked_at FROM api_keys WHERE tenant_id = $1 AND key_id > $2
             ORDER BY key_id LIMIT $3",
            tenant,
            after,
            limit
        );
        page.all(self.of(tenant)).await?.iter().map(ApiKey::read).collect()
    }

    /// Whether it has ever had a key or a case.
    pub async fn has_tenant(&self, name: &str) -> Result<bool> {
        let find = sql!(
            "SELECT 1 FROM tenants WHERE tenant_id = $1 UNION SELECT 1 FROM api_keys WHERE tenant_id = $1",
            name
        );
        Ok(find.first(self.everyone()).await?.is_some())
    }

    /// Whether a workload's signing key has this id.
    pub fn pins(&self, key_id: &str) -> bool {
        self.0.ring.get().find(key_id).is_some()
    }

    /// The roles that a user holds through any key that is not revoked.
    pub async fn roles_of(&self, tenant: &Tenant, user: &str) -> Result<BTreeSet<Role>> {
        let live =
            sql!("SELECT body FROM api_keys WHERE tenant_id = $1 AND revoked_at = 0", tenant);
        let keys = live.bodies::<ApiKey>(self.of(tenant)).await?.into_iter();
        Ok(keys.filter(|key| key.user.as_str() == user).flat_map(|key| key.roles).collect())
    }

    /// Stops the key, and with it the tokens, runs and approvals that it has already started.
    pub async fn revoke_key(&self, key: &ApiKey, by: &User) -> Result<()> {
        let now = Utc::now();
        let mut transaction = self.of(&key.tenant).begin(None).await?;
        sql!(
            "UPDATE api_keys SET revoked_at = $3 WHERE tenant_id = $1 AND key_id = $2 AND revoked_at = 0",
            &key.tenant,
            &key.key_id,
            now
        )
        .run(&mut *transaction)
        .await?;
        let revocation = Switch {
            tenant: Some(key.tenant.clone()),
            target: Target::ApiKey,
            name: key.key_id.clone(),
            reason: "the key was revoked".into(),
            owner: by.clone(),
            by_operator: false,
            since: now,
            expires_at: Some(now + REVOCATION_LIFE),
        };
        write_switch(&revocation, &mut *transaction).await?;
        transaction.commit().await?;
        self.0.controls.expire().await;
        Ok(())
    }
}
