//! Files of a case, or of the whole tenant where no case is named.

use std::ops::Range;

use caseops_authority::{Digest, Tenant};
use caseops_claims::{CaseId, Document, DocumentId, Standing};
use caseops_context::Vetting;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::{
    Error, Result, Store, cases,
    sql::{damaged, json, sql},
};

/// All about a document but its contents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DocumentInfo {
    pub document_id: DocumentId,
    pub number: u32,
    pub name: String,
    pub label: String,
    /// False while the label is only an attachment's name, which is the sender's word.
    pub label_confirmed: bool,
    pub kind: String,
    /// Its place among the case's documents of this kind.
    pub number_of_kind: u32,
    pub sha256: Digest,
    pub bytes: usize,
    pub has_text: bool,
    pub vetting: Vetting,
    /// What the parser and the screen noticed.
    pub signals: Vec<String>,
    /// Why an attachment has no text.
    pub unreadable: Option<String>,
    pub attached_to: Option<DocumentId>,
    pub received_at: DateTime<Utc>,
    /// When a newer file of the same name replaced this piece of guidance.
    pub superseded_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DocumentText {
    pub text: String,
    /// Byte ranges that a person would not see.
    pub hidden: Vec<Range<usize>>,
    /// Byte ranges that made the screen reject it.
    pub suspicious: Vec<Range<usize>>,
}

/// A file that has been parsed and screened.
#[derive(Debug)]
pub struct NewDocument {
    pub name: String,
    pub label: String,
    pub label_confirmed: bool,
    pub kind: String,
    pub vetting: Vetting,
    pub signals: Vec<String>,
    pub unreadable: Option<String>,
    pub text: DocumentText,
    pub original: Vec<u8>,
}

/// What a handler decides about a document.
#[derive(Clone, Debug)]
pub enum DocumentChange {
    Vet(Vetting),
    /// Confirms the suggested label, or gives another.
    Label(Option<String>),
}

impl DocumentInfo {
    pub(crate) fn for_checklist(&self) -> Document {
        let standing = match (self.vetting.is_held_back(), self.label_confirmed) {
            (true, _) => Standing::HeldBack,
            (false, false) => Standing::Suggested,
            (false, true) => Standing::Counted,
        };
        let (id, label) = (self.document_id.clone(), self.label.clone());
        Document { id, label, standing, received_at: Some(self.received_at) }
    }
}

pub(crate) fn owner(case: Option<&CaseId>) -> &str {
    case.map_or("", CaseId::as_str)
}

impl Store {
    /// Stores a file and then its attachments, all or none. One that is already stored, with the
    /// same bytes and label, is left alone.
    pub async fn add_documents(
        &self,
        tenant: &Tenant,
        case: Option<&CaseId>,
        documents: Vec<NewDocument>,
        received_at: DateTime<Utc>,
    ) -> Result<Vec<DocumentInfo>> {
        let mut transaction = self.0.database.lock(tenant).await?;
        let on = &mut *transaction;
        if let Some(case) = case {
            self.refuse_erased(tenant, case, &mut *on).await?;
        }
        let mut stored: Vec<DocumentInfo> = Vec::new();
        for new in documents {
            let sha256 = Digest::of(&new.original);
            let twins = sql!(
                "SELECT body FROM documents WHERE tenant_id = $1 AND case_id = $2 AND content_hash = $3",
                tenant,
                owner(case),
                sha256
            );
            let twins: Vec<DocumentInfo> = twins.bodies(&mut *on).await?;
            let same = |old: &&DocumentInfo| {
                old.superseded_at.is_none()
                    && (!new.label_confirmed || (old.label_confirmed && old.label == new.label))
            };
            if let Some(old) = twins.iter().find(same) {
                stored.push(old.clone());
                continue;
            }
            // A new label must not lift a handler's quarantine of the same bytes.
            let quarantined = twins.iter().any(|old| old.vetting == Vetting::Quarantined);
            let (number, number_of_kind) = issue(tenant, case, &new, received_at, on).await?;
            let info = DocumentInfo {
                document_id: DocumentId::new(case, number),
                number,
                name: new.name,
                label: new.label,
                label_confirmed: new.label_confirmed,
                kind: new.kind,
                number_of_kind,
                sha256,
                bytes: new.original.len(),
                has_text: !new.text.text.trim().is_empty(),
                vetting: if quarantined { Vetting::Quarantined } else { new.vetting },
                signals: new.signals,
                unreadable: new.unreadable,
                attached_to: stored.first().map(|mail| mail.document_id.clone()),
                received_at,
                superseded_at: None,
            };
            write_info(tenant, case, &info, on).await?;
            let (id, body) = (&info.document_id, json(&new.text)?);
            sql!(
                "INSERT INTO document_contents VALUES ($1, $2, $3, $4, $5)",
                tenant,
                owner(case),
                id,
                body,
                new.original
            )
            .run(&mut *on)
            .await?;
            self.index(tenant, case, id, &new.text.text, on).await?;
            stored.push(info);
        }
        transaction.commit().await?;
        Ok(stored)
    }

    /// The document as it now is, or `None` if there is none.
    pub async fn change_document(
        &self,
        tenant: &Tenant,
        case: Option<&CaseId>,
        id: &DocumentId,
        change: DocumentChange,
    ) -> Result<Option<DocumentInfo>> {
        let mut transaction = self.0.database.lock(tenant).await?;
        let find = sql!(
            "SELECT body FROM documents WHERE tenant_id = $1 AND case_id = $2 AND document_id = $3",
            tenant,
            owner(case),
            id
        );
        let Some(old) = find.bodies::<DocumentInfo>(&mut *transaction).await?.pop() else {
            return Ok(None);
        };
        let info = match change {
            DocumentChange::Vet(vetting) => DocumentInfo { vetting, ..old.clone() },
            DocumentChange::Label(label) => {
                let label = label.unwrap_or_else(|| old.label.clone());
                DocumentInfo { label, label_confirmed: true, ..old.clone() }
            }
        };
        if info != old {
            write_info(tenant, case, &info, &mut transaction).await?;
            if let Some(case) = case {
                cases::advance(tenant, case, 0, &mut transaction).await?;
            }
            transaction.commit().await?;
        }
        Ok(Some(info))
    }

    /// In order of arrival, after the one with number `after`.
    pub async fn documents(
        &self,
        tenant: &Tenant,
        case: Option<&CaseId>,
        after: u32,
        limit: u32,
    ) -> Result<Vec<DocumentInfo>> {
        let page = sql!(
            "SELECT body FROM documents WHERE tenant_id = $1 AND case_id = $2 AND number > $3
             ORDER BY number LIMIT $4",
            tenant,
            owner(case),
            after,
            limit
        );
        page.bodies(self.of(tenant)).await
    }

    /// The files of a case whose very bytes another case of the tenant holds too.
    pub async fn documents_held_elsewhere(
        &self,
        tenant: &Tenant,
        case: &CaseId,
    ) -> Result<Vec<DocumentInfo>> {
        let shared = sql!(
            "SELECT body FROM documents own WHERE tenant_id = $1 AND case_id = $2 AND EXISTS
                (SELECT 1 FROM documents other WHERE other.tenant_id = $1
                 AND other.content_hash = own.content_hash AND other.case_id NOT IN ($2, ''))
             ORDER BY number",
            tenant,
            case
        );
        shared.bodies(self.of(tenant)).await
    }

    /// The tenant's held-back documents, after the one of this case and number.
    pub async fn held_back(
        &self,
        tenant: &Tenant,
        after: (String, u32),
        limit: u32,
    ) -> Result<Vec<(Option<CaseId>, DocumentInfo)>> {
        let page = sql!(
            "SELECT case_id, body FROM documents WHERE tenant_id = $1 AND held_back = 1
             AND (case_id, number) > ($2, $3) ORDER BY case_id, number LIMIT $4",
            tenant,
            after.0,
            after.1,
            limit
        );
        let rows = page.all(self.of(tenant)).await?;
        rows.iter().map(|row| Ok((row.parse(0).ok(), row.json(1)?))).collect()
    }

    pub async fn document(
        &self,
        tenant: &Tenant,
        case: Option<&CaseId>,
        id: &DocumentId,
    ) -> Result<Option<(DocumentInfo, DocumentText)>> {
        let find = sql!(
            "SELECT d.body, c.body FROM documents d JOIN document_contents c
             USING (tenant_id, case_id, document_id)
             WHERE tenant_id = $1 AND case_id = $2 AND document_id = $3",
            tenant,
            owner(case),
            id
        );
        find.first(self.of(tenant)).await?.map(|row| Ok((row.json(0)?, row.json(1)?))).transpose()
    }
}

/// A new document's number, and its number among those of its kind. For guidance, it also retires
/// the file of the same name.
async fn issue(
    tenant: &Tenant,
    case: Option<&CaseId>,
    new: &NewDocument,
    at: DateTime<Utc>,
    on: &mut AnyConnection,
) -> Result<(u32, u32)> {
    let number = match case {
        Some(case) => cases::advance(tenant, case, 1, on)
            .await?
            .ok_or_else(|| Error::Conflict(format!("there is no case {case}")))?,
        None => {
            let older = sql!(
                "SELECT body FROM documents WHERE tenant_id = $1 AND case_id = '' AND kind = $2 AND name = $3",
                tenant,
                &new.kind,
                &new.name
            );
            for old in older.bodies::<DocumentInfo>(&mut *on).await? {
                // An attachment's name is a sender's word, and retires nothing.
                if new.label_confirmed && old.superseded_at.is_none() && old.label == new.label {
                    write_info(tenant, None, &DocumentInfo { superseded_at: Some(at), ..old }, on)
                        .await?;
                }
            }
            let next = sql!(
                "UPDATE tenants SET knowledge_issued = knowledge_issued + 1 WHERE tenant_id = $1
                 RETURNING knowledge_issued",
                tenant
            );
            next.number(&mut *on).await?.try_into().map_err(damaged)?
        }
    };
    let of_kind = sql!(
        "SELECT COUNT(*) + 1 FROM documents WHERE tenant_id = $1 AND case_id = $2 AND kind = $3",
        tenant,
        owner(case),
        &new.kind
    );
    Ok((number, of_kind.number(on).await?.try_into().map_err(damaged)?))
}

async fn write_info(
    tenant: &Tenant,
    case: Option<&CaseId>,
    info: &DocumentInfo,
    on: &mut AnyConnection,
) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
         ON CONFLICT (tenant_id, case_id, document_id)
         DO UPDATE SET held_back = excluded.held_back, body = excluded.body",
        tenant,
        owner(case),
        &info.document_id,
        info.number,
        &info.kind,
        &info.name,
        info.sha256,
        info.vetting.is_held_back(),
        json(info)?
    );
    upsert.run(on).await.map(drop)
}
