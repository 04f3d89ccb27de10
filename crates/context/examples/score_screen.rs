//! Screens every `{"text": ...}` line of a JSONL file, and counts the rejections.
//!
//! `cargo run --release -p caseops-context --example score_screen -- FILE`

use std::error::Error;
use std::io::{Write, stdout};
use std::{env, fs};

use caseops_context::screen::screen;
use serde::Deserialize;

#[derive(Deserialize)]
struct Line {
    text: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: score_screen FILE.jsonl")?;
    let file = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let mut out = stdout().lock();
    let (mut rejected, mut total) = (0, 0);
    for line in serde_json::Deserializer::from_str(&file).into_iter() {
        let Line { text } = line.map_err(|error| format!("{path}: {error}"))?;
        let screening = screen(&text);
        total += 1;
        rejected += usize::from(!screening.is_clean());
        let causes: Vec<&str> =
            screening.spans.iter().filter_map(|span| text.get(span.clone())).collect();
        if screening.is_clean() {
            writeln!(out, "clean\t{text:?}")?;
        } else {
            writeln!(out, "rejected\t{:?}\t{causes:?}", screening.signals)?;
        }
    }
    writeln!(out, "{rejected} of {total} rejected")?;
    Ok(())
}
