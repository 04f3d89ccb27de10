//! The queue: where each case stands, by its latest verdict and what a handler made of it.

use std::collections::BTreeMap;

use caseops_authority::Tenant;
use caseops_claims::{Action, CaseId, Triage};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{
    Result, Store,
    sql::{Cell, Insert, Row, Statement, cells, json, sql},
};

/// A verdict lands unless the case has changed since, or a handler has closed this version.
pub(crate) const UPSERT: Insert = Insert(
    "INSERT INTO queue",
    "ON CONFLICT (tenant_id, case_id) DO UPDATE SET version = excluded.version,
        submitted_at = excluded.submitted_at, tags = excluded.tags, triage = excluded.triage,
        state = CASE WHEN queue.state = 'reviewed' AND excluded.triage <> '' THEN queue.state
            ELSE excluded.state END
     WHERE queue.version <= excluded.version",
);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QueueState {
    RouteToHumanReviewer,
    RequestMissingEvidence,
    ContinueReadOnlyReview,
    /// New, or changed since its last verdict.
    NotInvestigated,
    /// Out of the queue until its facts change.
    Reviewed,
    Erased,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueLine {
    pub case_id: CaseId,
    pub submitted_at: DateTime<Utc>,
    pub state: QueueState,
    pub triage: Option<Triage>,
}

/// Each field that is given narrows the queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueueFilter {
    /// Unless given, every case that is not reviewed or erased.
    pub state: Option<QueueState>,
    /// The id of a review reason.
    pub reason: Option<String>,
    /// A fact that left a rule undecided.
    pub unknown: Option<String>,
    /// The code of a missing document.
    pub missing: Option<String>,
    /// Part of a case id.
    pub search: Option<String>,
    /// Filed at least this long ago.
    pub min_age_days: Option<u16>,
}

/// How many cases are in each state, and of those in one state, how many have each finding.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueueCounts {
    pub states: BTreeMap<QueueState, u32>,
    pub reasons: BTreeMap<String, u32>,
    pub unknown: BTreeMap<String, u32>,
    pub missing: BTreeMap<String, u32>,
}

/// A run's verdict on one version of a case.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub version: u32,
    pub submitted_at: DateTime<Utc>,
    pub triage: Triage,
}

impl QueueState {
    pub fn is_open(self) -> bool {
        self < Self::Reviewed
    }
}

impl Verdict {
    pub(crate) fn row(&self, tenant: &Tenant) -> Result<Vec<Cell>> {
        let triage = &self.triage;
        let state = match triage.recommended_action {
            Action::RouteToHumanReviewer => QueueState::RouteToHumanReviewer,
            Action::RequestMissingEvidence => QueueState::RequestMissingEvidence,
            Action::ContinueReadOnlyReview => QueueState::ContinueReadOnlyReview,
        };
        let tags = (triage.missing_documents.iter().map(|it| tag('m', it)))
            .chain(triage.review_reasons.iter().flatten().map(|it| tag('r', it)))
            .chain(triage.unknown_facts.iter().flatten().map(|it| tag('u', it)));
        // An index entry has a limit, and an investigator chooses how long its reasons are.
        let mut room = 2000usize;
        let tags: String = tags
            .filter(|it| room.checked_sub(it.len()).map(|left| room = left).is_some())
            .collect();
        Ok(cells![
            tenant,
            &triage.case_id,
            self.version,
            self.submitted_at,
            state.to_string(),
            tags,
            json(triage)?
        ])
    }
}

/// The row of a case that is new or has changed.
pub(crate) fn fresh(
    tenant: &Tenant,
    case: &CaseId,
    version: u32,
    submitted_at: DateTime<Utc>,
) -> Vec<Cell> {
    cells![tenant, case, version, submitted_at, QueueState::NotInvestigated.to_string(), "", ""]
}

/// Drops the verdict on a case that has reached `version`.
pub(crate) async fn reset(
    tenant: &Tenant,
    case: &CaseId,
    version: u32,
    state: QueueState,
    on: &mut AnyConnection,
) -> Result<()> {
    let update = sql!(
        "UPDATE queue SET version = $3, state = $4, tags = '', triage = ''
         WHERE tenant_id = $1 AND case_id = $2",
        tenant,
        case,
        version,
        state.to_string()
    );
    update.run(on).await.map(drop)
}

fn tag(kind: char, name: &str) -> String {
    format!("<{kind}{}>", name.replace(['<', '>', '\0'], ""))
}

impl Store {
    /// Oldest first, after the case that was filed at this time and has this id.
    pub async fn queue(
        &self,
        tenant: &Tenant,
        filter: &QueueFilter,
        after: Option<(i64, String)>,
        limit: u32,
    ) -> Result<Vec<QueueLine>> {
        let (at, case) = after.unwrap_or((i64::MIN, String::new()));
        let days = filter.min_age_days.map(|days| chrono::TimeDelta::days(days.into()));
        let newest = days.map_or(i64::MAX, |days| (Utc::now() - days).timestamp_micros());
        let mut values = cells![tenant, at, case, newest, limit];
        // An open case has a reason or an unknown fact only while it waits for a reviewer.
        let needs_review = filter.reason.is_some() || filter.unknown.is_some();
        let mut narrow =
            match filter.state.or(needs_review.then_some(QueueState::RouteToHumanReviewer)) {
                Some(state) => format!("state = '{state}'"),
                None => "state NOT IN ('reviewed', 'erased')".into(),
            };
        let tags = [('r', &filter.reason), ('u', &filter.unknown), ('m', &filter.missing)];
        let tags =
            tags.into_iter().filter_map(|(kind, name)| Some(("tags", tag(kind, name.as_ref()?))));
        let like = if self.0.database.is_postgres() { "ILIKE" } else { "LIKE" };
        for (column, part) in tags.chain(filter.search.clone().map(|part| ("case_id", part))) {
            let escaped = part.replace('!', "!!").replace('%', "!%").replace('_', "!_");
            values.push(format!("%{escaped}%").into());
            let like = if column == "tags" { "LIKE" } else { like };
            narrow += &format!(" AND {column} {like} ${} ESCAPE '!'", values.len());
        }
        let text = format!(
            "SELECT case_id, submitted_at, state, triage FROM queue WHERE tenant_id = $1
             AND (submitted_at, case_id) > ($2, $3) AND submitted_at <= $4 AND {narrow}
             ORDER BY submitted_at, case_id LIMIT $5"
        );
        Statement::new(AssertSqlSafe(text), values)
            .all(self.of(tenant))
            .await?
            .iter()
            .map(line)
            .collect()
    }

    pub async fn queue_line(&self, tenant: &Tenant, case: &CaseId) -> Result<Option<QueueLine>> {
        let find = sql!(
            "SELECT case_id, submitted_at, state, triage FROM queue WHERE tenant_id = $1 AND case_id = $2",
            tenant,
            case
        );
        find.first(self.of(tenant)).await?.as_ref().map(line).transpose()
    }

    /// The findings are counted over the cases `of` one state, or else over all open ones.
    pub async fn queue_counts(
        &self,
        tenant: &Tenant,
        of: Option<QueueState>,
    ) -> Result<QueueCounts> {
        let groups = sql!(
            "SELECT state, tags, COUNT(*) FROM queue WHERE tenant_id = $1 GROUP BY state, tags",
            tenant
        );
        let mut counts = QueueCounts::default();
        for group in groups.all(self.of(tenant)).await? {
            let (state, tags, cases): (QueueState, _, _) =
                (group.parse(0)?, group.text(1)?, group.count(2)?);
            *counts.states.entry(state).or_default() += cases;
            for tag in
                tags.split_terminator('>').filter(|_| of.map_or(state.is_open(), |of| of == state))
            {
                let (tally, name) = match tag.split_at_checked(2) {
                    Some(("<r", name)) => (&mut counts.reasons, name),
                    Some(("<u", name)) => (&mut counts.unknown, name),
                    Some(("<m", name)) => (&mut counts.missing, name),
                    _ => continue,
                };
                *tally.entry(name.into()).or_default() += cases;
            }
        }
        Ok(counts)
    }
}

fn line(row: &Row) -> Result<QueueLine> {
    let triage = if row.text(3)?.is_empty() { None } else { Some(row.json(3)?) };
    Ok(QueueLine {
        case_id: row.parse(0)?,
        submitted_at: row.time(1)?,
        state: row.parse(2)?,
        triage,
    })
}
