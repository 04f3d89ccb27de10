//! The two letters. The recipient always comes from the case.

use caseops_audit::SecurityEvent;
use caseops_authority::{Class, Risk};
use caseops_claims::{
    CaseId, Claimant, Letter, evidence,
    tools::{LETTER_REQUEST, LETTER_WRITE, REQUEST_DOCUMENTS, SEND_LETTER},
};
use caseops_release::{Channel, Known, Reader, check_text, encode, find_secret};
use caseops_store::{Preview, Proposal};
use caseops_tool_kit::{About, ToolFailure};
use caseops_words::Language;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    effect::{Effect, Ending, Job, failure, refused},
    mail,
};

pub(crate) const CLAIMANT: Reader =
    Reader { clearance: Class::Confidential, channel: Channel::External, personal: true };

pub(crate) struct RequestDocuments;

impl RequestDocuments {
    pub fn about() -> About {
        let description =
            "Proposes a standard letter that asks the claimant for every missing document.";
        About {
            name: REQUEST_DOCUMENTS,
            version: "1.0",
            description,
            scope: LETTER_REQUEST,
            risk: Risk::R2,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Request {
    case_id: CaseId,
    #[serde(default)]
    language: Language,
}

impl Effect for RequestDocuments {
    type Arguments = Request;

    async fn preview(&self, job: &Job<'_>, asked: &Request) -> Result<Preview, ToolFailure> {
        let not_in_force = |error: caseops_claims::NotInForce| refused(error.to_string());
        let rulebook = job.dossier.rulebook().map_err(not_in_force)?;
        let missing = job.dossier.missing().map_err(not_in_force)?;
        if missing.is_empty() {
            return Err(refused("the case lacks no document"));
        }
        let (recipient, Claimant { name, .. }) = recipient(job).await?;
        let letter =
            Letter::request(job.case(), name.as_deref(), rulebook, &missing, asked.language);
        let mut preview = addressed(job, recipient, letter);
        preview.evidence_refs.push(evidence::policy(rulebook));
        Ok(preview)
    }

    async fn perform(
        &self,
        job: &Job<'_>,
        _: Request,
        proposal: &Proposal,
    ) -> Result<Ending, ToolFailure> {
        mail::send(job, proposal).await
    }
}

pub(crate) struct SendLetter;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct OwnLetter {
    case_id: CaseId,
    #[schemars(length(min = 1, max = 200), pattern(r"\S"))]
    subject: String,
    #[schemars(length(min = 1, max = 20000), pattern(r"\S"))]
    body: String,
}

impl SendLetter {
    pub fn about() -> About {
        let description = "Proposes a letter in your own words to the case's claimant.";
        About {
            name: SEND_LETTER,
            version: "1.0",
            description,
            scope: LETTER_WRITE,
            risk: Risk::R2,
        }
    }
}

impl Effect for SendLetter {
    type Arguments = OwnLetter;

    /// The approver sees the text as it would leave, after OutputGuard.
    async fn preview(&self, job: &Job<'_>, own: &OwnLetter) -> Result<Preview, ToolFailure> {
        let (to, claimant) = recipient(job).await?;
        let office =
            [job.office.sender.email.to_string()].into_iter().chain(job.office.contacts.clone());
        let contacts: Vec<_> = office.chain([to.clone()]).chain(claimant.phone).collect();
        let outgoing = async |text: &str| match find_secret(text) {
            None => Ok(redacted(text, &contacts)),
            Some(secret) => Err(job
                .alarm(SecurityEvent::BlockedRelease, ToolFailure::code(&secret.to_string()))
                .await),
        };
        let letter =
            Letter { subject: outgoing(&own.subject).await?, body: outgoing(&own.body).await? };
        Ok(Preview { proposers_words: true, ..addressed(job, to, letter) })
    }

    async fn perform(
        &self,
        job: &Job<'_>,
        _: OwnLetter,
        proposal: &Proposal,
    ) -> Result<Ending, ToolFailure> {
        mail::send(job, proposal).await
    }
}

/// Without anyone's personal data but the `contacts`, which are the sender's and the recipient's own.
fn redacted(text: &str, contacts: &[String]) -> String {
    match contacts.split_first() {
        Some((own, others)) if own.trim().is_empty() => redacted(text, others),
        Some((own, others)) => {
            Vec::from_iter(text.split(own).map(|part| redacted(part, others))).join(own)
        }
        None => check_text(text, Class::Confidential, CLAIMANT, &Known::default())
            .text
            .unwrap_or_default(),
    }
}

async fn recipient(job: &Job<'_>) -> Result<(String, Claimant), ToolFailure> {
    let claimant = job.office.store.claimant(job.tenant(), job.case()).await.map_err(failure)?;
    match claimant.email.as_deref().map(str::parse::<lettre::Address>) {
        Some(Ok(address)) => Ok((address.to_string(), claimant)),
        Some(Err(_)) => Err(refused("the case's claimant_email is not one valid address")),
        None => Err(refused("the case has no claimant_email")),
    }
}

fn addressed(job: &Job<'_>, recipient: String, letter: Letter) -> Preview {
    Preview {
        recipient: Some(recipient),
        subject: Some(encode::mail_header(&letter.subject).into()),
        // So that no character can make the approver read another text than leaves.
        body: Some(encode::terminal(&letter.body).into()),
        ..job.preview(format!("Send a letter to the claimant of case {}", job.case()))
    }
}
