//! Rows become case records.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use caseops_claims::{CaseId, CaseRecord, Claimant, FactKind, Facts, Rulebook, Value, fold};
use chrono::{DateTime, FixedOffset, NaiveDate};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{
    Options, Table,
    cell::{Cell, narrow},
    currency,
    date::{self, Dates},
    error::{Refusal, quote},
    grid::{Grid, Row},
    number::{self, Numbers},
    schema::{Field, Role, Schema},
};

const MAX_TEXT_CHARS: usize = 1_000;
const MAX_DOCUMENTS: usize = 1_000;
const MAX_LABEL_CHARS: usize = 200;
pub const MAX_LIST_BYTES: usize = MAX_DOCUMENTS * MAX_LABEL_CHARS * 4;
/// What a spreadsheet's last row has in its first column.
const TOTALS: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "合计", "总计"];

pub fn read_all(grid: Grid, options: &Options, today: NaiveDate) -> Result<Table, Refusal> {
    let Grid { schema, unit, sources, rows, mut faults, mut warnings, .. } = grid;
    let columns: BTreeMap<_, _> = (schema.fields.iter().zip(sources).enumerate())
        .filter_map(|(at, (field, header))| {
            Some((at, Column::settle(field, header?, cells_of(&rows, at), options, today)))
        })
        .collect();
    warnings.extend(absent_facts(schema, &columns));
    warnings.extend(columns.iter().filter_map(|(&at, c)| c.day_numbers(cells_of(&rows, at))));

    if let Some(row) = rows.iter().find(|row| row.cells.len() == 1 && columns.len() > 1) {
        warnings.push(format!(
            "{unit} {} is the first that has nothing but a case id; check that it is a case",
            row.number
        ));
    }

    let mut records = Vec::with_capacity(rows.len());
    let mut first_rows = HashMap::with_capacity(rows.len());
    let id_header = columns.values().next().map(|id| quote(&id.header)).unwrap_or_default();
    for Row { number, cells } in rows {
        let mut draft = Draft::new(schema, unit, today);
        let mut has_id = false;
        for (column, cell) in cells.iter().filter_map(|(at, cell)| Some((columns.get(at)?, cell))) {
            has_id |= column.field.role == Role::CaseId;
            if let Err(why) = draft.set(column, cell) {
                let (header, value) = (quote(&column.header), quote(&cell.shown()));
                faults.add(format_args!("{unit} {number}, column {header}: {value} {why}"));
            }
        }
        if !has_id {
            let why = "the case id is missing; give one, or remove the row if it is not a case";
            faults.add(format_args!("{unit} {number}, column {id_header}: {why}"));
        }
        let Some(record) = draft.finish() else { continue };
        let first = *first_rows.entry(record.id.clone()).or_insert((number, records.len()));
        if first.1 != records.len() {
            faults.add(format_args!(
                "{unit} {number}, column {id_header}: {} is also the case id of {unit} {}; \
                 keep one of the two",
                quote(record.id.as_str()),
                first.0
            ));
        }
        records.push(record);
    }
    if !faults.is_empty() {
        return Err(Refusal::Rows(faults));
    }
    if records.is_empty() {
        warnings.push("the table has a header, but no cases".into());
    }
    let columns = columns.into_values().map(|c| (c.field.name.clone(), c.header)).collect();
    Ok(Table { records, columns, warnings })
}

fn cells_of(rows: &[Row], field: usize) -> impl Iterator<Item = (usize, &Cell<'_>)> + Clone {
    rows.iter().filter_map(move |row| {
        let at = row.cells.binary_search_by_key(&field, |(field, _)| *field).ok()?;
        Some((row.number, &row.cells.get(at)?.1))
    })
}

/// A warning for each fact that a rule reads and no column supplies.
fn absent_facts(schema: &Schema, columns: &BTreeMap<usize, Column>) -> Vec<String> {
    let has = |name: &str| columns.values().any(|column| column.field.name == name);
    let read: BTreeSet<_> = schema.rulebooks.iter().flat_map(|v| v.facts().into_keys()).collect();
    let warning = |name: &str| {
        let alternative = match name {
            _ if has(name) => return None,
            "currency" => return None,
            "tenure_days" if has("policy_start") && has("incident_date") => return None,
            "tenure_days" => ", or map both policy_start and incident_date",
            _ => "",
        };
        Some(format!(
            "no column holds {name}, which the rulebook reads, so it is unknown in every row; \
             name its column with --map {name}=COLUMN{alternative}"
        ))
    };
    read.into_iter().filter_map(warning).collect()
}

/// A field's column, and how it is written.
struct Column<'a> {
    field: &'a Field,
    header: String,
    /// The currency that the header names.
    currency: Option<String>,
    numbers: Numbers,
    dates: Dates,
}

impl<'a> Column<'a> {
    fn settle<'c>(
        field: &'a Field,
        header: String,
        cells: impl Iterator<Item = (usize, &'c Cell<'c>)> + Clone,
        options: &Options,
        today: NaiveDate,
    ) -> Self {
        let of_kind = |kind| cells.clone().take_while(move |_| field.role.holds(kind));
        Self {
            field,
            currency: currency::mentioned_in(&narrow(&header)).map(Into::into),
            header,
            numbers: Numbers::settle(options.decimal_mark, of_kind(FactKind::Number)),
            dates: Dates::settle(options.date_order, today, of_kind(FactKind::Date)),
        }
    }

    /// A warning for dates given as plain numbers, which a wrongly mapped column also looks like.
    fn day_numbers<'c>(
        &self,
        cells: impl Iterator<Item = (usize, &'c Cell<'c>)>,
    ) -> Option<String> {
        let mut cells = cells.take_while(|_| self.field.role.holds(FactKind::Date));
        cells.find_map(|(_, cell)| {
            let number = Some(cell).filter(|cell| !matches!(cell, Cell::Moment(_)))?.shown();
            let day = date::serial(&narrow(&number))?.date_naive();
            let header = quote(&self.header);
            Some(format!("column {header} has Excel's day numbers: {number} is read as {day}"))
        })
    }
}

/// A record while its row is read, in the order of the schema's fields.
struct Draft<'a> {
    schema: &'a Schema,
    unit: &'static str,
    today: NaiveDate,
    id: Option<CaseId>,
    submitted_at: Option<DateTime<FixedOffset>>,
    facts: Facts,
    documents: Vec<String>,
    claimant: Claimant,
}

impl<'a> Draft<'a> {
    fn new(schema: &'a Schema, unit: &'static str, today: NaiveDate) -> Self {
        Self {
            schema,
            unit,
            today,
            id: None,
            submitted_at: None,
            facts: Facts::default(),
            documents: Vec::new(),
            claimant: Claimant::default(),
        }
    }

    fn finish(mut self) -> Option<CaseRecord> {
        let default = &self.rulebook().currency;
        self.facts.currency.get_or_insert_with(|| default.clone());
        let Self { id, submitted_at, facts, documents, claimant, .. } = self;
        Some(CaseRecord { id: id?, submitted_at, facts, documents, claimant })
    }

    fn rulebook(&self) -> &'a Rulebook {
        let filed = self.submitted_at.map_or(self.today, |moment| moment.date_naive());
        Rulebook::in_force(&self.schema.rulebooks, filed).unwrap_or(&self.schema.latest)
    }

    /// An error continues a sentence that starts with the cell's value.
    fn set(&mut self, column: &Column, cell: &Cell) -> Result<(), String> {
        let role = &column.field.role;
        check(cell, role)?;
        let may_be_meant = role.holds(FactKind::Text) && *role != Role::Currency;
        if cell.is_placeholder() && !may_be_meant {
            return Ok(());
        }
        let unit = self.unit;
        let day = || column.dates.read(cell, unit).map(|moment| moment.date_naive());
        match role {
            Role::CaseId => self.id = Some(case_id(cell)?),
            Role::SubmittedAt => self.submitted_at = Some(column.dates.read(cell, unit)?),
            Role::Currency => {
                let default = &self.rulebook().currency;
                self.facts.currency = Some(currency::resolve(&narrow(&cell.shown()), default)?);
            }
            Role::Amount => self.facts.amount = Some(self.amount(column, cell)?),
            Role::PolicyStart => self.facts.policy_start = Some(day()?),
            Role::PolicyEnd => self.facts.policy_end = Some(day()?),
            Role::IncidentDate => self.facts.incident_date = Some(day()?),
            Role::TenureDays => self.facts.tenure_days = Some(self.tenure(column, cell)?),
            Role::Documents => self.documents = documents(cell)?,
            Role::ClaimantName => self.claimant.name = Some(text(cell)),
            Role::ClaimantEmail => self.claimant.email = Some(narrow(&text(cell)).into()),
            Role::ClaimantPhone => self.claimant.phone = Some(unrounded(cell)?),
            Role::Fact(kinds) => {
                let version = &self.rulebook().version;
                let mut kinds = self.schema.rulebooks.iter().zip(kinds);
                let value = match kinds.rfind(|(v, _)| v.version == *version).map(|(_, k)| k) {
                    Some(FactKind::Number) => Value::Number(self.quantity(column, cell)?),
                    Some(FactKind::Date) => Value::Date(day()?),
                    _ => Value::Text(text(cell)),
                };
                self.facts.other.insert(column.field.name.clone(), value);
            }
        }
        Ok(())
    }

    /// The currency column, the cell and the header may each name the currency, and must agree.
    fn amount(&mut self, column: &Column, cell: &Cell) -> Result<Decimal, String> {
        let number = column.numbers.read(cell, self.unit)?;
        if number.value < Decimal::ZERO {
            return Err("is negative; a claim's amount is zero or more".into());
        }
        for mark in column.currency.iter().chain(&number.currency) {
            let stated = self.facts.currency.as_ref();
            let code = currency::resolve(mark, stated.unwrap_or(&self.rulebook().currency))?;
            if let Some(stated) = stated.filter(|stated| **stated != code) {
                return Err(format!("is in {code}, but its row or header says {stated}"));
            }
            self.facts.currency = Some(code);
        }
        Ok(number.value)
    }

    fn tenure(&self, column: &Column, cell: &Cell) -> Result<i64, String> {
        let number = column.numbers.read(cell, self.unit)?;
        let is_count = number.currency.is_none() && number.value.is_integer();
        let days = number.value.to_i64().filter(|days| is_count && *days >= 0);
        days.ok_or_else(|| "is not a whole number of days, zero or more".into())
    }

    /// A fact has no currency of its own, and a rule's threshold is in the rulebook's.
    fn quantity(&self, column: &Column, cell: &Cell) -> Result<Decimal, String> {
        let number = column.numbers.read(cell, self.unit)?;
        let expected = &self.rulebook().currency;
        match number.currency {
            Some(mark) if currency::resolve(&mark, expected).as_ref() != Ok(expected) => {
                Err(format!("is in {mark}, but the rulebook compares it in {expected}"))
            }
            _ => Ok(number.value),
        }
    }
}

/// What no field accepts, whatever its kind.
fn check(cell: &Cell, role: &Role) -> Result<(), String> {
    let is_list = *role == Role::Documents;
    match cell {
        Cell::Unfit { why, .. } => Err((*why).into()),
        Cell::List(_) if !is_list => Err("is a list, where a single value is needed".into()),
        Cell::Moment(_) => Ok(()),
        _ if cell.shown().contains('\0') => Err("holds a NUL character; remove it".into()),
        _ if !is_list && cell.shown().chars().nth(MAX_TEXT_CHARS).is_some() => {
            Err(format!("is longer than {MAX_TEXT_CHARS} characters"))
        }
        _ => Ok(()),
    }
}

/// A typed number is written the same whether the file has 7 or 7.0, and a line break whichever
/// system saved it.
fn text(cell: &Cell) -> String {
    match cell {
        Cell::Number { digits, .. } => {
            number::exact(digits).map_or_else(|| digits.clone(), |value| value.to_string())
        }
        _ => cell.shown().replace("\r\n", "\n").replace('\r', "\n"),
    }
}

/// An id or a phone number, which a spreadsheet may have taken for a quantity.
fn unrounded(cell: &Cell) -> Result<String, String> {
    // In an id that has Chinese characters, full-width brackets are its proper spelling.
    let written = text(cell);
    let text =
        Some(narrow(&written).into_owned()).filter(|text| text.is_ascii()).unwrap_or(written);
    if number::is_scientific(&text) { Err(number::ROUNDED.into()) } else { Ok(text) }
}

fn case_id(cell: &Cell) -> Result<CaseId, String> {
    if matches!(cell, Cell::Moment(_)) {
        return Err("is an id that the spreadsheet turned into a date; enter it as text".into());
    }
    let id = unrounded(cell)?;
    if id.len() < 16 && TOTALS.contains(&fold(&id).trim_end_matches(':')) {
        return Err("marks a row of totals, not a case; remove the row".into());
    }
    id.try_into().map_err(|why| format!("cannot be used: {why}"))
}

fn documents(cell: &Cell) -> Result<Vec<String>, String> {
    let joined = text(cell);
    let labels: Box<dyn Iterator<Item = &str>> = match cell {
        Cell::List(items) => Box::new(items.iter().map(String::as_str)),
        _ => Box::new(joined.split([';', '|', '；', '｜', '\n'])),
    };
    let labels = labels.map(Cell::text).filter(|label| !label.is_unknown());
    let labels: Vec<_> = labels.take(MAX_DOCUMENTS + 1).map(|l| l.shown().into_owned()).collect();
    if labels.len() > MAX_DOCUMENTS {
        return Err(format!("lists more than {MAX_DOCUMENTS} documents"));
    }
    if labels.iter().any(|label| label.chars().nth(MAX_LABEL_CHARS).is_some()) {
        return Err(format!(
            "has a label of more than {MAX_LABEL_CHARS} characters; separate documents with ; or |"
        ));
    }
    Ok(labels)
}
