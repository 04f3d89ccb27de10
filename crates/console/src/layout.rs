//! The frame around every page, and the small parts that pages share.

use caseops_api::Refusal;
use caseops_claims::{CaseId, Value};
use caseops_store::Role::{Admin, Approver, Auditor, Handler, Operator, Viewer};
use caseops_words::Language;
use chrono::{DateTime, Utc};
use maud::{DOCTYPE, Markup, html};

use crate::{
    PHRASES,
    visit::{Tongue, Visit, escaped},
};

pub(crate) fn page(visit: &Visit, title: &str, content: Markup) -> Markup {
    let (path, query) = visit.here.split_once('?').unwrap_or((&visit.here, ""));
    let sections = [
        ("/console", "nav-queue", &[Viewer, Handler, Approver][..]),
        ("/console/import", "nav-import", &[Handler]),
        ("/console/approvals", "nav-approvals", &[Handler, Approver]),
        ("/console/security", "nav-security", &[Auditor, Admin, Operator]),
    ];
    let current = sections.iter().rfind(|(start, ..)| path.starts_with(start)).map(|it| it.0);
    let done = query.split('&').find_map(|pair| pair.strip_prefix("done="));
    let notice = done.and_then(|what| PHRASES.find(visit.0, &format!("done-{what}"), &[]));
    let body = html! {
        a.skip href="#main" { (visit.say("skip")) }
        header.top {
            (brand())
            nav aria-label=(visit.say("nav")) {
                @for (href, label, roles) in sections {
                    @if visit.is(roles) {
                        a href=(href) aria-current=[(current == Some(href)).then_some("page")] { (visit.say(label)) }
                    }
                }
            }
            div.account {
                (other_language(visit.tongue, &visit.here))
                span.who { (visit.me.user) small { (visit.me.tenant) } }
                form method="post" action="/console/sign-out" data-plain {
                    (visit.csrf_field())
                    button.link { (visit.say("sign-out")) }
                }
            }
        }
        main #main tabindex="-1" {
            @if let Some(notice) = notice { p.alert.good role="status" { (notice) } }
            (content)
        }
    };
    document(visit.tongue, title, body)
}

/// For someone who is not signed in.
pub(crate) fn bare(tongue: Tongue, here: &str, content: Markup) -> Markup {
    let body = html! { main.gate { div.row.apart { (brand()) (other_language(tongue, here)) } div.card { (content) } } };
    document(tongue, &tongue.say("sign-in"), body)
}

fn document(tongue: Tongue, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang=(tongue.0) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · CaseOps" }
                link rel="icon" href="/console/icon.svg";
                link rel="stylesheet" href="/console/console.css";
                script defer src="/console/console.js" {}
            }
            body data-offline=(tongue.say("offline")) { (body) }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/console" { img src="/console/icon.svg" alt="" width="24" height="24"; "CaseOps" } }
}

fn other_language(tongue: Tongue, here: &str) -> Markup {
    let other =
        Tongue(if tongue.0 == Language::English { Language::Chinese } else { Language::English });
    html! { a lang=(other.0) href={ "/console/language?to=" (other.0) "&next=" (escaped(here)) } { (other.say("language")) } }
}

pub(crate) fn refusal(tongue: Tongue, Refusal { status, code, detail }: &Refusal) -> Markup {
    let said = PHRASES.find(tongue.0, &format!("error-{code}"), &[]);
    let of_status = || PHRASES.find(tongue.0, &format!("error-{}", status.as_u16()), &[]);
    html! {
        div.alert.bad role="alert" {
            strong { (said.clone().or_else(of_status).unwrap_or_else(|| tongue.say("error-title"))) }
            @if said.is_none() && !detail.is_empty() { p.lines lang="en" { (detail) } }
        }
    }
}

/// A state or a decision. The style sheet colours it by its code.
pub(crate) fn badge(tongue: Tongue, family: &str, code: impl ToString) -> Markup {
    let code = code.to_string();
    html! { span.badge data-code=(code) { (tongue.name(family, &code)) } }
}

pub(crate) fn time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%Y-%m-%d %H:%M UTC")) } }
}

pub(crate) fn number(count: impl Into<i64>) -> String {
    Value::Number(count.into().into()).to_string()
}

/// With no decimals or at least two, and never rounded.
pub(crate) fn money(amount: &Value) -> String {
    let text = amount.to_string();
    if text.split_once('.').is_some_and(|(_, cents)| cents.len() == 1) { text + "0" } else { text }
}

/// Unknown is shown as such, and never as nothing.
pub(crate) fn known(tongue: Tongue, value: Option<impl ToString>) -> Markup {
    html! { @match value { Some(value) => (value.to_string()), None => span.unknown { (tongue.say("unknown")) } } }
}

pub(crate) fn case_path(case: impl ToString) -> String {
    format!("/console/cases/{}", escaped(case))
}

pub(crate) fn case_link(case: &CaseId) -> Markup {
    html! { a.id href=(case_path(case)) { (case) } }
}

/// A table, or a sentence in its place when there are no rows. On a phone each row is a card.
pub(crate) fn table(
    tongue: Tongue,
    columns: &[&str],
    rows: Vec<Vec<Markup>>,
    empty: &str,
) -> Markup {
    let names: Vec<_> = columns.iter().map(|column| tongue.say(column)).collect();
    html! {
        @if rows.is_empty() { p.empty { (tongue.say(empty)) } } @else {
            table {
                thead { tr { @for name in &names { th scope="col" { (name) } } } }
                tbody { @for row in rows { tr { @for (name, cell) in names.iter().zip(row) { td data-label=(name) { div { (cell) } } } } } }
            }
        }
    }
}

/// `start` is the list's address without a cursor, ready for one more parameter.
pub(crate) fn paging(visit: &Visit, start: &str, next: Option<&String>) -> Markup {
    html! {
        nav.paging aria-label=(visit.say("pages")) {
            @if visit.here.contains("cursor=") { a.button href=(start) { (visit.say("first-page")) } }
            @if let Some(cursor) = next { a.button rel="next" href={ (start) "&cursor=" (escaped(cursor)) } { (visit.say("next-page")) } }
        }
    }
}

/// A form that posts, with its CSRF token.
pub(crate) fn form(visit: &Visit, action: &str, class: &str, fields: Markup) -> Markup {
    html! { form class=(class) method="post" action=(action) { (visit.csrf_field()) (fields) } }
}
