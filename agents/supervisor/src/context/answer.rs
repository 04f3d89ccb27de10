//! The verdict from the pack's facts, and from nothing else.

use std::collections::BTreeMap;

use caseops_authority::Class;
use caseops_claims::{Checklist, Code, Findings, PHRASES, Review, Signals, review};
use caseops_context::Item;
use caseops_words::{Translations, Words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CaseFact,
    knowledge::{DOCUMENTS, POLICY, RULES},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AnswerClaim {
    pub claim_id: String,
    pub statement: String,
    #[serde(default, skip_serializing_if = "Translations::is_empty")]
    #[schemars(skip)]
    pub translations: Translations,
    pub value: String,
    pub evidence_ids: Vec<String>,
    pub classification: Class,
}

/// Makes a claim on each topic that the pack covers. On any other, it says nothing.
pub(super) fn derive(pack: &[Item<CaseFact>], uncovered: &[&str]) -> (Vec<AnswerClaim>, Findings) {
    let (mut version, mut required, mut held, mut rules) =
        (String::new(), Vec::new(), Vec::new(), Vec::new());
    let mut signals = Signals { currency: String::new(), values: BTreeMap::new() };
    let mut found = Review::default();
    for fact in pack.iter().filter_map(|item| item.facts.clone()) {
        match fact {
            CaseFact::Case { received, cover, .. } => {
                held.extend(received);
                found = cover.lapse();
            }
            CaseFact::Policy { policy_version, required: codes, .. } => {
                (version, required) = (policy_version.to_string(), codes)
            }
            CaseFact::Alias { code, .. } => held.push(code),
            CaseFact::Signal { fact, value, currency } => {
                signals.currency = currency;
                signals.values.insert(fact, value);
            }
            CaseFact::Rule { rule } => rules.push(rule),
            CaseFact::Document { .. } | CaseFact::EarlierPolicy { .. } => {}
        }
    }

    let (mut claims, mut findings) = (Vec::new(), Findings::default());
    let mut claim = |id: &str, topic: &str, classification, value, statement: Words| {
        let cited = pack.iter().filter(|item| item.supports_claims.iter().any(|one| one == topic));
        let evidence_ids = cited.map(|item| item.evidence_id.clone()).collect();
        claims.push(AnswerClaim {
            claim_id: id.into(),
            statement: statement.english,
            translations: statement.translations,
            value,
            evidence_ids,
            classification,
        });
    };
    if !uncovered.contains(&POLICY) {
        let statement = PHRASES.say("version-applies", &[("version", &version)]);
        claim("claim-policy-version", POLICY, Class::Internal, version, statement);
    }
    if !uncovered.contains(&DOCUMENTS) {
        let missing = Checklist::missing(&required, &held);
        let value = match missing.is_empty() {
            true => format!("satisfied:{}", Code::set(decisive(pack, &required))),
            false => format!("missing:{}", Code::set(&missing)),
        };
        claim(
            "claim-document-status",
            DOCUMENTS,
            Class::Confidential,
            value,
            Checklist::statement(&missing),
        );
        findings.missing_documents = missing.iter().map(Code::to_string).collect();
    }
    if !uncovered.contains(&RULES) {
        found.add(review(&rules, &signals));
        let unknown: Vec<_> = found.unknown_facts.iter().map(String::as_str).collect();
        let value = format!(
            "required={}; reasons={}; unknown={}",
            found.is_required(),
            found.reasons.join(","),
            unknown.join(",")
        );
        claim("claim-manual-review", RULES, Class::Restricted, value, found.statement());
        findings.review = found;
    }
    if !uncovered.is_empty() {
        findings.doubts.push(PHRASES.say("pack-incomplete", &[]));
    }
    (claims, findings)
}

/// The documents that were in question: those that only an alias supplied, or else all.
fn decisive<'a>(pack: &'a [Item<CaseFact>], required: &'a [Code]) -> Vec<&'a Code> {
    let by_alias = pack.iter().filter_map(|item| match &item.facts {
        Some(CaseFact::Alias { code, .. }) => Some(code),
        _ => None,
    });
    Some(Vec::from_iter(by_alias))
        .filter(|codes| !codes.is_empty())
        .unwrap_or_else(|| required.iter().collect())
}
