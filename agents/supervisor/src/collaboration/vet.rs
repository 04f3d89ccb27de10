//! What the Supervisor checks before it accepts a word of an agent's report.

use std::{collections::HashSet, convert::Infallible, sync::LazyLock};

use caseops_agent_kit::{Profile, ReportStatus, SpecialistResult};
use caseops_audit::SecurityEvent;
use caseops_authority::{Class, Digest};
use caseops_claims::Rulebook;
use caseops_context::screen::screen;
use caseops_store::Served;
use caseops_words::Language;
use quick_cache::sync::Cache;
use uuid::Uuid;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Flaw {
    #[error("it could not finish ({0})")]
    Failed(String),
    #[error("its report is for another task")]
    WrongTask,
    #[error("its report lacks the claim that it was asked for, or the evidence for a claim")]
    Incomplete,
    #[error("it cites a kind of evidence that is not its own")]
    ForeignEvidence,
    #[error("it cites evidence that it was never served")]
    UnservedEvidence,
    #[error("it misses a document that the rulebook does not require")]
    UnknownDocument,
    #[error("its report holds an instruction or a secret")]
    UnsafeText,
}

impl Flaw {
    pub fn event(&self) -> SecurityEvent {
        match self {
            Self::UnsafeText => SecurityEvent::RejectedInstruction,
            _ => SecurityEvent::OutsideContract,
        }
    }
}

/// The report answers its task, within the investigator's own field, in words that are safe to show.
pub(super) fn contract(
    mut report: SpecialistResult,
    task: Uuid,
    profile: &Profile,
) -> Result<SpecialistResult, Flaw> {
    if report.task_id != task || report.specialist_id != profile.id {
        return Err(Flaw::WrongTask);
    }
    if report.status != ReportStatus::Succeeded {
        let is_code = |code: &String| {
            code.len() <= 40 && code.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
        };
        let code = report
            .error_code
            .filter(|code| is_code(code) && caseops_release::find_secret(code).is_none());
        return Err(Flaw::Failed(code.unwrap_or("no code".into())));
    }
    for claim in &mut report.claims {
        claim.translations.retain(|tag, _| Language::ALL.iter().any(|known| known.tag() == tag));
    }
    let claims = &report.claims;
    if !claims.iter().any(|c| c.key == profile.claim)
        || claims.iter().any(|c| c.evidence_refs.is_empty())
    {
        return Err(Flaw::Incomplete);
    }
    let own = |cited: &String| {
        cited
            .split_once("://")
            .is_some_and(|(kind, _)| profile.evidence_kinds.iter().any(|own| own == kind))
    };
    if !claims.iter().flat_map(|claim| &claim.evidence_refs).all(own) {
        return Err(Flaw::ForeignEvidence);
    }
    let said = claims.iter().flat_map(|claim| {
        [&claim.key, &claim.value, &claim.statement]
            .into_iter()
            .chain(claim.translations.values())
            .chain(&claim.review_reasons)
            .chain(&claim.unknown_facts)
    });
    let words: Vec<_> =
        said.chain([&report.summary]).chain(&report.missing_evidence).map(String::as_str).collect();
    let words = words.join("\n\n");
    if !is_safe(&words) {
        return Err(Flaw::UnsafeText);
    }
    // Nothing reads these, so nothing of the agent's choosing is kept in them.
    (report.artifacts, report.error_code) = (Vec::new(), None);
    report.schema_version = SpecialistResult::SCHEMA.into();
    Ok(report)
}

/// Most reports say what another has said word for word, so the latest answers are kept by hash.
fn is_safe(words: &str) -> bool {
    static JUDGED: LazyLock<Cache<Digest, bool>> = LazyLock::new(|| Cache::new(128));
    let judge = || {
        Ok::<_, Infallible>(
            screen(words).is_clean() && caseops_release::find_secret(words).is_none(),
        )
    };
    JUDGED.get_or_insert_with(&Digest::of(words), judge) == Ok(true)
}

/// Every reference was served to this very task. Each claim then takes the task's label.
pub(super) fn evidence(
    report: &mut SpecialistResult,
    served: Option<&Served>,
    rulebook: &Rulebook,
) -> Result<(), Flaw> {
    // Every role may read these, whatever the task's label, so they can only be the rulebook's codes.
    let is_required =
        |code: &String| rulebook.required_documents.iter().any(|it| it.code.as_str() == code);
    if !report.missing_evidence.iter().all(is_required) {
        return Err(Flaw::UnknownDocument);
    }
    let served = served.ok_or(Flaw::UnservedEvidence)?;
    let given: HashSet<_> = served.refs.iter().collect();
    for claim in &mut report.claims {
        if !claim.evidence_refs.iter().all(|cited| given.contains(cited)) {
            return Err(Flaw::UnservedEvidence);
        }
        claim.classification =
            Some(if claim.asks_for_review() { Class::Restricted } else { served.label.class });
    }
    Ok(())
}
