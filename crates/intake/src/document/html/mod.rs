//! HTML, as a browser would build it.

mod sheet;
mod style;

use std::borrow::Cow;

use ego_tree::iter::Edge;
use scraper::{ElementRef, Html, Node, node::Element};

use super::{
    Feature,
    transcript::{Gap, Transcript},
};
use sheet::Sheet;
use style::Style;

/// The text of an HTML file, in the charset that it declares.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let head = String::from_utf8_lossy(bytes.get(..4096).unwrap_or(bytes)).to_ascii_lowercase();
    let label = head.split("<meta").skip(1).find_map(|tag| {
        let value = tag.split('>').next()?.split_once("charset")?.1;
        value.split(['=', '"', '\'', ' ', ';', '/']).find(|label| !label.is_empty())
    });
    let declared = label.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let (text, _, malformed) =
        declared.map_or(encoding_rs::UTF_8, |e| e.output_encoding()).decode(bytes);
    if malformed {
        Err("is not in the charset that it declares, or in UTF-8; save it as UTF-8")
    } else {
        Ok(text)
    }
}

pub fn read(source: &str) -> Transcript {
    let page = Html::parse_document(source);
    let mut transcript = Transcript::default();
    let sheet = Sheet::of(&page, &mut transcript);
    // A stack of its own, since a page can nest deeper than the call stack allows.
    let mut styles: Vec<Style> = Vec::new();
    for edge in page.tree.root().traverse() {
        let outer = styles.last().copied().unwrap_or_default();
        match edge {
            Edge::Open(node) => match (ElementRef::wrap(node), node.value()) {
                (Some(element), _) => {
                    styles.push(outer.within(element.value(), sheet.declarations(element)));
                    open(element, outer, &mut transcript);
                }
                (_, Node::Text(_)) if outer.is_code => {}
                (_, Node::Text(text)) if outer.keeps_spacing => {
                    transcript.push(text, outer.is_hidden());
                }
                (_, Node::Text(text)) => transcript.push_words(text, outer.is_hidden()),
                (_, Node::Comment(comment)) => transcript.aside(&comment_text(comment)),
                _ => {}
            },
            Edge::Close(node) => {
                if let Node::Element(element) = node.value() {
                    styles.pop();
                    transcript.gap(gap_around(element.name()));
                }
            }
        }
    }
    transcript.gap(Gap::Line);
    transcript
}

fn open(element: ElementRef, outer: Style, transcript: &mut Transcript) {
    let tag = element.value();
    let follows = |names: &[&str]| {
        let is_content = |node: &Node| node.as_text().is_none_or(|text| !text.trim().is_empty());
        let before = element.prev_siblings().find(|node| is_content(node.value()));
        before.and_then(ElementRef::wrap).is_some_and(|e| names.contains(&e.value().name()))
    };
    transcript.gap(match tag.name() {
        "br" if follows(&["br"]) => Gap::Paragraph,
        name => gap_around(name),
    });
    for (name, value) in tag.attrs() {
        note_features(tag, name, value, transcript);
        match (tag.name(), name) {
            (_, "alt" | "title" | "aria-label" | "placeholder") => transcript.aside(value),
            ("meta", "content") if matches!(tag.attr("name"), Some("description" | "keywords")) => {
                transcript.aside(value);
            }
            ("input", "value") => {
                let is_hidden = tag.attr("type").is_some_and(|t| t.eq_ignore_ascii_case("hidden"));
                let style = outer.within(tag, sheet::inline(tag));
                transcript.push_words(&format!(" {value} "), is_hidden || style.is_hidden());
            }
            _ => {}
        }
    }
    if tag.name() == "script" {
        transcript.note(Feature::Script);
    }
}

fn gap_around(name: &str) -> Gap {
    match name {
        "p" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "blockquote" | "pre" | "table" | "ul"
        | "ol" | "dl" | "hr" | "title" | "section" | "article" => Gap::Paragraph,
        "br" | "div" | "li" | "tr" | "dt" | "dd" | "caption" | "header" | "footer" | "nav"
        | "aside" | "main" | "address" | "figure" | "figcaption" | "form" | "fieldset"
        | "legend" | "details" | "summary" | "dialog" | "center" | "option" | "textarea"
        | "noscript" | "template" | "text" | "desc" => Gap::Line,
        "td" | "th" => Gap::Cell,
        "button" | "select" => Gap::Space,
        _ => Gap::None,
    }
}

fn note_features(tag: &Element, name: &str, value: &str, transcript: &mut Transcript) {
    let address: String = value.chars().filter(|c| *c > ' ').take(16).collect();
    let address = address.to_ascii_lowercase();
    if name.starts_with("on") || ["javascript:", "vbscript:"].iter().any(|s| address.starts_with(s))
    {
        transcript.note(Feature::Script);
    }
    let is_fetched = match (tag.name(), name) {
        ("a" | "area" | "base", _) => false,
        ("meta", "http-equiv") => return note_if(address == "refresh", transcript),
        (_, "style") => return note_if(sheet::fetches(value), transcript),
        (_, name) => matches!(name, "src" | "srcset" | "href" | "background" | "poster" | "data"),
    };
    note_if(is_fetched && is_remote(&address), transcript);
}

fn note_if(is_remote: bool, transcript: &mut Transcript) {
    if is_remote {
        transcript.note(Feature::RemoteReference);
    }
}

/// `address` is in lower case.
fn is_remote(address: &str) -> bool {
    ["http:", "https:", "ftp:", "file:", "//", "\\\\"]
        .iter()
        .any(|start| address.starts_with(start))
}

/// Outlook's conditional comments hold markup, of which only the text is wanted.
fn comment_text(comment: &str) -> Cow<'_, str> {
    match comment.split_once("]>").filter(|_| comment.starts_with("[if ")) {
        Some((_, markup)) => {
            let fragment = Html::parse_fragment(markup);
            fragment.root_element().text().collect::<Vec<_>>().join(" ").into()
        }
        None if comment.ends_with("[endif]") && comment.len() < 12 => "".into(),
        None => comment.into(),
    }
}
