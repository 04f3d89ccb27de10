//! A claims table becomes case records: all of its rows, or none.
//!
//! Each format fills a grid with the cells of the wanted columns, and the other columns go no
//! further. A column then settles how its numbers and dates are written, and only after that is a
//! row read. A cell that could still mean two things is refused, with the option that decides it.

mod cell;
mod convention;
mod currency;
mod date;
mod delimited;
mod error;
mod grid;
mod json;
mod number;
mod record;
mod schema;
mod xlsx;

use caseops_claims::{CaseRecord, Rulebook};
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use error::TableError;

use error::Refusal;
use grid::Grid;
use schema::Schema;

/// The size of the largest file that is read.
pub const MAX_BYTES: usize = 256 << 20;
pub const MAX_ROWS: usize = 1_000_000;

/// Reads a table whose cases fall under `rulebooks`, the versions of one rulebook.
///
/// A row without `submitted_at` counts as filed `today`.
pub fn read(
    file_name: &str,
    bytes: &[u8],
    rulebooks: &[Rulebook],
    options: &Options,
    today: NaiveDate,
) -> Result<Table, TableError> {
    let table = Schema::new(rulebooks, &options.map).and_then(|schema| {
        let grid = fill_grid(file_name, bytes, &schema, options)?;
        record::read_all(grid, options, today)
    });
    table.map_err(|refusal| TableError::new(file_name, refusal))
}

/// Finds a table's columns, whether or not they are enough to import it.
pub fn outline(
    file_name: &str,
    bytes: &[u8],
    rulebooks: &[Rulebook],
    options: &Options,
) -> Result<Outline, TableError> {
    let outline = Schema::new(rulebooks, &options.map).and_then(|schema| {
        let schema = Schema { may_lack_columns: true, ..schema };
        let Grid { headers, sources, .. } = fill_grid(file_name, bytes, &schema, options)?;
        let fields = schema.fields.iter().map(|field| field.name.clone()).zip(sources).collect();
        Ok(Outline { columns: headers.into_iter().filter(|it| !it.is_empty()).collect(), fields })
    });
    outline.map_err(|refusal| TableError::new(file_name, refusal))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Outline {
    pub columns: Vec<String>,
    /// Each field, and the column that it would be read from.
    pub fields: Vec<(String, Option<String>)>,
}

/// The content tells a workbook from text, since exports are often named `.xls` whatever they are.
fn fill_grid<'a>(
    name: &str,
    bytes: &[u8],
    schema: &'a Schema,
    options: &Options,
) -> Result<Grid<'a>, Refusal> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("is larger than {} MiB; split it", MAX_BYTES >> 20).into());
    }
    if bytes.starts_with(crate::archive::ZIP) {
        return xlsx::read(bytes, schema, options.sheet.as_deref());
    }
    if bytes.starts_with(crate::archive::OLE) {
        return Err("is an old or password-protected workbook; save it as a plain .xlsx".into());
    }
    if options.sheet.is_some() {
        return Err("is not an xlsx workbook, so --sheet does not apply".into());
    }
    let text = crate::decode(bytes)?;
    let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_named_json = ["json", "jsonl", "ndjson"].contains(&extension.as_str());
    if is_named_json || json::opens(&text) {
        json::read(&text, schema)
    } else {
        delimited::read(&text, schema)
    }
}

/// What the user says about a table that the table cannot say itself.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Pairs of a field and the column that holds it.
    pub map: Vec<(String, String)>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub sheet: Option<String>,
}

/// Whether 01/02/2026 is the first of February (`dmy`) or the second of January (`mdy`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = not_a_date_order)]
pub enum DateOrder {
    Dmy,
    Mdy,
}

fn not_a_date_order(text: &str) -> String {
    format!("{text:?} is neither dmy nor mdy")
}

/// Whether 1.234 is a little over one (`point`) or over a thousand (`comma`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = not_a_decimal_mark)]
pub enum DecimalMark {
    Point,
    Comma,
}

fn not_a_decimal_mark(text: &str) -> String {
    format!("{text:?} is neither point nor comma")
}

/// A table in which every row could be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub records: Vec<CaseRecord>,
    /// Pairs of a field and the header that it came from.
    pub columns: Vec<(String, String)>,
    pub warnings: Vec<String>,
}
