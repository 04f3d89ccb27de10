//! Sends an approved letter: to the SMTP server if there is one, and else to the outbox folder.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use caseops_audit::Entry;
use caseops_authority::Class;
use caseops_release::{Known, Output, Released, Review, release};
use caseops_store::{ActionStatus, Proposal, Settlement};
use caseops_tool_kit::{Loan, LoanError, ToolFailure};
use chrono::Utc;
pub use lettre::message::Mailbox;
use lettre::{
    Message,
    message::header::ContentType,
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, TlsParameters},
        extension::ClientId,
    },
};
use percent_encoding::percent_decode_str;
use serde::Serialize;

use crate::{
    effect::{Ending, Job, done, refused},
    erase::remove_letters,
    letters::CLAIMANT,
};

/// For each of connecting and sending; together they are within the tools' time limit.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize)]
struct Outgoing {
    to: String,
    subject: String,
    body: String,
    #[serde(skip)]
    class: Class,
}

/// The text was redacted before the preview, and must leave exactly as it was approved.
impl Output for Outgoing {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(self.class);
    }
}

pub(crate) async fn send(job: &Job<'_>, proposal: &Proposal) -> Result<Ending, ToolFailure> {
    let message = compose(&job.office.sender, proposal, &released(job, proposal).await?)?;
    match job.office.broker.lend(job.permit) {
        Ok(server) => submit(server, &message).await,
        Err(LoanError::NotConfigured) => {
            let hash = job.office.store.tombstone(job.tenant(), job.case()).case_hash;
            let file =
                outbox(&job.office.data_dir).join(format!("{hash}-{}.eml", proposal.action_id));
            let written =
                tokio::task::spawn_blocking(move || write_whole(&file, &message.formatted()));
            written.await.map_err(ToolFailure::unexpected)?.map_err(ToolFailure::unexpected)?;
            let erased = job.office.store.check_not_erased(job.tenant(), job.case()).await;
            if let Err(caseops_store::Error::Conflict(why)) = erased {
                remove_letters(&job.office.data_dir, &hash).map_err(ToolFailure::unexpected)?;
                return Err(not_sent(why));
            }
            Ok(done("The letter is in the outbox folder."))
        }
        Err(other) => Err(not_sent(other)),
    }
}

async fn released(job: &Job<'_>, proposal: &Proposal) -> Result<Released<Outgoing>, ToolFailure> {
    let preview = proposal.preview.clone();
    let (Some(to), Some(subject), Some(body)) = (preview.recipient, preview.subject, preview.body)
    else {
        return Err(refused("the preview is not a letter"));
    };
    let ledger = job.office.store.releases(Entry {
        tenant_id: Some(job.tenant().clone()),
        run_id: Some(job.permit.authority().run()),
        subject: Some(proposal.action_id.into()),
        ..Entry::new("letter.release", Utc::now())
    });
    let letter = Outgoing { to, subject, body, class: preview.data_class };
    release(letter, CLAIMANT, &Known::default(), &ledger).await.map_err(not_sent)
}

/// The action's id is the Message-ID, by which a person can settle a send that is in doubt.
fn compose(
    sender: &Mailbox,
    proposal: &Proposal,
    letter: &Released<Outgoing>,
) -> Result<Message, ToolFailure> {
    Message::builder()
        .message_id(Some(format!("<{}@{}>", proposal.action_id, sender.email.domain())))
        .from(sender.clone())
        .to(Mailbox::new(None, letter.to.parse().map_err(not_sent)?))
        .subject(&letter.subject)
        .header(ContentType::TEXT_PLAIN)
        .body(letter.body.clone())
        .map_err(not_sent)
}

/// Never retries. Once the server may have the message, only its own refusal proves that it does not.
async fn submit(server: Loan<'_>, message: &Message) -> Result<Ending, ToolFailure> {
    let (url, ip) = (server.url().map_err(not_sent)?, server.address().await.map_err(not_sent)?);
    let connected = tokio::time::timeout(PATIENCE, connect(url, ip)).await;
    let mut connection = connected.map_err(not_sent)?.map_err(|error| {
        tracing::warn!(%error, "the SMTP server cannot be used");
        not_sent("the SMTP server cannot be used")
    })?;
    match tokio::time::timeout(PATIENCE, connection.send(message.envelope(), &message.formatted()))
        .await
    {
        Ok(Ok(_)) => {
            // The letter is sent, however the goodbye goes.
            let _ = tokio::time::timeout(Duration::from_secs(1), connection.quit()).await;
            Ok(done("The SMTP server accepted the letter."))
        }
        // The server's words may repeat the address, so only its code is kept.
        Ok(Err(error)) if let Some(code) = error.status() => {
            Err(not_sent(format!("the SMTP server refused it with code {code}")))
        }
        _ => {
            let why = "The SMTP server did not answer. Look in its log for the action's id.";
            Ok((ActionStatus::OutcomeUnknown, Settlement::because(why)))
        }
    }
}

/// `smtps` is TLS from the start, and `smtp` requires STARTTLS, except on loopback or with `?tls=none`.
async fn connect(url: &url::Url, ip: std::net::IpAddr) -> Result<AsyncSmtpConnection, smtp::Error> {
    let hello = ClientId::default();
    let tls =
        || TlsParameters::new(url.host_str().unwrap_or_default().trim_matches(['[', ']']).into());
    let wrapped = url.scheme() == "smtps";
    let address = (ip, url.port().unwrap_or(if wrapped { 465 } else { 587 }));
    let from_start = wrapped.then(tls).transpose()?;
    let mut connection =
        AsyncSmtpConnection::connect_tokio1(address, None, &hello, from_start, None).await?;
    let plain = url.query() == Some("tls=none") || (ip.is_loopback() && url.query().is_none());
    if !wrapped && !plain {
        connection.starttls(tls()?, &hello).await?;
    }
    if let Some(password) = url.password() {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = Credentials::new(decoded(url.username()), decoded(password));
        connection.auth(DEFAULT_MECHANISMS, &credentials).await?;
    }
    Ok(connection)
}

fn not_sent(why: impl ToString) -> ToolFailure {
    ToolFailure::because("LETTER_NOT_SENT", why.to_string())
}

/// A letter's name starts with its case's keyed hash, by which erasure finds it.
pub(crate) fn outbox(data_dir: &Path) -> PathBuf {
    data_dir.join("outbox")
}

/// The file appears whole and flushed, readable by its owner only, or not at all.
pub(crate) fn write_whole(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let (folder, name) = (file.parent().unwrap_or(file), file.file_stem().unwrap_or_default());
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().prefix(name).suffix(".part").tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}
