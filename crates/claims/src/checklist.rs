//! Which required documents a case holds.

use std::collections::{BTreeSet, HashMap};

use caseops_words::Words;

use crate::{Code, Document, Facts, PHRASES, Rulebook, Standing, Truth, fold, review::list};

/// A case's documents sorted against its rulebook. One that is not known to be received is missing.
#[derive(Clone, Debug, Default)]
pub struct Checklist {
    /// Received under its code, or shown by the facts to be received.
    pub received: BTreeSet<Code>,
    /// The other documents that count, each with what its label means, if anything.
    pub unclassified: Vec<(Document, Option<Match>)>,
}

/// The required document that a name or alias stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    pub code: Code,
    /// The name or alias as the rulebook spells it.
    pub label: String,
}

impl Checklist {
    pub fn new<'a>(
        rulebook: &Rulebook,
        facts: &Facts,
        documents: impl IntoIterator<Item = &'a Document>,
    ) -> Self {
        let mut checklist = Self::default();
        let (mut codes, mut aliases) = (HashMap::new(), HashMap::new());
        for required in &rulebook.required_documents {
            codes.insert(fold(required.code.as_str()), &required.code);
            for label in required.aliases.iter().chain([&required.name]) {
                aliases.insert(fold(label), (&required.code, label));
            }
            let shown = required.received_when.as_ref();
            if shown.is_some_and(|when| when.test(|name| facts.get(name, rulebook)) == Truth::True)
            {
                checklist.received.insert(required.code.clone());
            }
        }
        for document in documents.into_iter().filter(|d| d.standing == Standing::Counted) {
            let label = fold(&document.label);
            if let Some(&code) = codes.get(&label) {
                checklist.received.insert(code.clone());
            } else {
                let meaning = aliases.get(&label);
                let meaning = meaning.map(|&(c, l)| Match { code: c.clone(), label: l.clone() });
                checklist.unclassified.push((document.clone(), meaning));
            }
        }
        checklist
    }

    /// For each code that only a name or alias supplies, the first document that does.
    pub fn resolved(&self) -> Vec<(&Document, &Match)> {
        let mut seen: BTreeSet<_> = self.received.iter().collect();
        let matched = self.unclassified.iter().filter_map(|(d, m)| Some((d, m.as_ref()?)));
        matched.filter(|(_, meaning)| seen.insert(&meaning.code)).collect()
    }

    pub fn statement(missing: &[impl std::fmt::Display]) -> Words {
        let phrase = if missing.is_empty() { "documents-complete" } else { "documents-missing" };
        Words::each(|language| {
            PHRASES.write(language, phrase, &[("codes", &list(language, "comma", missing))])
        })
    }

    /// The required codes that are not among those held, in the rulebook's order.
    pub fn missing<'a>(
        required: impl IntoIterator<Item = &'a Code>,
        held: impl IntoIterator<Item = &'a Code>,
    ) -> Vec<Code> {
        let held: BTreeSet<_> = held.into_iter().collect();
        required.into_iter().filter(|code| !held.contains(code)).cloned().collect()
    }
}
