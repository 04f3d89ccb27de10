//! Scores redaction on labelled text.
//!
//! `cargo run --release -p caseops-release --example score -- FILE [--list]`
//!
//! Each line of FILE is `{"text": "...", "personal": [{"kind": "...", "value": "..."}]}`. `--list`
//! also prints each value that was missed and each text that was changed without cause.

use std::{collections::BTreeMap, env, error::Error, fs};

use caseops_authority::Class;
use caseops_release::{Channel, Effect, Known, Reader, check_text};
use serde::Deserialize;

#[derive(Deserialize)]
struct Sample {
    text: String,
    personal: Vec<Label>,
}

#[derive(Deserialize)]
struct Label {
    kind: String,
    value: String,
}

#[derive(Default)]
struct Share {
    count: u32,
    total: u32,
}

impl Share {
    fn add(&mut self, counts: bool) {
        self.count += u32::from(counts);
        self.total += 1;
    }

    fn print(&self, name: &str) {
        let percent = 100.0 * f64::from(self.count) / f64::from(self.total.max(1));
        println!("{name:<26} {:>5} of {:<5} {percent:5.1}%", self.count, self.total);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: score FILE [--list]")?;
    let list = env::args().any(|argument| argument == "--list");
    let lines = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let reader = Reader { clearance: Class::Public, channel: Channel::External, personal: false };

    let mut kinds = BTreeMap::<String, Share>::new();
    let (mut redacted, mut changed) = (Share::default(), Share::default());
    for sample in serde_json::Deserializer::from_str(&lines).into_iter() {
        let Sample { text, personal } = sample?;
        let verdict = check_text(&text, Class::Public, reader, &Known::default());
        let shown = verdict.text.unwrap_or_default();
        if personal.is_empty() {
            changed.add(verdict.effect != Effect::Released);
            if list && verdict.effect != Effect::Released {
                println!("changed {text:?} into {shown:?}");
            }
        }
        for Label { kind, value } in personal {
            let gone = verdict.effect == Effect::Redacted && is_gone(&value, &text, &shown);
            if list && !gone {
                println!("missed {value:?} in {shown:?}");
            }
            redacted.add(gone);
            kinds.entry(kind).or_default().add(gone);
        }
    }
    kinds.iter().for_each(|(kind, share)| share.print(kind));
    redacted.print("values redacted");
    changed.print("texts without one changed");
    Ok(())
}

/// A value that is only partly redacted counts as missed: neither end of it may be left beside a
/// marker. An address keeps its domain by design.
fn is_gone(value: &str, text: &str, shown: &str) -> bool {
    let value = value.split('@').next().unwrap_or(value);
    let left_over = |remnant: String| shown.contains(&remnant) && !text.contains(&remnant);
    let partly = value.char_indices().skip(1).any(|(at, _)| {
        let (start, end) = value.split_at(at);
        left_over(format!("{start}[")) || left_over(format!("]{end}"))
    });
    !shown.contains(value) && !partly
}
