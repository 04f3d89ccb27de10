//! When each investigator worked, and each decision on its calls.

use caseops_audit::Entry;
use caseops_supervisor::collaboration::CollaborationRun;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use crate::{
    layout::{badge, table},
    visit::Visit,
};

pub(super) fn picture(visit: &Visit, run: &CollaborationRun, all: &[Entry]) -> Markup {
    let since = |at: DateTime<Utc>| (at - run.created_at).as_seconds_f64() * 1000.0;
    let whole = since(run.completed_at).max(0.001);
    let place = |at| (since(at) / whole * 100.0).clamp(0.0, 100.0);
    let bar = |from, to| html! { rect x=(format!("{:.2}%", place(from))) width=(format!("{:.2}%", (place(to) - place(from)).max(0.3))) y="4" height="16" rx="4" {} };
    html! {
        section.card {
            h2 { (visit.say("timeline")) }
            p.muted { (visit.say("timeline-hint")) }
            div.lanes {
                span { (visit.name("agent", "supervisor")) }
                svg.lane.root aria-hidden="true" { (bar(run.created_at, run.completed_at)) }
                @for task in &run.tasks {
                    span { (visit.name("agent", &task.specialist_id)) }
                    svg.lane aria-hidden="true" data-code=(task.status) {
                        (bar(task.sent_at.unwrap_or(run.created_at), task.answered_at.unwrap_or(run.completed_at)))
                        @for (number, call) in (1..).zip(all).filter(|(_, call)| call.task_id == Some(task.task_id)) {
                            circle cx=(format!("{:.2}%", place(call.at))) cy="12" r="6" data-code=[&call.effect] {
                                title { (number) ". " (call.tool_name.as_deref().unwrap_or_default()) }
                            }
                        }
                    }
                }
                span {}
                div.axis { span { "0" } span { (format!("{:.1} ms", whole / 2.0)) } span { (format!("{whole:.1} ms")) } }
            }
            (listed(visit, all, Some(run.created_at)))
        }
    }
}

pub(super) fn decisions(visit: &Visit, all: &[Entry]) -> Markup {
    listed(visit, all, all.first().map(|first| first.at))
}

fn listed(visit: &Visit, all: &[Entry], start: Option<DateTime<Utc>>) -> Markup {
    let row = |call: &Entry| {
        let caller = call.signers.iter().flatten().last();
        vec![
            html! { span.nowrap { (format!("{:.1} ms", (call.at - start.unwrap_or(call.at)).as_seconds_f64() * 1000.0)) } },
            html! { @if let Some(caller) = caller { (visit.name("agent", caller)) } },
            html! { code { (call.tool_name.as_deref().unwrap_or("?")) } },
            html! { (badge(visit.tongue, "effect", call.effect.as_deref().unwrap_or_default())) " " small { (call.reason_codes.as_deref().unwrap_or_default().join(", ")) } },
        ]
    };
    table(
        visit.tongue,
        &["at", "caller", "tool", "decision"],
        all.iter().map(row).collect(),
        "no-calls",
    )
}
