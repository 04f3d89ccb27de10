//! Cases, documents and runs.

use anyhow::Result;
use caseops_claims::{CaseId, DocumentId};
use caseops_store::Unfinished;
use serde_json::json;
use uuid::Uuid;

use super::Session;
use crate::client::{Route, route};

pub(super) const DOCUMENT_COLUMNS: &[&str] =
    &["document_id", "name", "label", "label_confirmed", "kind", "has_text", "vetting", "signals"];
pub(super) const DECISION_COLUMNS: &[&str] =
    &["at", "signers", "tool_name", "effect", "reason_codes"];

#[derive(clap::Subcommand)]
pub(crate) enum Cases {
    /// List every case, with its version and rulebook
    List,
    /// Show a case's facts and documents
    Show { case: CaseId },
    /// List a case's notes
    Notes { case: CaseId },
}

impl Cases {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List => {
                session.list(route!["cases"], None, &["case_id", "version", "rulebook_id"]).await
            }
            Self::Show { case } => session.get(route!["cases", case]).await,
            Self::Notes { case } => {
                session
                    .list(
                        route!["cases", case, "notes"],
                        None,
                        &["note_id", "created_at", "author", "text"],
                    )
                    .await
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Documents {
    /// List a case's files, or without --case the runbooks
    List {
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        /// List instead every file of the tenant that is held back
        #[arg(long, conflicts_with = "case")]
        held_back: bool,
    },
    /// Read a file's text, with what was hidden and what was suspicious
    Show(Document),
    /// Let in a file that was held back
    Release(Document),
    /// Shut a file out
    Quarantine(Document),
    /// Confirm an attachment's suggested label, or give it another
    Label {
        #[command(flatten)]
        document: Document,
        label: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Document {
    /// Leave it out for a runbook
    #[arg(long, value_name = "ID")]
    case: Option<CaseId>,
    document: DocumentId,
}

fn folder(case: Option<CaseId>) -> Route {
    case.map_or(route!["knowledge"], |case| route!["cases", case, "documents"])
}

impl Documents {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (Document { case, document }, review) = match self {
            Self::List { held_back: true, .. } => {
                return session
                    .list(
                        route!["held-back"],
                        None,
                        &["case_id", "document_id", "kind", "vetting", "signals"],
                    )
                    .await;
            }
            Self::List { case, .. } => {
                return session.list(folder(case), None, DOCUMENT_COLUMNS).await;
            }
            Self::Show(Document { case, document }) => {
                return session.get(folder(case).and(&document)).await;
            }
            Self::Release(document) => (document, json!({ "decision": "release" })),
            Self::Quarantine(document) => (document, json!({ "decision": "quarantine" })),
            Self::Label { document, label } => {
                (document, json!({ "decision": "label", "label": label }))
            }
        };
        session.post(folder(case).and(&document).and("reviews"), review).await
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Runs {
    /// Newest first
    List {
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        /// queued, running or set_aside
        #[arg(long, value_parser = super::choice::<Unfinished>)]
        status: Option<Unfinished>,
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// Print a run's result, or how it stands
    Show { run: Uuid },
    /// End a run that has no result
    Cancel { run: Uuid },
    /// Queue a run that was set aside
    Retry { run: Uuid },
    /// List ToolGuard's decisions in a run
    Decisions { run: Uuid },
    /// Say how a system run went: its first failure, its cost, and what to do
    Assess { run: Uuid },
}

impl Runs {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List { case, status, limit } => {
                let columns = ["run_id", "kind", "case_id", "status", "created_at", "failure"];
                let runs = route!["runs"].with("case_id", case).with("status", status);
                session.list(runs, Some(limit), &columns).await
            }
            Self::Cancel { run } => {
                session.post(route!["runs", run, "cancellations"], json!({})).await
            }
            Self::Retry { run } => session.post(route!["runs", run, "retries"], json!({})).await,
            Self::Show { run } => session.get(route!["runs", run]).await,
            Self::Assess { run } => {
                session.post(route!["system-runs", run, "operational-assessments"], json!({})).await
            }
            Self::Decisions { run } => {
                session.list(route!["runs", run, "decisions"], None, DECISION_COLUMNS).await
            }
        }
    }
}
