//! The queue as CSV, streamed page by page.

use std::io;

use axum::{body::Body, http::header, response::IntoResponse};
use caseops_release::encode::csv_cell;
use caseops_store::QueueLine;
use futures::{StreamExt, stream};

use super::queue;
use crate::visit::{Result, Visitor};

const PAGE: u32 = 1000;
/// The mark at its start is how Excel knows that the file is UTF-8.
const HEADER: &str =
    "\u{feff}case_id,submitted_at,state,review_reasons,unknown_facts,missing_documents,summary\n";

pub(crate) async fn csv(visit: Visitor) -> Result {
    let filter = queue::filter(&visit)?;
    // Read here, so that a refusal is a page and not a broken download.
    let first = queue::lines(&visit, &filter, "", PAGE).await?;
    let start = stream::iter([Ok(HEADER.into()), records(&first.items)]);
    let rest = stream::try_unfold(first.next_cursor, move |cursor| {
        let (visit, filter) = (visit.clone(), filter.clone());
        async move {
            let Some(cursor) = cursor else { return Ok(None) };
            let page = queue::lines(&visit, &filter, &cursor, PAGE).await;
            let page = page.map_err(|failure| io::Error::other(failure.0.code))?;
            Ok(Some((records(&page.items)?, page.next_cursor)))
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=queue.csv"),
    ];
    Ok((headers, Body::from_stream(start.chain(rest))).into_response())
}

fn records(lines: &[QueueLine]) -> io::Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    for QueueLine { case_id, submitted_at, state, triage } in lines {
        let withheld =
            |list: &Option<Vec<String>>| list.as_ref().map_or("withheld".into(), |it| it.join(";"));
        let verdict = triage.as_ref().map_or_else(Default::default, |it| {
            [
                withheld(&it.review_reasons),
                withheld(&it.unknown_facts),
                it.missing_documents.join(";"),
                it.summary.clone(),
            ]
        });
        let cells = [case_id.to_string(), submitted_at.to_rfc3339(), state.to_string()];
        out.write_record(cells.iter().chain(&verdict).map(|cell| csv_cell(cell).into_owned()))?;
    }
    out.into_inner().map_err(|error| error.into_error())
}
