//! CSV and its relatives with other separators.

use csv::StringRecord;

use super::{
    cell::{Cell, is_padding},
    error::{Refusal, quote},
    grid::{Fit, Grid, MAX_COLUMNS, MAX_TITLE_ROWS, clip},
    schema::Schema,
};

const SEPARATORS: &[u8] = b",;\t|";

pub fn read<'a>(text: &str, schema: &'a Schema) -> Result<Grid<'a>, Refusal> {
    let (declared, text) = declared_separator(text);
    let separators = declared.as_ref().map_or(SEPARATORS, std::slice::from_ref);
    let header = find_header(text, separators, schema).ok_or("is empty")?;
    let mut grid = Grid::with_headers(schema, &header.cells)?;
    grid.check_columns()?;

    let width = header.cells.len();
    let mut rows = Rows::new(text, header.separator);
    let mut shape = Shape::default();
    while rows.advance() {
        let number = rows.number;
        if rows.has_stray_quote() {
            let why = "a quotation mark is not closed, so that it swallows the rows after it";
            grid.faults.add(format_args!("row {number}: {why}"));
        } else if number <= header.number || rows.cells().all(str::is_empty) {
            continue;
        } else if rows.cells().skip(width).any(|cell| !cell.is_empty()) {
            grid.faults.add(format_args!("row {number}: {}", too_wide(rows.record.len(), width)));
        } else if rows.record.len() == 1 && width > 1 {
            let line = quote(rows.raw.trim());
            let why = "has no separator; remove the row if it is not a case";
            grid.faults.add(format_args!("row {number}: {line} {why}"));
        } else {
            shape.note(number, rows.record.len(), width);
            grid.add_row(number, rows.cells().map(Cell::text).enumerate())?;
        }
    }
    shape.report(width, &mut grid);
    Ok(grid)
}

/// Excel's `sep=;` line, which it does not count as a row.
fn declared_separator(text: &str) -> (Option<u8>, &str) {
    let (line, rest) = text.split_once(['\r', '\n']).unwrap_or((text, ""));
    let rest = text.get(line.len()..).and_then(|r| r.strip_prefix("\r\n")).unwrap_or(rest);
    match line.trim_start_matches('"').as_bytes().split_at_checked(4) {
        Some((start, [mark, ..])) if start.eq_ignore_ascii_case(b"sep=") && mark.is_ascii() => {
            (Some(*mark), rest)
        }
        _ => (None, text),
    }
}

struct Header {
    separator: u8,
    number: usize,
    cells: Vec<String>,
    fit: Fit,
}

/// The header is the row that names the most fields, and the separator is the one that shows it.
fn find_header(text: &str, separators: &[u8], schema: &Schema) -> Option<Header> {
    let mut best: Option<Header> = None;
    for &separator in separators {
        let mut rows = Rows::new(text, separator);
        let mut titles = 0;
        while titles <= MAX_TITLE_ROWS && rows.advance() {
            if rows.cells().all(str::is_empty) {
                continue;
            }
            titles += 1;
            let cells: Vec<_> =
                rows.cells().take(MAX_COLUMNS + 1).map(|c| clip(c).into()).collect();
            let fit = Fit::of(&cells, schema);
            if best.as_ref().is_none_or(|best| fit > best.fit) {
                best = Some(Header { separator, number: rows.number, cells, fit });
            }
            if fit.has_case_id {
                break;
            }
        }
    }
    best
}

/// The records of a text, numbered as a spreadsheet shows them.
struct Rows<'a> {
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    record: StringRecord,
    /// The record as it is written.
    raw: &'a str,
    number: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        let reader = builder.from_reader(text.as_bytes());
        Self { text, reader, record: StringRecord::new(), raw: "", number: 0 }
    }

    fn advance(&mut self) -> bool {
        let start = self.reader.position().byte() as usize;
        // The reader has no error left to give: it is flexible, and its input is UTF-8 in memory.
        if !self.reader.read_record(&mut self.record).unwrap_or(false) {
            return false;
        }
        let after_return = self.raw.ends_with('\r');
        self.raw = self.text.get(start..self.reader.position().byte() as usize).unwrap_or_default();
        // The reader skips empty lines, and a spreadsheet counts them.
        let own = self.raw.strip_prefix('\n').filter(|_| after_return).unwrap_or(self.raw);
        let skipped = own.strip_suffix(own.trim_start_matches(['\r', '\n'])).unwrap_or_default();
        self.number += 1 + skipped.len() - skipped.matches("\r\n").count();
        true
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(|cell| {
            // Quotes that the reader left: after padding, or in Excel's ="007" for keeping zeros.
            let bare = cell.trim_matches(is_padding);
            let padded = bare.strip_prefix('"').filter(|_| !cell.starts_with('"'));
            let opened = padded.or_else(|| bare.strip_prefix("=\""));
            opened.and_then(|inner| inner.strip_suffix('"')).unwrap_or(bare)
        })
    }

    /// The reader forgives an open quote, and takes the following lines for part of the cell. A
    /// cell that really has several lines is written exactly as quoting it again would give.
    fn has_stray_quote(&self) -> bool {
        let mut rest = self.raw;
        self.record.iter().filter(|cell| cell.contains(['\r', '\n'])).any(|cell| {
            let quoted = format!("\"{}\"", cell.trim_end_matches(' ').replace('"', "\"\""));
            let padded = || format!("\"{}\"", cell.replace('"', "\"\""));
            let found = rest.split_once(&quoted).or_else(|| rest.split_once(&padded()));
            found.map(|(_, after)| rest = after).is_none()
        })
    }
}

/// The rows that are not as wide as the header, although nothing lies beyond it.
#[derive(Default)]
struct Shape {
    narrowest: Option<usize>,
    /// The number and width of the first of the widest rows.
    widest: (usize, usize),
    first_short: Option<usize>,
}

impl Shape {
    fn note(&mut self, number: usize, cells: usize, width: usize) {
        self.narrowest = Some(self.narrowest.map_or(cells, |least| least.min(cells)));
        if cells > self.widest.1 {
            self.widest = (number, cells);
        }
        if cells < width {
            self.first_short.get_or_insert(number);
        }
    }

    fn report(self, width: usize, grid: &mut Grid) {
        // A separator that ends every row is a habit of the exporter. In only some rows, it is the
        // empty last cell, pushed out by a value that was split in two.
        let (number, cells) = self.widest;
        if cells > width && self.narrowest != Some(cells) {
            grid.faults.add(format_args!("row {number}: {}", too_wide(cells, width)));
        }
        if let Some(number) = self.first_short {
            grid.warnings.push(format!(
                "row {number} is the first with fewer cells than the header; \
                 the cells missing at the end of a row are unknown"
            ));
        }
    }
}

fn too_wide(cells: usize, width: usize) -> String {
    format!(
        "has {cells} cells, but the header has {width}; \
         put a value that holds the separator in double quotes"
    )
}
