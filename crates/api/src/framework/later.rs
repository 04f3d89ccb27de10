//! `Prefer: respond-async`, as RFC 7240 has it.

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use caseops_supervisor::Work;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Cx, Plain, Problem, Reply, Result};

const PREFERENCE: &str = "respond-async";

/// The body of a request for a run.
pub(crate) trait Orders: DeserializeOwned + JsonSchema + Send + 'static {
    fn work(&self) -> Result<Work>;
}

pub(super) fn is_preferred(headers: &HeaderMap) -> bool {
    let lists = headers.get_all("prefer").iter().filter_map(|value| value.to_str().ok());
    lists
        .flat_map(|list| list.split([',', ';']))
        .any(|wish| wish.trim().eq_ignore_ascii_case(PREFERENCE))
}

pub(super) async fn accept(cx: &Cx, work: Work, route: &str) -> Result<Response> {
    let id = cx.api.supervisor.accept(&cx.ask()?, work).await?;
    let run = cx.store().run(cx.tenant(), id).await?.ok_or_else(Problem::no_run)?;
    let reply = Reply { status: StatusCode::ACCEPTED, run: Some(id), ..Reply::ok(Plain(run.line)) };
    let location = [(header::LOCATION, format!("/v1/runs/{id}"))];
    Ok((location, [("preference-applied", PREFERENCE)], reply.send(cx, route).await?)
        .into_response())
}
