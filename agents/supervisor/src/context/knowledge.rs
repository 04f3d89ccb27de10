//! A case as knowledge objects and the relations between them.
//!
//! They are derived from the dossier each time, so they cannot lag behind it.

use std::{borrow::Cow, collections::BTreeSet};

use caseops_authority::{Class, Purpose, Tenant};
use caseops_claims::{
    Checklist, Cover, Document, Dossier, Rulebook, Signals, evidence, tools::CLAIM_INVESTIGATION,
};
use caseops_context::{Candidate, Content, Need, Object, Scope, Segment};
use caseops_store::Passage;
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};

use super::CaseFact;

pub(super) const POLICY: &str = "policy_version";
pub(super) const DOCUMENTS: &str = "document_status";
const AMOUNT: &str = "claim_amount_signal";
const TENURE: &str = "policy_tenure_signal";
pub(super) const RULES: &str = "manual_review_rule";
pub(super) const MAX_HOPS: u8 = 2;
pub(super) const PATHS: [&str; 3] =
    ["case-policy-required-document", "case-document-normalization", "case-risk-review-rule"];
static PURPOSES: [Purpose; 1] = [CLAIM_INVESTIGATION];

pub(super) struct Knowledge<'a> {
    tenant: &'a Tenant,
    dossier: &'a Dossier,
    /// The case comes first.
    objects: Vec<Candidate<CaseFact>>,
    /// From one object to another, by their places.
    relations: Vec<(usize, usize)>,
}

/// What sets one object apart, besides its fact.
struct Entry {
    id: String,
    kind: &'static str,
    locator: String,
    class: Class,
    supports: &'static [&'static str],
}

const CASE: usize = 0;

impl<'a> Knowledge<'a> {
    pub fn new(
        tenant: &'a Tenant,
        dossier: &'a Dossier,
        rulebook: &Rulebook,
        as_of: DateTime<Utc>,
    ) -> Self {
        let mut knowledge = Self { tenant, dossier, objects: Vec::new(), relations: Vec::new() };
        let arrived = |document: &&Document| document.received_at.is_none_or(|at| at <= as_of);
        let checklist = match dossier.documents.iter().all(|document| arrived(&document)) {
            true => Cow::Borrowed(&dossier.checklist),
            false => Cow::Owned(Checklist::new(
                rulebook,
                &dossier.case.facts,
                dossier.documents.iter().filter(arrived),
            )),
        };
        knowledge.add_case(&checklist);
        let policy = knowledge.add_policies(rulebook);
        knowledge.add_documents(rulebook, &checklist);
        knowledge.add_risk(rulebook, policy);
        knowledge
    }

    /// A topic is covered only when every object that bears on it is in the pack.
    pub fn needs(&self) -> Vec<Need> {
        let need = |topic| {
            let bearing = self.objects.iter().filter(|one| one.content.supports().contains(&topic));
            Need { topic, objects: bearing.map(|one| one.object.object_id.clone()).collect() }
        };
        [POLICY, DOCUMENTS, AMOUNT, TENURE, RULES].map(need).into()
    }

    /// The structured channel: the case, and what its record names directly.
    pub fn structured(&self) -> Vec<Candidate<CaseFact>> {
        self.within(1)
    }

    /// The graph channel: what those lead to as well, such as an alias or a rule.
    pub fn graph(&self) -> Vec<Candidate<CaseFact>> {
        self.within(MAX_HOPS)
    }

    fn within(&self, hops: u8) -> Vec<Candidate<CaseFact>> {
        let mut reached = BTreeSet::from([CASE]);
        for _ in 0..hops {
            let next: Vec<_> = self
                .relations
                .iter()
                .filter(|(from, _)| reached.contains(from))
                .map(|r| r.1)
                .collect();
            reached.extend(next);
        }
        reached.into_iter().filter_map(|at| self.objects.get(at)).cloned().collect()
    }

    fn add_case(&mut self, checklist: &Checklist) {
        let (case, version) = (&self.dossier.case, self.dossier.version);
        let entry = Entry {
            id: format!("ctx-case-{}-v{version}", case.id),
            kind: "case_snapshot",
            locator: evidence::case(&case.id, version),
            class: Class::Confidential,
            supports: &[DOCUMENTS, RULES],
        };
        let received = checklist.received.iter().cloned().collect();
        self.add(
            None,
            entry,
            CaseFact::Case {
                case_id: case.id.clone(),
                version,
                received,
                cover: Cover::of(&case.facts),
            },
        );
    }

    /// The version that governs a case does so for as long as the case exists.
    fn add_policies(&mut self, rulebook: &Rulebook) -> usize {
        let entry = |of: &Rulebook, supports| Entry {
            id: format!(
                "ctx-policy-{}-{}",
                rulebook.short_id.as_ref().unwrap_or(&rulebook.id),
                of.version
            ),
            kind: "policy_rule",
            locator: evidence::policy(of),
            class: Class::Internal,
            supports,
        };
        let (policy_id, policy_version) = (rulebook.id.clone(), rulebook.version.clone());
        let required = rulebook.required_documents.iter().map(|d| d.code.clone()).collect();
        let fact = CaseFact::Policy { policy_id: policy_id.clone(), policy_version, required };
        let policy = self.add(Some(CASE), entry(rulebook, &[POLICY, DOCUMENTS]), fact);

        let earlier =
            self.dossier.rulebooks.iter().filter(|v| v.effective_from < rulebook.effective_from);
        if let Some(old) = earlier.max_by_key(|version| version.effective_from) {
            let fact = CaseFact::EarlierPolicy { policy_id, policy_version: old.version.clone() };
            self.add(Some(policy), entry(old, &[]), fact);
            if let Some(Candidate { object, .. }) = self.objects.last_mut() {
                let midnight = |day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc();
                let end =
                    old.effective_to.and_then(|last| last.succ_opt()).unwrap_or(NaiveDate::MAX);
                object.valid_from = midnight(old.effective_from);
                object.valid_to = Some(midnight(end.min(rulebook.effective_from)));
            }
        }
        policy
    }

    fn add_documents(&mut self, rulebook: &Rulebook, checklist: &Checklist) {
        for (document, meaning) in checklist.resolved() {
            let entry = Entry {
                id: format!("ctx-document-{}-v1", document.id),
                kind: "source_document",
                locator: evidence::document(&self.dossier.case.id, &document.id),
                class: Class::Confidential,
                supports: &[DOCUMENTS],
            };
            let (label, code) = (meaning.label.clone(), meaning.code.clone());
            let fact =
                CaseFact::Document { document_id: document.id.clone(), label: label.clone() };
            let source = self.add(Some(CASE), entry, fact);
            let entry = Entry {
                id: format!(
                    "ctx-alias-{}-{}",
                    code.as_str().to_lowercase().replace('_', "-"),
                    rulebook.version
                ),
                kind: "alias_rule",
                locator: evidence::alias(&label, &rulebook.version),
                class: Class::Internal,
                supports: &[DOCUMENTS],
            };
            self.add(Some(source), entry, CaseFact::Alias { label, code });
        }
    }

    fn add_risk(&mut self, rulebook: &Rulebook, policy: usize) {
        let case = &self.dossier.case;
        let Signals { currency, values } = Signals::of(&case.facts, rulebook);
        for (fact, value) in values {
            let entry = Entry {
                id: format!("ctx-risk-{}-v{}", evidence::signal_name(&fact), case.facts_revision),
                kind: "risk_signal",
                locator: evidence::signal(&case.id, &fact, case.facts_revision),
                class: Class::Restricted,
                supports: match fact.as_str() {
                    "amount" => &[AMOUNT, RULES],
                    "tenure_days" => &[TENURE, RULES],
                    _ => &[RULES],
                },
            };
            self.add(
                Some(CASE),
                entry,
                CaseFact::Signal { fact, value, currency: currency.clone() },
            );
        }
        for rule in &rulebook.review_rules {
            let entry = Entry {
                id: format!(
                    "ctx-risk-rule-{}-{}",
                    rule.short_id.as_ref().unwrap_or(&rule.id),
                    rulebook.version
                ),
                kind: "risk_rule",
                locator: evidence::rule(&rule.id, &rulebook.version),
                class: Class::Restricted,
                supports: &[RULES],
            };
            self.add(Some(policy), entry, CaseFact::Rule { rule: rule.clone() });
        }
    }

    fn add(&mut self, from: Option<usize>, entry: Entry, fact: CaseFact) -> usize {
        let Entry { mut id, kind, locator, class, supports } = entry;
        let (at, case) = (self.objects.len(), &self.dossier.case);
        // Two names can shorten to one id, and fusion would then drop one of the objects.
        if self.objects.iter().any(|other| other.object.object_id == id) {
            id = format!("{id}~{at}");
        }
        let (source_id, source_version) = locator.rsplit_once('@').unwrap_or((&locator, ""));
        self.objects.push(Candidate {
            object: Object {
                object_id: id,
                object_type: kind.into(),
                source_id: source_id.into(),
                source_version: source_version.into(),
                title: kind.replace('_', " "),
                classification: class,
                valid_from: case.known_since,
                valid_to: None,
                observed_at: case.known_since,
                locator,
            },
            scope: Scope {
                tenant: self.tenant.clone(),
                subject: Some(case.id.resource()),
                purposes: &PURPOSES,
            },
            stored_hash: None,
            content: Content::Evidence(Segment::evidence(fact, supports)),
        });
        self.relations.extend(from.map(|from| (from, at)));
        at
    }
}

/// A passage keeps the tenant and case of its own row, so that the scope gate checks the search.
pub(super) fn passage(passage: Passage) -> Candidate<CaseFact> {
    let Passage { tenant, case, document, ordinal, content, stored_hash } = passage;
    let (id, part) =
        (&document.document_id, if ordinal == 1 { String::new() } else { format!("-p{ordinal}") });
    let (object_id, object_type, locator) = match &case {
        Some(case) => (
            format!("ctx-untrusted-{}-v{}{part}", document.kind, document.number_of_kind),
            if document.kind == "email" { "external_message" } else { "document_passage" },
            evidence::document(case, id),
        ),
        None => (format!("ctx-knowledge-{id}{part}"), "guidance", format!("knowledge://{id}@1")),
    };
    Candidate {
        object: Object {
            object_id,
            object_type: object_type.into(),
            source_id: id.to_string(),
            source_version: "1".into(),
            title: format!("{id}, passage {ordinal}"),
            locator,
            classification: Class::Confidential,
            valid_from: document.received_at,
            valid_to: document.superseded_at,
            observed_at: document.received_at,
        },
        scope: Scope { tenant, subject: case.map(|case| case.resource()), purposes: &PURPOSES },
        stored_hash: Some(stored_hash),
        content: Content::Text(Segment::untrusted(content), document.vetting),
    }
}
