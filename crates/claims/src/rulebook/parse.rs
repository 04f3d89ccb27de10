//! The rulebook file. A mistake in it is refused here, since later it would silently pass claims.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::Deserialize;

use super::{
    Code, FactKind, RequiredDocument, ReviewRule, RuleId, Rulebook, RulebookId, Version, fact_name,
    fold,
};
use crate::{Condition, Conditions, Cover, Value};

/// Why a rulebook file was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RulebookError(String);

macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err(RulebookError(format!($($message)+)));
        }
    };
}

impl Rulebook {
    pub const MAX_DOCUMENTS: usize = 64;
    pub const MAX_RULES: usize = 200;

    pub fn from_toml(text: &str) -> Result<Self, RulebookError> {
        let file: File = toml::from_str(text).map_err(|e| RulebookError(e.to_string()))?;
        let rulebook = Self {
            id: file.id,
            short_id: file.short_id,
            version: file.version,
            effective_from: file.effective_from.0,
            effective_to: file.effective_to.map(|day| day.0),
            currency: file.currency.trim().to_uppercase(),
            required_documents: file.required_documents.into_iter().map(Into::into).collect(),
            review_rules: file.review_rules.into_iter().map(Into::into).collect(),
        };
        require!(
            rulebook.effective_to.is_none_or(|last| rulebook.effective_from <= last),
            "effective_to lies before effective_from"
        );
        require!(
            rulebook.currency.len() == 3
                && rulebook.currency.bytes().all(|b| b.is_ascii_uppercase()),
            "currency {:?} is not a three-letter code such as USD",
            rulebook.currency
        );
        rulebook.check_documents()?;
        rulebook.check_rules()?;
        Ok(rulebook)
    }

    fn check_documents(&self) -> Result<(), RulebookError> {
        let most = Self::MAX_DOCUMENTS;
        require!(self.required_documents.len() <= most, "more than {most} required documents");
        let mut meanings = BTreeMap::new();
        for (at, document) in self.required_documents.iter().enumerate() {
            let code = document.code.as_str();
            let aliases = document.aliases.iter().map(String::as_str);
            for label in [code, &document.name].into_iter().chain(aliases) {
                require!(
                    !fold(label).is_empty() && label.chars().count() <= 200,
                    "{code}: a name or alias is 1 to 200 characters"
                );
                let (first, other) = *meanings.entry(fold(label)).or_insert((at, code));
                require!(first == at, "{label:?} names both {other} and {code}");
            }
        }
        Ok(())
    }

    fn check_rules(&self) -> Result<(), RulebookError> {
        let most = Self::MAX_RULES;
        require!(self.review_rules.len() <= most, "more than {most} review rules");
        let mut ids = BTreeSet::from([Cover::LAPSED]);
        for rule in &self.review_rules {
            let short = rule.short_id.iter().filter(|short| **short != rule.id);
            for id in short.chain([&rule.id]) {
                require!(ids.insert(id.as_str()), "the rule id {id} is already in use");
            }
        }
        let mut kinds = BTreeMap::new();
        for (name, value) in self.operands() {
            require!(
                !name.starts_with("claimant_") || !NOT_FACTS.contains(&name),
                "{name} is personal data, which no rule may read"
            );
            require!(!NOT_FACTS.contains(&name), "a rule cannot test {name}");
            let found = FactKind::of(value);
            let kind = *kinds.entry(name).or_insert(FactKind::built_in(name).unwrap_or(found));
            require!(kind == found, "{name} is a {kind}, but is compared with the {found} {value}");
        }
        Ok(())
    }
}

const NOT_FACTS: [&str; 6] =
    ["case_id", "submitted_at", "documents", "claimant_name", "claimant_email", "claimant_phone"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    id: RulebookId,
    short_id: Option<RulebookId>,
    version: Version,
    effective_from: Day,
    effective_to: Option<Day>,
    currency: String,
    #[serde(default)]
    required_documents: Vec<DocumentEntry>,
    #[serde(default)]
    review_rules: Vec<RuleEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DocumentEntry {
    code: Code,
    name: String,
    #[serde(default)]
    aliases: Vec<String>,
    received_when: Option<When>,
}

impl From<DocumentEntry> for RequiredDocument {
    fn from(DocumentEntry { code, name, aliases, received_when }: DocumentEntry) -> Self {
        Self { code, name, aliases, received_when: received_when.map(|when| when.0) }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleEntry {
    id: RuleId,
    short_id: Option<RuleId>,
    when: When,
}

impl From<RuleEntry> for ReviewRule {
    fn from(RuleEntry { id, short_id, when }: RuleEntry) -> Self {
        Self { id, short_id, when: when.0 }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Day(NaiveDate);

impl TryFrom<toml::Value> for Day {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Datetime(date) => date.to_string(),
            other => other.to_string(),
        };
        text.parse().map(Self).map_err(|_| format!("{text} is not a date such as 2026-01-31"))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, toml::Table>")]
struct When(Conditions);

impl TryFrom<BTreeMap<String, toml::Table>> for When {
    type Error = String;

    fn try_from(facts: BTreeMap<String, toml::Table>) -> Result<Self, String> {
        if facts.is_empty() || facts.values().any(toml::Table::is_empty) {
            return Err("give at least one condition, such as amount = { at_least = 1000 }".into());
        }
        let mut conditions: BTreeMap<String, Vec<Condition>> = BTreeMap::new();
        for (fact, tests) in facts {
            for (test, operand) in tests {
                let parsed = condition(&test, operand).map_err(|why| format!("{fact}: {why}"))?;
                conditions.entry(fact_name(&fact)).or_default().push(parsed);
            }
        }
        Ok(Self(Conditions(conditions)))
    }
}

fn condition(test: &str, operand: toml::Value) -> Result<Condition, String> {
    match (test, operand) {
        ("at_least", operand) => bound(operand).map(Condition::AtLeast),
        ("at_most", operand) => bound(operand).map(Condition::AtMost),
        ("above", operand) => bound(operand).map(Condition::Above),
        ("below", operand) => bound(operand).map(Condition::Below),
        ("one_of", toml::Value::Array(choices)) if !choices.is_empty() => {
            choices.into_iter().map(choice).collect::<Result<_, _>>().map(Condition::OneOf)
        }
        ("one_of", _) => Err("one_of takes a list with at least one value".into()),
        _ => Err(format!("{test} is not one of at_least, at_most, above, below and one_of")),
    }
}

fn bound(operand: toml::Value) -> Result<Value, String> {
    let text = match &operand {
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::String(text) => text.clone(),
        toml::Value::Datetime(date) => date.to_string(),
        _ => String::new(),
    };
    let number = rust_decimal::Decimal::from_str_exact(&text).map(Value::Number);
    number
        .or_else(|_| text.parse().map(Value::Date))
        .map_err(|_| format!("{operand} is neither a number nor a date"))
}

fn choice(operand: toml::Value) -> Result<Value, String> {
    match operand {
        toml::Value::String(text) => Ok(Value::Text(text)),
        toml::Value::Boolean(flag) => Ok(Value::Text(flag.to_string())),
        other => bound(other),
    }
}
