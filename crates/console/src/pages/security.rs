//! Events, the audit, kill switches, policy versions and tools.

use axum::response::{IntoResponse, Redirect};
use caseops_audit::{Entry, Head};
use caseops_authority::{Class, Digest, Risk};
use caseops_guard::{Policy, Switch, Target};
use caseops_store::{
    PolicyVersion,
    Role::{self, Admin, Auditor, Operator},
    Verification,
};
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    layout::{badge, form, number, paging, table, time},
    visit::{Page, Posted, Result, Visit, Visitor, done, escaped, params, query},
};

const TABS: [(&str, &[Role]); 5] = [
    ("events", &[Auditor]),
    ("audit", &[Auditor]),
    ("switches", &[Admin, Operator]),
    ("policies", &[Operator]),
    ("tools", &[Operator]),
];

pub(crate) async fn first(visit: Visitor) -> Result {
    let tab = TABS.iter().find(|(_, roles)| visit.is(roles)).map_or("events", |(tab, _)| tab);
    Ok(Redirect::to(&format!("/console/security/{tab}")).into_response())
}

fn show(visit: &Visit, current: &str, content: Markup) -> Result {
    let page = html! {
        h1 { (visit.say("nav-security")) }
        nav.tabs aria-label=(visit.say("nav-security")) {
            @for (tab, _) in TABS.iter().filter(|(_, roles)| visit.is(roles)) {
                a href={ "/console/security/" (tab) } aria-current=[(*tab == current).then_some("page")] { (visit.name("tab", tab)) }
            }
        }
        (content)
    };
    visit.show(&visit.name("tab", current), page)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Search {
    #[serde(skip_serializing_if = "String::is_empty")]
    run_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    action: String,
    #[serde(skip_serializing)]
    cursor: String,
}

async fn entries(visit: &Visit, tab: &str, search: &Search) -> Result<Markup> {
    let (asked, cursor) = (query(search), escaped(&search.cursor));
    let target = format!(
        "/v1/audit/events?newest_first=true&limit=50&security={}&cursor={cursor}&{asked}",
        tab == "events"
    );
    let page: Page<Entry> = visit.get(&target).await?;
    let row = |entry: &Entry| {
        let result = entry.effect.as_ref().or(entry.outcome.as_ref());
        let about = entry.tool_name.as_ref().or(entry.subject.as_ref()).or(entry.purpose.as_ref());
        vec![
            html! { time.nowrap { (entry.at.format("%Y-%m-%d %H:%M:%S")) } },
            html! { @if let Some(event) = entry.security_event { (badge(visit.tongue, "event", <&str>::from(event))) br; } code { (entry.action) } },
            html! { (entry.user.as_ref().map_or("—", |user| user.as_str())) },
            html! { code { (about.map_or("—", String::as_str)) } },
            html! { @for code in result.into_iter().chain(entry.reason_codes.iter().flatten()) { div { code { (code) } } } },
            html! { @if let Some(run) = entry.run_id { a.id href={ "/console/security/audit?run_id=" (run) } title=(run) { (run.to_string().rsplit('-').next().unwrap_or_default()) } } },
        ]
    };
    Ok(html! {
        section.card.flush.log { (table(visit.tongue, &["when", "action", "who", "what", "result", "run-id"], page.items.iter().map(row).collect(), &format!("no-{tab}"))) }
        (paging(visit, &format!("/console/security/{tab}?{asked}"), page.next_cursor.as_ref()))
    })
}

pub(crate) async fn events(visit: Visitor) -> Result {
    show(&visit, "events", entries(&visit, "events", &params(&visit)?).await?)
}

pub(crate) async fn audit(visit: Visitor) -> Result {
    audit_page(&visit, html! { p.muted { (visit.say("chains-unverified")) } }).await
}

pub(crate) async fn verify(visit: Visitor, _: Posted<IgnoredAny>) -> Result {
    let Verification { records, damage, .. } =
        visit.post("/v1/audit/verifications", json!({})).await?;
    let status = match damage {
        None => {
            html! { p.alert.good role="status" { (visit.fill("chains-sound", &[("count", &number(records as i64))])) } }
        }
        Some(damage) => {
            html! { div.alert.bad role="alert" { strong { (visit.say("chains-damaged")) } p lang="en" { (damage) } } }
        }
    };
    audit_page(&visit, status).await
}

async fn audit_page(visit: &Visit, status: Markup) -> Result {
    let mut search: Search = params(visit)?;
    (search.run_id, search.action) = (search.run_id.trim().into(), search.action.trim().into());
    let (records, chains): (_, Page<Head>) =
        tokio::try_join!(entries(visit, "audit", &search), visit.get("/v1/audit/chains"))?;
    let length: i64 = chains.items.iter().map(|chain| chain.seq).sum();
    let content = html! {
        form.card.stack method="post" action="/console/security/audit" data-plain {
            (visit.csrf_field())
            div.row.apart {
                h2 { (visit.fill("chains", &[("chains", &chains.items.len().to_string()), ("records", &number(length))])) }
                button { (visit.say("verify")) }
            }
            (status)
        }
        form.filters.card action="/console/security/audit" role="search" {
            label { (visit.say("run-id")) input name="run_id" value=(search.run_id); }
            label { (visit.say("action")) input name="action" value=(search.action) list="actions" placeholder="tool.decision"; }
            datalist #actions { @for action in ["tool.decision", "tool.outcome", "action.approve", "document.screen", "case.erase"] { option value=(action) {} } }
            button { (visit.say("apply")) }
        }
        (records)
    };
    show(visit, "audit", content)
}

pub(crate) async fn switches(visit: Visitor) -> Result {
    const HERE: &str = "/console/security/switches";
    let page: Page<Switch> = visit.get("/v1/switches").await?;
    let row = |switch: &Switch| {
        let off = form(
            &visit,
            HERE,
            "",
            html! {
                input type="hidden" name="target" value=(switch.target);
                input type="hidden" name="name" value=(switch.name);
                input type="hidden" name="this_tenant" value=(switch.tenant.is_some());
                input type="hidden" name="reason" value="turned off in the console";
                button name="on" value="false" { (visit.say("switch-off")) }
            },
        );
        vec![
            html! { strong { (visit.name("target", switch.target)) } " " code { (switch.name) } },
            html! { (switch.tenant.as_ref().map_or_else(|| visit.say("all-tenants"), ToString::to_string)) },
            html! { (switch.reason) br; small { (switch.owner) " · " (time(switch.since)) } },
            html! { @match switch.expires_at { Some(at) => (time(at)), None => "—" } },
            off,
        ]
    };
    use Target::*;
    let above_a_tenant = [Global, Environment].into_iter().filter(|_| visit.is(&[Operator]));
    let content = html! {
        section.card.flush { (table(visit.tongue, &["stops", "reach", "reason", "expires", "action"], page.items.iter().map(row).collect(), "no-switches")) }
        (form(&visit, HERE, "card stack", html! {
            h2 { (visit.say("switch-new")) }
            p.muted { (visit.say(if visit.is(&[Operator]) { "switch-hint-operator" } else { "switch-hint-admin" })) }
            div.fields {
                label { (visit.say("stops"))
                    select name="target" {
                        @for target in [Tool, Agent, Channel, Publisher, Risk, Class, User, Run, Tenant].into_iter().chain(above_a_tenant) {
                            option value=(target) { (visit.name("target", target)) }
                        }
                    }
                }
                label { (visit.say("name")) input name="name" placeholder="caseops_send_claimant_letter"; }
                label { (visit.say("reason")) input name="reason" required maxlength="500"; }
                label { (visit.say("switch-minutes")) input type="number" name="minutes" min="1" max="525600"; }
            }
            div { button.danger name="on" value="true" { (visit.say("switch-on")) } }
        }))
    };
    show(&visit, "switches", content)
}

#[derive(Deserialize)]
pub(crate) struct Flip {
    on: bool,
    target: String,
    name: String,
    reason: String,
    minutes: Option<u32>,
    /// Without it, an operator who lifts a tenant's switch lifts the one for all tenants too.
    #[serde(default)]
    this_tenant: bool,
}

pub(crate) async fn switch(
    visit: Visitor,
    Posted(Flip { on, target, name, reason, minutes, this_tenant }): Posted<Flip>,
) -> Result {
    let (name, seconds) =
        (Some(name.trim()).filter(|it| !it.is_empty()), minutes.map(|it| it.saturating_mul(60)));
    let request = json!({ "on": on, "target": target, "name": name, "reason": reason, "expires_in_seconds": seconds, "this_tenant": this_tenant });
    visit.post::<IgnoredAny>("/v1/switches", request).await?;
    done("/console/security/switches", "saved")
}

pub(crate) async fn policies(visit: Visitor) -> Result {
    let page: Page<PolicyVersion> = visit.get("/v1/policies").await?;
    let current = page.items.last().map_or(0, |last| last.number);
    let row = |number: u32, version: &str, published: Markup| {
        let restore = form(
            &visit,
            "/console/security/policies",
            "",
            html! { button name="number" value=(number) { (visit.say("restore")) } },
        );
        vec![
            html! { code { (version) } },
            published,
            if number == current { badge(visit.tongue, "status", "in_force") } else { restore },
        ]
    };
    let published = page.items.iter().rev().map(|it| {
        let restores = it.restores.map(|number| visit.fill("restores", &[("number", &number.to_string())]));
        row(it.number, &it.version, html! { (it.published_by) " · " (time(it.published_at)) " " (restores.unwrap_or_default()) })
    });
    let rows = published
        .chain([row(0, Policy::DEFAULT_VERSION, html! { (visit.say("built-in")) })])
        .collect();
    show(
        &visit,
        "policies",
        html! {
            section.card.flush { (table(visit.tongue, &["policy-version", "published", "status"], rows, "nothing")) }
            p.muted { (visit.say("publish-hint")) " " code { "caseops policy publish" } }
        },
    )
}

#[derive(Deserialize)]
pub(crate) struct Earlier {
    number: u32,
}

pub(crate) async fn roll_back(
    visit: Visitor,
    Posted(Earlier { number }): Posted<Earlier>,
) -> Result {
    visit.post::<IgnoredAny>("/v1/policies/rollbacks", json!({ "number": number })).await?;
    done("/console/security/policies", "saved")
}

#[derive(Deserialize)]
struct ToolLine {
    name: String,
    scope: Option<String>,
    risk: Option<Risk>,
    class: Option<Class>,
    digest: Option<Digest>,
    pinned: bool,
    drifted_at: Option<DateTime<Utc>>,
}

pub(crate) async fn tools(visit: Visitor) -> Result {
    let page: Page<ToolLine> = visit.get("/v1/tools").await?;
    let row = |tool: &ToolLine| {
        vec![
            html! { code { (tool.name) } },
            html! { (tool.scope.as_deref().unwrap_or("—")) },
            html! { @if let Some(risk) = tool.risk { (visit.name("risk", risk)) } },
            html! { @if let Some(class) = tool.class { (badge(visit.tongue, "class", class)) } },
            html! {
                (badge(visit.tongue, "status", if tool.pinned { "pinned" } else { "drifted" })) " "
                @if let Some(digest) = tool.digest { code title=(digest) { (digest.short(4)) } }
                @if let Some(at) = tool.drifted_at { br; (badge(visit.tongue, "event", "definition_drift")) " " (time(at)) }
            },
        ]
    };
    let rows = page.items.iter().map(row).collect();
    show(
        &visit,
        "tools",
        html! { section.card.flush { (table(visit.tongue, &["tool", "scope", "risk-tier", "data-class", "manifest"], rows, "nothing")) } },
    )
}
