//! Investigating many cases. The page asks for one batch after another, so closing it stops the
//! work, and starting again goes on with the cases that are left.

use std::time::{Duration, Instant};

use axum::{Json, http::HeaderMap, response::IntoResponse};
use caseops_claims::CaseId;
use caseops_store::{QueueCounts, QueueFilter, QueueState};
use chrono::Utc;
use futures::future::join_all;
use maud::{Markup, html};
use serde::de::IgnoredAny;
use serde_json::json;

use super::queue::{self, Position};
use crate::{
    layout::number,
    visit::{Posted, Result, Visit, Visitor, done, escaped, query},
};

const AT_ONCE: u32 = 16;
const BETWEEN_REPORTS: Duration = Duration::from_millis(400);

pub(crate) fn form(
    visit: &Visit,
    counts: &QueueCounts,
    shown: &QueueFilter,
    is_empty: bool,
) -> Markup {
    let waiting = counts.states.get(&QueueState::NotInvestigated).copied().unwrap_or(0);
    let new = QueueFilter { state: Some(QueueState::NotInvestigated), ..QueueFilter::default() };
    html! {
        @if waiting > 0 || !is_empty {
            form.batch.alert[waiting > 0] method="post" data-batch=(visit.fill("batch-progress", &[("done", "#done"), ("failed", "#failed")]))
                action={ "/console/investigate?" (query(if waiting > 0 { &new } else { shown })) } {
                (visit.csrf_field())
                @if waiting > 0 {
                    span { (visit.fill("batch-waiting", &[("count", &number(waiting))])) }
                    button.primary { (visit.say("batch-start")) }
                    progress hidden max=(waiting) value="0" {}
                } @else {
                    button.link { (visit.say("batch-again")) }
                    progress hidden {}
                }
                output aria-live="polite" {}
            }
        }
    }
}

pub(crate) async fn investigate(visit: &Visit, case: &CaseId) -> Result<IgnoredAny> {
    let request = json!({ "as_of": Utc::now(), "evidence_token_budget": 8000 });
    visit.post(&format!("/v1/cases/{}/system-runs", escaped(case)), request).await
}

pub(crate) async fn next(
    visit: Visitor,
    headers: HeaderMap,
    Posted(Position { cursor }): Posted<Position>,
) -> Result {
    let (filter, started) = (queue::filter(&visit)?, Instant::now());
    let (mut cursor, mut count, mut failures) = (Some(cursor), 0, Vec::new());
    while let Some(after) = cursor.as_ref().filter(|_| started.elapsed() < BETWEEN_REPORTS) {
        let page = queue::lines(&visit, &filter, after, AT_ONCE).await?;
        let results =
            join_all(page.items.iter().map(|line| investigate(&visit, &line.case_id))).await;
        for (line, result) in page.items.iter().zip(results) {
            match result {
                Ok(_) => count += 1,
                Err(failure) => failures.push(format!("{}: {}", line.case_id, failure.0.detail)),
            }
        }
        cursor = page.next_cursor;
    }
    if !headers.contains_key("x-inline") {
        return done("/console", "investigated");
    }
    Ok(Json(json!({ "done": count, "failures": failures, "cursor": cursor })).into_response())
}
