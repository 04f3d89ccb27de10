use caseops_claims::{
    CaseId, Code, Cover, DocumentId, ReviewRule, RulebookId, Signals, Value, Version,
};
use caseops_context::Fact;
use caseops_words::Language::English;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The typed facts that a pack can hold. The answer is derived from these alone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CaseFact {
    Case {
        case_id: CaseId,
        version: u32,
        received: Vec<Code>,
        cover: Cover,
    },
    Policy {
        policy_id: RulebookId,
        policy_version: Version,
        required: Vec<Code>,
    },
    /// A version that governed claims filed before this one.
    EarlierPolicy {
        policy_id: RulebookId,
        policy_version: Version,
    },
    Document {
        document_id: DocumentId,
        label: String,
    },
    Alias {
        label: String,
        code: Code,
    },
    Signal {
        fact: String,
        value: Option<Value>,
        currency: String,
    },
    Rule {
        rule: ReviewRule,
    },
}

impl Fact for CaseFact {
    fn describe(&self) -> String {
        let list =
            |codes: &[Code]| if codes.is_empty() { "no document".into() } else { Code::set(codes) };
        match self {
            Self::Case { case_id, version, received, cover } => {
                let dates = [
                    ("Incident on", cover.incident_date),
                    ("Policy from", cover.policy_start),
                    ("Policy until", cover.policy_end),
                ];
                let dates: String = dates
                    .iter()
                    .filter_map(|(what, day)| Some(format!(" {what} {}.", (*day)?)))
                    .collect();
                format!(
                    "Case {case_id}, version {version}, holds {} by code.{dates}",
                    list(received)
                )
            }
            Self::Policy { policy_id, policy_version, required } => {
                format!("Rulebook {policy_id} {policy_version} requires {}.", list(required))
            }
            Self::EarlierPolicy { policy_id, policy_version } => {
                format!("Rulebook {policy_id} {policy_version} governs earlier claims.")
            }
            Self::Document { document_id, label } => {
                format!("Document {document_id} is labelled {label}.")
            }
            Self::Alias { label, code } => format!("The label {label} means {code}."),
            Self::Signal { fact, value, currency } => {
                let signal = Signals {
                    currency: currency.clone(),
                    values: [(fact.clone(), value.clone())].into(),
                };
                format!("Signal {fact}: {}.", signal.describe(English, fact))
            }
            Self::Rule { rule } => {
                let tests: Vec<_> = rule
                    .when
                    .each()
                    .map(|(fact, test)| format!("{fact} is {}", test.describe(English)))
                    .collect();
                format!("Rule {} asks for review when {}.", rule.id, tests.join(" and "))
            }
        }
    }
}
