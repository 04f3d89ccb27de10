//! Words and lines, from glyphs that have only a position.
//!
//! Producers draw a block of text in reading order, but the blocks in any order: a letterhead often
//! comes last. So blocks are sorted from the top down, and those that lie side by side, as columns
//! do, keep the order in which they are drawn.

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
/// A longer step down the page, or any step up, starts another block.
const BLOCK_STEP: f64 = 3.0;

pub fn read(glyphs: &[Glyph]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut previous = None;
    for glyph in blocks(glyphs).into_iter().flat_map(|block| block.glyphs) {
        if let Some(previous) = previous.replace(glyph) {
            transcript.gap(gap(previous, glyph));
        }
        transcript.push_words(without_ligature(&glyph.text), glyph.hidden);
    }
    transcript
}

struct Block<'a> {
    glyphs: &'a [Glyph],
    /// Its place in the order of drawing.
    drawn: usize,
    top: f64,
    bottom: f64,
    /// Counts the strips of the page, each of blocks that overlap in height.
    band: usize,
}

/// In reading order.
fn blocks(glyphs: &[Glyph]) -> Vec<Block<'_>> {
    let continues = |before: &Glyph, after: &Glyph| {
        let down = before.direction.cross(after.origin - before.origin);
        let height = before.em.1.max(after.em.1);
        (-LINE_STEP * height..=BLOCK_STEP * height).contains(&down)
    };
    let block = |(drawn, glyphs): (usize, _)| {
        let each = || <[Glyph]>::iter(glyphs);
        let top = each().map(|g| g.origin.y - g.em.1 / 2.0).fold(f64::INFINITY, f64::min);
        let bottom = each().map(|g| g.origin.y).fold(f64::NEG_INFINITY, f64::max);
        Block { glyphs, drawn, top, bottom, band: 0 }
    };
    let mut blocks: Vec<_> = glyphs.chunk_by(continues).enumerate().map(block).collect();
    // On a page that is turned, or set in vertical lines, the top is not where reading starts.
    if 2 * glyphs.iter().filter(|glyph| glyph.direction.x > 0.9).count() < glyphs.len() {
        return blocks;
    }
    blocks.sort_by(|a, b| a.top.total_cmp(&b.top));
    let (mut band, mut bottom) = (0, f64::NEG_INFINITY);
    for block in &mut blocks {
        band += usize::from(block.top > bottom);
        bottom = bottom.max(block.bottom);
        block.band = band;
    }
    blocks.sort_by_key(|block| (block.band, block.drawn));
    blocks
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
