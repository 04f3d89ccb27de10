use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use caseops_claims::{CaseId, RulebookId};
use caseops_intake::{
    document,
    table::{self, DateOrder, DecimalMark},
};
use chrono::{DateTime, Utc};

use super::{Session, browse, read_file};
use crate::{
    client::{Route, items, route, text},
    print::{Rows, cell, note},
};

#[derive(clap::Subcommand)]
pub(crate) enum Import {
    /// Add a rulebook version. A stored version never changes
    Rulebook { file: PathBuf },
    /// Import a CSV, TSV, xlsx, JSON or JSON Lines table: all rows or none
    #[command(after_help = "Example:
  caseops import cases claims.xlsx --rulebook motor --map case_id=\"Claim No\" --date-order dmy")]
    Cases {
        file: PathBuf,
        #[arg(long, value_name = "ID")]
        rulebook: RulebookId,
        /// Read a field from a column of another name
        #[arg(long, value_name = "FIELD=COLUMN", value_parser = mapping)]
        map: Vec<String>,
        /// How to read a date such as 01/02/2026, where its column leaves that open
        #[arg(long, value_name = "dmy|mdy")]
        date_order: Option<DateOrder>,
        /// How to read a number such as 1,234, where its column leaves that open
        #[arg(long, value_name = "point|comma")]
        decimal_mark: Option<DecimalMark>,
        /// The sheet of a workbook
        #[arg(long, value_name = "NAME")]
        sheet: Option<String>,
    },
    /// Add mail, PDF, DOCX, HTML, Markdown, text or images to a case
    Documents {
        #[arg(long, value_name = "ID")]
        case: CaseId,
        /// What the document is [default: the file's name without its extension]
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
        /// When it arrived, such as 2026-07-20T10:00:00Z [default: now]
        #[arg(long, value_name = "TIME")]
        received_at: Option<DateTime<Utc>>,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Add runbooks and guidance for the whole tenant. A file replaces an earlier one of its name
    Knowledge {
        /// Since when it holds, such as 2026-07-20T10:00:00Z [default: now]
        #[arg(long, value_name = "TIME")]
        received_at: Option<DateTime<Utc>>,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
}

impl Import {
    pub async fn run(self, session: &Session) -> Result<()> {
        let since = |route: Route, at: Option<DateTime<Utc>>| {
            route.with("received_at", at.map(|at| at.to_rfc3339()))
        };
        match self {
            Self::Rulebook { file } => {
                let (name, bytes) = read_file(&file, 1 << 20)?;
                let added =
                    session.client().await?.upload(route!["imports", "rulebooks"], bytes).await;
                session.show(&added.context(name)?)
            }
            Self::Cases { file, rulebook, map, date_order, decimal_mark, sheet } => {
                let (name, bytes) = read_file(&file, table::MAX_BYTES)?;
                let route = route!["imports", "cases"]
                    .with("file_name", [name])
                    .with("rulebook", [rulebook])
                    .with("map", map)
                    .with("date_order", date_order)
                    .with("decimal_mark", decimal_mark)
                    .with("sheet", sheet);
                let mut imported = session.client().await?.upload(route, bytes).await?;
                items(&imported, "/warnings")
                    .iter()
                    .for_each(|warning| note!("warning: {}", cell(warning, "")));
                imported.as_object_mut().map(|fields| fields.shift_remove("warnings"));
                session.show(&imported)
            }
            Self::Documents { case, label, received_at, files } => {
                upload(
                    session,
                    since(route!["cases", case, "documents"].with("label", label), received_at),
                    &files,
                )
                .await
            }
            Self::Knowledge { received_at, files } => {
                upload(session, since(route!["knowledge"], received_at), &files).await
            }
        }
    }
}

/// One bad file does not stop the others.
async fn upload(session: &Session, route: Route, files: &[PathBuf]) -> Result<()> {
    let client = session.client().await?;
    let (mut rows, mut failed) = (Rows::new(session.format(), browse::DOCUMENT_COLUMNS)?, 0);
    for file in files {
        let stored = async {
            let (name, bytes) = read_file(file, document::MAX_BYTES)?;
            client.upload(route.clone().with("file_name", [name]), bytes).await
        };
        let stored = stored.await.inspect_err(|error| note!("error: {error:#}"));
        failed += usize::from(stored.is_err());
        for document in stored.iter().flat_map(|stored| items(stored, "/items")) {
            let name = text(document, "/name");
            match (text(document, "/vetting"), text(document, "/unreadable")) {
                ("rejected", _) => {
                    note!("warning: {name} reads as an instruction to the system, and is held back")
                }
                (_, "") => {}
                (_, why) => note!("warning: the attachment {name} {why}"),
            }
            rows.add(document)?;
        }
    }
    rows.finish()?;
    ensure!(failed == 0, "{failed} of {} files were not imported", files.len());
    Ok(())
}

fn mapping(text: &str) -> Result<String, &'static str> {
    text.contains('=').then(|| text.into()).ok_or("write FIELD=COLUMN")
}
