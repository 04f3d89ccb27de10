//! What handlers concluded about cases. It records a judgement, and pays or denies nothing.

use caseops_authority::{Tenant, User};
use caseops_claims::CaseId;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Error, Result, Store,
    sql::{json, sql},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseReview {
    pub review_id: Uuid,
    pub outcome: ReviewOutcome,
    /// It may well state a risk signal, so it is restricted.
    pub reason: Option<String>,
    pub reviewer: User,
    pub case_version: u32,
    pub created_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewOutcome {
    Cleared,
    AwaitingClaimant,
    Referred,
    Declined,
}

impl Store {
    /// Takes the case out of the queue, unless it is no longer the version that was reviewed.
    pub async fn add_review(
        &self,
        tenant: &Tenant,
        case: &CaseId,
        review: &CaseReview,
    ) -> Result<()> {
        let mut transaction = self.0.database.lock(tenant).await?;
        self.refuse_erased(tenant, case, &mut *transaction).await?;
        let close = sql!(
            "UPDATE queue SET state = 'reviewed' WHERE tenant_id = $1 AND case_id = $2
             AND $3 = (SELECT version FROM cases WHERE tenant_id = $1 AND case_id = $2)",
            tenant,
            case,
            review.case_version
        );
        if close.run(&mut *transaction).await? == 0 {
            return Err(Error::Conflict(
                "the case has changed since it was read; look at it again".into(),
            ));
        }
        sql!(
            "INSERT INTO reviews VALUES ($1, $2, $3, $4)",
            review.review_id,
            tenant,
            case,
            json(review)?
        )
        .run(&mut *transaction)
        .await?;
        transaction.commit().await
    }

    /// Oldest first.
    pub async fn reviews(
        &self,
        tenant: &Tenant,
        case: &CaseId,
        after: &str,
        limit: u32,
    ) -> Result<Vec<CaseReview>> {
        let page = sql!(
            "SELECT body FROM reviews WHERE tenant_id = $1 AND case_id = $2 AND review_id > $3
             ORDER BY review_id LIMIT $4",
            tenant,
            case,
            after,
            limit
        );
        page.bodies(self.of(tenant)).await
    }
}
