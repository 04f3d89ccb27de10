//! Triage of many cases, which goes on whether or not anyone watches.

use std::collections::BTreeSet;

use caseops_claims::{CaseId, Triage};
use caseops_release::{Output, Review};
use caseops_store::{Batch, RunLine, Selection, StoredRun};
use caseops_words::Language;
use chrono::{SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::queue::cut_triage;
use crate::framework::{Body, Cx, Page, Paging, Params, Plain, Problem, Progress, Reply, Result};

const MAX_NAMED: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BatchRequest {
    /// At most 10,000.
    #[serde(default)]
    case_ids: BTreeSet<CaseId>,
    /// Every case that has not been erased, instead.
    #[serde(default)]
    all: bool,
    /// With `all`, go on with this credential's unfinished batch of all cases, if there is one.
    #[serde(default)]
    resume: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Accepted {
    #[serde(flatten)]
    batch: Batch,
    /// Whether it is an earlier batch that goes on.
    resumed: bool,
}

pub(super) async fn create(
    cx: Cx,
    Body(request): Body<BatchRequest>,
) -> Result<Reply<Plain<Accepted>>> {
    let asked = Utc::now().trunc_subsecs(6);
    let BatchRequest { case_ids, all, resume } = request;
    let cases = match (case_ids.len(), all, resume) {
        (0, true, _) => Selection::All { resume },
        (1..=MAX_NAMED, false, false) => Selection::These(case_ids),
        _ => {
            let why =
                format!("send 1 to {MAX_NAMED} of them, or else `all`, with or without `resume`");
            return Err(Problem::invalid("case_ids", why));
        }
    };
    let id = *cx.command.get_or_init(Uuid::now_v7);
    let id = cx.api.supervisor.accept_batch(&cx.who, id, &cases).await?;
    let Plain(batch) = show(&cx, id).await?.value;
    Ok(Reply::created(Plain(Accepted { resumed: batch.created_at < asked, batch })).about(id))
}

pub(super) async fn list(
    cx: Cx,
    Params(paging): Params<Paging>,
) -> Result<Reply<Plain<Page<Batch>>>> {
    let before = paging.read(|cursor| cursor.parse().ok())?;
    let batches = cx.store().batches(cx.tenant(), before, paging.limit()).await?;
    Ok(Reply::ok(Plain(Page::new(batches, paging.limit(), |batch| batch.batch_id.into()))))
}

impl Progress for Plain<Batch> {
    fn has_ended(&self) -> bool {
        self.0.under_way == 0
    }
}

pub(super) async fn read(cx: Cx, (): ()) -> Result<Reply<Plain<Batch>>> {
    show(&cx, named(&cx).await?).await
}

pub(super) async fn cancel(cx: Cx, (): ()) -> Result<Reply<Plain<Batch>>> {
    let id = named(&cx).await?;
    cx.api.supervisor.cancel(&cx.who, id).await?;
    show(&cx, id).await
}

pub(super) async fn retry(cx: Cx, (): ()) -> Result<Reply<Plain<Batch>>> {
    let id = named(&cx).await?;
    cx.store().retry_runs(cx.tenant(), Some(id)).await?;
    show(&cx, id).await
}

#[derive(Serialize, JsonSchema)]
pub(super) struct BatchLine {
    #[serde(flatten)]
    run: RunLine,
    /// Once the run has finished.
    triage: Option<Triage>,
}

impl Output for BatchLine {
    fn localise(&mut self, language: Language) {
        self.triage.iter_mut().for_each(|triage| triage.localise(language));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        cut_triage(self.triage.as_mut(), review);
    }
}

pub(super) async fn runs(cx: Cx, Params(paging): Params<Paging>) -> Result<Reply<Page<BatchLine>>> {
    #[derive(Deserialize)]
    struct Finished {
        triage: Triage,
    }
    let id = named(&cx).await?;
    let mut lines = Vec::new();
    for StoredRun { line, result } in
        cx.store().batch_runs(cx.tenant(), id, &paging.cursor, paging.limit()).await?
    {
        let finished = result.as_deref().map(serde_json::from_str::<Finished>).transpose();
        let triage = finished.map_err(caseops_store::Error::from)?.map(|run| run.triage);
        lines.push(BatchLine { run: line, triage });
    }
    Ok(Reply::ok(Page::new(lines, paging.limit(), |line| line.run.case_id.to_string())).about(id))
}

/// The tenant's batch that the path names.
async fn named(cx: &Cx) -> Result<Uuid> {
    let id = cx.param("batch_id").unwrap_or_default();
    cx.store().batch_created(cx.tenant(), id).await?.map(|_| id).ok_or_else(no_batch)
}

async fn show(cx: &Cx, id: Uuid) -> Result<Reply<Plain<Batch>>> {
    Ok(Reply::ok(Plain(cx.store().batch(cx.tenant(), id).await?.ok_or_else(no_batch)?)).about(id))
}

fn no_batch() -> Problem {
    Problem::not_found("BATCH_NOT_FOUND", "batch")
}
