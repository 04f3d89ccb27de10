//! A case's files: adding, reading, labelling, releasing and quarantining.

use axum::extract::Path;
use caseops_api::TextPart;
use caseops_claims::{CaseId, DocumentId, tools::Requirement};
use caseops_context::Vetting;
use caseops_release::encode;
use caseops_store::{DocumentInfo, Role::Handler};
use caseops_supervisor::system::SystemClaim;
use maud::{Markup, html};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    layout::{badge, case_link, case_path, form, table, time},
    visit::{Failure, Page, Posted, Result, Uploaded, Visit, Visitor, done, escaped, query},
};

pub(crate) fn path(case: &CaseId, id: &DocumentId) -> String {
    format!("{}/documents/{}", case_path(case), escaped(id))
}

fn route(case: &CaseId, id: &DocumentId) -> String {
    format!("/v1/cases/{}/documents/{}", escaped(case), escaped(id))
}

fn standing(file: &DocumentInfo) -> &'static str {
    match file.vetting {
        Vetting::Rejected => "held_back",
        Vetting::Quarantined => "quarantined",
        _ if !file.label_confirmed => "suggested",
        Vetting::Released => "released",
        Vetting::Passed => "received",
    }
}

/// The files section of a case's page.
pub(crate) fn list(
    visit: &Visit,
    case: &CaseId,
    files: &Page<DocumentInfo>,
    claims: &[SystemClaim],
    kinds: &[Requirement],
    may_act: bool,
) -> Markup {
    let row = |file: &DocumentInfo| {
        let key = format!("{}{}", caseops_document::LABEL_CLAIM, file.document_id);
        let by_model =
            claims.iter().find(|claim| claim.claim_id.ends_with(&key)).map(|claim| &claim.value);
        let suggested = by_model.or(Some(&file.label).filter(|_| !file.label_confirmed));
        let label = html! {
            (file.label)
            @if let Some(label) = suggested.filter(|_| may_act) {
                (form(visit, &path(case, &file.document_id), "", html! {
                    input type="hidden" name="label" value=(label);
                    button.link name="decision" value="label" {
                        (visit.fill(if by_model.is_some() { "confirm-model-label" } else { "confirm-label" }, &[("label", label)]))
                    }
                }))
            }
        };
        vec![
            html! { a href=(path(case, &file.document_id)) { (file.name) } },
            label,
            badge(visit.tongue, "standing", standing(file)),
        ]
    };
    html! {
        section.card.stack {
            h2 { (visit.say("files")) }
            (table(visit.tongue, &["file", "label", "status"], files.items.iter().map(row).collect(), "no-files"))
            @if files.next_cursor.is_some() { p.muted { (visit.say("more-files")) } }
            @if may_act {
                form.row.end method="post" action={ (case_path(case)) "/documents" } enctype="multipart/form-data" {
                    (visit.csrf_field())
                    label { (visit.say("add-files")) input type="file" name="file" multiple required; }
                    label { (visit.say("label"))
                        select name="label" {
                            option value="" { (visit.say("label-from-name")) }
                            @for kind in kinds { option value=(kind.code) { (kind.name) } }
                        }
                    }
                    button { (visit.say("upload")) }
                }
            }
        }
    }
}

/// One bad file does not stop the others, and adding a file again changes nothing.
pub(crate) async fn upload(visit: Visitor, Path(case): Path<CaseId>, form: Uploaded) -> Result {
    let mut refused: Option<Failure> = None;
    for (name, file) in form.files {
        let options = query(&[form.fields.clone(), vec![("file_name".into(), name)]].concat());
        let added = visit
            .upload::<IgnoredAny>(
                &format!("/v1/cases/{}/documents?{options}", escaped(&case)),
                file,
            )
            .await;
        match (added, &mut refused) {
            (Ok(_), _) => {}
            (Err(failure), Some(first)) => first.0.detail += &format!("\n{}", failure.0.detail),
            (Err(failure), None) => refused = Some(failure),
        }
    }
    refused.map_or_else(|| done(&case_path(&case), "uploaded"), Err)
}

#[derive(Deserialize)]
struct Document {
    #[serde(flatten)]
    info: DocumentInfo,
    text: Option<String>,
    parts: Vec<TextPart>,
}

pub(crate) async fn page(visit: Visitor, Path((case, id)): Path<(CaseId, DocumentId)>) -> Result {
    let Document { info, text, parts } = visit.get(&route(&case, &id)).await?;
    let (here, held) = (path(&case, &id), info.vetting.is_held_back());
    let content = html! {
        p.crumbs { (case_link(&case)) }
        div.row { h1 { (info.name) } (badge(visit.tongue, "standing", standing(&info))) }
        @if held { p.alert.bad { (visit.name("held", standing(&info))) } }
        div.columns {
            section.card {
                @if !parts.is_empty() {
                    p.legend { mark.suspicious { (visit.say("mark-suspicious")) } " " mark.concealed { (visit.say("mark-hidden")) } }
                }
                @match text.as_deref() {
                    None => p.empty { (visit.say("text-withheld")) },
                    Some(text) if text.trim().is_empty() => p.empty { (visit.say("no-text")) " " (info.unreadable.as_deref().unwrap_or_default()) },
                    Some(text) if parts.is_empty() => div.paper { (encode::terminal(text)) },
                    Some(_) => div.paper { @for part in &parts { (marked(part)) } },
                }
            }
            aside {
                section.card {
                    dl {
                        dt { (visit.say("label")) } dd { (info.label) }
                        dt { (visit.say("received")) } dd { (time(info.received_at)) }
                        dt { (visit.say("signals")) } dd { @for signal in &info.signals { div title=(signal) { (visit.name("signal", signal)) } } @if info.signals.is_empty() { "—" } }
                        dt { "SHA-256" } dd { code { (info.sha256) } }
                    }
                }
                @if visit.is(&[Handler]) {
                    (form(&visit, &here, "card stack", html! {
                        p.muted { (visit.say(if held { "release-hint" } else { "quarantine-hint" })) }
                        div.row {
                            @if held { button name="decision" value="release" { (visit.say("release")) } }
                            @if info.vetting != Vetting::Quarantined { button name="decision" value="quarantine" { (visit.say("quarantine")) } }
                        }
                    }))
                    (form(&visit, &here, "card stack", html! {
                        label { (visit.say("label")) input name="label" value=(info.label) required maxlength="200"; }
                        div { button name="decision" value="label" { (visit.say("set-label")) } }
                    }))
                }
            }
        }
    };
    visit.show(&info.name, content)
}

/// In a marked part, characters that no font draws are spelled out: they may be the whole trick.
fn marked(&TextPart { ref text, hidden, suspicious }: &TextPart) -> Markup {
    if !hidden && !suspicious {
        return html! { (encode::terminal(text)) };
    }
    let visible = |c: char| match c {
        '\u{e0020}'..='\u{e007e}' => char::from_u32(u32::from(c) - 0xe0000).into_iter().collect(),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    html! { mark.concealed[hidden].suspicious[suspicious] { (encode::terminal(&text.chars().map(visible).collect::<String>())) } }
}

#[derive(Deserialize)]
pub(crate) struct Decision {
    decision: String,
    label: Option<String>,
}

pub(crate) async fn review(
    visit: Visitor,
    Path((case, id)): Path<(CaseId, DocumentId)>,
    Posted(form): Posted<Decision>,
) -> Result {
    let body = match form.label {
        Some(label) => json!({ "decision": form.decision, "label": label }),
        None => json!({ "decision": form.decision }),
    };
    visit.post::<IgnoredAny>(&format!("{}/reviews", route(&case, &id)), body).await?;
    done(&case_path(&case), "document")
}
