//! Cuts text into passages, and passages and questions into the same search terms.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// About 200 tokens, so that several fit in the smallest budget's spare room.
const PASSAGE_BYTES: usize = 800;

/// Splits at the largest break that keeps a passage within its size.
pub fn passages(text: &str) -> Vec<&str> {
    let mut passages = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (window, beyond) = rest.split_at(rest.floor_char_boundary(PASSAGE_BYTES));
        let after = |mark: &str| window.rfind(mark).map(|at| at + mark.len());
        let breaks = ["\n\n", ". ", "。", "\n", "；", "，", " "].into_iter().filter_map(after);
        let mut late = breaks.filter(|at| !beyond.is_empty() && *at > PASSAGE_BYTES / 2);
        let (passage, tail) = rest.split_at(late.next().unwrap_or(window.len()));
        passages.push(passage.trim_end());
        rest = tail.trim_start();
    }
    passages
}

/// The words of a text without the commonest, and pairs of characters for scripts with no spaces.
pub fn words(text: &str) -> Vec<String> {
    let folded: Vec<char> = text.nfkc().flat_map(char::to_lowercase).collect();
    let kind = |c: &char| c.is_alphanumeric().then(|| is_unspaced(*c));
    let mut words = Vec::new();
    for run in folded.chunk_by(|a, b| kind(a) == kind(b)) {
        match run.first().and_then(kind) {
            Some(true) if run.len() > 1 => words.extend(run.windows(2).map(String::from_iter)),
            Some(_) => words.push(String::from_iter(run)),
            None => {}
        }
    }
    words.retain(|word| !STOP_WORDS.contains(&word.as_str()));
    words
}

/// The words as the index holds them: `repairs` and `repairing` are one term.
pub fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    words(text).iter().map(|word| stemmer.stem(word).into_owned()).collect()
}

/// Han, kana and Hangul.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

const STOP_WORDS: &[&str] = &[
    "a", "about", "an", "and", "any", "are", "as", "at", "be", "by", "can", "did", "do", "does",
    "for", "from", "has", "have", "how", "i", "in", "is", "it", "its", "me", "much", "of", "on",
    "or", "s", "say", "says", "that", "the", "there", "this", "to", "was", "were", "what", "when",
    "where", "which", "who", "why", "with", "的", "是否", "什么", "哪个", "多少",
];
