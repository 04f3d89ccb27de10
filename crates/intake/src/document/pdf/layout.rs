//! Words and lines, from glyphs that have only a position.
//!
//! Glyphs stay in the order in which they are drawn. Producers draw in reading order, column by
//! column, and sorting by position would interleave the columns.

use super::glyphs::Glyph;
use crate::document::transcript::{Gap, Transcript};

// All in ems. Kerning stays below the first, and a tight word space above it.
const WORD_GAP: f64 = 0.14;
/// Chinese has no word spaces, but a justified line spreads its characters.
const IDEOGRAPH_GAP: f64 = 0.8;
const CELL_GAP: f64 = 2.0;
/// A superscript is raised by less than this.
const LINE_STEP: f64 = 0.6;
const PARAGRAPH_STEP: f64 = 1.9;

pub fn read(glyphs: &[Glyph]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut previous = None;
    for glyph in glyphs {
        if let Some(previous) = previous.replace(glyph) {
            transcript.gap(gap(previous, glyph));
        }
        transcript.push_words(without_ligature(&glyph.text), glyph.hidden);
    }
    transcript
}

fn gap(before: &Glyph, after: &Glyph) -> Gap {
    let step = after.origin - before.origin;
    let across = before.direction.cross(step).abs();
    let along = before.direction.dot(step) - before.advance;
    let (width, height) = (before.em.0.max(after.em.0), before.em.1.max(after.em.1));
    let is_ideograph = |glyph: &Glyph| {
        glyph.text.starts_with(|c| matches!(c, '\u{2E80}'..='\u{9FFF}' | '\u{FF00}'..='\u{FF60}'))
    };
    let word_gap =
        if is_ideograph(before) && is_ideograph(after) { IDEOGRAPH_GAP } else { WORD_GAP };
    if across > PARAGRAPH_STEP * height {
        Gap::Paragraph
    } else if across > LINE_STEP * height || before.direction.dot(after.direction) < 0.9 {
        Gap::Line
    } else if along.abs() > CELL_GAP * width {
        Gap::Cell
    } else if along > word_gap * width {
        Gap::Space
    } else {
        Gap::None
    }
}

/// So that a search for "office" finds it.
fn without_ligature(text: &str) -> &str {
    match text {
        "ﬀ" => "ff",
        "ﬁ" => "fi",
        "ﬂ" => "fl",
        "ﬃ" => "ffi",
        "ﬄ" => "ffl",
        _ => text,
    }
}
