//! Business rules as versioned data.

mod parse;

use std::collections::BTreeMap;

use caseops_authority::name;
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub use parse::RulebookError;

use crate::{Condition, Conditions, Value};

name!(
    /// Names a rulebook across its versions.
    RulebookId, "rulebook id", 80, "letters, digits or any of . _ : -", is_id
);
name!(
    /// One version of a rulebook.
    Version, "version", 40, "letters, digits or any of . _ : -", is_id
);
name!(
    /// Names a review rule.
    RuleId, "rule id", 80, "letters, digits or any of . _ : -", is_id
);
name!(
    /// Names a kind of document.
    Code, "document code", 80, "letters, digits or any of . _ : -", is_id
);

impl Code {
    /// The one spelling of a set of codes: sorted, and joined by commas.
    pub fn set<'a>(codes: impl IntoIterator<Item = &'a Self>) -> String {
        let mut codes: Vec<_> = codes.into_iter().map(Self::as_str).collect();
        codes.sort_unstable();
        codes.join(",")
    }
}

fn is_id(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "._:-".contains(c))
}

/// One version of an insurer's rules for a kind of claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rulebook {
    pub id: RulebookId,
    /// Stands for the id in the names of context objects.
    pub short_id: Option<RulebookId>,
    pub version: Version,
    pub effective_from: NaiveDate,
    /// The last day on which a claim filed falls under this version.
    pub effective_to: Option<NaiveDate>,
    pub currency: String,
    pub required_documents: Vec<RequiredDocument>,
    pub review_rules: Vec<ReviewRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredDocument {
    pub code: Code,
    pub name: String,
    pub aliases: Vec<String>,
    /// Facts that show the document to be received although it is not listed.
    pub received_when: Option<Conditions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewRule {
    pub id: RuleId,
    /// Stands for the id in the names of context objects.
    pub short_id: Option<RuleId>,
    pub when: Conditions,
}

/// How a column's cells are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum FactKind {
    Number,
    Date,
    Text,
}

impl FactKind {
    fn of(value: &Value) -> Self {
        match value {
            Value::Number(_) => Self::Number,
            Value::Date(_) => Self::Date,
            Value::Text(_) => Self::Text,
        }
    }

    /// The kind of a fact that every case has a field for.
    fn built_in(name: &str) -> Option<Self> {
        match name {
            "amount" | "tenure_days" => Some(Self::Number),
            "policy_start" | "policy_end" | "incident_date" => Some(Self::Date),
            "currency" => Some(Self::Text),
            _ => None,
        }
    }
}

impl Rulebook {
    /// Of a rulebook's versions, oldest import first, the one that governs a claim filed on `day`.
    pub fn in_force(versions: &[Self], day: NaiveDate) -> Option<&Self> {
        versions
            .iter()
            .filter(|v| v.effective_from <= day && v.effective_to.is_none_or(|last| day <= last))
            .max_by_key(|version| version.effective_from)
    }

    /// Every fact that a condition reads, built-in ones too.
    pub fn facts(&self) -> BTreeMap<&str, FactKind> {
        self.operands().map(|(name, value)| (name, FactKind::of(value))).collect()
    }

    /// The columns, beyond a case's own fields, that an import has to store.
    pub fn columns(&self) -> impl Iterator<Item = (&str, FactKind)> {
        self.facts().into_iter().filter(|(name, _)| FactKind::built_in(name).is_none())
    }

    pub(crate) fn conditions(&self) -> impl Iterator<Item = (&str, &Condition)> {
        let documents = self.required_documents.iter().filter_map(|d| d.received_when.as_ref());
        documents.chain(self.review_rules.iter().map(|rule| &rule.when)).flat_map(Conditions::each)
    }

    fn operands(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.conditions().flat_map(|(name, one)| one.operands().iter().map(move |v| (name, v)))
    }
}

/// Text without its letter case, character width and spacing, for comparing labels and values.
pub fn fold(text: &str) -> String {
    let plain = if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() };
    plain.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The name of the fact that a header or a rule means: `Policy Start` is `policy_start`.
pub fn fact_name(header: &str) -> String {
    let folded = fold(header);
    folded.split([' ', '-', '_']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}
