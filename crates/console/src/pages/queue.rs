use std::collections::BTreeMap;

use axum::response::{IntoResponse, Redirect};
use caseops_store::{
    QueueCounts, QueueFilter, QueueLine,
    QueueState::{self, *},
    Role::{Admin, Approver, Auditor, Handler, Operator, Viewer},
};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    layout::{badge, case_link, number, paging, table},
    visit::{Page, Result, Visit, Visitor, escaped, params, query},
};

const STATES: [QueueState; 5] = [
    RouteToHumanReviewer,
    RequestMissingEvidence,
    ContinueReadOnlyReview,
    NotInvestigated,
    Reviewed,
];

#[derive(Deserialize)]
pub(crate) struct Position {
    #[serde(default)]
    pub cursor: String,
}

/// The filter in the page's query, where an empty field is no filter.
pub(crate) fn filter(visit: &Visit) -> Result<QueueFilter> {
    let mut pairs: Vec<(String, String)> = params(visit)?;
    pairs.iter_mut().for_each(|(_, value)| *value = value.trim().into());
    pairs.retain(|(_, value)| !value.is_empty());
    serde_html_form::from_str(&query(&pairs)).map_err(crate::visit::Failure::invalid)
}

pub(crate) async fn lines(
    visit: &Visit,
    filter: &QueueFilter,
    cursor: &str,
    limit: u32,
) -> Result<Page<QueueLine>> {
    visit
        .get(&format!("/v1/queue?limit={limit}&cursor={}&{}", escaped(cursor), query(filter)))
        .await
}

pub(crate) async fn page(visit: Visitor) -> Result {
    if !visit.is(&[Viewer, Handler, Approver]) && visit.is(&[Auditor, Admin, Operator]) {
        return Ok(Redirect::to("/console/security").into_response());
    }
    let (filter, Position { cursor }) = (filter(&visit)?, params(&visit)?);
    let counted = format!("/v1/queue/counts?{}", query(&filter));
    let (page, counts): (_, QueueCounts) =
        tokio::try_join!(lines(&visit, &filter, &cursor, 50), visit.get(&counted))?;
    let (asked, title) = (query(&filter), visit.say("nav-queue"));
    let empty = match (counts.states.is_empty(), asked.is_empty()) {
        (true, true) => "queue-empty",
        (false, true) => "queue-clear",
        (_, false) => "queue-no-match",
    };
    let content = html! {
        div.row.apart {
            h1 { (title) }
            div.row {
                @if !page.items.is_empty() { a.button href={ "/console/queue.csv?" (asked) } download { (visit.say("export")) } }
                @if visit.is(&[Handler]) { a.button.primary[counts.states.is_empty()] href="/console/import" { (visit.say("import-table")) } }
            }
        }
        (tiles(&visit, &counts, filter.state))
        @if visit.is(&[Handler]) { (super::batch::form(&visit, &counts, &filter, page.items.is_empty())) }
        section.card.flush {
            (filters(&visit, &filter, &counts))
            (table(visit.tongue, &["case", "next-step", "why", "age"], page.items.iter().map(|line| row(&visit, line)).collect(), empty))
        }
        (paging(&visit, &format!("/console?{asked}"), page.next_cursor.as_ref()))
    };
    visit.show(&title, content)
}

fn tiles(visit: &Visit, counts: &QueueCounts, current: Option<QueueState>) -> Markup {
    let open: u32 = counts.states.iter().filter(|(state, _)| state.is_open()).map(|(_, n)| n).sum();
    html! {
        nav.tiles aria-label=(visit.say("next-step")) {
            a href="/console" aria-current=[current.is_none().then_some("page")] { b { (number(open)) } (visit.say("all-open")) }
            @for state in STATES {
                a href={ "/console?state=" (state) } data-code=(state) aria-current=[(current == Some(state)).then_some("page")] {
                    b { (number(counts.states.get(&state).copied().unwrap_or(0))) }
                    (visit.name("state", state))
                }
            }
        }
    }
}

fn filters(visit: &Visit, filter: &QueueFilter, counts: &QueueCounts) -> Markup {
    let choice = |name: &str, all: &BTreeMap<String, u32>, chosen: &Option<String>| {
        html! {
            @if !all.is_empty() {
                label { (visit.say(&format!("filter-{name}")))
                    select name=(name) {
                        option value="" { (visit.say("any")) }
                        @for (value, count) in all {
                            option value=(value) selected[chosen.as_ref() == Some(value)] { (value) " (" (number(*count)) ")" }
                        }
                    }
                }
            }
        }
    };
    html! {
        form.filters action="/console" role="search" {
            @if let Some(state) = filter.state { input type="hidden" name="state" value=(state); }
            label { (visit.say("filter-search")) input type="search" name="search" value=[&filter.search]; }
            (choice("reason", &counts.reasons, &filter.reason))
            (choice("unknown", &counts.unknown, &filter.unknown))
            (choice("missing", &counts.missing, &filter.missing))
            label { (visit.say("age"))
                select name="min_age_days" {
                    option value="" { (visit.say("any")) }
                    @for days in [7, 30, 90, 365] {
                        option value=(days) selected[filter.min_age_days == Some(days)] { (visit.fill("days-or-more", &[("days", &days.to_string())])) }
                    }
                }
            }
            button { (visit.say("apply")) }
        }
    }
}

fn row(visit: &Visit, line: &QueueLine) -> Vec<Markup> {
    let days = (Utc::now() - line.submitted_at).num_days().max(0);
    let age = match days {
        0 => "today",
        1 => "one-day",
        _ => "days",
    };
    vec![
        case_link(&line.case_id),
        badge(visit.tongue, "state", line.state),
        html! { @match &line.triage { Some(triage) => (triage.summary), None => span.muted { (visit.say("no-verdict")) } } },
        html! { span.nowrap title=(line.submitted_at.date_naive()) { (visit.fill(age, &[("days", &number(days))])) } },
    ]
}
