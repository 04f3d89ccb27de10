//! One run: who was given what, what each did, and what the verdict rests on.

mod delegation;
mod provenance;
mod timeline;

use axum::extract::Path;
use caseops_audit::Entry;
use caseops_claims::Triage;
use caseops_context::Stage;
use caseops_supervisor::{
    collaboration::CollaborationRun,
    context::ContextRun,
    system::{Graph, SystemRun},
};
use maud::{Markup, html};
use serde::Deserialize;
use uuid::Uuid;

use crate::{
    layout::{badge, case_link, table},
    visit::{Page, Result, Visit, Visitor, escaped},
};

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Run {
    System(Box<SystemRun>),
    Collaboration(Box<CollaborationRun>),
    Context(Box<ContextRun>),
    /// One that has not finished, or whose kind has nothing to draw.
    Other {
        status: Option<String>,
    },
}

pub(crate) async fn page(visit: Visitor, Path(id): Path<String>) -> Result {
    let (api, title) = (format!("/v1/runs/{}", escaped(&id)), visit.say("run"));
    let decided = format!("{api}/decisions?limit=1000");
    let (run, decisions): (Run, Page<Entry>) =
        tokio::try_join!(visit.get(&api), visit.get(&decided))?;
    let agents = |run: &CollaborationRun| html! { (delegation::tree(&visit, run)) (timeline::picture(&visit, run, &decisions.items)) };
    let content = match &run {
        Run::System(run) => {
            let child = async |id: Uuid| visit.get::<Run>(&format!("/v1/runs/{id}")).await;
            let (children, graph) = (run.child_runs, visit.get::<Graph>(&run.context_graph_uri));
            let (team, context, graph) = tokio::try_join!(
                child(children.collaboration_run_id),
                child(children.context_run_id),
                graph
            )?;
            html! {
                (heading(&visit, &run.triage, &run.status))
                @if let Run::Collaboration(team) = &team { (agents(team)) }
                (checks(&visit, run))
                (provenance::picture(&visit, &graph))
                @if let Run::Context(context) = &context { (trace(&visit, context)) }
            }
        }
        Run::Collaboration(run) => {
            html! { (heading(&visit, &run.triage, &run.status)) (agents(run)) }
        }
        Run::Context(run) => {
            html! { (heading(&visit, &run.triage, &run.status.to_string())) (trace(&visit, run)) }
        }
        Run::Other { status } => html! {
            div.row { h1 { (title) } @if let Some(status) = status { (badge(visit.tongue, "status", status)) } }
            section.card.flush { (timeline::decisions(&visit, &decisions.items)) }
        },
    };
    visit.show(&title, content)
}

fn heading(visit: &Visit, triage: &Triage, status: &str) -> Markup {
    html! {
        p.crumbs { (case_link(&triage.case_id)) }
        div.row { h1 { (visit.say("run")) } (badge(visit.tongue, "status", status)) code.muted { (triage.run_id) } }
        p.lead { (triage.summary) }
    }
}

fn checks(visit: &Visit, run: &SystemRun) -> Markup {
    html! {
        section.card {
            h2 { (visit.say("checks")) }
            p.muted { (visit.say("checks-hint")) }
            ul.checklist.two {
                @for check in &run.result.checks { li { span { (visit.name("check", &check.check_id)) } (badge(visit.tongue, "status", &check.status)) } }
            }
        }
    }
}

/// What was turned away comes first.
fn trace(visit: &Visit, run: &ContextRun) -> Markup {
    let (pack, trace) = (&run.result.context_pack, &run.result.trace);
    let mut gated: Vec<_> = trace.iter().filter(|event| event.stage == Stage::Gate).collect();
    gated.sort_by_key(|event| event.decision == "selected");
    let rows = gated.iter().map(|event| {
        vec![
            html! { code { (event.candidate_id.as_deref().unwrap_or_default()) } },
            badge(
                visit.tongue,
                "gate",
                if event.decision == "selected" { "selected" } else { "rejected" },
            ),
            html! { (visit.name("because", &event.decision)) },
            html! { (event.round) },
        ]
    });
    let figures =
        [pack.evidence_token_count, pack.evidence_token_budget, pack.retrieval_rounds.into()]
            .map(|n| n.to_string());
    let values = Vec::from_iter(
        ["used", "budget", "rounds"].into_iter().zip(figures.iter().map(String::as_str)),
    );
    html! {
        section.card {
            h2 { (visit.say("context-trace")) }
            p.muted { (visit.fill("context-hint", &values)) }
            (table(visit.tongue, &["candidate", "result", "why", "round"], rows.collect(), "nothing"))
        }
    }
}
