use std::collections::BTreeMap;

use caseops_audit::Entry;
use caseops_authority::Class;
use caseops_claims::{
    CaseId, CaseStatus, Claimant, Code, Cover, RulebookId, Signals, Value, Version,
    tools::Requirement,
};
use caseops_release::{Output, Review};
use caseops_store::{CaseLine, Note};
use caseops_words::Language;
use chrono::{DateTime, FixedOffset};
use schemars::JsonSchema;
use serde::Serialize;

use super::queue::LineView;
use crate::framework::{Cx, Page, Paging, Params, Plain, Problem, Reply, Result};

pub(super) async fn list(
    cx: Cx,
    Params(paging): Params<Paging>,
) -> Result<Reply<Plain<Page<CaseLine>>>> {
    let cases = cx.store().cases(cx.tenant(), &paging.cursor, paging.limit()).await?;
    Ok(Reply::ok(Plain(Page::new(cases, paging.limit(), |case| case.case_id.to_string()))))
}

/// A field that the reader may not see is absent. One that is unknown is null.
#[derive(Serialize, JsonSchema)]
pub(super) struct CaseView {
    case_id: CaseId,
    version: u32,
    status: Option<CaseStatus>,
    erased: bool,
    rulebook_id: RulebookId,
    rulebook_version: Option<Version>,
    submitted_at: DateTime<FixedOffset>,
    amount: Option<String>,
    currency: Option<String>,
    approved_amount: Option<String>,
    #[serde(flatten)]
    cover: Cover,
    /// The documents that its table row lists.
    listed_documents: Vec<String>,
    required_documents: Vec<Requirement>,
    missing_documents: Option<Vec<Code>>,
    /// Where it stands, and the verdict on this version.
    queue: Option<LineView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    risk_signals: Option<BTreeMap<String, Option<Value>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claimant: Option<Claimant>,
}

impl Output for CaseView {
    fn localise(&mut self, language: Language) {
        self.queue.iter_mut().for_each(|line| line.localise(language));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        self.queue.review(review);
        review.require(Class::Confidential);
        self.listed_documents.iter_mut().for_each(|label| review.text(label));
        self.risk_signals.take_if(|_| !review.allows(Class::Restricted));
        for value in self.risk_signals.iter_mut().flat_map(BTreeMap::values_mut) {
            if let Some(Value::Text(text)) = value {
                review.text(text);
            }
        }
        self.claimant.take_if(|_| !review.allows_personal());
    }
}

pub(super) async fn read(cx: Cx, (): ()) -> Result<Reply<CaseView>> {
    let dossier = cx.dossier(&cx.case()?).await?;
    let (case, rulebook) = (&dossier.case, dossier.rulebook().ok());
    let claimant = match cx.reader().personal {
        true => Some(
            open_vault(&cx, &cx.store().claimant_token(cx.tenant(), &case.id))
                .await?
                .unwrap_or_default(),
        ),
        false => None,
    };
    let queue = cx.store().queue_line(cx.tenant(), &case.id).await?.map(LineView);
    let view = CaseView {
        case_id: case.id.clone(),
        version: dossier.version,
        status: dossier.status().ok(),
        erased: case.erased,
        rulebook_id: case.rulebook.clone(),
        rulebook_version: rulebook.map(|book| book.version.clone()),
        submitted_at: case.submitted_at,
        amount: case.facts.amount.map(|amount| amount.to_string()),
        currency: case.facts.currency.clone(),
        approved_amount: dossier.approved.clone(),
        cover: Cover::of(&case.facts),
        listed_documents: case.listed.iter().map(|document| document.label.clone()).collect(),
        required_documents: rulebook
            .iter()
            .flat_map(|it| &it.required_documents)
            .map(Into::into)
            .collect(),
        missing_documents: dossier.missing().ok(),
        queue,
        // As they were imported, also where no rule lists the value.
        risk_signals: rulebook.map(|book| {
            let names = Signals::of(&case.facts, book).values.into_keys();
            names.map(|name| (name.clone(), case.facts.get(&name, book))).collect()
        }),
        claimant,
    };
    Ok(Reply::ok(view).with_free_text())
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Revealed(Option<Claimant>);

impl Output for Revealed {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Confidential);
        self.0.take_if(|_| !review.allows_personal());
    }
}

pub(super) async fn reveal(cx: Cx, (): ()) -> Result<Reply<Revealed>> {
    let missing = || Problem::not_found("TOKEN_NOT_FOUND", "token");
    let token =
        cx.param::<String>("token").filter(|token| token.bytes().all(|b| b.is_ascii_graphic()));
    let claimant = open_vault(&cx, &token.ok_or_else(missing)?).await?;
    Ok(Reply::ok(Revealed(Some(claimant.ok_or_else(missing)?))))
}

async fn open_vault(cx: &Cx, token: &str) -> Result<Option<Claimant>> {
    let claimant = cx.store().reveal(cx.tenant(), token).await?;
    if claimant.is_some() {
        cx.store()
            .audit(Entry { subject: Some(token.into()), ..cx.who.entry("vault.reveal") })
            .await?;
    }
    Ok(claimant)
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Notes(Page<Note>);

impl Output for Notes {
    fn review(&mut self, review: &mut Review<'_>) {
        self.0.items.retain(|note| review.allows(note.class));
        self.0.items.iter_mut().for_each(|note| review.text(&mut note.text));
    }
}

pub(super) async fn notes(cx: Cx, Params(paging): Params<Paging>) -> Result<Reply<Notes>> {
    let case = &cx.dossier(&cx.case()?).await?.case.id;
    let notes = cx.store().notes(cx.tenant(), case, &paging.cursor, paging.limit()).await?;
    Ok(Reply::ok(Notes(Page::new(notes, paging.limit(), |note| note.note_id.into())))
        .with_free_text())
}
