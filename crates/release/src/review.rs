use caseops_authority::Class;
use caseops_words::Language;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Known, Reader, Reason,
    decision::Decision,
    text::{Finding, inspect},
};

/// A value that can be released: it knows which of its fields are classified, personal, free text
/// or claims.
pub trait Output: Serialize {
    /// True only for a reply whose purpose is to hand over a newly issued key or token: skips the
    /// whole-body secret scan.
    const ISSUES_CREDENTIAL: bool = false;

    /// Puts its sentences into the reader's language. It comes before the review.
    fn localise(&mut self, _: Language) {}

    /// Shows each field to `review`, and removes those that it does not allow.
    fn review(&mut self, review: &mut Review<'_>);
}

impl<T: Output> Output for Vec<T> {
    const ISSUES_CREDENTIAL: bool = T::ISSUES_CREDENTIAL;

    fn localise(&mut self, language: Language) {
        self.iter_mut().for_each(|item| item.localise(language));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        self.iter_mut().for_each(|item| item.review(review));
    }
}

impl<T: Output> Output for Option<T> {
    const ISSUES_CREDENTIAL: bool = T::ISSUES_CREDENTIAL;

    fn review(&mut self, review: &mut Review<'_>) {
        if let Some(item) = self {
            item.review(review);
        }
    }
}

/// One output's passage before one reader.
#[derive(Debug)]
pub struct Review<'a> {
    reader: Reader,
    known: &'a Known,
    pub(crate) class: Class,
    pub(crate) decision: Decision,
}

impl<'a> Review<'a> {
    pub(crate) fn new(reader: Reader, known: &'a Known) -> Self {
        Self { reader, known, class: Class::Public, decision: Decision::default() }
    }

    /// May this reader see a field of `class` on this channel? If not, the caller removes it.
    #[must_use = "a field that is not allowed must be removed"]
    pub fn allows(&mut self, class: Class) -> bool {
        self.admit(class, self.reader.refusal(class).is_none())
    }

    /// The same for a typed personal field, which is confidential.
    #[must_use = "a field that is not allowed must be removed"]
    pub fn allows_personal(&mut self) -> bool {
        let class = Class::Confidential;
        self.admit(class, self.reader.personal && self.reader.refusal(class).is_none())
    }

    /// The whole output has this class, and is blocked if the reader may not see it.
    pub fn require(&mut self, class: Class) {
        self.class = self.class.max(class);
        self.decision.block(self.reader.refusal(class));
    }

    /// Redacts free text in place. A text that holds a secret or is too long becomes `[BLOCKED]`,
    /// so that one bad document does not hold back everything around it.
    pub fn text(&mut self, text: &mut String) {
        let (rest, reason) = match inspect(text, self.known) {
            Finding::Clean => return,
            Finding::Personal(rest) => (rest, Reason::PiiMinimized),
            Finding::Unfit(reason) => ("[BLOCKED]".to_owned(), reason),
        };
        *text = rest;
        self.decision.redact(reason);
    }

    /// The same for every string of a value whose fields are not known, and for their names.
    pub fn texts(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.texts(item)),
            Value::Object(fields) => {
                for (mut name, mut field) in std::mem::take(fields) {
                    self.text(&mut name);
                    self.texts(&mut field);
                    fields.insert(name, field);
                }
            }
            _ => {}
        }
    }

    /// A claim that cites no evidence blocks the output.
    pub fn claim(&mut self, evidence_count: usize) {
        if evidence_count == 0 {
            self.decision.block(Reason::ClaimWithoutEvidence);
        }
    }

    fn admit(&mut self, class: Class, allowed: bool) -> bool {
        if allowed {
            self.class = self.class.max(class);
        } else {
            self.decision.redact(Reason::FieldsWithheld);
        }
        allowed
    }
}
