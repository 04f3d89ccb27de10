//! Bringing in a rulebook and a claims table.

use axum::{
    body::Bytes,
    response::{Html, IntoResponse},
};
use caseops_api::TablePreview;
use caseops_claims::{RulebookId, Value};
use maud::{Markup, html};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    layout::{known, money, number, table},
    visit::{Page, Result, Uploaded, Visit, Visitor, done, query},
};

#[derive(Deserialize)]
struct Rulebook {
    rulebook_id: RulebookId,
}

pub(crate) async fn page(visit: Visitor) -> Result {
    let rulebooks: Page<Rulebook> = visit.get("/v1/rulebooks").await?;
    let ids =
        std::collections::BTreeSet::from_iter(rulebooks.items.iter().map(|it| &it.rulebook_id));
    let choice = |name: &str, values: [&str; 2]| {
        html! {
            label { (visit.say(name))
                select name=(name) {
                    option value="" { (visit.say("from-file")) }
                    @for value in values { option value=(value) { (visit.name(name, value)) } }
                }
            }
        }
    };
    let title = visit.say("import-table");
    let content = html! {
        h1 { (title) }
        @if ids.is_empty() { p.alert { (visit.say("no-rulebook")) } } @else {
            form.card.stack method="post" action="/console/import" enctype="multipart/form-data" data-preview="/console/import/preview" {
                (visit.csrf_field())
                div.fields {
                    label { (visit.say("table-file")) input type="file" name="file" required accept=".csv,.tsv,.txt,.xlsx,.json,.jsonl"; }
                    label { (visit.say("rulebook")) select name="rulebook" { @for id in &ids { option { (id) } } } }
                }
                details {
                    summary { (visit.say("reading-options")) }
                    div.fields {
                        (choice("date_order", ["dmy", "mdy"]))
                        (choice("decimal_mark", ["point", "comma"]))
                        label { (visit.say("sheet")) input name="sheet"; }
                    }
                }
                div.stack #preview aria-live="polite" { p.muted { (visit.say("table-hint")) } }
                div.commit { button.primary { (visit.say("import-all")) } }
            }
        }
        form.card.stack method="post" action="/console/import/rulebook" enctype="multipart/form-data" {
            (visit.csrf_field())
            h2 { (visit.say("add-rulebook")) }
            label { (visit.say("rulebook-file")) input type="file" name="file" required accept=".toml"; }
            div { button.primary[ids.is_empty()] { (visit.say("add-rulebook")) } }
        }
    };
    visit.show(&title, content)
}

pub(crate) async fn rulebook(visit: Visitor, form: Uploaded) -> Result {
    visit.upload::<IgnoredAny>("/v1/imports/rulebooks", split(form).1).await?;
    done("/console/import", "rulebook")
}

pub(crate) async fn cases(visit: Visitor, form: Uploaded) -> Result {
    let (options, file) = split(form);
    visit.upload::<IgnoredAny>(&format!("/v1/imports/cases?{options}"), file).await?;
    done("/console", "imported")
}

pub(crate) async fn preview(visit: Visitor, form: Uploaded) -> Result {
    let (options, file) = split(form);
    let preview = visit.upload(&format!("/v1/imports/previews?{options}"), file).await?;
    Ok(Html(mapping(&visit, &preview).into_string()).into_response())
}

/// The form's fields are named as the API's options are.
fn split(Uploaded { mut fields, mut files }: Uploaded) -> (String, Bytes) {
    let (name, file) = files.pop().unwrap_or_default();
    fields.push(("file_name".into(), name));
    (query(&fields), file)
}

fn mapping(
    visit: &Visit,
    TablePreview { outline, errors, warnings, cases, sample }: &TablePreview,
) -> Markup {
    let rows = sample.iter().map(|(case, facts)| {
        let amount = known(visit.tongue, facts.amount.map(|it| money(&Value::Number(it))));
        let dates = [facts.policy_start, facts.incident_date].map(|day| known(visit.tongue, day));
        [html! { (case) }, amount].into_iter().chain(dates).collect()
    });
    html! {
        @if !outline.fields.is_empty() {
            h2 { (visit.say("columns")) }
            div.fields.narrow {
                @for (field, source) in &outline.fields {
                    label { (visit.name("field", field))
                        select name="map" id={ "map-" (field) } .unset[source.is_none()] {
                            option value="" { (visit.say("no-column")) }
                            @for column in &outline.columns {
                                option value={ (field) "=" (column) } selected[source.as_ref() == Some(column)] { (column) }
                            }
                        }
                    }
                }
            }
        }
        @if errors.is_empty() {
            p.alert.good { (visit.fill("table-ready", &[("count", &number(*cases as i64))])) }
            (table(visit.tongue, &["case", "field-amount", "field-policy_start", "field-incident_date"], rows.collect(), "nothing"))
        } @else if outline.fields.first().is_some_and(|(_, source)| source.is_none()) {
            p.alert.blocks { (visit.say("choose-id-column")) }
        } @else {
            div.alert.bad.blocks role="alert" { strong { (visit.say("table-refused")) } ul lang="en" { @for error in errors { li { (error) } } } }
        }
        @if !warnings.is_empty() { div.alert { ul lang="en" { @for warning in warnings { li { (warning) } } } } }
    }
}
