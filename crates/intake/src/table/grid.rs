//! The cells of the wanted columns. What any other column holds is dropped here.

use super::{
    MAX_BYTES, MAX_ROWS,
    cell::Cell,
    error::{Faults, Refusal, quote, quote_all},
    schema::{Role, Schema},
};

/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;
/// How many rows with content may come before the header.
pub const MAX_TITLE_ROWS: usize = 50;
const MAX_HEADER_BYTES: usize = 1_000;
/// A value takes memory however short it is, so their number is bounded as well as their bytes.
const MAX_VALUES: usize = 20_000_000;

pub struct Grid<'a> {
    pub schema: &'a Schema,
    /// What the format calls a row.
    pub unit: &'static str,
    /// By field, the header of its column.
    pub sources: Vec<Option<String>>,
    pub rows: Vec<Row>,
    pub faults: Faults,
    pub warnings: Vec<String>,
    pub headers: Vec<String>,
    /// By column, the fields that it holds.
    fields: Vec<Vec<usize>>,
    bytes: usize,
    values: usize,
}

pub struct Row {
    pub number: usize,
    /// Pairs of a field's position and its cell, in the schema's order, without the unknown ones.
    pub cells: Vec<(usize, Cell<'static>)>,
}

impl<'a> Grid<'a> {
    pub fn new(schema: &'a Schema, unit: &'static str) -> Self {
        Self {
            schema,
            unit,
            sources: vec![None; schema.fields.len()],
            rows: Vec::new(),
            faults: Faults::default(),
            warnings: Vec::new(),
            headers: Vec::new(),
            fields: Vec::new(),
            bytes: 0,
            values: 0,
        }
    }

    pub fn with_headers(schema: &'a Schema, headers: &[String]) -> Result<Self, Refusal> {
        let mut grid = Self::new(schema, "row");
        for header in headers {
            let column = grid.add_column(header)?;
            grid.bind(column, |_| true)?;
        }
        Ok(grid)
    }

    /// Adds a column, and returns its position.
    pub fn add_column(&mut self, header: &str) -> Result<usize, Refusal> {
        if self.headers.len() == MAX_COLUMNS {
            return Err(format!("has more than {MAX_COLUMNS} columns").into());
        }
        self.fields.push(self.schema.fields_under(clip(header)).map(|(at, _)| at).collect());
        self.headers.push(clip(header).into());
        Ok(self.headers.len() - 1)
    }

    /// Makes a column the source of its fields. `clashes` says whether an earlier source, given by
    /// its header, rules that out.
    pub fn bind(&mut self, column: usize, clashes: impl Fn(&str) -> bool) -> Result<(), Refusal> {
        let (Some(header), Some(fields)) = (self.headers.get(column), self.fields.get(column))
        else {
            return Ok(());
        };
        for &field in fields {
            match self.sources.get_mut(field) {
                Some(Some(first)) if clashes(first) => {
                    let (first, second) = (quote(first), quote(header));
                    return Err(format!(
                        "has the columns {first} and {second} for one field; rename or remove one"
                    )
                    .into());
                }
                Some(source @ None) => *source = Some(header.clone()),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn wants(&self, column: usize) -> bool {
        self.fields.get(column).is_some_and(|fields| !fields.is_empty())
    }

    /// Adds a row that has some content, from pairs of a column's position and its cell.
    pub fn add_row<'c>(
        &mut self,
        number: usize,
        cells: impl IntoIterator<Item = (usize, Cell<'c>)>,
    ) -> Result<(), Refusal> {
        let mut row = Row { number, cells: Vec::new() };
        let mut repeats_header = true;
        for (column, cell) in cells {
            for &field in self.fields.get(column).into_iter().flatten() {
                let shown = cell.shown();
                repeats_header &= self.headers.get(column).is_some_and(|header| *header == shown);
                self.bytes += shown.len();
                self.values += 1 + shown.bytes().filter(|b| b";|\n\xEF".contains(b)).count();
                if self.bytes > MAX_BYTES || self.values > MAX_VALUES {
                    return Err("holds more data than one import takes; split it".into());
                }
                if !cell.is_unknown() {
                    row.cells.push((field, cell.clone().into_owned()));
                }
            }
        }
        // Exports that were joined end to end, or printed in pages, carry their header again.
        if repeats_header && !row.cells.is_empty() {
            return Ok(());
        }
        if self.rows.len() == MAX_ROWS {
            return Err(format!("has more than {MAX_ROWS} rows; split it").into());
        }
        row.cells.sort_by_key(|(field, _)| *field);
        if row.cells.windows(2).any(|pair| matches!(pair, [(a, _), (b, _)] if a == b)) {
            self.faults.add(format_args!("{} {number}: gives one field twice", self.unit));
        } else {
            self.rows.push(row);
        }
        Ok(())
    }

    /// Refuses a table that lacks the case id, or a column that the user asked for by name.
    pub fn check_columns(&self) -> Result<(), Refusal> {
        if self.headers.is_empty() {
            return Err("is empty".into());
        }
        let fields = self.schema.fields.iter().zip(&self.sources);
        for (field, _) in
            fields.filter(|(_, source)| source.is_none() && !self.schema.may_lack_columns)
        {
            let lack = match &field.mapped {
                Some(column) => format!("{}, which --map gives for {}", quote(column), field.name),
                None if field.role == Role::CaseId => {
                    "case_id; name the one that holds it with --map case_id=COLUMN".into()
                }
                None => continue,
            };
            let found = quote_all(&self.headers);
            return Err(format!("has no column {lack}. Its columns are {found}").into());
        }
        Ok(())
    }
}

/// How well a row would serve as the header. The greatest is the best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    pub has_case_id: bool,
    fields: usize,
    cells: usize,
}

impl Fit {
    pub fn of(row: &[String], schema: &Schema) -> Self {
        let mut fit = Self::default();
        for header in row.iter().filter(|header| !header.is_empty()) {
            fit.cells += 1;
            for (_, field) in schema.fields_under(header) {
                fit.fields += 1;
                fit.has_case_id |= field.role == Role::CaseId;
            }
        }
        fit
    }
}

/// As much of a cell as could be a header.
pub fn clip(header: &str) -> &str {
    header.get(..header.floor_char_boundary(MAX_HEADER_BYTES)).unwrap_or_default()
}
