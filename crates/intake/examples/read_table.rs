//! Prints the records of a claims table, one a line, each with what its rulebook finds.
//!
//! ```text
//! cargo run -p caseops-intake --example read_table -- RULEBOOK TABLE [SETTING]...
//! ```
//!
//! A setting is `FIELD=COLUMN`, a date order or a decimal mark.

use std::{
    error::Error,
    io::{BufWriter, Write},
    process::ExitCode,
    time::Instant,
};

use caseops_claims::{
    CaseRecord, Checklist, Cover, Document, DocumentId, Rulebook, Signals, Standing, review,
};
use caseops_intake::table::{self, Options};

fn main() -> ExitCode {
    run().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [rulebook, file, settings @ ..] = args.as_slice() else {
        return Err("give a rulebook and a table".into());
    };
    let rulebook = Rulebook::from_toml(&std::fs::read_to_string(rulebook)?)?;
    let mut options = Options::default();
    for setting in settings {
        match (setting.split_once('='), setting.parse()) {
            (Some((field, column)), _) => options.map.push((field.into(), column.into())),
            (None, Ok(order)) => options.date_order = Some(order),
            (None, Err(_)) => options.decimal_mark = Some(setting.parse()?),
        }
    }
    let bytes = std::fs::read(file)?;
    let (today, started) = (chrono::Utc::now().date_naive(), Instant::now());
    let table = table::read(file, &bytes, std::slice::from_ref(&rulebook), &options, today)?;
    eprintln!("{} records in {:.2?}", table.records.len(), started.elapsed());
    table.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

    let mut out = BufWriter::new(std::io::stdout().lock());
    for record in &table.records {
        let CaseRecord { id, submitted_at, facts, documents, claimant } = record;
        let fields = serde_json::to_string(&(id, submitted_at, facts, documents, claimant))?;
        writeln!(out, "{}\t{fields}", finding(record, &rulebook))?;
    }
    Ok(out.flush()?)
}

fn finding(record: &CaseRecord, rulebook: &Rulebook) -> &'static str {
    let mut review = review(&rulebook.review_rules, &Signals::of(&record.facts, rulebook));
    review.add(Cover::of(&record.facts).lapse());
    let documents: Vec<_> = (record.documents.iter().zip(1..))
        .map(|(label, number)| Document {
            id: DocumentId::new(Some(&record.id), number),
            label: label.clone(),
            standing: Standing::Counted,
            received_at: None,
        })
        .collect();
    let checklist = Checklist::new(rulebook, &record.facts, &documents);
    let held = checklist.received.len() + checklist.resolved().len();
    match (review.is_required(), held < rulebook.required_documents.len()) {
        (true, _) => "review",
        (false, true) => "missing",
        (false, false) => "continue",
    }
}
