//! Sentences in each language that CaseOps speaks.
//!
//! A run is stored once and read by many, so its sentences are [`Words`], written in every
//! [`Language`] when it is made. This crate does no I/O and holds no sentence of its own.

mod language;
mod phrasebook;

use std::collections::BTreeMap;

pub use language::Language;
pub use phrasebook::Phrasebook;

/// A text in languages other than English, by their tags.
pub type Translations = BTreeMap<String, String>;

/// One text, in English and in whichever other languages it is known in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Words {
    pub english: String,
    pub translations: Translations,
}

impl Words {
    pub fn new(english: &str, translations: &Translations) -> Self {
        Self { english: english.into(), translations: translations.clone() }
    }

    pub fn each(write: impl Fn(Language) -> String) -> Self {
        let others = Language::ALL.into_iter().filter(|language| *language != Language::English);
        let translations = others.map(|language| (language.to_string(), write(language))).collect();
        Self { english: write(Language::English), translations }
    }

    /// English stands in for a translation that is missing.
    pub fn get(&self, language: Language) -> &str {
        self.translations.get(language.tag()).unwrap_or(&self.english)
    }

    pub fn sentences(all: &[Self]) -> Self {
        let joined = |language: Language| {
            let gap = if language == Language::Chinese { "" } else { " " };
            Vec::from_iter(all.iter().map(|words| words.get(language))).join(gap)
        };
        Self::each(joined)
    }
}

impl From<String> for Words {
    fn from(english: String) -> Self {
        Self { english, translations: Translations::new() }
    }
}

impl From<&str> for Words {
    fn from(english: &str) -> Self {
        english.to_owned().into()
    }
}
