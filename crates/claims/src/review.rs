//! Whether a person must look at a claim, and why.

use std::collections::{BTreeMap, BTreeSet};

use caseops_words::{Language, Words};
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Facts, PHRASES, ReviewRule, Rulebook, Truth, Value};

/// Applies every rule to the signals.
///
/// A rule fires when all its conditions hold, is clear when any is false, and is otherwise
/// undecided. An undecided rule is never a pass.
pub fn review(rules: &[ReviewRule], signals: &Signals) -> Review {
    let mut review = Review::default();
    for rule in rules {
        match rule.when.test(|name| signals.get(name).cloned()) {
            Truth::False => {}
            Truth::True => {
                review.reasons.push(rule.id.to_string());
                review.sentences.push(Words::each(|language| {
                    let clauses = rule.when.each().map(|(n, c)| signals.clause(language, n, c));
                    sentence(
                        language,
                        "rule-fired",
                        &[("clauses", &list(language, "and", clauses))],
                    )
                }));
            }
            Truth::Unknown => {
                let open =
                    rule.when.each().filter(|(n, c)| c.test(signals.get(n)) == Truth::Unknown);
                let open: BTreeSet<_> = open.map(|(name, _)| name.to_owned()).collect();
                review.sentences.push(Words::each(|language| {
                    let gaps =
                        list(language, "and", open.iter().map(|it| signals.gap(language, it)));
                    sentence(
                        language,
                        "rule-undecided",
                        &[("rule", rule.id.as_str()), ("gaps", &gaps)],
                    )
                }));
                review.unknown_facts.extend(open);
            }
        }
    }
    review
}

/// The reasons for a person to look at a claim. With none, the review is not required.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    /// The ids of the rules that fired.
    pub reasons: Vec<String>,
    /// The facts that left a rule undecided.
    pub unknown_facts: BTreeSet<String>,
    /// Each of the above in plain words.
    pub sentences: Vec<Words>,
}

impl Review {
    /// The value of a claim that asks for review.
    pub const REQUIRED: &str = "manual_review_required";

    pub fn statement(&self) -> Words {
        if self.is_required() {
            Words::sentences(&self.sentences)
        } else {
            PHRASES.say("no-rule-applies", &[])
        }
    }

    pub fn is_required(&self) -> bool {
        !self.reasons.is_empty() || !self.unknown_facts.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        for reason in other.reasons {
            if !self.reasons.contains(&reason) {
                self.reasons.push(reason);
            }
        }
        self.unknown_facts.extend(other.unknown_facts);
        self.sentences.extend(other.sentences);
    }
}

/// The facts that the review rules read.
#[derive(Clone, Debug, PartialEq)]
pub struct Signals {
    /// The currency of `amount`, which is the rulebook's.
    pub currency: String,
    /// `None` records that the fact is unknown.
    pub values: BTreeMap<String, Option<Value>>,
}

impl Signals {
    /// Amount, tenure and whatever else the rules read.
    pub fn of(facts: &Facts, rulebook: &Rulebook) -> Self {
        let read = rulebook.review_rules.iter().flat_map(|rule| rule.when.each());
        let names: BTreeSet<_> = read.map(|(name, _)| name).chain(Self::ALWAYS).collect();
        let signal = |name: &str| {
            let value = facts.get(name, rulebook)?;
            Some(Self::listed(name, value, std::slice::from_ref(rulebook)))
        };
        let values = names.into_iter().map(|name| (name.to_owned(), signal(name))).collect();
        Self { currency: rulebook.currency.clone(), values }
    }

    /// Replaces a text that no condition lists, so that a cell's free text never travels as
    /// evidence. Every condition gives the same answer for the replacement.
    pub fn listed(name: &str, value: Value, rulebooks: &[Rulebook]) -> Value {
        let mut conditions = rulebooks.iter().flat_map(Rulebook::conditions);
        let lists =
            |(fact, one): (&str, &Condition)| fact == name && one.test(Some(&value)) == Truth::True;
        let keep = !matches!(value, Value::Text(_)) || conditions.any(lists);
        if keep { value } else { Value::Text(UNLISTED.into()) }
    }

    const ALWAYS: [&str; 2] = ["amount", "tenure_days"];

    fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name)?.as_ref()
    }

    /// A fact in plain words, such as `amount 128,000 CNY`.
    pub fn describe(&self, language: Language, name: &str) -> String {
        match self.get(name) {
            Some(value) => self.phrase(language, "fact", name, &value.to_string()),
            None => self.gap(language, name),
        }
    }

    fn clause(&self, language: Language, name: &str, condition: &Condition) -> String {
        let (fact, condition) = (self.describe(language, name), condition.describe(language));
        PHRASES.write(language, "clause", &[("fact", &fact), ("condition", &condition)])
    }

    fn gap(&self, language: Language, name: &str) -> String {
        self.phrase(language, "unknown", name, "")
    }

    fn phrase(&self, language: Language, form: &str, name: &str, value: &str) -> String {
        let kind = match name {
            "amount" => "amount",
            "tenure_days" => "tenure",
            _ => "other",
        };
        let values =
            [("name", &*name.replace('_', " ")), ("value", value), ("currency", &self.currency)];
        PHRASES.write(language, &format!("{form}-{kind}"), &values)
    }
}

const UNLISTED: &str = "(a value that no rule lists)";

/// The dates that say whether the policy was in force.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cover {
    pub policy_start: Option<NaiveDate>,
    pub policy_end: Option<NaiveDate>,
    pub incident_date: Option<NaiveDate>,
}

impl Cover {
    /// The review reason for an incident outside the policy's dates.
    pub const LAPSED: &str = "coverage-not-in-force";

    pub fn of(&Facts { policy_start, policy_end, incident_date, .. }: &Facts) -> Self {
        Self { policy_start, policy_end, incident_date }
    }

    /// The policy is in force on both of its end days.
    pub fn lapse(&self) -> Review {
        let (phrase, day, limit) = match (self.incident_date, self.policy_start, self.policy_end) {
            (Some(day), Some(start), _) if day < start => ("incident-before-cover", day, start),
            (Some(day), _, Some(end)) if day > end => ("incident-after-cover", day, end),
            _ => return Review::default(),
        };
        let why = PHRASES.say(phrase, &[("day", &day.to_string()), ("limit", &limit.to_string())]);
        Review { reasons: vec![Self::LAPSED.into()], sentences: vec![why], ..Review::default() }
    }
}

/// The items, with the phrase `between` them.
pub(crate) fn list(
    language: Language,
    between: &str,
    items: impl IntoIterator<Item: ToString>,
) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(&PHRASES.write(language, between, &[]))
}

fn sentence(language: Language, phrase: &str, values: &[(&str, &str)]) -> String {
    let words = PHRASES.write(language, phrase, values);
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
