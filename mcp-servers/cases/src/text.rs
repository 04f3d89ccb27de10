//! The tools by which a model gets to read a case's files.

use caseops_authority::Class;
use caseops_claims::{
    DocumentId, Facts, Standing, evidence,
    tools::{
        ClaimFacts, DOCUMENT_TEXT, DocumentPage, LIST_READABLE, OfPage, OfText, READ_DOCUMENT,
        ReadableDocuments, Requirement,
    },
};
use caseops_guard::Permit;
use caseops_release::{Channel, Reader, check_text};
use caseops_tool_kit::{About, Tool, ToolFailure};

use crate::{Cases, no_rulebook};

const LIST_PAGE: usize = 200;
/// In characters.
const TEXT_PAGE: usize = 12_000;
const AGENT: Reader =
    Reader { clearance: Class::Confidential, channel: Channel::Internal, personal: false };

pub(crate) struct ListReadable(pub Cases);

impl Tool for ListReadable {
    type Arguments = OfPage;
    type Output = ReadableDocuments;

    fn about(&self) -> About {
        let description = "Lists a case's files whose text can be read, 200 at a time.";
        About::reads(LIST_READABLE, DOCUMENT_TEXT, description)
    }

    async fn run(&self, permit: &Permit, page: OfPage) -> Result<ReadableDocuments, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let case = &dossier.case.id;
        let files = self.0.store.documents(permit.tenant(), Some(case), 0, u32::MAX).await;
        let mut files = files.map_err(ToolFailure::unexpected)?;
        files.retain(|file| file.has_text && !file.vetting.is_held_back());
        let total = files.len().try_into().unwrap_or(u32::MAX);
        let shown = files.into_iter().rev().skip(page.offset as usize).take(LIST_PAGE);
        Ok(ReadableDocuments {
            case_id: case.clone(),
            document_ids: shown.map(|file| file.document_id).collect(),
            total,
            evidence_ref: evidence::case(case, dossier.version),
        })
    }

    fn evidence(list: &ReadableDocuments) -> Vec<String> {
        vec![list.evidence_ref.clone()]
    }
}

pub(crate) struct ReadDocument(pub Cases);

impl Tool for ReadDocument {
    type Arguments = OfText;
    type Output = DocumentPage;

    fn about(&self) -> About {
        let description =
            "Reads a page of a file's text, and the claim's facts to compare it with.";
        About::reads(READ_DOCUMENT, DOCUMENT_TEXT, description)
    }

    async fn run(&self, permit: &Permit, asked: OfText) -> Result<DocumentPage, ToolFailure> {
        let dossier = self.0.open(permit).await?;
        let (store, tenant, case) = (&self.0.store, permit.tenant(), &dossier.case.id);
        let (file, claimant) = tokio::try_join!(
            store.document(tenant, Some(case), &asked.document_id),
            store.claimant(tenant, case)
        )
        .map_err(ToolFailure::unexpected)?;
        let (info, contents) = file.ok_or_else(|| ToolFailure::code("DOCUMENT_HAS_NO_TEXT"))?;
        if info.vetting.is_held_back() {
            return Err(ToolFailure::code("DOCUMENT_HELD_BACK"));
        }
        // The whole text at once, since a page's edge could cut a phone number in two.
        let known = caseops_store::known(&claimant);
        let text = check_text(&contents.text, AGENT.clearance, AGENT, &known).text;
        let text = text.ok_or_else(|| ToolFailure::code("DOCUMENT_BLOCKED"))?;
        let mut rest = text.chars().skip(asked.offset as usize);

        let rulebook = dossier.rulebook().map_err(no_rulebook)?;
        let is_this = |id: &DocumentId| *id == asked.document_id;
        let counts =
            dossier.documents.iter().any(|d| is_this(&d.id) && d.standing == Standing::Counted);
        let mut unclassified = dossier.checklist.unclassified.iter();
        let Facts { amount, currency, incident_date, .. } = dossier.case.facts.clone();
        Ok(DocumentPage {
            case_id: case.clone(),
            text: rest.by_ref().take(TEXT_PAGE).collect(),
            next_offset: rest.next().map(|_| asked.offset.saturating_add(TEXT_PAGE as u32)),
            labelled: counts
                && !unclassified.any(|(d, meaning)| is_this(&d.id) && meaning.is_none()),
            kinds: rulebook.required_documents.iter().map(Requirement::from).collect(),
            facts: ClaimFacts {
                amount,
                currency: currency.or_else(|| Some(rulebook.currency.clone())),
                incident_date,
                claimant: claimant.name.map(|_| "[NAME]".into()),
            },
            evidence_ref: evidence::document(case, &asked.document_id),
            document_id: asked.document_id,
        })
    }

    fn evidence(page: &DocumentPage) -> Vec<String> {
        vec![page.evidence_ref.clone()]
    }
}
