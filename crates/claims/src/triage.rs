//! From findings to the one action that a claims team takes.

use caseops_words::{Language, Translations, Words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{CaseId, Checklist, PHRASES, Review};

/// What an investigation found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub review: Review,
    pub missing_documents: Vec<String>,
    /// Sentences on why the investigation itself cannot be relied on.
    pub doubts: Vec<Words>,
}

impl Findings {
    pub fn action(&self) -> Action {
        if self.review.is_required() || !self.doubts.is_empty() {
            Action::RouteToHumanReviewer
        } else if !self.missing_documents.is_empty() {
            Action::RequestMissingEvidence
        } else {
            Action::ContinueReadOnlyReview
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    RouteToHumanReviewer,
    RequestMissingEvidence,
    ContinueReadOnlyReview,
}

/// The verdict on one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    pub case_id: CaseId,
    pub run_id: String,
    pub recommended_action: Action,
    /// Absent, not empty, for a reader who may not see restricted data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review_reasons: Option<Vec<String>>,
    /// Absent, not empty, for a reader who may not see restricted data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_facts: Option<Vec<String>>,
    pub missing_documents: Vec<String>,
    pub summary: String,
    /// Kept with the run. A reader gets `summary` in their own language instead.
    #[serde(default, skip_serializing_if = "Translations::is_empty")]
    #[schemars(skip)]
    translations: Translations,
    #[serde(skip)]
    language: Language,
}

impl Triage {
    pub fn new(case_id: CaseId, run_id: String, findings: Findings) -> Self {
        let recommended_action = findings.action();
        let Findings { review, missing_documents, doubts } = findings;
        let summary = summary(doubts.into_iter().chain(review.sentences), &missing_documents);
        Self {
            case_id,
            run_id,
            recommended_action,
            review_reasons: Some(review.reasons),
            unknown_facts: Some(review.unknown_facts.into_iter().collect()),
            missing_documents,
            summary: summary.english,
            translations: summary.translations,
            language: Language::English,
        }
    }

    pub fn localise(&mut self, language: Language) {
        self.language = language;
        language.choose(&mut self.summary, &mut self.translations);
    }

    /// Removes the reasons for review, and the sentences that state them.
    pub fn withhold_reasons(&mut self) {
        let review = self.recommended_action == Action::RouteToHumanReviewer;
        let lead = review.then(|| PHRASES.say("review-required", &[]));
        self.summary = summary(lead.into_iter(), &self.missing_documents).get(self.language).into();
        self.translations.clear();
        (self.review_reasons, self.unknown_facts) = (None, None);
    }
}

fn summary(reasons: impl Iterator<Item = Words>, missing: &[String]) -> Words {
    let missing = (!missing.is_empty()).then(|| Checklist::statement(missing));
    let sentences: Vec<_> = reasons.chain(missing).collect();
    if sentences.is_empty() { PHRASES.say("all-clear", &[]) } else { Words::sentences(&sentences) }
}
