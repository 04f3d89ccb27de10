//! Excel workbooks, read cell by cell so that a cell far from the others costs nothing.

use std::{io::Cursor, panic::AssertUnwindSafe};

use calamine::{CellErrorType, DataRef, Reader, SheetType, SheetVisible, Xlsx};
use caseops_claims::fold;
use chrono::Datelike;

use super::{
    cell::Cell,
    currency,
    error::{Refusal, quote, quote_all},
    grid::{Fit, Grid, MAX_COLUMNS, MAX_TITLE_ROWS, clip},
    schema::Schema,
};
use crate::archive::{self, damaged};

const MAX_EXPANDED: u64 = 512 << 20;
const MAX_SHEETS: usize = 256;
/// The significant digits that a spreadsheet keeps.
const PRECISION: usize = 15;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn read<'a>(
    bytes: &[u8],
    schema: &'a Schema,
    sheet: Option<&str>,
) -> Result<Grid<'a>, Refusal> {
    archive::open(bytes, MAX_EXPANDED)?;
    // Unlike a document, a table is read in the server's own process.
    std::panic::catch_unwind(AssertUnwindSafe(|| read_workbook(bytes, schema, sheet)))
        .unwrap_or_else(|_| Err(damaged("its cells cannot be read").into()))
}

fn read_workbook<'a>(
    bytes: &[u8],
    schema: &'a Schema,
    sheet: Option<&str>,
) -> Result<Grid<'a>, Refusal> {
    let mut workbook = Xlsx::new(Cursor::new(bytes))
        .map_err(|cause| format!("is not an xlsx workbook ({cause}); save it as .xlsx or CSV"))?;
    let mut headers = Vec::new();
    for name in candidates(&workbook, sheet)? {
        headers.extend(find_header(&mut workbook, name, schema)?);
    }
    let with_cases: Vec<_> =
        headers.iter().filter(|h| h.fit.has_case_id).map(|h| &h.sheet).collect();
    if with_cases.len() > 1 {
        let names = quote_all(with_cases);
        return Err(format!("has cases on the sheets {names}; choose one with --sheet").into());
    }
    let header = headers.iter().rev().max_by_key(|header| header.fit).ok_or("is empty")?;
    let mut grid = Grid::with_headers(schema, &header.cells)?;
    grid.check_columns()?;
    each_row(&mut workbook, &header.sheet, |number, cells| {
        if number > header.number {
            grid.add_row(number, cells)?;
        }
        Ok(true)
    })?;
    Ok(grid)
}

/// The sheet that the user named, else those that a user sees.
fn candidates(workbook: &Workbook, named: Option<&str>) -> Result<Vec<String>, String> {
    let sheets = workbook.sheets_metadata().iter().filter(|s| s.typ == SheetType::WorkSheet);
    if sheets.clone().count() > MAX_SHEETS {
        return Err(format!("has more than {MAX_SHEETS} sheets"));
    }
    let Some(named) = named else {
        let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    };
    let names = sheets.map(|sheet| &sheet.name);
    match names.clone().find(|name| fold(name) == fold(named)) {
        Some(name) => Ok(vec![name.clone()]),
        None => {
            Err(format!("has no sheet {}; --sheet takes one of {}", quote(named), quote_all(names)))
        }
    }
}

struct Header {
    sheet: String,
    number: usize,
    cells: Vec<String>,
    fit: Fit,
}

fn find_header(
    workbook: &mut Workbook,
    sheet: String,
    schema: &Schema,
) -> Result<Option<Header>, Refusal> {
    let mut best: Option<Header> = None;
    let mut titles = 0;
    each_row(workbook, &sheet, |number, row| {
        let mut cells = Vec::new();
        for (column, cell) in row {
            cells.resize(column, String::new());
            cells.push(clip(&cell.shown()).to_owned());
        }
        let fit = Fit::of(&cells, schema);
        if best.as_ref().is_none_or(|best| fit > best.fit) {
            best = Some(Header { sheet: sheet.clone(), number, cells, fit });
        }
        titles += 1;
        Ok(!fit.has_case_id && titles <= MAX_TITLE_ROWS)
    })?;
    Ok(best)
}

/// Gives `visit` the number and cells of each row with content, for as long as it returns true.
fn each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut(usize, Vec<(usize, Cell)>) -> Result<bool, Refusal>,
) -> Result<(), Refusal> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let codes = reader.styles().iter().map(|style| style.number_format.as_ref());
    let formats: Vec<_> = codes.map(|f| Format::of(f.map_or("", |f| &f.format_code))).collect();
    let (mut number, mut row) = (0, Vec::new());
    while let Some((found, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
        let (line, column) = found.get_position();
        let (line, column) = (line as usize + 1, column as usize);
        let Some(cell) = cell(found.get_value(), formats.get(style)) else { continue };
        if line != number && !row.is_empty() && !visit(number, std::mem::take(&mut row))? {
            return Ok(());
        }
        if column >= MAX_COLUMNS || row.len() >= MAX_COLUMNS {
            return Err(format!("has more than {MAX_COLUMNS} columns").into());
        }
        number = line;
        row.push((column, cell));
    }
    if !row.is_empty() {
        visit(number, row)?;
    }
    Ok(())
}

fn cell<'a>(value: &DataRef<'a>, format: Option<&Format>) -> Option<Cell<'a>> {
    let unfit = |shown: String, why| Cell::Unfit { shown: shown.into(), why };
    let cell = match value {
        DataRef::Empty => return None,
        DataRef::SharedString(text) => Cell::text(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Cell::text(text).into_owned()
        }
        DataRef::Bool(flag) => Cell::text(if *flag { "true" } else { "false" }),
        DataRef::Int(value) => number(*value as f64, format),
        DataRef::Float(value) => number(*value, format),
        DataRef::DateTime(serial) => match serial.as_datetime() {
            Some(moment) if serial.is_datetime() && moment.year() >= 1900 => Cell::Moment(moment),
            _ => unfit(serial.to_string(), "is formatted as a time, but is no date"),
        },
        DataRef::Error(CellErrorType::NA) => Cell::text("#N/A"),
        DataRef::Error(error) => unfit(error.to_string(), "is a formula's error; mend or clear it"),
    };
    Some(cell).filter(|cell| !cell.is_blank())
}

fn number(value: f64, format: Option<&Format>) -> Cell<'static> {
    if value.abs() >= 1e15 {
        let why = "has more than the 15 digits that a spreadsheet keeps; enter it as text";
        return Cell::Unfit { shown: format!("{value:e}").into(), why };
    }
    // A sum such as 0.1 + 0.2 is stored with noise past the digits that the user sees.
    let mut digits = value.to_string();
    if digits.len() > PRECISION {
        digits = format!("{value:.*e}", PRECISION - 1).parse().unwrap_or(value).to_string();
    }
    match format {
        Some(&Format::ZeroPadded(width)) if digits.bytes().all(|b| b.is_ascii_digit()) => {
            Cell::Text(format!("{digits:0>width$}").into())
        }
        Some(Format::Money(mark)) => Cell::Number { digits, currency: Some(mark.as_str().into()) },
        _ => Cell::Number { digits, currency: None },
    }
}

/// What a number format shows that the number itself lacks.
enum Format {
    Plain,
    ZeroPadded(usize),
    Money(String),
}

impl Format {
    fn of(code: &str) -> Self {
        let code = clip(code);
        if (2..=30).contains(&code.len()) && code.bytes().all(|b| b == b'0') {
            return Self::ZeroPadded(code.len());
        }
        // In [$€-407] the dollar sign is syntax, and `_€` only leaves a gap of that width.
        let mut shown = code.replace("[$", "[").replace('\\', "");
        while let Some((before, after)) = shown.split_once('_') {
            shown = before.chars().chain(after.chars().skip(1)).collect();
        }
        currency::mentioned_in(&shown).map_or(Self::Plain, |mark| Self::Money(mark.into()))
    }
}
