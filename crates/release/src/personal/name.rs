//! A known person's name, in the ways that others write it.

use std::ops::Range;

use memchr::memmem;

use super::{Kind, Span};
use crate::{
    fold::Folded,
    scan::{self, is_cjk, is_word_char},
};

/// Each part costs a pass over the text.
const MAX_PARTS: usize = 8;

const TITLES: [&str; 9] = ["mr", "mrs", "ms", "miss", "mx", "dr", "prof", "dear", "hi"];
const CHINESE_TITLES: [&str; 5] = ["先生", "女士", "小姐", "太太", "师傅"];

/// Names that are also months, or words that often start a sentence, and particles. Alone they are
/// taken for the name only after a title.
const EVERYDAY: &str = "april may june july august will mark bill grant hope long young white \
    black brown green price park day page case an he do so ma de la le da di du van von der del";

#[derive(Clone)]
pub(super) struct Name {
    /// The distinct words of two letters or more.
    parts: Vec<String>,
    /// The Chinese, Japanese or Korean characters, family name first.
    characters: Vec<char>,
}

impl Name {
    /// `name` is folded and in lower case.
    pub fn new(name: &str) -> Option<Self> {
        let mut parts: Vec<String> = Vec::new();
        for part in name.split(|c| !is_word_char(c) && c != '\'').map(|p| p.trim_matches('\'')) {
            let useful = part.chars().count() > 1 && part.contains(char::is_alphabetic);
            let new = !TITLES.contains(&part) && parts.iter().all(|seen| seen != part);
            if useful && new && parts.len() < MAX_PARTS {
                parts.push(part.to_owned());
            }
        }
        let characters: Vec<_> =
            name.chars().filter(|&c| is_cjk(c) && c.is_alphabetic()).take(32).collect();
        (!parts.is_empty() || !characters.is_empty()).then_some(Self { parts, characters })
    }

    /// `lower` is the folded text in lower case.
    pub fn find(&self, lower: &str, folded: &Folded<'_>, spans: &mut Vec<Span>) {
        let found = self.in_words(lower, folded).into_iter().chain(self.in_characters(lower));
        spans.extend(found.map(|range| Span { range, kind: Kind::Name }));
    }

    /// Two parts together are the name in any order and letter case. One part of several needs a
    /// capital or a title, so that a claimant called Field leaves `field` alone.
    fn in_words(&self, lower: &str, folded: &Folded<'_>) -> Vec<Range<usize>> {
        let mut words: Vec<_> = (self.parts.iter())
            .flat_map(|part| {
                memmem::find_iter(lower.as_bytes(), part).map(|at| at..at + part.len())
            })
            .filter(|word| is_whole_word(lower, word))
            .collect();
        words.sort_by_key(|word| word.start);

        let mentions = words.chunk_by(|a, b| are_together(lower, a, b));
        let named = mentions.filter_map(|mention| {
            let range = mention.first()?.start..mention.last()?.end;
            let word = scan::slice(lower, range.clone());
            let everyday = || EVERYDAY.split(' ').any(|other| other == word);
            let certain = mention.len() > 1
                || follows_title(scan::before(lower, range.start))
                || (!everyday() && (self.parts.len() == 1 || folded.is_capital(range.start)));
            certain.then_some(range)
        });
        named.collect()
    }

    /// The whole name, which forms often space out, or the family name before a title.
    fn in_characters(&self, text: &str) -> Vec<Range<usize>> {
        let Some((family, given)) = self.characters.split_first() else { return Vec::new() };
        let family = family.to_string();
        let mentions = memmem::find_iter(text.as_bytes(), &family).filter_map(|start| {
            let rest = scan::after(text, start + family.len());
            let whole = given.iter().try_fold(rest, |rest, &c| {
                rest.trim_start_matches([' ', '\n', '·', '・']).strip_prefix(c)
            });
            // A family name has one character or two.
            let second = given.first().and_then(|&c| rest.strip_prefix(c));
            let titled = |rest: &&str| CHINESE_TITLES.iter().any(|title| rest.starts_with(title));
            let rest = (whole.filter(|_| !given.is_empty()))
                .or(second.filter(titled))
                .or(Some(rest).filter(titled))?;
            Some(start..text.len() - rest.len())
        });
        mentions.collect()
    }
}

/// A marker such as `[CARD]` is not a word, or redacting twice would change it.
fn is_whole_word(text: &str, word: &Range<usize>) -> bool {
    let (before, after) = (scan::before(text, word.start), scan::after(text, word.end));
    let marker = before.ends_with('[')
        && after.starts_with(']')
        && matches!(scan::slice(text, word.clone()), "name" | "card" | "iban" | "phone" | "email");
    !before.ends_with(is_word_char) && !after.starts_with(is_word_char) && !marker
}

/// Different parts with only punctuation and at most a middle initial between.
fn are_together(text: &str, first: &Range<usize>, second: &Range<usize>) -> bool {
    let Some(gap) = text.get(first.end..second.start).filter(|gap| gap.len() <= 6) else {
        return false;
    };
    let initial = gap.trim_matches(|c: char| c.is_whitespace() || ",.-_，".contains(c));
    let sentence_end = initial.is_empty() && gap.starts_with(". ");
    initial.chars().count() <= 1
        && initial.chars().all(is_word_char)
        && !sentence_end
        && text.get(first.clone()) != text.get(second.clone())
}

fn follows_title(before: &str) -> bool {
    let before = scan::tail(before, 12).trim_end_matches([' ', '.']);
    TITLES.contains(&before.rsplit(|c| !is_word_char(c)).next().unwrap_or_default())
}
