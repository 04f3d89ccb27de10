use std::collections::BTreeMap;

use caseops_authority::{Resource, name};
use chrono::{DateTime, FixedOffset, NaiveDate, Utc};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Rulebook, RulebookId, Value, fold};

name!(
    /// A claim's id, as its insurer writes it.
    CaseId, "case id", 80, "printable characters, not only dots, with no space at either end",
    // A URL cannot name `.` or `..` as a path segment.
    |text| text.trim() == text && !text.contains(char::is_control) && text.contains(|c| c != '.')
);
name!(
    /// A document's id, unique within its case.
    DocumentId, "document id", 100, "printable characters", |text| !text.contains(char::is_control)
);

impl CaseId {
    pub fn resource(&self) -> Resource {
        Resource { kind: "case".into(), id: self.to_string() }
    }
}

impl DocumentId {
    /// The id of a case's `number`th document, or of the tenant's when there is no case.
    pub fn new(case: Option<&CaseId>, number: u32) -> Self {
        let Some(case) = case else { return Self(format!("KB-{number:03}").into()) };
        let stem: String = case.as_str().chars().filter(|c| c.is_alphanumeric()).collect();
        Self(format!("DOC-{stem}-{number:03}").into())
    }
}

/// One row of a claims table.
#[derive(Clone, Debug, PartialEq)]
pub struct CaseRecord {
    pub id: CaseId,
    pub submitted_at: Option<DateTime<FixedOffset>>,
    pub facts: Facts,
    /// Codes, names or aliases of what was received.
    pub documents: Vec<String>,
    pub claimant: Claimant,
}

/// What is known of a claim. `None`, or no entry, is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Facts {
    pub amount: Option<Decimal>,
    pub currency: Option<String>,
    pub policy_start: Option<NaiveDate>,
    pub policy_end: Option<NaiveDate>,
    pub incident_date: Option<NaiveDate>,
    pub tenure_days: Option<i64>,
    /// The further columns that the rulebook names, by [`fact_name`](crate::fact_name).
    pub other: BTreeMap<String, Value>,
}

impl Facts {
    /// The value of a fact as `rulebook` may compare it.
    pub fn get(&self, name: &str, rulebook: &Rulebook) -> Option<Value> {
        let currency = self.currency.as_ref().unwrap_or(&rulebook.currency);
        match name {
            "amount" => self.amount.filter(|_| *currency == rulebook.currency).map(Value::Number),
            "currency" => Some(Value::Text(currency.clone())),
            "policy_start" => self.policy_start.map(Value::Date),
            "policy_end" => self.policy_end.map(Value::Date),
            "incident_date" => self.incident_date.map(Value::Date),
            "tenure_days" => self.tenure().map(|days| Value::Number(days.into())),
            _ => self.other.get(name).cloned(),
        }
    }

    fn tenure(&self) -> Option<i64> {
        self.tenure_days.or_else(|| Some((self.incident_date? - self.policy_start?).num_days()))
    }
}

/// Personal data. It is stored apart from the case, and no tool reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claimant {
    pub name: Option<String>,
    pub email: Option<String>,
    pub phone: Option<String>,
}

/// A stored case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub id: CaseId,
    pub rulebook: RulebookId,
    pub submitted_at: DateTime<FixedOffset>,
    /// When the case was filed, or first imported if that is earlier.
    pub known_since: DateTime<Utc>,
    pub facts: Facts,
    /// Counts the changes to its facts, and so versions its risk signals.
    pub facts_revision: u32,
    /// The documents that its table row lists.
    pub listed: Vec<Document>,
    /// Its documents and text are gone, so what is left of it must not be judged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
}

impl Case {
    /// The case as `record` has it. A document that `previous` already listed keeps its id, and a
    /// new one takes the number after `issued`.
    pub fn from_record(
        record: &CaseRecord,
        rulebook: &RulebookId,
        previous: Option<&Self>,
        issued: &mut u32,
        now: DateTime<Utc>,
    ) -> Self {
        let submitted_at = record
            .submitted_at
            .or(previous.map(|case| case.submitted_at))
            .unwrap_or(now.fixed_offset());
        let known_since = match previous {
            Some(case) if case.submitted_at == submitted_at => case.known_since,
            _ => submitted_at.to_utc().min(now),
        };
        let mut listed: BTreeMap<String, Document> = BTreeMap::new();
        for label in &record.documents {
            listed.entry(fold(label)).or_insert_with_key(|folded| {
                let mut before = previous.into_iter().flat_map(|case| &case.listed);
                before.find(|old| fold(&old.label) == *folded).cloned().unwrap_or_else(|| {
                    *issued += 1;
                    Document {
                        id: DocumentId::new(Some(&record.id), *issued),
                        label: label.clone(),
                        standing: Standing::Counted,
                        received_at: None,
                    }
                })
            });
        }
        let mut listed: Vec<_> = listed.into_values().collect();
        listed.sort_by(|a, b| a.id.cmp(&b.id));
        Self {
            id: record.id.clone(),
            rulebook: rulebook.clone(),
            submitted_at,
            known_since,
            facts: record.facts.clone(),
            facts_revision: previous
                .map_or(1, |case| case.facts_revision + u32::from(case.facts != record.facts)),
            listed,
            erased: false,
        }
    }
}

/// A document as far as the checklist cares: what it is called and whether it counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub id: DocumentId,
    pub label: String,
    pub standing: Standing,
    /// `None` for one that the table lists, which is as old as the case.
    pub received_at: Option<DateTime<Utc>>,
}

/// Whether a document counts as received.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Counted,
    /// Its label is only the sender's word, until a handler confirms it.
    Suggested,
    /// The screen or a handler is keeping it out.
    HeldBack,
}
