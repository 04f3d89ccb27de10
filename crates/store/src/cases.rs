//! Reading cases.

use std::sync::Arc;

use caseops_authority::{Digest, Tenant};
use caseops_claims::{Case, CaseId, Dossier, Rulebook, RulebookId};
use quick_cache::sync::Cache;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;
use tracing::Instrument;

use crate::{
    DocumentInfo, QueueState, Result, Store,
    connect::db_span,
    queue,
    sql::{damaged, sql},
};

/// Each key holds every version and count that its entry depends on, so none can go stale.
pub(crate) struct Caches {
    dossiers: Cache<(Tenant, CaseId, u32, u32, bool), Arc<Dossier>>,
    rulebooks: Cache<(Tenant, RulebookId, u32), Arc<[Rulebook]>>,
}

impl Default for Caches {
    fn default() -> Self {
        Self { dossiers: Cache::new(256), rulebooks: Cache::new(256) }
    }
}

/// A case in a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseLine {
    pub case_id: CaseId,
    pub version: u32,
    pub rulebook_id: RulebookId,
    pub erased: bool,
}

impl Store {
    /// The current version of a case.
    pub async fn dossier(&self, tenant: &Tenant, id: &CaseId) -> Result<Option<Arc<Dossier>>> {
        let current = sql!(
            "SELECT version, body, digest, documents_issued, approved, (SELECT COUNT(*) FROM rulebooks r
                WHERE r.tenant_id = c.tenant_id AND r.rulebook_id = c.rulebook_id),
                (SELECT knowledge_issued FROM tenants t WHERE t.tenant_id = c.tenant_id)
             FROM cases c WHERE tenant_id = $1 AND case_id = $2",
            tenant,
            id
        );
        let found = current.first(self.of(tenant)).instrument(db_span!(self, "SELECT cases"));
        let Some(row) = found.await? else { return Ok(None) };
        let (version, books, caches) = (row.count(0)?, row.count(5)?, &self.0.cases);
        let has_runbooks = row.int(6)? > 0;
        let load = async {
            let (case, digest): (Case, _) = (row.json(1)?, row.parse(2)?);
            if Digest::of(row.text(1)?) != digest || case.id != *id {
                return Err(damaged("a case does not match its hash"));
            }
            let mut files = Vec::new();
            if row.int(3)? > case.listed.len() as i64 {
                let all = self.documents(tenant, Some(id), 0, u32::MAX).await?;
                files.extend(all.iter().map(DocumentInfo::for_checklist));
            }
            let key = (tenant.clone(), case.rulebook.clone(), books);
            let read = async { self.rulebooks(tenant, Some(&key.1)).await.map(Arc::from) };
            let rulebooks = caches.rulebooks.get_or_insert_async(&key, read).await?;
            let approved = Some(row.text(4)?).filter(|amount| !amount.is_empty());
            let searchable = has_runbooks || !files.is_empty();
            let dossier = Dossier::new(case, version, digest, files, rulebooks, approved);
            Ok(Arc::new(Dossier { searchable, ..dossier }))
        };
        let key = (tenant.clone(), id.clone(), version, books, has_runbooks);
        caches.dossiers.get_or_insert_async(&key, load).await.map(Some)
    }

    pub async fn has_case(&self, tenant: &Tenant, id: &CaseId) -> Result<bool> {
        let count =
            sql!("SELECT COUNT(*) FROM cases WHERE tenant_id = $1 AND case_id = $2", tenant, id);
        Ok(count.number(self.of(tenant)).await? > 0)
    }

    pub async fn cases(&self, tenant: &Tenant, after: &str, limit: u32) -> Result<Vec<CaseLine>> {
        let page = sql!(
            "SELECT case_id, version, rulebook_id, body FROM cases WHERE tenant_id = $1 AND case_id > $2
             ORDER BY case_id LIMIT $3",
            tenant,
            after,
            limit
        );
        let line = |row: crate::sql::Row| {
            Ok(CaseLine {
                case_id: row.parse(0)?,
                version: row.count(1)?,
                rulebook_id: row.parse(2)?,
                // A damaged case is still listed, and says so when it is read.
                erased: row.json::<Case>(3).is_ok_and(|case| case.erased),
            })
        };
        page.all(self.of(tenant)).await?.into_iter().map(line).collect()
    }
}

/// Makes a new version of a case whose documents or status changed, and issues document numbers.
/// Gives the last number issued, or `None` if there is no such case.
pub(crate) async fn advance(
    tenant: &Tenant,
    id: &CaseId,
    documents: u32,
    on: &mut AnyConnection,
) -> Result<Option<u32>> {
    let update = sql!(
        "UPDATE cases SET version = version + 1, documents_issued = documents_issued + $3
         WHERE tenant_id = $1 AND case_id = $2 RETURNING documents_issued, version",
        tenant,
        id,
        documents
    );
    let Some(row) = update.first(&mut *on).await? else { return Ok(None) };
    queue::reset(tenant, id, row.count(1)?, QueueState::NotInvestigated, on).await?;
    row.count(0).map(Some)
}
