use axum::body::Bytes;
use caseops_authority::Class;
use caseops_claims::{
    CaseId, Facts, ReviewRule, Rulebook, RulebookId, Version, tools::Requirement,
};
use caseops_intake::table::{self, DateOrder, DecimalMark, Options, Outline, Table};
use caseops_release::{Output, Review};
use caseops_store::Imported;
use chrono::{NaiveDate, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::framework::{Cx, Page, Plain, Problem, Reply, Result, Upload};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NoOptions {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct RulebookAdded {
    rulebook_id: RulebookId,
    version: Version,
    /// False if this very version was already stored.
    created: bool,
}

pub(super) async fn rulebook(
    cx: Cx,
    Upload(_, file): Upload<NoOptions, { 1 << 20 }>,
) -> Result<Reply<Plain<RulebookAdded>>> {
    let text = caseops_intake::decode(&file).map_err(|why| Problem::invalid("rulebook", why))?;
    let rulebook = Rulebook::from_toml(&text).map_err(|why| Problem::invalid("rulebook", why))?;
    let created = cx.store().add_rulebook(cx.tenant(), &rulebook).await?;
    let subject = caseops_claims::evidence::policy(&rulebook);
    let added = RulebookAdded { rulebook_id: rulebook.id, version: rulebook.version, created };
    Ok(Reply::created(Plain(added)).about(subject))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RulebookView {
    rulebook_id: RulebookId,
    version: Version,
    effective_from: NaiveDate,
    effective_to: Option<NaiveDate>,
    currency: String,
    required_documents: Vec<Requirement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review_rules: Option<Vec<ReviewRule>>,
}

impl Output for RulebookView {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
        self.review_rules.take_if(|_| !review.allows(Class::Restricted));
    }
}

pub(super) async fn rulebooks(cx: Cx, (): ()) -> Result<Reply<Page<RulebookView>>> {
    let view = |book: Rulebook| RulebookView {
        required_documents: book.required_documents.iter().map(Requirement::from).collect(),
        rulebook_id: book.id,
        version: book.version,
        effective_from: book.effective_from,
        effective_to: book.effective_to,
        currency: book.currency,
        review_rules: Some(book.review_rules),
    };
    Ok(Reply::ok(Page::whole(
        cx.store().rulebooks(cx.tenant(), None).await?.into_iter().map(view).collect(),
    )))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TableOptions {
    /// Its extension says the format.
    file_name: String,
    rulebook: RulebookId,
    /// Each is `FIELD=COLUMN`.
    #[serde(default)]
    map: Vec<String>,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
    sheet: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct CasesImported {
    #[serde(flatten)]
    rows: Imported,
    warnings: Vec<String>,
}

pub(super) async fn cases(
    cx: Cx,
    Upload(asked, file): Upload<TableOptions, { table::MAX_BYTES }>,
) -> Result<Reply<CasesImported>> {
    let (rulebook, reading) = (asked.rulebook.clone(), Reading::new(&cx, asked, file).await?);
    let table = spawn_blocking(move || reading.read()).await.map_err(Problem::internal)?;
    let table = table.map_err(|why| Problem::unprocessable("DATA_CONTRACT_ERROR", why))?;
    let rows = cx.store().import_cases(cx.tenant(), &rulebook, &table.records).await?;
    Ok(Reply::created(CasesImported { rows, warnings: table.warnings }).about(rulebook))
}

impl Output for CasesImported {
    /// A warning may name a fact that a review rule reads.
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Restricted);
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct TablePreview {
    #[serde(flatten)]
    pub outline: Outline,
    /// Why it would be refused. Empty if it would be imported.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub cases: usize,
    /// The first few, as they would be stored.
    pub sample: Vec<(CaseId, Facts)>,
}

impl Output for TablePreview {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Restricted);
    }
}

pub(super) async fn preview(
    cx: Cx,
    Upload(asked, file): Upload<TableOptions, { table::MAX_BYTES }>,
) -> Result<Reply<TablePreview>> {
    let reading = Reading::new(&cx, asked, file).await?;
    let preview = spawn_blocking(move || {
        let Reading { name, file, versions, options } = &reading;
        let outline = table::outline(name, file, versions, options).unwrap_or_default();
        match reading.read() {
            Ok(Table { records, warnings, .. }) => TablePreview {
                outline,
                errors: Vec::new(),
                warnings,
                cases: records.len(),
                sample: records.into_iter().take(5).map(|row| (row.id, row.facts)).collect(),
            },
            Err(why) => {
                let errors = why.to_string().lines().map(String::from).collect();
                TablePreview { outline, errors, ..TablePreview::default() }
            }
        }
    });
    Ok(Reply::ok(preview.await.map_err(Problem::internal)?))
}

/// A table, and all that is needed to read it.
struct Reading {
    name: String,
    file: Bytes,
    versions: Vec<Rulebook>,
    options: Options,
}

impl Reading {
    async fn new(cx: &Cx, asked: TableOptions, file: Bytes) -> Result<Self> {
        let TableOptions { file_name: name, rulebook, map, date_order, decimal_mark, sheet } =
            asked;
        let pair = |text: &String| {
            text.split_once('=').map(|(field, column)| (field.into(), column.into()))
        };
        let map: Option<_> = map.iter().map(pair).collect();
        let map = map.ok_or_else(|| Problem::invalid("map", "write FIELD=COLUMN"))?;
        let versions = cx.store().rulebooks(cx.tenant(), Some(&rulebook)).await?;
        if versions.is_empty() {
            let why = format!("there is no rulebook {rulebook}; import it first");
            return Err(Problem::conflict("POLICY_NOT_FOUND", why));
        }
        Ok(Self { name, file, versions, options: Options { map, date_order, decimal_mark, sheet } })
    }

    fn read(&self) -> std::result::Result<Table, table::TableError> {
        let today = Utc::now().date_naive();
        let mut table = table::read(&self.name, &self.file, &self.versions, &self.options, today)?;
        let filed =
            table.records.iter().map(|row| row.submitted_at.map_or(today, |at| at.date_naive()));
        let uncovered =
            filed.filter(|day| Rulebook::in_force(&self.versions, *day).is_none()).count();
        if uncovered > 0 {
            table.warnings.push(format!(
                "no version of the rulebook is in force on the filing date of {uncovered} cases, which cannot be investigated until one is"
            ));
        }
        Ok(table)
    }
}
