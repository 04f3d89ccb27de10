//! The CSS declarations that apply to an element, from the page's `<style>` and its own `style`.

use scraper::{ElementRef, Html, Selector, node::Element};

use super::{is_remote, note_if, style};
use crate::document::transcript::Transcript;

#[derive(Clone, Debug)]
pub struct Declaration {
    pub property: String,
    pub value: String,
    important: bool,
}

struct Rule {
    selector: Selector,
    declarations: Vec<Declaration>,
}

/// The rules that can bear on whether text is seen, the weakest first.
pub struct Sheet(Vec<Rule>);

impl Sheet {
    pub fn of(page: &Html, transcript: &mut Transcript) -> Self {
        let elements = page.root_element().descendent_elements();
        let mut rules = Vec::new();
        for element in elements.filter(|element| element.value().name() == "style") {
            let css = without_comments(&element.text().collect::<String>());
            note_if(fetches(&css), transcript);
            for (selectors, block) in blocks(&css.replace("<!--", " ").replace("-->", " ")) {
                let declarations = declarations(block);
                for text in selectors.split(',').filter(|_| !declarations.is_empty()) {
                    if let Ok(selector) = Selector::parse(text) {
                        let declarations = declarations.clone();
                        rules.push((specificity(text), Rule { selector, declarations }));
                    }
                }
            }
        }
        rules.sort_by_key(|(specificity, _)| *specificity);
        Self(rules.into_iter().map(|(_, rule)| rule).collect())
    }

    /// In cascade order: a later declaration overrides an earlier one.
    pub fn declarations(&self, element: ElementRef) -> Vec<Declaration> {
        let rules = self.0.iter().filter(|rule| rule.selector.matches(&element));
        let mut all: Vec<_> = rules.flat_map(|rule| rule.declarations.iter().cloned()).collect();
        all.extend(inline(element.value()));
        all.sort_by_key(|declaration| declaration.important);
        all
    }
}

pub fn inline(element: &Element) -> Vec<Declaration> {
    element.attr("style").map(|css| declarations(&without_comments(css))).unwrap_or_default()
}

/// Whether showing this CSS would load something from elsewhere.
pub fn fetches(css: &str) -> bool {
    let css = css.to_ascii_lowercase();
    let mut addresses = css.split("url(").skip(1).chain(css.split("@import").skip(1));
    addresses.any(|address| is_remote(address.trim_start_matches([' ', '"', '\''])))
}

fn declarations(block: &str) -> Vec<Declaration> {
    let declaration = |text: &str| {
        let text = text.to_ascii_lowercase();
        let (property, value) = text.split_once(':')?;
        let (value, flag) = value.split_once('!').unwrap_or((value, ""));
        style::PROPERTIES.contains(&property.trim()).then(|| Declaration {
            property: property.trim().into(),
            value: value.trim().into(),
            important: flag.trim() == "important",
        })
    };
    block.split(';').filter_map(declaration).collect()
}

/// Pairs of selectors and their declarations, as a desktop screen would apply them.
fn blocks(css: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    // For each open block, its prelude, and whether the blocks around it apply.
    let mut open: Vec<(&str, bool)> = Vec::new();
    for piece in css.split_inclusive(['{', '}']) {
        if let Some(before) = piece.strip_suffix('{') {
            let prelude = before.rsplit(';').next().unwrap_or_default().trim();
            let applies =
                open.last().is_none_or(|(outer, applies)| *applies && is_on_screen(outer));
            open.push((prelude, applies));
        } else if let Some((selectors, true)) = open.pop() {
            found.push((selectors, piece.trim_end_matches('}')));
        }
    }
    found
}

fn is_on_screen(at_rule: &str) -> bool {
    let at_rule = at_rule.to_ascii_lowercase();
    let elsewhere = ["print", "max-width", "max-device-width", "dark", "keyframes"];
    !elsewhere.iter().any(|word| at_rule.contains(word))
}

fn specificity(selector: &str) -> (usize, usize, usize) {
    let tags = selector.split([' ', '>', '+', '~']).filter(|s| s.starts_with(char::is_alphabetic));
    (selector.matches('#').count(), selector.matches(['.', '[', ':']).count(), tags.count())
}

fn without_comments(css: &str) -> String {
    let (mut kept, mut rest) = (String::new(), css);
    while let Some((before, comment)) = rest.split_once("/*") {
        kept.push_str(before);
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    kept + rest
}
