//! The delegation tree. What a hop gave up is struck through.

use caseops_supervisor::collaboration::{CollaborationRun, Share};
use maud::{Markup, html};

use crate::{layout::badge, visit::Visit};

pub(super) fn tree(visit: &Visit, run: &CollaborationRun) -> Markup {
    let whole = &run.granted;
    html! {
        section.card {
            h2 { (visit.say("delegation")) }
            p.muted { (visit.say("delegation-hint")) }
            div.tree {
                div.hop.root { h3 { (visit.name("agent", "supervisor")) } (share(visit, run, whole, whole)) }
                ul {
                    @for task in &run.tasks {
                        li { div.hop {
                            div.row.apart { h3 { (visit.name("agent", &task.specialist_id)) } (badge(visit.tongue, "status", task.status)) }
                            @if let Some(own) = &task.granted { (share(visit, run, own, whole)) }
                            @if let Some(error) = &task.error { p.lost lang="en" { (error.message) } }
                        } }
                    }
                }
            }
        }
    }
}

fn share(visit: &Visit, run: &CollaborationRun, own: &Share, parent: &Share) -> Markup {
    let seconds =
        |share: &Share| format!("{} s", (share.deadline - run.created_at).as_seconds_f32().round());
    let limits = [
        ("clearance", visit.name("class", parent.clearance), visit.name("class", own.clearance)),
        ("calls", parent.calls.to_string(), own.calls.to_string()),
        ("time-allowed", seconds(parent), seconds(own)),
        ("depth", parent.depth.to_string(), own.depth.to_string()),
    ];
    html! {
        p.scopes { @for scope in &parent.scopes { @if own.scopes.contains(scope) { code { (scope) } } @else { del { (scope) } } " " } }
        dl { @for (name, had, has) in limits { div { dt { (visit.say(name)) } dd { @if had != has { del { (had) } " " } b { (has) } } } } }
    }
}
