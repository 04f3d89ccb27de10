//! The API's client. Every command goes through it, also to services in its own process.

use std::time::Duration;

use anyhow::{Context, Result};
use caseops_telemetry::http::{self, Trust};
use caseops_words::Language;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;
use uuid::Uuid;

use crate::stack::Stack;

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    base: Url,
    key: String,
    pub language: Language,
}

/// The API's answer that a request failed.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct Problem {
    pub status: StatusCode,
    pub code: String,
    pub detail: String,
}

/// A path's segments and a query's pairs. Both are escaped, so an id may hold any character.
#[derive(Clone, Default)]
pub(crate) struct Route {
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
}

/// `route!["cases", id, "documents"]` is `/v1/cases/{id}/documents`.
macro_rules! route {
    ($($segment:expr),+) => { $crate::client::Route::default().and("v1")$(.and(&$segment))+ };
}
pub(crate) use route;

impl Route {
    pub fn and(mut self, segment: &(impl ToString + ?Sized)) -> Self {
        self.segments.push(segment.to_string());
        self
    }

    /// Adds the parameter once for each value: not at all for `None`.
    pub fn with(
        mut self,
        name: &'static str,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.query.extend(values.into_iter().map(|value| (name, value.to_string())));
        self
    }
}

impl Client {
    pub fn new(base: Url, key: String, trust: Trust) -> Result<Self> {
        Ok(Self { http: http::builder(trust).build()?, base, key, language: Language::default() })
    }

    /// A client of services that this process has started.
    pub fn of(stack: &Stack, key: String) -> Result<Self> {
        Self::new(stack.addresses.api.parse()?, key, Trust::Nobody)
    }

    pub async fn get(&self, route: Route) -> Result<Value> {
        self.send(Method::GET, &route, Vec::new()).await
    }

    pub async fn post(&self, route: Route, body: Value) -> Result<Value> {
        self.send(Method::POST, &route, serde_json::to_vec(&body)?).await
    }

    pub async fn upload(&self, route: Route, file: Vec<u8>) -> Result<Value> {
        self.send(Method::POST, &route, file).await
    }

    /// Hands over each item of a list, page by page, until `most` have been.
    pub async fn each(
        &self,
        route: Route,
        most: Option<usize>,
        mut take: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let (mut cursor, mut left) = (None, most.unwrap_or(usize::MAX));
        while left > 0 {
            let mut page = self
                .get(route.clone().with("limit", [left.min(1000)]).with("cursor", cursor))
                .await?;
            let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else { break };
            left = left.saturating_sub(items.len());
            items.into_iter().try_for_each(&mut take)?;
            cursor = page.get("next_cursor").and_then(Value::as_str).map(String::from);
            if cursor.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// One request under one idempotency key, tried again while the server says that it is busy.
    async fn send(&self, method: Method, route: &Route, body: Vec<u8>) -> Result<Value> {
        let request = self.request(method, route)?.body(body);
        for _ in 0..3 {
            let again = request.try_clone().context("the request cannot be repeated")?;
            match self.answer(again).await {
                Err(error) if error.downcast_ref().is_some_and(Problem::is_busy) => {}
                other => return other,
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.answer(request).await
    }

    pub fn request(&self, method: Method, route: &Route) -> Result<reqwest::RequestBuilder> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .ok()
            .context("--url is not an http URL")?
            .pop_if_empty()
            .extend(&route.segments);
        let request =
            self.http.request(method, url).query(&route.query).header("x-api-key", &self.key);
        let request = request.header("accept-language", self.language.tag());
        // As long as the API allows, since a run may be waiting for a model.
        let is_run = route.segments.last().is_some_and(|last| last == "system-runs");
        let request =
            if is_run { request.header("x-request-timeout-ms", "60000") } else { request };
        Ok(request.header("idempotency-key", Uuid::new_v4().to_string()))
    }

    pub async fn answer<T: DeserializeOwned>(&self, request: reqwest::RequestBuilder) -> Result<T> {
        let response = request.send().await.map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("no answer from {}", self.base))?;
        let status = response.status();
        let unreadable = || format!("the answer, {status}, is not the JSON that was expected");
        if status.is_success() {
            return response.json().await.with_context(unreadable);
        }
        let body: Value = response.json().await.with_context(unreadable)?;
        let detail = match (status, text(&body, "/detail")) {
            (StatusCode::UNAUTHORIZED, _) => "the --api-key is unknown, revoked or stopped",
            (_, "") => status.as_str(),
            (_, detail) => detail,
        };
        Err(Problem { status, code: text(&body, "/code").into(), detail: detail.into() }.into())
    }
}

impl Problem {
    fn is_busy(&self) -> bool {
        ["RATE_LIMITED", "OVERLOADED", "RUN_IN_PROGRESS"].contains(&self.code.as_str())
    }
}

/// The string at a JSON pointer, or an empty one.
pub(crate) fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub(crate) fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
