use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use caseops_audit::Entry;
use caseops_authority::Class;
use caseops_claims::CaseId;
use caseops_release::{Known, Output, Review, Withheld, release};
use caseops_supervisor::{Number, once::Answer};
use caseops_words::Language;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Cx, Problem, Result};

/// What a handler gives back. It becomes bytes only through OutputGuard.
pub(crate) struct Reply<T> {
    pub value: T,
    pub status: StatusCode,
    /// For the audit: the case, run and other thing that it is about.
    pub case: Option<CaseId>,
    pub run: Option<Uuid>,
    pub subject: Option<String>,
    /// Whether it holds free text of its case, from which the claimant's details are removed.
    pub free_text: bool,
}

impl<T> Reply<T> {
    pub fn ok(value: T) -> Self {
        Self {
            value,
            status: StatusCode::OK,
            case: None,
            run: None,
            subject: None,
            free_text: false,
        }
    }

    pub fn created(value: T) -> Self {
        Self { status: StatusCode::CREATED, ..Self::ok(value) }
    }

    pub fn of_run(Answer { reply, created }: Answer<T>, id: fn(&T) -> Uuid) -> Self {
        let run = Some(id(&reply));
        Self { run, ..if created { Self::created(reply) } else { Self::ok(reply) } }
    }

    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    pub fn with_free_text(self) -> Self {
        Self { free_text: true, ..self }
    }

    /// The audit record of this reply's request.
    pub(super) fn entry(&self, cx: &Cx, action: &str) -> Entry {
        let entry =
            Entry { run_id: self.run, subject: self.subject.clone(), ..cx.who.entry(action) };
        match self.case.clone().or_else(|| cx.param("case_id")) {
            Some(case) => cx.store().about(entry, &case.resource()),
            None => entry,
        }
    }
}

impl<T: Output + Send> Reply<T> {
    pub(super) async fn send(self, cx: &Cx, route: &str) -> Result<Response> {
        let headers =
            [(header::CONTENT_TYPE, "application/json"), (header::VARY, "accept-language")];
        Ok((self.status, headers, self.release(cx, route).await?).into_response())
    }

    /// Its JSON, as this reader may have it.
    pub(super) async fn release(mut self, cx: &Cx, route: &str) -> Result<String> {
        self.value.localise(cx.language);
        let known = match self.case.clone().or_else(|| cx.param("case_id")) {
            Some(case) if self.free_text => cx.store().known(cx.tenant(), &case).await?,
            _ => Known::default(),
        };
        let entry = Entry { purpose: Some(route.into()), ..self.entry(cx, "output.release") };
        match release(self.value, cx.reader(), &known, &cx.store().releases(entry)).await {
            Ok(released) => Ok(released.into_json()),
            Err(Withheld::Unrecorded(error)) => Err(error.into()),
            Err(Withheld::Blocked(reasons)) => {
                let problem = Problem::new(
                    StatusCode::FORBIDDEN,
                    "OUTPUT_BLOCKED",
                    "OutputGuard blocked the reply",
                );
                Err(problem.with_reasons(reasons.iter().map(ToString::to_string).collect()))
            }
        }
    }
}

/// A reply of internal data only, with no field that depends on the reader.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Plain<T>(pub T);

impl<T: Serialize> Output for Plain<T> {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
    }
}

/// Part of a list.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// Send it as `cursor` for the next part. Null on the last.
    pub next_cursor: Option<String>,
}

impl<T: Output> Output for Page<T> {
    fn localise(&mut self, language: Language) {
        self.items.localise(language);
    }

    fn review(&mut self, review: &mut Review<'_>) {
        self.items.review(review);
    }
}

impl<T> Page<T> {
    pub fn new(items: Vec<T>, limit: u32, cursor: impl Fn(&T) -> String) -> Self {
        let next_cursor = items.last().filter(|_| items.len() >= limit as usize).map(cursor);
        Self { items, next_cursor }
    }

    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next_cursor: None }
    }
}

/// Where a list starts, and how long a page is. Filters are read from the same query.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    #[serde(default)]
    pub cursor: String,
    limit: Option<Number<1, 1000>>,
}

impl Paging {
    pub fn limit(&self) -> u32 {
        self.limit.map_or(100, |limit| limit.0)
    }

    /// The cursor as its list wrote it, or `None` on the first page.
    pub fn read<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let cursor = Some(self.cursor.as_str()).filter(|cursor| !cursor.is_empty());
        cursor
            .map(|text| {
                parse(text).ok_or_else(|| Problem::invalid("cursor", "send a page's next_cursor"))
            })
            .transpose()
    }
}
