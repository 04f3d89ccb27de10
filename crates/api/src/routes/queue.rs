//! The queue, and the reviews that take a case out of it.

use caseops_authority::Class;
use caseops_claims::Triage;
use caseops_release::{Output, Review, check_text};
use caseops_store::{CaseReview, QueueCounts, QueueFilter, QueueLine, QueueState, ReviewOutcome};
use caseops_supervisor::Text;
use caseops_words::Language;
use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::framework::{Body, Cx, Page, Paging, Params, Problem, Reply, Result};

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct LineView(pub QueueLine);

impl Output for LineView {
    fn localise(&mut self, language: Language) {
        self.0.triage.iter_mut().for_each(|triage| triage.localise(language));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        cut_triage(self.0.triage.as_mut(), review);
    }
}

/// A verdict in a list of cases.
pub(super) fn cut_triage(triage: Option<&mut Triage>, review: &mut Review<'_>) {
    review.require(Class::Confidential);
    let Some(triage) = triage else { return };
    if !review.allows(Class::Restricted) {
        triage.withhold_reasons();
    }
    review.text(&mut triage.summary);
}

pub(super) async fn list(
    cx: Cx,
    (Params(paging), Params(filter)): (Params<Paging>, Params<QueueFilter>),
) -> Result<Reply<Page<LineView>>> {
    // Which cases a filter lets through would give its value away.
    if (filter.reason.is_some() || filter.unknown.is_some())
        && cx.reader().clearance < Class::Restricted
    {
        return Err(Problem::forbidden("reasons for review are for handlers and approvers"));
    }
    let after = paging.read(|cursor| {
        cursor.split_once('_').and_then(|(at, case)| Some((at.parse().ok()?, case.into())))
    })?;
    let lines = cx.store().queue(cx.tenant(), &filter, after, paging.limit()).await?;
    let cursor =
        |last: &LineView| format!("{}_{}", last.0.submitted_at.timestamp_micros(), last.0.case_id);
    Ok(Reply::ok(Page::new(lines.into_iter().map(LineView).collect(), paging.limit(), cursor)))
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct CountsView(QueueCounts);

impl Output for CountsView {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
        if !review.allows(Class::Restricted) {
            (self.0.reasons, self.0.unknown) = Default::default();
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct OfState {
    state: Option<QueueState>,
}

pub(super) async fn counts(cx: Cx, Params(of): Params<OfState>) -> Result<Reply<CountsView>> {
    Ok(Reply::ok(CountsView(cx.store().queue_counts(cx.tenant(), of.state).await?)))
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct ReviewView(CaseReview);

impl Output for ReviewView {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Confidential);
        self.0.reason.take_if(|_| !review.allows(Class::Restricted));
        self.0.reason.iter_mut().for_each(|reason| review.text(reason));
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReviewRequest {
    outcome: ReviewOutcome,
    reason: Text<1, 2000>,
    /// The version of the case that was reviewed.
    case_version: u32,
}

pub(super) async fn record(
    cx: Cx,
    Body(request): Body<ReviewRequest>,
) -> Result<Reply<ReviewView>> {
    let ReviewRequest { outcome, reason, case_version } = request;
    let case = &cx.dossier(&cx.case()?).await?.case.id;
    let known = cx.store().known(cx.tenant(), case).await?;
    let reason = check_text(reason.trim(), Class::Restricted, cx.reader(), &known).text;
    let reason = reason.filter(|words| !words.is_empty());
    let review = CaseReview {
        review_id: Uuid::now_v7(),
        outcome,
        reason: Some(
            reason.ok_or_else(|| Problem::invalid("reason", "give one, with no secret in it"))?,
        ),
        reviewer: cx.who.user.clone(),
        case_version,
        created_at: Utc::now(),
    };
    cx.store().add_review(cx.tenant(), case, &review).await?;
    Ok(Reply::created(ReviewView(review)).about(outcome))
}

pub(super) async fn reviews(
    cx: Cx,
    Params(paging): Params<Paging>,
) -> Result<Reply<Page<ReviewView>>> {
    let case = &cx.dossier(&cx.case()?).await?.case.id;
    let all = cx.store().reviews(cx.tenant(), case, &paging.cursor, paging.limit()).await?;
    let views = all.into_iter().map(ReviewView).collect();
    Ok(Reply::ok(Page::new(views, paging.limit(), |last| last.0.review_id.into())))
}
