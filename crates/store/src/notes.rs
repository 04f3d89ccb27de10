//! Notes: the system's memory of a case.

use caseops_authority::{Class, Purpose, Tenant, User, Workload};
use caseops_claims::CaseId;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Result, Store,
    sql::{json, sql},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    /// The id of the action that wrote it.
    pub note_id: Uuid,
    pub text: String,
    pub author: User,
    pub written_by: Workload,
    pub purpose: Purpose,
    /// Text keeps the label of whoever wrote it.
    pub class: Class,
    pub from_untrusted: bool,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
}

impl Store {
    pub async fn add_note(&self, tenant: &Tenant, case: &CaseId, note: &Note) -> Result<()> {
        let mut transaction = self.0.database.lock(tenant).await?;
        self.refuse_erased(tenant, case, &mut *transaction).await?;
        sql!(
            "INSERT INTO notes VALUES ($1, $2, $3, $4, $5)",
            note.note_id,
            tenant,
            case,
            json(note)?,
            note.expires_at
        )
        .run(&mut *transaction)
        .await?;
        transaction.commit().await
    }

    pub async fn retract_note(&self, tenant: &Tenant, case: &CaseId, id: Uuid) -> Result<()> {
        let delete = sql!(
            "DELETE FROM notes WHERE tenant_id = $1 AND case_id = $2 AND note_id = $3",
            tenant,
            case,
            id
        );
        delete.run(self.of(tenant)).await.map(drop)
    }

    pub async fn note(&self, tenant: &Tenant, case: &CaseId, id: &str) -> Result<Option<Note>> {
        let find = sql!(
            "SELECT body FROM notes WHERE tenant_id = $1 AND case_id = $2 AND note_id = $3",
            tenant,
            case,
            id
        );
        Ok(find.bodies(self.of(tenant)).await?.pop())
    }

    /// Oldest first, without those whose time to live has passed.
    pub async fn notes(
        &self,
        tenant: &Tenant,
        case: &CaseId,
        after: &str,
        limit: u32,
    ) -> Result<Vec<Note>> {
        let page = sql!(
            "SELECT body FROM notes WHERE tenant_id = $1 AND case_id = $2 AND note_id > $3
             AND expires_at > $4 ORDER BY note_id LIMIT $5",
            tenant,
            case,
            after,
            Utc::now(),
            limit
        );
        page.bodies(self.of(tenant)).await
    }
}
