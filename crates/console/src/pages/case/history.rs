//! A case's notes, and all that has happened to it.

use caseops_api::ActionView;
use caseops_claims::CaseId;
use caseops_store::{CaseReview, Note, Role, RunLine};
use maud::{Markup, html};

use crate::{
    layout::{badge, case_path, form, time},
    visit::{Page, Result, Visit, escaped},
};

pub(super) struct History {
    notes: Page<Note>,
    reviews: Page<CaseReview>,
    runs: Page<RunLine>,
    actions: Vec<ActionView>,
}

pub(super) async fn read(visit: &Visit, case: &str) -> Result<History> {
    let case = escaped(case);
    let [notes, reviews] =
        ["notes", "reviews"].map(|list| format!("/v1/cases/{case}/{list}?limit=1000"));
    let runs = format!("/v1/runs?case_id={case}&limit=60");
    let actions = async {
        if !visit.is(&[Role::Handler, Role::Approver]) {
            return Ok(Vec::new());
        }
        Ok(visit.get::<Page<_>>(&format!("/v1/actions?case_id={case}&limit=1000")).await?.items)
    };
    let (notes, reviews, runs, actions) =
        tokio::try_join!(visit.get(&notes), visit.get(&reviews), visit.get(&runs), actions)?;
    Ok(History { notes, reviews, runs, actions })
}

impl History {
    pub fn notes(&self, visit: &Visit, case: &CaseId, may_act: bool) -> Markup {
        html! {
            section.card.stack {
                h2 { (visit.say("notes")) }
                @if self.notes.items.is_empty() && !may_act { p.muted { (visit.say("no-notes")) } }
                @for note in &self.notes.items {
                    article.note {
                        p.lines { (note.text) }
                        div.row.apart {
                            small { (note.author) " · " (time(note.created_at)) @if note.from_untrusted { " · " (visit.say("from-untrusted")) } }
                            @if may_act {
                                (form(visit, &case_path(case), "", html! {
                                    input type="hidden" name="note_id" value=(note.note_id);
                                    button.link name="do" value="retract" { (visit.say("retract")) }
                                }))
                            }
                        }
                    }
                }
                @if may_act {
                    (form(visit, &case_path(case), "stack", html! {
                        label { (visit.say("new-note")) textarea name="text" rows="2" required {} }
                        div { button name="do" value="note" { (visit.say("add-note")) } }
                    }))
                }
            }
        }
    }

    pub fn events(&self, visit: &Visit) -> Markup {
        let runs = &self.runs.items;
        // A system run's two steps are runs too, and are reached from it.
        let has_system = runs.iter().any(|run| run.kind == "system");
        let runs = runs.iter().filter(|run| !has_system || run.kind == "system").map(|run| {
            (run.created_at, html! { a href={ "/console/runs/" (run.run_id) } { (visit.name("run", &run.kind)) } " " (badge(visit.tongue, "status", &run.status)) })
        });
        let reviews = self.reviews.items.iter().map(|review| {
            let said = html! {
                (visit.fill("reviewed-by", &[("user", review.reviewer.as_str())])) " " (badge(visit.tongue, "outcome", review.outcome))
                @if let Some(reason) = &review.reason { p.lines.muted { (reason) } }
            };
            (review.created_at, said)
        });
        let actions = self.actions.iter().map(|ActionView { action, .. }| {
            let proposal = &action.proposal;
            let said = html! {
                a href={ "/console/approvals/" (proposal.action_id) } { (visit.name("tool", &proposal.tool)) } " " (badge(visit.tongue, "status", action.status))
            };
            (proposal.created_at, said)
        });
        let mut events: Vec<_> = runs.chain(reviews).chain(actions).collect();
        events.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        html! {
            section.card {
                h2 { (visit.say("history")) }
                @if events.is_empty() { p.muted { (visit.say("no-history")) } }
                ol.history { @for (at, what) in events { li { (time(at)) div { (what) } } } }
            }
        }
    }
}
