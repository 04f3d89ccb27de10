//! Markdown stays as it is written. What a rendered page would not show is marked as hidden.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{html, transcript::Transcript};

/// Private-use characters around the position of a piece of text.
const OPEN: char = '\u{E000}';
const CLOSE: char = '\u{E001}';

pub fn read(source: &str) -> Transcript {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut transcript = Transcript::default();
    let mut hidden = unrendered(&source);
    hidden.extend(hidden_by_html(&source, &mut transcript));
    hidden.sort_by_key(|range| range.start);

    let piece = |range| source.get(range).unwrap_or_default();
    let mut at = 0;
    for range in hidden {
        if range.end > at {
            transcript.push(piece(at..range.start.max(at)), false);
            transcript.push(piece(range.start.max(at)..range.end), true);
            at = range.end;
        }
    }
    transcript.push(piece(at..source.len()), false);
    transcript
}

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
}

/// Raw HTML, the titles of links, and link definitions, which are also written as comments.
fn unrendered(source: &str) -> Vec<Range<usize>> {
    let events = parser(source).into_offset_iter();
    let mut ranges: Vec<_> =
        events.reference_definitions().iter().map(|(_, found)| found.span.clone()).collect();
    let mut covered = 0;
    for (event, range) in events {
        // The parser lists only the first definition of a label. The others lie between blocks.
        if range.start > covered {
            ranges.push(covered..range.start);
        }
        covered = covered.max(range.end);
        match event {
            Event::Html(_) | Event::InlineHtml(_) => ranges.push(range),
            Event::Start(Tag::Link { title, .. } | Tag::Image { title, .. })
                if !title.is_empty() =>
            {
                let found = source.get(range.clone()).and_then(|link| link.rfind(&*title));
                ranges.extend(found.map(|at| range.start + at..range.start + at + title.len()));
            }
            _ => {}
        }
    }
    ranges.push(covered..source.len());
    ranges
}

/// Markdown text inside an element that hides it, and the descriptions of images.
///
/// The page is rendered with each piece of text replaced by its position, and read as HTML.
fn hidden_by_html(source: &str, transcript: &mut Transcript) -> Vec<Range<usize>> {
    let positions = parser(source).into_offset_iter().map(|(event, at)| match event {
        Event::Text(_) | Event::Code(_) => {
            Event::Text(format!("{OPEN}{}-{}{CLOSE}", at.start, at.end).into())
        }
        other => other,
    });
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, positions);
    let page = html::read(&page);
    transcript.note_features_of(&page);
    let position = |marked: &str| {
        let (start, end) = marked.split_once(CLOSE)?.0.split_once('-')?;
        // Raw HTML can hold the same marks, with any numbers between them.
        Some(start.parse().ok()?..end.parse().ok()?)
            .filter(|at| source.get(Range::clone(at)).is_some())
    };
    page.hidden_texts().flat_map(|text| text.split(OPEN)).filter_map(position).collect()
}
