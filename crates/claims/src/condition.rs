//! Conditions over facts, in three-valued logic.

use std::{cmp::Ordering, collections::BTreeMap, fmt};

use caseops_words::Language;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{PHRASES, fold, review::list};

/// The value of a fact, or what a rule compares it with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Number(Decimal),
    Date(NaiveDate),
    Text(String),
}

impl Value {
    /// `None` when the two are of different kinds, which no rule can decide.
    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => Some(a.cmp(b)),
            (Self::Date(a), Self::Date(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(fold(a).cmp(&fold(b))),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = match self {
            Self::Number(number) => number,
            Self::Date(date) => return date.fmt(f),
            Self::Text(text) => return f.write_str(text),
        };
        let digits = number.abs().to_string();
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        if number.is_sign_negative() {
            f.write_str("-")?;
        }
        for (at, digit) in whole.char_indices() {
            let comma = if at > 0 && (whole.len() - at) % 3 == 0 { "," } else { "" };
            write!(f, "{comma}{digit}")?;
        }
        f.write_str(fraction)
    }
}

/// Ordered so that the truth of a conjunction is the least of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Unknown,
    True,
}

/// One test of one fact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    AtLeast(Value),
    AtMost(Value),
    Above(Value),
    Below(Value),
    OneOf(Vec<Value>),
}

impl Condition {
    pub fn test(&self, fact: Option<&Value>) -> Truth {
        let holds = match self {
            Self::AtLeast(_) => Ordering::is_ge,
            Self::AtMost(_) => Ordering::is_le,
            Self::Above(_) => Ordering::is_gt,
            Self::Below(_) => Ordering::is_lt,
            Self::OneOf(_) => Ordering::is_eq,
        };
        let against = |operand| match fact.and_then(|fact| fact.compare(operand)).map(holds) {
            Some(true) => Truth::True,
            Some(false) => Truth::False,
            None => Truth::Unknown,
        };
        self.operands().iter().map(against).max().unwrap_or(Truth::Unknown)
    }

    pub fn describe(&self, language: Language) -> String {
        let relation = match self {
            Self::AtLeast(_) => "at-least",
            Self::AtMost(_) => "at-most",
            Self::Above(_) => "above",
            Self::Below(_) => "below",
            Self::OneOf(_) => "one-of",
        };
        PHRASES.write(language, relation, &[("values", &list(language, "comma", self.operands()))])
    }

    pub fn operands(&self) -> &[Value] {
        match self {
            Self::AtLeast(v) | Self::AtMost(v) | Self::Above(v) | Self::Below(v) => {
                std::slice::from_ref(v)
            }
            Self::OneOf(values) => values,
        }
    }
}

/// Conditions by fact, all of which must hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conditions(pub BTreeMap<String, Vec<Condition>>);

impl Conditions {
    pub fn test(&self, fact: impl Fn(&str) -> Option<Value>) -> Truth {
        let truths = self.each().map(|(name, condition)| condition.test(fact(name).as_ref()));
        truths.min().unwrap_or(Truth::Unknown)
    }

    pub fn each(&self) -> impl Iterator<Item = (&str, &Condition)> {
        self.0.iter().flat_map(|(name, all)| all.iter().map(move |one| (name.as_str(), one)))
    }
}
