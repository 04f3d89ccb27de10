//! What model calls have used, for each run and for each day of a tenant.

use caseops_authority::Tenant;
use chrono::{DateTime, TimeDelta, Utc};

use crate::{Result, Store, sql::sql};

/// Tokens, and millionths of the configured currency.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spent {
    pub tokens: i64,
    pub micros: i64,
}

impl Store {
    /// Adds to an account, or with negative figures gives back, and returns its new total.
    pub async fn spend(
        &self,
        tenant: &Tenant,
        account: &str,
        more: Spent,
        now: DateTime<Utc>,
    ) -> Result<Spent> {
        let upsert = sql!(
            "INSERT INTO model_spending VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (tenant_id, account) DO UPDATE SET
                tokens = model_spending.tokens + excluded.tokens,
                micros = model_spending.micros + excluded.micros
             RETURNING tokens, micros",
            tenant,
            account,
            more.tokens,
            more.micros,
            now + TimeDelta::days(2)
        );
        let row = upsert.first(self.of(tenant)).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(Spent { tokens: row.int(0)?, micros: row.int(1)? })
    }
}
