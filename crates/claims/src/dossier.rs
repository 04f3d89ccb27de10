use std::sync::Arc;

use caseops_authority::Digest;
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Case, Checklist, Code, Document, Rulebook, RulebookId};

/// One version of a case, with all that is needed to judge it and no personal data.
#[derive(Debug)]
pub struct Dossier {
    pub case: Case,
    pub version: u32,
    /// The hash of the stored case.
    pub digest: Digest,
    /// Those that its row lists, then those that were imported as files.
    pub documents: Vec<Document>,
    /// Every version of its rulebook, oldest import first.
    pub rulebooks: Arc<[Rulebook]>,
    /// The amount for which people approved the claim.
    pub approved: Option<String>,
    /// Empty when no version is in force.
    pub checklist: Checklist,
    /// False when neither the case nor its tenant has ever had a file.
    pub searchable: bool,
}

/// Why no rulebook governs a case.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NotInForce {
    #[error("no version of rulebook {rulebook} is in force on {day}, when the case was filed")]
    NoVersion { rulebook: RulebookId, day: NaiveDate },
    #[error("the case was erased, and can no longer be judged")]
    Erased,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    /// A required document has not arrived under its own code.
    WaitingForDocuments,
    UnderReview,
    Approved,
}

impl Dossier {
    pub fn new(
        case: Case,
        version: u32,
        digest: Digest,
        files: Vec<Document>,
        rulebooks: Arc<[Rulebook]>,
        approved: Option<String>,
    ) -> Self {
        let documents: Vec<_> = case.listed.iter().cloned().chain(files).collect();
        let checklist = Rulebook::in_force(&rulebooks, case.submitted_at.date_naive())
            .map(|rulebook| Checklist::new(rulebook, &case.facts, &documents))
            .unwrap_or_default();
        Self { case, version, digest, documents, rulebooks, approved, checklist, searchable: true }
    }

    /// Changes whenever the case or its rulebook does, and with them perhaps the verdict.
    pub fn edition(&self) -> String {
        format!("{}.{}", self.version, self.rulebooks.len())
    }

    /// The version that governs this case.
    pub fn rulebook(&self) -> Result<&Rulebook, NotInForce> {
        if self.case.erased {
            return Err(NotInForce::Erased);
        }
        let day = self.case.submitted_at.date_naive();
        Rulebook::in_force(&self.rulebooks, day)
            .ok_or_else(|| NotInForce::NoVersion { rulebook: self.case.rulebook.clone(), day })
    }

    pub fn required(&self) -> Result<Vec<Code>, NotInForce> {
        Ok(self.rulebook()?.required_documents.iter().map(|d| d.code.clone()).collect())
    }

    /// The required documents that it holds under no code, name or alias.
    pub fn missing(&self) -> Result<Vec<Code>, NotInForce> {
        let resolved = self.checklist.resolved();
        let held = resolved.iter().map(|(_, meaning)| &meaning.code);
        Ok(Checklist::missing(&self.required()?, held.chain(&self.checklist.received)))
    }

    pub fn status(&self) -> Result<CaseStatus, NotInForce> {
        let complete = Checklist::missing(&self.required()?, &self.checklist.received).is_empty();
        Ok(match (&self.approved, complete) {
            (Some(_), _) => CaseStatus::Approved,
            (None, true) => CaseStatus::UnderReview,
            (None, false) => CaseStatus::WaitingForDocuments,
        })
    }
}
