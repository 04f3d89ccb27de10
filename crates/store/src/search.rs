//! Full-text search by each database's own engine.
//!
//! A term is stored as a keyed hash of the word and its case. So the index holds no readable word,
//! and a search touches only its own case's postings however large the tenant is.

use std::collections::{BTreeSet, HashMap};

use caseops_authority::{Digest, Tenant};
use caseops_claims::{CaseId, DocumentId};
use caseops_context::text;
use sqlx::AnyConnection;
use tracing::Instrument;
use uuid::Uuid;

use crate::{
    DocumentInfo, Result, Store,
    connect::db_span,
    documents::owner,
    sql::{Insert, Row, cells, sql},
};

const PASSAGES: Insert = Insert("INSERT INTO passages", "");
const INDEX: Insert = Insert("INSERT INTO passage_index (passage_id, terms)", "");
/// No word is empty, so this term marks every passage of a case, for erasure.
const EVERY: &str = "";

/// Part of a document's text.
#[derive(Clone, Debug)]
pub struct Passage {
    pub tenant: Tenant,
    pub case: Option<CaseId>,
    pub document: DocumentInfo,
    pub ordinal: u32,
    pub content: String,
    pub stored_hash: Digest,
}

macro_rules! select_passages {
    ($($rest:literal),+) => {
        concat!("SELECT p.tenant_id, p.case_id, d.body, p.ordinal, p.content, p.content_hash ", $($rest),+)
    };
}

/// `CROSS JOIN` keeps SQLite from starting at the tenant's documents instead of at the matches.
macro_rules! matching {
    ($matches:literal) => {
        select_passages!(
            "FROM (",
            $matches,
            ") m CROSS JOIN passages p CROSS JOIN documents d
             WHERE p.passage_id = m.passage_id AND p.tenant_id || '' = $1 AND d.tenant_id = p.tenant_id
             AND d.case_id = p.case_id AND d.document_id = p.document_id ORDER BY m.score, m.passage_id"
        )
    };
}

impl Passage {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            tenant: row.parse(0)?,
            case: if row.text(1)?.is_empty() { None } else { Some(row.parse(1)?) },
            document: row.json(2)?,
            ordinal: row.count(3)?,
            content: row.text(4)?,
            stored_hash: row.parse(5)?,
        })
    }
}

impl Store {
    /// The best passages of this case and of the tenant's guidance that hold any of the terms.
    pub async fn search(
        &self,
        tenant: &Tenant,
        case: &CaseId,
        terms: &BTreeSet<String>,
        limit: u32,
    ) -> Result<Vec<Passage>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let both = |term: &String| [Some(case), None].map(|of| self.term(tenant, of, term));
        let hashed: Vec<_> = terms.iter().flat_map(both).collect();
        let (text, any) = if self.0.database.is_postgres() {
            let text = matching!(
                "SELECT passage_id, -ts_rank(vector, CAST($2 AS tsquery)) AS score FROM passage_index
                 WHERE vector @@ CAST($2 AS tsquery) ORDER BY score, passage_id LIMIT $3"
            );
            (text, " | ")
        } else {
            let text = matching!(
                "SELECT passage_id, rank AS score FROM passage_index WHERE terms MATCH $2
                 ORDER BY rank LIMIT $3"
            );
            (text, " OR ")
        };
        let found = sql!(text, tenant, hashed.join(any), limit).all(self.of(tenant));
        found
            .instrument(db_span!(self, "SELECT passages"))
            .await?
            .iter()
            .map(Passage::read)
            .collect()
    }

    /// The first passage of each of a case's held-back documents, so that a trace shows them.
    pub async fn held_passages(
        &self,
        tenant: &Tenant,
        case: &CaseId,
        limit: u32,
    ) -> Result<Vec<Passage>> {
        let text = select_passages!(
            "FROM documents d CROSS JOIN passages p
             WHERE d.tenant_id = $1 AND d.case_id = $2 AND d.held_back = 1 AND p.tenant_id = d.tenant_id
             AND p.case_id = d.case_id AND p.document_id = d.document_id AND p.ordinal = 1
             ORDER BY d.number LIMIT $3"
        );
        sql!(text, tenant, case, limit)
            .all(self.of(tenant))
            .await?
            .iter()
            .map(Passage::read)
            .collect()
    }

    pub(crate) async fn index(
        &self,
        tenant: &Tenant,
        case: Option<&CaseId>,
        document: &DocumentId,
        whole: &str,
        on: &mut AnyConnection,
    ) -> Result<()> {
        let mut hashes = HashMap::new();
        for (batch, part) in (0u32..).zip(text::passages(whole).chunks(1000)) {
            let (mut passages, mut index) = (Vec::new(), Vec::new());
            for (ordinal, content) in (batch * 1000 + 1..).zip(part) {
                let mut terms = self.term(tenant, case, EVERY);
                for term in text::terms(content) {
                    terms.push(' ');
                    terms +=
                        hashes.entry(term).or_insert_with_key(|term| self.term(tenant, case, term));
                }
                let (id, hash) = (Uuid::now_v7(), Digest::of(content));
                passages.push(cells![id, tenant, owner(case), document, ordinal, *content, hash]);
                index.push(cells![id, terms]);
            }
            PASSAGES.rows(passages, on).await?;
            INDEX.rows(index, on).await?;
        }
        Ok(())
    }

    pub(crate) async fn unindex(
        &self,
        tenant: &Tenant,
        case: &CaseId,
        on: &mut AnyConnection,
    ) -> Result<u64> {
        let text = match self.0.database.is_postgres() {
            true => "DELETE FROM passage_index WHERE vector @@ CAST($1 AS tsquery)",
            false => "DELETE FROM passage_index WHERE terms MATCH $1",
        };
        sql!(text, self.term(tenant, Some(case), EVERY)).run(on).await
    }

    /// A letter and hex digits, which neither engine splits or reads as an operator.
    fn term(&self, tenant: &Tenant, case: Option<&CaseId>, word: &str) -> String {
        let hash = self.0.pseudonyms.of(tenant, format!("term\0{}\0{word}", owner(case)));
        format!("t{hash:.15}")
    }
}
