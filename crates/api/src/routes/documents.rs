//! A case's files, and the tenant's runbooks, which have the same routes without a case.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
};

use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::Class;
use caseops_claims::{CaseId, DocumentId};
use caseops_context::{
    Vetting,
    screen::{screen, screen_with_hidden},
};
use caseops_intake::document::{self, Parsed};
use caseops_release::{Output, Review};
use caseops_store::{DocumentChange, DocumentInfo, DocumentText, NewDocument};
use caseops_supervisor::Text;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::framework::{Body, Cx, Page, Paging, Params, Plain, Problem, Reply, Result, Upload};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct InfoView(DocumentInfo);

impl Output for InfoView {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Confidential);
        let DocumentInfo { name, label, unreadable, .. } = &mut self.0;
        [name, label].into_iter().chain(unreadable).for_each(|text| review.text(text));
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FileOptions {
    /// Its extension says the format, and its stem is the default label.
    file_name: Text<1, 255>,
    label: Option<Text<1, 200>>,
    /// When it reached the insurer, if that was earlier than now.
    received_at: Option<DateTime<Utc>>,
}

pub(super) async fn upload(
    cx: Cx,
    Upload(options, file): Upload<FileOptions, { document::MAX_BYTES }>,
) -> Result<Reply<Page<InfoView>>> {
    let case = owner(&cx).await?;
    let parsed = cx.api.sandbox.parse(&options.file_name, &file).await;
    let parsed = parsed.map_err(|why| Problem::unprocessable("DOCUMENT_UNREADABLE", why))?;
    let label = options.label.map(|label| label.to_string());
    let documents =
        tokio::task::spawn_blocking(move || prepare_documents(parsed, file.into(), label));
    let received_at = options.received_at.map_or(Utc::now(), |at| at.min(Utc::now()));
    let documents = documents.await.map_err(Problem::internal)?;
    let stored =
        cx.store().add_documents(cx.tenant(), case.as_ref(), documents, received_at).await?;
    if stored.iter().any(|document| document.vetting == Vetting::Rejected) {
        let alarm = Entry {
            security_event: Some(SecurityEvent::RejectedInstruction),
            ..cx.who.entry("document.screen")
        };
        cx.store()
            .audit(case.iter().fold(alarm, |entry, case| cx.store().about(entry, &case.resource())))
            .await?;
    }
    Ok(Reply::created(Page::whole(stored.into_iter().map(InfoView).collect())).with_free_text())
}

/// Screens a file and each of its attachments. Only the file's own label is the handler's word.
pub fn prepare_documents(
    mut parsed: Parsed,
    original: Vec<u8>,
    label: Option<String>,
) -> Vec<NewDocument> {
    let attached = std::mem::take(&mut parsed.attachments).into_iter();
    let file = NewDocument { label_confirmed: true, ..screened(parsed, original, label) };
    [file].into_iter().chain(attached.map(|one| screened(one.parsed, one.bytes, None))).collect()
}

fn screened(parsed: Parsed, original: Vec<u8>, label: Option<String>) -> NewDocument {
    let Parsed { name, kind, text, hidden, features, unreadable, .. } = parsed;
    let name: String = name.chars().filter(|c| !c.is_control()).take(255).collect();
    let label = label.unwrap_or_else(|| {
        Path::new(&name).file_stem().unwrap_or_default().to_string_lossy().into()
    });
    let (body, names) = (screen_with_hidden(&text, &hidden), screen(&format!("{name}\n\n{label}")));
    let noticed = body.signals.iter().chain(&names.signals).map(ToString::to_string);
    let signals: BTreeSet<_> = noticed.chain(features.iter().map(ToString::to_string)).collect();
    NewDocument {
        name,
        label,
        label_confirmed: false,
        kind: kind.to_string(),
        vetting: if body.is_clean() && names.is_clean() {
            Vetting::Passed
        } else {
            Vetting::Rejected
        },
        signals: signals.into_iter().collect(),
        unreadable,
        text: DocumentText { text, hidden, suspicious: body.spans },
        original,
    }
}

pub(super) async fn list(cx: Cx, Params(paging): Params<Paging>) -> Result<Reply<Page<InfoView>>> {
    let (case, after) = (owner(&cx).await?, paging.read(|cursor| cursor.parse().ok())?);
    let all = cx
        .store()
        .documents(cx.tenant(), case.as_ref(), after.unwrap_or(0), paging.limit())
        .await?;
    let page = Page::new(all.into_iter().map(InfoView).collect(), paging.limit(), |last| {
        last.0.number.to_string()
    });
    Ok(Reply::ok(page).with_free_text())
}

#[derive(Serialize, JsonSchema)]
pub(super) struct DocumentView {
    #[serde(flatten)]
    info: InfoView,
    /// Null if it is held back and the reader is not of the claims team.
    text: Option<String>,
    /// The parts that a person would not have seen.
    hidden_text: Vec<String>,
    /// The parts that made the screen reject it.
    suspicious_text: Vec<String>,
    /// The whole text again, cut where those parts start and end. Empty if there are none.
    parts: Vec<TextPart>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TextPart {
    pub text: String,
    pub hidden: bool,
    pub suspicious: bool,
}

fn cut(DocumentText { text, hidden, suspicious }: &DocumentText) -> Vec<TextPart> {
    // At each place, how many more hidden and suspicious ranges are open after it than before.
    let mut edges = BTreeMap::<usize, (i32, i32)>::new();
    for (ranges, (h, s)) in [(hidden, (1, 0)), (suspicious, (0, 1))] {
        for (at, sign) in ranges.iter().flat_map(|range| [(range.start, 1), (range.end, -1)]) {
            let edge = edges.entry(text.floor_char_boundary(at)).or_default();
            *edge = (edge.0 + sign * h, edge.1 + sign * s);
        }
    }
    let end = (!edges.is_empty()).then_some((text.len(), (0, 0)));
    let (mut parts, mut from, mut open) = (Vec::new(), 0, (0, 0));
    for (at, (h, s)) in edges.into_iter().chain(end) {
        let piece = text.get(from..at).filter(|piece| !piece.is_empty());
        parts.extend(piece.map(|it| TextPart {
            text: it.into(),
            hidden: open.0 > 0,
            suspicious: open.1 > 0,
        }));
        (from, open) = (at, (open.0 + h, open.1 + s));
    }
    parts
}

impl Output for DocumentView {
    fn review(&mut self, review: &mut Review<'_>) {
        self.info.review(review);
        // An excerpt can cut a phone number in two, which no detector would then know.
        if !review.allows_personal() {
            self.text.take_if(|_| self.info.0.vetting.is_held_back());
            (self.hidden_text, self.suspicious_text, self.parts) = Default::default();
        }
        let excerpts = self.hidden_text.iter_mut().chain(&mut self.suspicious_text);
        let parts = self.parts.iter_mut().map(|part| &mut part.text);
        self.text.iter_mut().chain(excerpts).chain(parts).for_each(|text| review.text(text));
    }
}

pub(super) async fn read(cx: Cx, (): ()) -> Result<Reply<DocumentView>> {
    let found = cx.store().document(cx.tenant(), owner(&cx).await?.as_ref(), &id(&cx)?).await?;
    let (info, contents) = found.ok_or_else(no_document)?;
    let (parts, DocumentText { text, hidden, suspicious }) = (cut(&contents), contents);
    let excerpts = |ranges: Vec<Range<usize>>| {
        ranges.into_iter().filter_map(|at| text.get(at).map(String::from)).collect()
    };
    let (hidden_text, suspicious_text) = (excerpts(hidden), excerpts(suspicious));
    Ok(Reply::ok(DocumentView {
        info: InfoView(info),
        text: Some(text),
        hidden_text,
        suspicious_text,
        parts,
    })
    .with_free_text())
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum DocumentReview {
    Release {},
    Quarantine {},
    /// Confirms the suggested label, or gives another.
    Label {
        label: Option<Text<1, 200>>,
    },
}

pub(super) async fn review(cx: Cx, Body(review): Body<DocumentReview>) -> Result<Reply<InfoView>> {
    let (what, change) = match review {
        DocumentReview::Release {} => ("release", DocumentChange::Vet(Vetting::Released)),
        DocumentReview::Quarantine {} => ("quarantine", DocumentChange::Vet(Vetting::Quarantined)),
        DocumentReview::Label { label } => {
            ("label", DocumentChange::Label(label.map(|label| label.to_string())))
        }
    };
    let info = cx
        .store()
        .change_document(cx.tenant(), owner(&cx).await?.as_ref(), &id(&cx)?, change)
        .await?;
    let info = info.ok_or_else(no_document)?;
    let subject = format!("{what} of document {}", info.number);
    Ok(Reply::ok(InfoView(info)).about(subject).with_free_text())
}

/// It holds no name, label or text, since the list spans cases.
#[derive(Serialize, JsonSchema)]
pub(super) struct HeldBack {
    /// Null for a runbook.
    case_id: Option<CaseId>,
    document_id: DocumentId,
    number: u32,
    kind: String,
    vetting: Vetting,
    signals: Vec<String>,
}

pub(super) async fn held_back(
    cx: Cx,
    Params(paging): Params<Paging>,
) -> Result<Reply<Plain<Page<HeldBack>>>> {
    let after = paging.read(|cursor| {
        cursor.split_once('_').and_then(|(n, case)| Some((case.into(), n.parse().ok()?)))
    })?;
    let held = cx.store().held_back(cx.tenant(), after.unwrap_or_default(), paging.limit()).await?;
    let line = |(case_id, DocumentInfo { document_id, number, kind, vetting, signals, .. })| {
        HeldBack { case_id, document_id, number, kind, vetting, signals }
    };
    let cursor = |last: &HeldBack| {
        format!("{}_{}", last.number, last.case_id.as_ref().map_or("", CaseId::as_str))
    };
    Ok(Reply::ok(Plain(Page::new(held.into_iter().map(line).collect(), paging.limit(), cursor))))
}

/// The route's case, which must exist, or `None` on a route for runbooks.
async fn owner(cx: &Cx) -> Result<Option<CaseId>> {
    if cx.param::<String>("case_id").is_none() {
        return Ok(None);
    }
    let case = cx.case()?;
    if cx.store().has_case(cx.tenant(), &case).await? {
        Ok(Some(case))
    } else {
        Err(Problem::no_case())
    }
}

fn id(cx: &Cx) -> Result<DocumentId> {
    cx.param("document_id").ok_or_else(no_document)
}

fn no_document() -> Problem {
    Problem::not_found("DOCUMENT_NOT_FOUND", "document")
}
