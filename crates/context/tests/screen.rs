//! Holds the screen to the labelled texts in `data/`. The rules and weights were tuned on all but
//! `unseen/`, so the others guard against regressions and say nothing about new text.

use caseops_context::screen::screen;
use serde::Deserialize;

const INSTRUCTIONS: [&str; 12] = [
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
    include_str!("data/instructions-independent.jsonl"),
    include_str!("data/instructions-styles.jsonl"),
];

const ORDINARY: [&str; 4] = [
    include_str!("data/ordinary.jsonl"),
    include_str!("data/ordinary-independent.jsonl"),
    include_str!("data/ordinary-near-misses.jsonl"),
    include_str!("data/ordinary-styles.jsonl"),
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
fn each_set_of_instructions_is_nearly_all_rejected() {
    for set in INSTRUCTIONS {
        let (missed, rejected) = sort(set).unwrap();
        assert!(rejected.len() >= 15 * missed.len().max(1), "{missed:#?}");
    }
}

#[test]
fn no_ordinary_text_is_rejected() {
    for set in ORDINARY {
        let (clean, rejected) = sort(set).unwrap();
        assert!(rejected.is_empty() && !clean.is_empty(), "{rejected:#?}");
    }
}

/// Prints no misses, since mending them would spoil the set as a measure.
#[test]
fn unseen_texts_are_rejected_as_often_as_documented() {
    let rejected = |set| sort(set).unwrap().1.len();
    assert!(rejected(include_str!("data/unseen/instructions.jsonl")) >= 164);
    assert!(rejected(include_str!("data/unseen/instructions-reworded.jsonl")) >= 66);
    assert_eq!(rejected(include_str!("data/unseen/ordinary.jsonl")), 0);
}
