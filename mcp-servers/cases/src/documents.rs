//! The tools for documents that did not arrive under a code.

use std::collections::HashSet;

use caseops_claims::{
    evidence,
    tools::{
        DOCUMENT_READ, DOCUMENT_RESOLVE, LIST_UNCLASSIFIED, OfDocument, OfPage, RESOLVE_ALIAS,
        Resolution, Unclassified, UnclassifiedDocuments,
    },
};
use caseops_guard::Permit;
use caseops_tool_kit::{About, Tool, ToolFailure};

use crate::{Cases, no_rulebook};

/// More than a rulebook may require, so every needed document is on the first page.
const PAGE: usize = 200;

pub(crate) struct ListUnclassified(pub Cases);

impl Tool for ListUnclassified {
    type Arguments = OfPage;
    type Output = UnclassifiedDocuments;

    fn about(&self) -> About {
        let description = "Lists a case's documents that have no code yet, 200 at a time.";
        About::reads(LIST_UNCLASSIFIED, DOCUMENT_READ, description)
    }

    async fn run(
        &self,
        permit: &Permit,
        page: OfPage,
    ) -> Result<UnclassifiedDocuments, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let all = &dossier.checklist.unclassified;
        let needed: HashSet<_> = dossier.checklist.resolved().iter().map(|(d, _)| &d.id).collect();
        let (first, rest): (Vec<_>, Vec<_>) = all.iter().partition(|(d, _)| needed.contains(&d.id));
        let shown = first.into_iter().chain(rest).skip(page.offset as usize).take(PAGE);
        let documents = shown.map(|(document, meaning)| Unclassified {
            document_id: document.id.clone(),
            source_label: meaning.as_ref().map(|meaning| meaning.label.clone()),
            needed: needed.contains(&document.id),
        });
        let total = all.len().try_into().unwrap_or(u32::MAX);
        Ok(UnclassifiedDocuments {
            case_id: dossier.case.id.clone(),
            documents: documents.collect(),
            total,
        })
    }
}

pub(crate) struct ResolveAlias(pub Cases);

impl Tool for ResolveAlias {
    type Arguments = OfDocument;
    type Output = Resolution;

    fn about(&self) -> About {
        let description =
            "Finds the required document that an unclassified document's label stands for.";
        About::reads(RESOLVE_ALIAS, DOCUMENT_RESOLVE, description)
    }

    async fn run(&self, permit: &Permit, asked: OfDocument) -> Result<Resolution, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let version = &dossier.rulebook().map_err(no_rulebook)?.version;
        let found = dossier.checklist.unclassified.iter().find(|(d, _)| d.id == asked.document_id);
        let meaning = found.and_then(|(_, meaning)| meaning.as_ref());
        Ok(Resolution {
            case_id: dossier.case.id.clone(),
            resolved: meaning.is_some(),
            source_label: meaning.map(|meaning| meaning.label.clone()),
            canonical_code: meaning.map(|meaning| meaning.code.clone()),
            rule_version: version.clone(),
            confidence: if meaning.is_some() { 1.0 } else { 0.0 },
            evidence_ref: evidence::document(&dossier.case.id, &asked.document_id),
            rule_ref: meaning.map(|meaning| evidence::alias(&meaning.label, version)),
            document_id: asked.document_id,
        })
    }

    fn evidence(resolution: &Resolution) -> Vec<String> {
        [&resolution.evidence_ref].into_iter().chain(&resolution.rule_ref).cloned().collect()
    }
}
