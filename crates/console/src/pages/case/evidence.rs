//! A verdict's statements, and the parts of the page that they cite.

use caseops_agent_kit::Claim;
use caseops_authority::Class;
use caseops_claims::{CaseId, ReviewRule, Value};
use caseops_store::{DocumentInfo, Role};
use caseops_supervisor::system::SystemClaim;
use caseops_words::Language;
use maud::{Markup, html};
use serde::Deserialize;

use super::Case;
use crate::{
    layout::{badge, case_path, form, known, money, time},
    pages::{document, run::Run},
    visit::{Page, Result, Tongue, Visit, escaped},
};

/// The statements of the run that gave the case its verdict. Retention may have removed it.
pub(super) async fn claims(visit: &Visit, case: &Case) -> Result<Vec<SystemClaim>> {
    let Some(triage) = case.queue.as_ref().and_then(|line| line.triage.as_ref()) else {
        return Ok(Vec::new());
    };
    let of_agent = |Claim { key, value, statement, evidence_refs, .. }| SystemClaim {
        claim_id: key,
        statement,
        translations: Default::default(),
        value,
        evidence_refs,
        source: String::new(),
        classification: Class::Internal,
    };
    match visit.get(&format!("/v1/runs/{}", escaped(&triage.run_id))).await {
        Ok(Run::System(run)) => Ok(run.result.claims),
        Ok(Run::Collaboration(run)) => Ok(run.result.claims.into_iter().map(of_agent).collect()),
        Err(failure) if failure.0.code != "RUN_NOT_FOUND" => Err(failure),
        _ => Ok(Vec::new()),
    }
}

/// What both teams said alike is shown once. So is a statement that is the whole summary, which
/// then leads with its evidence.
pub(super) fn statements(
    visit: &Visit,
    case: &CaseId,
    summary: &str,
    claims: &[SystemClaim],
    files: &[DocumentInfo],
) -> Markup {
    let mut merged: Vec<(&str, Vec<&String>)> = Vec::new();
    for claim in claims.iter().filter(|claim| claim.claim_id != "claim-policy-version") {
        match merged.iter_mut().find(|(said, _)| *said == claim.statement) {
            Some((_, cited)) => cited.extend(
                claim.evidence_refs.iter().filter(|it| !cited.contains(it)).collect::<Vec<_>>(),
            ),
            None => merged.push((&claim.statement, claim.evidence_refs.iter().collect())),
        }
    }
    let lead = merged.iter().position(|(said, _)| *said == summary);
    let lead = lead.map_or((summary, Vec::new()), |at| merged.remove(at));
    html! {
        ul.statements {
            @for (statement, cited) in [lead].into_iter().chain(merged) {
                li { p { (statement) } div.cites { @for reference in cited { (citation(visit, case, reference, files)) } } }
            }
        }
    }
}

fn citation(visit: &Visit, case: &CaseId, reference: &str, files: &[DocumentInfo]) -> Markup {
    let (kind, rest) = reference.split_once("://").unwrap_or_default();
    let name = rest.strip_prefix(&format!("{case}/")).unwrap_or(rest);
    let name = name.rsplit_once('@').map_or(name, |(name, _)| name);
    let file = files.iter().find(|file| kind == "evidence" && file.document_id.as_str() == name);
    let target = match (file, kind) {
        (Some(file), _) => Some(document::path(case, &file.document_id)),
        (_, "case") => Some("#facts".into()),
        (_, "policy" | "alias-rule" | "evidence") => Some("#checklist".into()),
        (_, "risk-signal" | "risk-rule") => Some("#risk".into()),
        _ => None,
    };
    html! { a.cite href=[target] title=(reference) { small { (visit.name("cite", kind)) } " " (file.map_or(name, |file| &file.name)) } }
}

pub(super) fn checklist(visit: &Visit, case: &Case, may_act: bool) -> Markup {
    let missing = case.missing_documents.as_deref();
    html! {
        section.card #checklist {
            h2 { (visit.say("checklist")) }
            @if missing.is_none() { p.muted { (visit.say("no-rulebook-in-force")) } }
            ul.checklist {
                @for required in &case.required_documents {
                    li {
                        span { (required.name) " " code { (required.code) } }
                        (badge(visit.tongue, "standing", if missing.is_none_or(|it| it.contains(&required.code)) { "missing" } else { "received" }))
                    }
                }
            }
            @if !case.listed_documents.is_empty() { p.muted { (visit.say("listed")) " " (case.listed_documents.join(" · ")) } }
            @if may_act && missing.is_some_and(|codes| !codes.is_empty()) {
                (form(visit, &case_path(&case.case_id), "row end", html! {
                    label { (visit.say("letter-language"))
                        select name="language" {
                            @for language in Language::ALL {
                                option value=(language) selected[language == visit.0] { (Tongue(language).say("language")) }
                            }
                        }
                    }
                    button name="do" value="request" { (visit.say("propose-request")) }
                }))
            }
        }
    }
}

pub(super) fn facts(visit: &Visit, case: &Case) -> Markup {
    let priced = |amount: &Option<String>| {
        // An approved amount has the case's currency after it already.
        let amount = money(&Value::Number(amount.as_ref()?.split(' ').next()?.parse().ok()?));
        Some(format!("{amount} {}", case.currency.as_deref().unwrap_or_default()))
    };
    let mut rows = vec![
        ("field-amount", known(visit.tongue, priced(&case.amount))),
        ("field-incident_date", known(visit.tongue, case.incident_date)),
        ("field-policy_start", known(visit.tongue, case.policy_start)),
        ("field-policy_end", known(visit.tongue, case.policy_end)),
        ("field-submitted_at", time(case.submitted_at)),
        (
            "rulebook",
            html! { (case.rulebook_id) " " (case.rulebook_version.as_deref().unwrap_or_default()) },
        ),
        ("case-version", html! { (case.version) }),
    ];
    rows.extend(
        priced(&case.approved_amount).map(|amount| ("approved-amount", html! { (amount) })),
    );
    if let Some(claimant) = &case.claimant {
        let details = [
            ("field-claimant_name", &claimant.name),
            ("field-claimant_email", &claimant.email),
            ("field-claimant_phone", &claimant.phone),
        ];
        rows.extend(details.map(|(name, value)| (name, known(visit.tongue, value.as_ref()))));
    }
    html! { section.card #facts { h2 { (visit.say("facts")) } dl { @for (name, value) in rows { dt { (visit.say(name)) } dd { (value) } } } } }
}

#[derive(Deserialize)]
pub(super) struct Rules {
    rulebook_id: String,
    version: String,
    #[serde(default)]
    review_rules: Vec<ReviewRule>,
}

pub(super) async fn rules(visit: &Visit) -> Result<Vec<Rules>> {
    if !visit.is(&[Role::Handler, Role::Approver]) {
        return Ok(Vec::new());
    }
    Ok(visit.get::<Page<Rules>>("/v1/rulebooks").await?.items)
}

pub(super) fn risk(visit: &Visit, case: &Case, all: &[Rules]) -> Markup {
    let own = |it: &&Rules| {
        it.rulebook_id == case.rulebook_id && Some(&it.version) == case.rulebook_version.as_ref()
    };
    let triage = case.queue.as_ref().and_then(|line| line.triage.as_ref());
    let reasons = triage.and_then(|it| it.review_reasons.as_deref()).unwrap_or_default();
    let signal = |fact: &str, value: &Value| match value {
        Value::Number(_) if fact == "amount" => money(value),
        _ => value.to_string(),
    };
    html! {
        section.card #risk {
            div.row.apart { h2 { (visit.say("risk")) } (badge(visit.tongue, "class", Class::Restricted)) }
            dl { @for (fact, value) in case.risk_signals.iter().flatten() { dt { (visit.name("field", fact)) } dd { (known(visit.tongue, value.as_ref().map(|it| signal(fact, it)))) } } }
            @for rule in all.iter().filter(own).flat_map(|it| &it.review_rules) {
                p.rule {
                    code { (rule.id) }
                    @if reasons.contains(&rule.id.to_string()) { " " (badge(visit.tongue, "rule", "fired")) }
                    @for (fact, condition) in rule.when.each() { span { (visit.name("field", fact)) ": " (condition.describe(visit.0)) } }
                }
            }
        }
    }
}
