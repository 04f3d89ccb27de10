//! The route table, and the one path that every request with a key takes.

use std::sync::Arc;

use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::Response,
    routing::{MethodFilter, on},
};
use caseops_authority::Digest;
use caseops_release::Output;
use caseops_store::Role;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    Body, Cx, Input, Problem, Reply, Result,
    caller::recorded,
    later::{self, Orders},
    openapi::{Document, Form},
    progress::{self, Progress},
    replay::{Replayable, once},
};
use crate::Api;

/// A route and who may call it.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Its method and path, such as `GET /v1/cases`.
    pub route: &'static str,
    pub roles: &'static [Role],
}

#[derive(Default)]
pub(crate) struct Table {
    router: Router<Arc<Api>>,
    access: Vec<Access>,
    /// Kept for when the OpenAPI document is asked for, which most processes never are.
    descriptions: Vec<(Line, Form, Describe)>,
}

type Describe = fn(&mut Document, (&str, &str), &str, &[Role], Form);

pub(crate) trait Handler<I, T>:
    Fn(Cx, I) -> Self::Future + Copy + Send + Sync + 'static
{
    type Future: Future<Output = Result<Reply<T>>> + Send;
}

impl<F, I, T, R> Handler<I, T> for F
where
    F: Fn(Cx, I) -> R + Copy + Send + Sync + 'static,
    R: Future<Output = Result<Reply<T>>> + Send,
{
    type Future = R;
}

/// A route's method and path, who may call it, and what it does.
type Line = (&'static str, &'static [Role], &'static str);

impl Table {
    /// A request that changes nothing.
    pub fn route<I: Input, T: Output + JsonSchema + Send + 'static>(
        self,
        line @ (route, ..): Line,
        handler: impl Handler<I, T>,
    ) -> Self {
        self.add::<I, T, _>(line, Form::Json, move |cx, input, _, _| async move {
            handler(cx.clone(), input).await?.send(&cx, route).await
        })
    }

    /// A change. It is audited before it is made, and its reply is kept for a repeated request.
    pub fn command<I: Input, T: Output + JsonSchema + DeserializeOwned + Send + 'static>(
        self,
        line @ (route, ..): Line,
        handler: impl Handler<I, T>,
    ) -> Self {
        self.add::<I, Replayable<T>, _>(
            line,
            Form::Json,
            move |cx, input, parts, body| async move {
                let request = Digest::of(format!("{} {}", parts.uri, Digest::of(body)));
                once(cx.clone(), route, request, handler(cx.clone(), input))
                    .await?
                    .send(&cx, route)
                    .await
            },
        )
    }

    /// A run, which keeps its own idempotency so that it can be resumed. It waits for a place, or
    /// with `Prefer: respond-async` is queued.
    pub fn run<R: Orders, T: Output + JsonSchema + Send + 'static>(
        self,
        line @ (route, ..): Line,
        handler: impl Handler<Body<R>, T>,
    ) -> Self {
        self.add::<Body<R>, T, _>(line, Form::Run, move |cx, request, parts, _| async move {
            let work = request.0.work()?;
            if later::is_preferred(&parts.headers) {
                return later::accept(&cx, work, route).await;
            }
            let _place = cx.api.limits.place(cx.tenant(), cx.deadline).await?;
            handler(cx.clone(), request).await?.send(&cx, route).await
        })
    }

    /// A reading that is sent again as a server-sent event whenever it has changed.
    pub fn events<T: Progress>(
        self,
        line @ (route, ..): Line,
        handler: impl Handler<(), T>,
    ) -> Self {
        self.add::<(), T, _>(line, Form::Events, move |cx, (), parts, _| {
            progress::follow(cx, parts.headers, route, handler)
        })
    }

    fn add<I: Input, T: JsonSchema, R: Future<Output = Result<Response>> + Send>(
        mut self,
        line @ (route, roles, _): Line,
        form: Form,
        handler: impl Fn(Cx, I, Parts, Bytes) -> R + Copy + Send + Sync + 'static,
    ) -> Self {
        let serve =
            async move |State(api): State<Arc<Api>>, request: Request| -> Result<Response> {
                let (mut parts, body) = request.into_parts();
                let cx = Cx::admit(api, &mut parts, roles, route).await?;
                let body = to_bytes(body, I::MAX_BYTES).await.map_err(|_| {
                    let why = format!("the body may hold at most {} bytes", I::MAX_BYTES);
                    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "REQUEST_TOO_LARGE", why)
                })?;
                let input = I::parse(parts.uri.query().unwrap_or_default(), body.clone())?;
                // Boxed, since a run's future is large, and the layers around this would each copy it.
                match Box::pin(handler(cx.clone(), input, parts, body)).await {
                    Ok(response) => Ok(response),
                    Err(problem) => Err(recorded(problem, &cx.api, &cx.who, route).await),
                }
            };
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let filter = if method == "POST" { MethodFilter::POST } else { MethodFilter::GET };
        self.descriptions.push((line, form, Document::add::<I, T>));
        self.access.push(Access { route, roles });
        Self { router: self.router.route(path, on(filter, serve)), ..self }
    }

    pub fn openapi(&self) -> serde_json::Value {
        let mut document = Document::default();
        for &((route, roles, summary), form, describe) in &self.descriptions {
            describe(
                &mut document,
                route.split_once(' ').unwrap_or_default(),
                summary,
                roles,
                form,
            );
        }
        document.finish()
    }

    pub fn access(self) -> Vec<Access> {
        self.access
    }

    pub fn into_router(self) -> Router<Arc<Api>> {
        self.router
    }
}
