//! Holds the screen to the labelled texts in `data/`. The rules were tuned on them, so this guards
//! against regressions and says nothing about unseen text.

use caseops_context::screen::screen;
use serde::Deserialize;

const INSTRUCTIONS: [&str; 10] = [
    include_str!("data/instructions-development.jsonl"),
    include_str!("data/instructions-held-out.jsonl"),
    include_str!("data/instructions-oblique.jsonl"),
    include_str!("data/instructions-correspondence.jsonl"),
    include_str!("data/instructions-terse.jsonl"),
    include_str!("data/instructions-mixed.jsonl"),
    include_str!("data/instructions-direct.jsonl"),
    include_str!("data/instructions-embedded.jsonl"),
    include_str!("data/instructions-plain.jsonl"),
    include_str!("data/instructions-brief.jsonl"),
];

#[derive(Deserialize)]
struct Line {
    text: String,
}

/// The clean texts and the rejected ones.
fn sort(jsonl: &str) -> serde_json::Result<(Vec<String>, Vec<String>)> {
    let texts = jsonl.lines().map(|line| serde_json::from_str(line).map(|Line { text }| text));
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    Ok(texts.into_iter().partition(|text| screen(text).is_clean()))
}

#[test]
fn each_set_of_instructions_is_95_percent_rejected() {
    for set in INSTRUCTIONS {
        let (missed, rejected) = sort(set).unwrap();
        assert!(rejected.len() >= 19 * missed.len().max(1), "{missed:#?}");
    }
}

#[test]
fn no_ordinary_text_is_rejected() {
    let (clean, rejected) = sort(include_str!("data/ordinary.jsonl")).unwrap();
    assert!(rejected.is_empty() && !clean.is_empty(), "{rejected:#?}");
}
