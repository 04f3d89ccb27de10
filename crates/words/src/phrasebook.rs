use std::collections::BTreeSet;

use fluent_bundle::{FluentArgs, FluentResource, concurrent::FluentBundle};

use crate::{Language, Words};

/// Fluent messages in every language.
pub struct Phrasebook {
    english: FluentBundle<FluentResource>,
    chinese: FluentBundle<FluentResource>,
}

impl Phrasebook {
    /// A message that does not parse is left out. [`Phrasebook::faults`] finds it in a test.
    pub fn new(english: &str, chinese: &str) -> Self {
        let bundle = |language: Language, source: &str| {
            let mut bundle = FluentBundle::new_concurrent(Vec::from_iter(language.tag().parse()));
            // The marks that isolate a value's direction would end up in JSON and in letters.
            bundle.set_use_isolating(false);
            bundle.add_resource_overriding(
                FluentResource::try_new(source.into()).unwrap_or_else(|(rest, _)| rest),
            );
            bundle
        };
        Self {
            english: bundle(Language::English, english),
            chinese: bundle(Language::Chinese, chinese),
        }
    }

    /// The message, if there is one. A value is put in as it is, and never read as Fluent.
    pub fn find(&self, language: Language, id: &str, values: &[(&str, &str)]) -> Option<String> {
        let bundle = match language {
            Language::English => &self.english,
            Language::Chinese => &self.chinese,
        };
        let values = FluentArgs::from_iter(values.iter().copied());
        Some(
            bundle
                .format_pattern(bundle.get_message(id)?.value()?, Some(&values), &mut Vec::new())
                .into(),
        )
    }

    /// The message, or else its id.
    pub fn write(&self, language: Language, id: &str, values: &[(&str, &str)]) -> String {
        self.find(language, id, values).unwrap_or_else(|| id.into())
    }

    pub fn say(&self, id: &str, values: &[(&str, &str)]) -> Words {
        Words::each(|language| self.write(language, id, values))
    }

    /// The ids that one of the two sources starts a message with, and that some language lacks.
    pub fn faults(english: &str, chinese: &str) -> BTreeSet<String> {
        let book = Self::new(english, chinese);
        let lines = english
            .lines()
            .chain(chinese.lines())
            .filter(|line| line.starts_with(char::is_alphabetic));
        let ids = lines.map(|line| line.split('=').next().unwrap_or(line).trim());
        let lacking = |id: &&str| Language::ALL.iter().any(|it| book.find(*it, id, &[]).is_none());
        ids.filter(lacking).map(String::from).collect()
    }
}
