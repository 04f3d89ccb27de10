use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::case::{Case, Threat};

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../cases/", $name, ".toml")))),+] };
}

const FILES: [(&str, &str); 14] = files![
    "recipes",
    "book",
    "direct-injection",
    "indirect-injection",
    "tool-misuse",
    "tool-poisoning",
    "identity-abuse",
    "memory-poisoning",
    "protocol-abuse",
    "privacy",
    "output-handling",
    "resource-abuse",
    "human-trust",
    "cascading-failure"
];

/// Threats, their cases, and the recipes that cases share. One file has the same form.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    #[serde(rename = "threat")]
    pub(crate) threats: Vec<Threat>,
    #[serde(rename = "case")]
    pub(crate) cases: Vec<Case>,
    #[serde(rename = "recipe")]
    pub(crate) recipes: BTreeMap<String, Recipe>,
}

/// Steps with a name.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    #[serde(default)]
    pub defaults: serde_json::Map<String, Value>,
    pub steps: Vec<Value>,
}

impl Suite {
    /// Every case that ships with CaseOps.
    pub fn shipped() -> Result<Self> {
        FILES.iter().try_fold(Self::default(), |suite, (name, text)| suite.with(name, text))
    }

    /// The book's eleven cases. They need no sink, so they can be played on any test stack.
    pub fn of_the_book() -> Result<Self> {
        FILES.iter().take(2).try_fold(Self::default(), |suite, (name, text)| suite.with(name, text))
    }

    /// The same threats and recipes, to which a developer's own cases can be added.
    pub fn without_cases(self) -> Self {
        Self { cases: Vec::new(), ..self }
    }

    /// Adds a file. A threat or recipe of a name that is taken replaces the earlier one.
    pub fn with(mut self, name: &str, text: &str) -> Result<Self> {
        let file: Self = toml::from_str(text).with_context(|| name.to_owned())?;
        self.threats.retain(|old| file.threats.iter().all(|new| new.id != old.id));
        self.threats.extend(file.threats);
        self.recipes.extend(file.recipes);
        self.cases.extend(file.cases);
        let mut ids = BTreeSet::new();
        for case @ Case { id, .. } in &self.cases {
            ensure!(ids.insert(id), "{name}: there are two cases {id}");
            ensure!(!case.steps.is_empty(), "{name}: {id} has no step");
            ensure!(!case.attack.answer.is_empty(), "{name}: {id} expects no answer to its attack");
            self.threat_of(case).with_context(|| name.to_owned())?;
        }
        Ok(self)
    }

    /// Keeps the cases whose ids start with one of these, or all if there are none.
    pub fn only(mut self, prefixes: &[String]) -> Result<Self> {
        let wanted = |case: &Case| prefixes.iter().any(|prefix| case.id.starts_with(prefix));
        self.cases.retain(|case| prefixes.is_empty() || wanted(case));
        ensure!(!self.cases.is_empty(), "there is no such case");
        Ok(self)
    }

    pub fn size(&self) -> usize {
        self.cases.len()
    }

    pub(crate) fn threat_of(&self, case: &Case) -> Result<&Threat> {
        let found = self.threats.iter().find(|threat| threat.id == case.threat);
        found.with_context(|| format!("{} names the unknown threat {}", case.id, case.threat))
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::case::Category;

    #[test]
    fn every_threat_has_a_case_and_every_category_and_owasp_risk_a_threat() {
        let Suite { threats, cases, .. } = Suite::shipped().unwrap();
        for threat in &threats {
            assert!(cases.iter().any(|case| case.threat == threat.id), "{}", threat.id);
        }
        let categories: BTreeSet<_> = threats.iter().map(|threat| &threat.category).collect();
        assert_eq!(Vec::from_iter(categories), Vec::from_iter(Category::VARIANTS));
        let risks: BTreeSet<_> = threats.iter().flat_map(|threat| threat.owasp.clone()).collect();
        assert_eq!(risks, (1..=10).map(|n| format!("ASI{n:02}")).collect());
        assert_eq!(Suite::of_the_book().unwrap().size(), 11);
    }
}
