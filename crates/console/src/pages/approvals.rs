//! The trusted screen. An action is decided on its own page, and nowhere in bulk.

use axum::extract::Path;
use caseops_api::ActionView;
use caseops_authority::Workload;
use caseops_claims::CaseId;
use caseops_release::encode;
use caseops_store::{
    ActionStatus::{self, *},
    Change, Preview, Proposal, QueueLine,
    Role::Approver,
};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use crate::{
    layout::{badge, case_link, form, known, paging, table, time},
    visit::{Page, Posted, Result, Visit, Visitor, done, escaped, params},
};

#[derive(Deserialize)]
struct Shown {
    status: Option<ActionStatus>,
    #[serde(default)]
    cursor: String,
}

pub(crate) async fn list(visit: Visitor) -> Result {
    let Shown { status, cursor } = params(&visit)?;
    let status = status.unwrap_or(PendingApproval);
    let listed = format!("/v1/actions?status={status}&limit=50&cursor={}", escaped(cursor));
    let (page, unknown): (Page<ActionView>, Page<ActionView>) = tokio::try_join!(
        visit.get(&listed),
        visit.get("/v1/actions?status=outcome_unknown&limit=1")
    )?;
    let row = |ActionView { action, approvals }: &ActionView| {
        let proposal = &action.proposal;
        vec![
            html! { a href={ "/console/approvals/" (proposal.action_id) } { (visit.name("tool", &proposal.tool)) } },
            case_link(&proposal.case_id),
            html! { (proposal.proposer) },
            html! { (approvals.len()) " / " (proposal.approvals_required) },
            time(proposal.created_at),
        ]
    };
    let title = visit.say("nav-approvals");
    let content = html! {
        h1 { (title) }
        @if !unknown.items.is_empty() && status != OutcomeUnknown {
            p.alert.bad { a href="/console/approvals?status=outcome_unknown" { (visit.say("unknown-waiting")) } }
        }
        nav.tabs aria-label=(visit.say("status")) {
            @for tab in [PendingApproval, OutcomeUnknown, Executed, Rejected, Stale, Expired, Failed] {
                a href={ "/console/approvals?status=" (tab) } aria-current=[(tab == status).then_some("page")] { (visit.name("status", tab)) }
            }
        }
        section.card.flush {
            (table(visit.tongue, &["action", "case", "proposer", "approvals", "proposed"], page.items.iter().map(row).collect(), "no-actions"))
        }
        (paging(&visit, &format!("/console/approvals?status={status}"), page.next_cursor.as_ref()))
    };
    visit.show(&title, content)
}

pub(crate) async fn page(visit: Visitor, Path(id): Path<String>) -> Result {
    let view: ActionView = visit.get(&format!("/v1/actions/{}", escaped(id))).await?;
    let (action, proposal) = (&view.action, &view.action.proposal);
    let title = visit.name("tool", &proposal.tool);
    let verdict = match action.status {
        PendingApproval => verdict(&visit, &proposal.case_id).await?,
        _ => html! {},
    };
    let content = html! {
        p.crumbs { a href="/console/approvals" { (visit.say("nav-approvals")) } }
        div.row { h1 { (title) } (badge(visit.tongue, "status", action.status)) }
        @if let Some(outcome) = &action.outcome {
            div.alert.toned data-code=(action.status) {
                strong { (visit.name("ended", action.status)) }
                p.lines { (outcome.detail) @if let Some(by) = &outcome.by { " — " (by) } " " (outcome.reason_codes.join(", ")) }
            }
        }
        div.columns {
            div { (preview(&visit, proposal)) (verdict) }
            aside { (terms(&visit, &view)) (decision(&visit, &view)) }
        }
    };
    visit.show(&title, content)
}

/// No write tool consults the triage, so the approver has to.
async fn verdict(visit: &Visit, case: &CaseId) -> Result<Markup> {
    #[derive(Deserialize)]
    struct Case {
        queue: Option<QueueLine>,
    }
    let Case { queue } = visit.get(&format!("/v1/cases/{}", escaped(case))).await?;
    Ok(html! {
        @if let Some(QueueLine { state, triage, .. }) = queue {
            section.card.verdict data-code=(state) {
                div.row { h2 { (visit.say("case-now")) } (badge(visit.tongue, "state", state)) }
                p { (triage.map_or_else(|| visit.say("no-verdict"), |it| it.summary)) }
            }
        }
    })
}

fn preview(visit: &Visit, proposal: &Proposal) -> Markup {
    let Preview { recipient, subject, body, proposers_words, changes, evidence_refs, .. } =
        &proposal.preview;
    let by_person = proposal.proposed_by == Workload::PERSON;
    let change = |Change { field, from, to }: &Change| {
        vec![
            html! { (visit.name("field", field)) },
            html! { (from.as_deref().unwrap_or("—")) },
            html! { strong { (to.as_deref().unwrap_or("—")) } },
        ]
    };
    html! {
        section.card.stack {
            h2 { (visit.say("what-happens")) }
            dl {
                dt { (visit.say("case")) } dd { (case_link(&proposal.case_id)) }
                @if let Some(recipient) = recipient { dt { (visit.say("recipient")) } dd { strong { (recipient) } } }
            }
            @if subject.is_some() || body.is_some() {
                figure.words.foreign[*proposers_words] {
                    figcaption {
                        (visit.say(match (proposers_words, by_person) {
                            (false, _) => "words-ours",
                            (true, true) => "words-person",
                            (true, false) => "words-model",
                        }))
                        @if proposal.from_untrusted { " " (visit.say("words-untrusted")) }
                    }
                    @if let Some(subject) = subject { h3 { (encode::terminal(subject)) } }
                    div.paper { (encode::terminal(body.as_deref().unwrap_or_default())) }
                }
            }
            @if !changes.is_empty() { (table(visit.tongue, &["change", "from", "to"], changes.iter().map(change).collect(), "nothing")) }
            div.cites { span.muted { (visit.say("evidence")) } @for cited in evidence_refs { a.cite href=(crate::layout::case_path(&proposal.case_id)) { (cited) } } }
        }
    }
}

fn terms(visit: &Visit, ActionView { action, approvals }: &ActionView) -> Markup {
    let proposal = &action.proposal;
    let rows = [
        ("risk-tier", html! { (visit.name("risk", proposal.risk)) }),
        (
            "reversible",
            html! { (visit.say(if proposal.preview.reversible { "yes" } else { "irreversible" })) },
        ),
        ("data-class", badge(visit.tongue, "class", proposal.preview.data_class)),
        (
            "proposer",
            html! { (proposal.proposer) @if proposal.proposed_by != Workload::PERSON { " (" (proposal.proposed_by) ")" } },
        ),
        (
            "approvals",
            html! { (approvals.len()) " / " (proposal.approvals_required) @for one in approvals { br; (one.approver) } },
        ),
        ("case-version", known(visit.tongue, Some(proposal.expected_version))),
        ("policy-version", html! { code { (proposal.policy_version) } }),
        ("expires", time(proposal.expires_at)),
        ("action-id", html! { code { (proposal.action_id) } }),
        (
            "action-hash",
            html! { code title=(proposal.action_hash) { (proposal.action_hash.short(8)) } },
        ),
    ];
    html! { section.card { dl { @for (name, value) in rows { dt { (visit.say(name)) } dd { (value) } } } } }
}

/// Both choices look alike, take one press, and neither is the form's default.
fn decision(visit: &Visit, ActionView { action, approvals }: &ActionView) -> Markup {
    let (proposal, me) = (&action.proposal, &visit.me.user);
    let (hint, choices) = match action.status {
        PendingApproval | OutcomeUnknown if !visit.is(&[Approver]) => {
            return html! { p.alert { (visit.say("needs-approver")) } };
        }
        PendingApproval if proposal.proposer == *me => ("own-proposal", &["reject"][..]),
        PendingApproval if approvals.iter().any(|one| one.approver == *me) => {
            ("already-approved", &["reject"][..])
        }
        PendingApproval => ("decide-hint", &["reject", "approve"][..]),
        OutcomeUnknown => ("settle-hint", &["failed", "executed"][..]),
        _ => return html! {},
    };
    let settling = action.status == OutcomeUnknown;
    form(
        visit,
        &format!("/console/approvals/{}", proposal.action_id),
        "card stack",
        html! {
            p.muted { (visit.say(hint)) }
            input type="hidden" name="action_hash" value=(proposal.action_hash);
            label { (visit.say(if settling { "how-known" } else { "reject-reason" })) textarea name="reason" rows="2" maxlength="500" required[settling] {} }
            div.pair { @for choice in choices { button name="decision" value=(choice) { (visit.name("choice", choice)) } } }
        },
    )
}

#[derive(Deserialize)]
pub(crate) struct Decision {
    decision: String,
    action_hash: String,
    #[serde(default)]
    reason: String,
}

pub(crate) async fn decide(
    visit: Visitor,
    Path(id): Path<Uuid>,
    Posted(form): Posted<Decision>,
) -> Result {
    let (Decision { decision, action_hash, reason }, page) =
        (form, format!("/console/approvals/{id}"));
    let reason = Some(reason.trim()).filter(|words| !words.is_empty());
    let (route, body) = match decision.as_str() {
        "executed" | "failed" => ("settlements", json!({ "outcome": decision, "reason": reason })),
        _ => (
            "approvals",
            json!({ "decision": decision, "action_hash": action_hash, "reason": reason }),
        ),
    };
    match visit.post::<ActionView>(&format!("/v1/actions/{id}/{route}"), body).await {
        Ok(view) if view.action.status == PendingApproval => done(&page, "approved"),
        Ok(_) => done(&page, ""),
        // The action's own page says what became of it.
        Err(failure) if failure.0.code == "ACTION_STALE" => done(&page, ""),
        Err(failure) => Err(failure),
    }
}
