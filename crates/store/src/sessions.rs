//! Sessions. Each stands for a key until it ends, and only its hash is stored.

use caseops_authority::{Digest, Tenant};
use chrono::{DateTime, Utc};

use crate::{ApiKey, Result, Store, sql::sql};

impl Store {
    pub async fn start_session(
        &self,
        secret: &str,
        tenant: &Tenant,
        key_id: &str,
        until: DateTime<Utc>,
    ) -> Result<()> {
        sql!(
            "INSERT INTO sessions VALUES ($1, $2, $3, $4)",
            Digest::of(secret),
            tenant,
            key_id,
            until
        )
        .run(self.of(tenant))
        .await
        .map(drop)
    }

    /// The key that it stands for, as that is now, and when it ends.
    pub async fn session(&self, secret: &str) -> Result<Option<(ApiKey, DateTime<Utc>)>> {
        let find = sql!(
            "SELECT body, expires_at FROM sessions JOIN api_keys USING (tenant_id, key_id)
             WHERE session_hash = $1 AND expires_at > $2 AND revoked_at = 0",
            Digest::of(secret),
            Utc::now()
        );
        find.first(self.everyone()).await?.map(|row| Ok((row.json(0)?, row.time(1)?))).transpose()
    }

    /// Signs a key's user out everywhere, and says how many sessions that ended.
    pub async fn end_sessions(&self, tenant: &Tenant, key_id: &str) -> Result<u64> {
        sql!("DELETE FROM sessions WHERE tenant_id = $1 AND key_id = $2", tenant, key_id)
            .run(self.of(tenant))
            .await
    }
}
