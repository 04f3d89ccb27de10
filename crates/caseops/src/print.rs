//! Results on standard output. Whatever a user or a sender wrote stays text, in every format.

use std::io::{self, BufWriter, Stdout, Write};

use anyhow::Result;
use caseops_release::encode;
use comfy_table::{ContentArrangement, Table};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Json,
    Jsonl,
    Csv,
}

/// A list. JSON holds each row whole; a table and CSV hold the named columns.
pub(crate) struct Rows {
    format: Format,
    columns: Vec<&'static str>,
    out: BufWriter<Stdout>,
    table: Table,
    count: usize,
}

impl Rows {
    /// A column is a field's name, or a path such as `preview/action`.
    pub fn new(format: Format, columns: &[&'static str]) -> Result<Self> {
        let mut rows = Self {
            format,
            columns: columns.into(),
            out: BufWriter::new(io::stdout()),
            table: table(),
            count: 0,
        };
        let names = columns.iter().map(|path| path.rsplit('/').next().unwrap_or(path));
        match format {
            Format::Table => {
                rows.table.set_header(names.map(|name| name.replace('_', " ").to_uppercase()));
            }
            Format::Csv => write_csv(&mut rows.out, names.map(String::from))?,
            Format::Json => write!(rows.out, "[")?,
            Format::Jsonl => {}
        }
        Ok(rows)
    }

    pub fn add(&mut self, row: &Value) -> Result<()> {
        let field = |path: &&str| row.pointer(&format!("/{path}")).unwrap_or(&Value::Null);
        let fields = self.columns.iter().map(field);
        match self.format {
            Format::Table => {
                self.table.add_row(fields.map(|value| line(&cell(value, ", "))));
            }
            Format::Csv => write_csv(&mut self.out, fields.map(|value| cell(value, ";")))?,
            Format::Json => {
                write!(self.out, "{}\n  {row}", if self.count == 0 { "" } else { "," })?
            }
            Format::Jsonl => writeln!(self.out, "{row}")?,
        }
        self.count += 1;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        match self.format {
            Format::Table if self.count == 0 => eprintln!("Nothing to show."),
            Format::Table => writeln!(self.out, "{}", self.table.trim_fmt())?,
            Format::Json => writeln!(self.out, "\n]")?,
            Format::Csv | Format::Jsonl => {}
        }
        Ok(self.out.flush()?)
    }
}

/// One object. As a table, a line for each field.
pub(crate) fn object(format: Format, value: &Value) -> Result<()> {
    let (mut out, mut fields) = (io::stdout().lock(), Vec::new());
    flatten(String::new(), value, &mut fields);
    match format {
        Format::Json => writeln!(out, "{value:#}")?,
        Format::Jsonl => writeln!(out, "{value}")?,
        Format::Csv => {
            write_csv(&mut out, fields.iter().map(|(name, _)| name.clone()))?;
            write_csv(&mut out, fields.iter().map(|(_, value)| cell(value, ";")))?;
        }
        Format::Table => {
            let mut table = table();
            for (name, value) in
                fields.iter().filter(|(name, value)| !value.is_null() && name != "replayed")
            {
                table.add_row([line(name), encode::terminal(&cell(value, ", ")).into()]);
            }
            writeln!(out, "{}", table.trim_fmt())?;
        }
    }
    Ok(())
}

/// A line of prose on standard output. Unlike `println!`, a closed pipe is an error and no panic.
macro_rules! say {
    ($($words:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", caseops_release::encode::terminal(&format!($($words)*))))
    };
}
pub(crate) use say;

/// A message on standard error.
macro_rules! note {
    ($($words:tt)*) => { eprintln!("{}", caseops_release::encode::terminal(&format!($($words)*))) };
}
pub(crate) use note;

fn flatten<'a>(path: String, value: &'a Value, into: &mut Vec<(String, &'a Value)>) {
    let below = |name: &dyn std::fmt::Display| {
        if path.is_empty() { name.to_string() } else { format!("{path}.{name}") }
    };
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| flatten(below(name), field, into))
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            (1..).zip(items).for_each(|(place, item): (u32, _)| flatten(below(&place), item, into));
        }
        _ => into.push((path, value)),
    }
}

pub(crate) fn cell(value: &Value, separator: &str) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            items.iter().map(|item| cell(item, separator)).collect::<Vec<_>>().join(separator)
        }
        other => other.to_string(),
    }
}

fn line(text: &str) -> String {
    encode::terminal(text).replace('\n', " ")
}

fn table() -> Table {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    table
}

fn write_csv(out: &mut impl Write, cells: impl Iterator<Item = String>) -> Result<()> {
    let mut record = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    record.write_record(cells.map(|cell| encode::csv_cell(&cell).into_owned()))?;
    Ok(out.write_all(&record.into_inner()?)?)
}
