//! One case: its verdict, its evidence, and what a handler does with it.

mod evidence;
mod history;

use std::collections::BTreeMap;

use axum::extract::Path;
use caseops_api::ActionView;
use caseops_claims::{
    CaseId, Claimant, Code, Value,
    tools::{ADD_NOTE, APPROVE_CLAIM, REQUEST_DOCUMENTS, RETRACT_NOTE, Requirement, SEND_LETTER},
};
use caseops_store::{
    DocumentInfo, QueueLine, QueueState, ReviewOutcome,
    Role::{Approver, Handler},
};
use caseops_supervisor::system::SystemClaim;
use caseops_words::Language;
use chrono::NaiveDate;
use maud::{Markup, html};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    layout::{badge, case_path, form},
    visit::{Failure, Page, Posted, Result, Visit, Visitor, done, escaped},
};

#[derive(Deserialize)]
struct Case {
    case_id: CaseId,
    version: u32,
    erased: bool,
    rulebook_id: String,
    rulebook_version: Option<String>,
    submitted_at: chrono::DateTime<chrono::Utc>,
    amount: Option<String>,
    currency: Option<String>,
    approved_amount: Option<String>,
    policy_start: Option<NaiveDate>,
    policy_end: Option<NaiveDate>,
    incident_date: Option<NaiveDate>,
    listed_documents: Vec<String>,
    required_documents: Vec<Requirement>,
    missing_documents: Option<Vec<Code>>,
    queue: Option<QueueLine>,
    risk_signals: Option<BTreeMap<String, Option<Value>>>,
    claimant: Option<Claimant>,
}

pub(crate) async fn page(visit: Visitor, Path(id): Path<String>) -> Result {
    let api = format!("/v1/cases/{}", escaped(&id));
    let with_claims = async {
        let case: Case = visit.get(&api).await?;
        let claims = evidence::claims(&visit, &case).await?;
        Ok((case, claims))
    };
    let files = format!("{api}/documents?limit=1000");
    let ((case, claims), files, history, rules): (_, Page<DocumentInfo>, _, _) = tokio::try_join!(
        with_claims,
        visit.get(&files),
        history::read(&visit, &id),
        evidence::rules(&visit)
    )?;
    let may_act = visit.is(&[Handler]) && !case.erased;
    let content = html! {
        p.crumbs { a href="/console" { (visit.say("nav-queue")) } }
        div.row {
            h1.id { (case.case_id) }
            @if let Some(line) = &case.queue { (badge(visit.tongue, "state", line.state)) }
        }
        div.columns.case {
            div {
                (verdict(&visit, &case, &claims, &files.items, may_act))
                (evidence::checklist(&visit, &case, may_act))
                (super::document::list(&visit, &case.case_id, &files, &claims, &case.required_documents, may_act))
                (history.notes(&visit, &case.case_id, may_act))
                (history.events(&visit))
            }
            aside {
                @if may_act { (review(&visit, &case)) }
                (evidence::facts(&visit, &case))
                @if visit.is(&[Handler, Approver]) { (evidence::risk(&visit, &case, &rules)) }
                @if may_act { (proposals(&visit, &case)) }
            }
        }
    };
    visit.show(case.case_id.as_str(), content)
}

fn verdict(
    visit: &Visit,
    case: &Case,
    claims: &[SystemClaim],
    files: &[DocumentInfo],
    may_act: bool,
) -> Markup {
    let triage = case.queue.as_ref().and_then(|line| line.triage.as_ref());
    html! {
        section.card.verdict data-code=[triage.map(|it| it.recommended_action)] {
            h2 { (visit.say("verdict")) }
            @match triage {
                Some(triage) => (evidence::statements(visit, &case.case_id, &triage.summary, claims, files)),
                None => p.muted { (visit.say(if case.erased { "case-erased" } else { "no-verdict" })) },
            }
            div.row {
                @if may_act {
                    (form(visit, &case_path(&case.case_id), "", html! {
                        button.primary[triage.is_none()] name="do" value="investigate" {
                            (visit.say(if triage.is_some() { "investigate-again" } else { "investigate" }))
                        }
                    }))
                }
                @if let Some(triage) = triage { a href={ "/console/runs/" (escaped(&triage.run_id)) } { (visit.say("see-run")) } }
            }
        }
    }
}

fn review(visit: &Visit, case: &Case) -> Markup {
    use ReviewOutcome::*;
    let is_closed = case.queue.as_ref().is_some_and(|line| line.state == QueueState::Reviewed);
    form(
        visit,
        &case_path(&case.case_id),
        "card stack",
        html! {
            h2 { (visit.say("record-review")) }
            p.muted { (visit.say(if is_closed { "review-closed" } else { "review-hint" })) }
            input type="hidden" name="version" value=(case.version);
            label { (visit.say("outcome"))
                select name="outcome" required {
                    option value="" { (visit.say("choose")) }
                    @for outcome in [Cleared, AwaitingClaimant, Referred, Declined] { option value=(outcome) { (visit.name("outcome", outcome)) } }
                }
            }
            label { (visit.say("reason")) textarea name="text" rows="3" required maxlength="2000" {} }
            div { button.primary name="do" value="review" { (visit.say("record")) } }
        },
    )
}

fn proposals(visit: &Visit, case: &Case) -> Markup {
    let action = case_path(&case.case_id);
    html! {
        section.card.stack {
            h2 { (visit.say("propose")) }
            p.muted { (visit.say("propose-hint")) }
            details { summary { (visit.say("own-letter")) }
                (form(visit, &action, "stack", html! {
                    label { (visit.say("subject")) input name="subject" required maxlength="200"; }
                    label { (visit.say("letter")) textarea name="text" rows="6" required maxlength="20000" {} }
                    div { button name="do" value="letter" { (visit.say("propose")) } }
                }))
            }
            @if case.approved_amount.is_none() {
                details { summary { (visit.say("approve-claim")) }
                    (form(visit, &action, "stack", html! {
                        label { (visit.say("field-amount")) input name="amount" required inputmode="decimal" value=[&case.amount]; }
                        div { button name="do" value="payment" { (visit.say("propose")) } }
                    }))
                }
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Deed {
    r#do: String,
    text: String,
    subject: String,
    amount: String,
    outcome: String,
    version: u32,
    note_id: String,
    language: Language,
}

pub(crate) async fn act(
    visit: Visitor,
    Path(case): Path<CaseId>,
    Posted(deed): Posted<Deed>,
) -> Result {
    let (api, page) = (format!("/v1/cases/{}", escaped(&case)), case_path(&case));
    let text = deed.text.replace("\r\n", "\n");
    let (tool, arguments) = match deed.r#do.as_str() {
        "investigate" => {
            super::batch::investigate(&visit, &case).await?;
            return done(&page, "investigated");
        }
        "review" => {
            let review =
                json!({ "outcome": deed.outcome, "reason": text, "case_version": deed.version });
            visit.post::<IgnoredAny>(&format!("{api}/reviews"), review).await?;
            return done(&page, "reviewed");
        }
        "note" => (ADD_NOTE, json!({ "text": text })),
        "retract" => (RETRACT_NOTE, json!({ "note_id": deed.note_id })),
        "request" => (REQUEST_DOCUMENTS, json!({ "language": deed.language })),
        "letter" => (SEND_LETTER, json!({ "subject": deed.subject, "body": text })),
        "payment" => (APPROVE_CLAIM, json!({ "amount": deed.amount.trim() })),
        _ => return Err(Failure::invalid("do: there is no such action")),
    };
    let request = json!({ "tool": tool, "arguments": arguments });
    let ActionView { action, .. } = visit.post(&format!("{api}/actions"), request).await?;
    if action.proposal.approvals_required == 0
        && action.status == caseops_store::ActionStatus::Executed
    {
        return done(&page, "saved");
    }
    done(&format!("/console/approvals/{}", action.proposal.action_id), &action.status.to_string())
}
