//! The route table, and the one path that every request with a key takes.

use std::sync::Arc;

use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::StatusCode,
    response::Response,
    routing::{MethodFilter, on},
};
use caseops_audit::Entry;
use caseops_authority::Digest;
use caseops_claims::CaseId;
use caseops_release::{Output, Review};
use caseops_store::{Lease, Records, Role, RunKey};
use caseops_supervisor::{
    GRACE,
    once::{Begun, begin},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Cx, Input, Problem, Reply, Result, caller::denial, openapi::Document};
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
    document: Document,
}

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

impl Table {
    /// A read, or a run, which keeps its own idempotency so that it can be resumed.
    pub fn route<I: Input, T: Output + JsonSchema + Send + 'static>(
        self,
        (route, roles, summary): (&'static str, &'static [Role], &str),
        handler: impl Handler<I, T>,
    ) -> Self {
        self.add::<I, T, _>(Access { route, roles }, summary, move |cx, input, _| {
            handler(cx, input)
        })
    }

    /// A change. It is audited before it is made, and its reply is kept for a repeated request.
    pub fn command<I: Input, T: Output + JsonSchema + DeserializeOwned + Send + 'static>(
        self,
        (route, roles, summary): (&'static str, &'static [Role], &str),
        handler: impl Handler<I, T>,
    ) -> Self {
        self.add::<I, Replayable<T>, _>(
            Access { route, roles },
            summary,
            move |cx, input, (target, body)| {
                let request = Digest::of(format!("{target} {}", Digest::of(body)));
                once(cx.clone(), route, request, handler(cx, input))
            },
        )
    }

    fn add<I, T, R>(
        mut self,
        access: Access,
        summary: &str,
        handler: impl Fn(Cx, I, (String, Bytes)) -> R + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: Input,
        T: Output + JsonSchema + Send + 'static,
        R: Future<Output = Result<Reply<T>>> + Send,
    {
        let serve =
            async move |State(api): State<Arc<Api>>, request: Request| -> Result<Response> {
                let (mut parts, body) = request.into_parts();
                let cx = Cx::admit(api, &mut parts, access.roles, access.route).await?;
                let body = to_bytes(body, I::MAX_BYTES).await.map_err(|_| {
                    let why = format!("the body may hold at most {} bytes", I::MAX_BYTES);
                    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "REQUEST_TOO_LARGE", why)
                })?;
                let input = I::parse(parts.uri.query().unwrap_or_default(), body.clone())?;
                handler(cx.clone(), input, (parts.uri.to_string(), body))
                    .await?
                    .send(&cx, access.route)
                    .await
            };
        let (method, path) = access.route.split_once(' ').unwrap_or_default();
        let filter = if method == "POST" { MethodFilter::POST } else { MethodFilter::GET };
        self.document.add::<I, T>(method, path, summary, access.roles);
        self.access.push(access);
        Self { router: self.router.route(path, on(filter, serve)), ..self }
    }

    pub fn openapi(&self) -> serde_json::Value {
        self.document.clone().finish()
    }

    pub fn access(self) -> Vec<Access> {
        self.access
    }

    pub fn into_router(self) -> Router<Arc<Api>> {
        self.router
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Replayable<T> {
    #[serde(flatten)]
    value: T,
    replayed: bool,
}

impl<T: Output> Output for Replayable<T> {
    const ISSUES_CREDENTIAL: bool = T::ISSUES_CREDENTIAL;

    fn review(&mut self, review: &mut Review<'_>) {
        self.value.review(review);
    }
}

/// A reply as it is kept. One that holds a secret is not.
#[derive(Serialize, Deserialize)]
struct Kept<T> {
    value: Option<T>,
    case: Option<CaseId>,
    free_text: bool,
}

async fn once<T: Output + DeserializeOwned>(
    cx: Cx,
    route: &'static str,
    request: Digest,
    work: impl Future<Output = Result<Reply<T>>>,
) -> Result<Reply<Replayable<T>>> {
    // Each user has their own keys: one approver's request must not be replayed as another's.
    let (tenant, idempotency_key) =
        (cx.tenant().clone(), format!("{} {}", cx.idempotency_key, cx.who.user));
    let key = RunKey { tenant, kind: route, idempotency_key, case: cx.param("case_id"), request };
    let audited = |entry, outcome: &str| Records {
        audit: vec![Entry { outcome: Some(outcome.into()), ..entry }],
        ..Records::default()
    };
    let intent = audited(Reply::ok(()).entry(&cx, route), "requested");
    let mut hold = match begin(cx.store(), Lease::first(key, cx.deadline + GRACE), intent).await? {
        Begun::Mine(hold) => hold,
        Begun::Done(Kept { value: Some(value), case, free_text }) => {
            return Ok(Reply {
                case,
                free_text,
                ..Reply::ok(Replayable { value, replayed: true })
            });
        }
        Begun::Done(_) => {
            let why = "this request was answered with a secret, which is not kept; use a new key for a new one";
            return Err(Problem::conflict("IDEMPOTENCY_KEY_REUSED", why));
        }
    };
    let reply = match work.await {
        Ok(reply) => reply,
        Err(problem) => {
            if problem.code == Problem::FORBIDDEN {
                cx.store().audit(denial(&cx.who, route)).await?;
            }
            if problem.status.is_client_error() {
                hold.forget().await?;
            }
            return Err(problem);
        }
    };
    let done = audited(reply.entry(&cx, route), "done");
    let Reply { value, status, case, run, subject, free_text } = reply;
    // Erasure finds a kept reply by its case.
    hold.lease.key.case = case.clone().or(hold.lease.key.case.take());
    let kept = Kept {
        value: Some(&value).filter(|_| !T::ISSUES_CREDENTIAL),
        case: case.clone(),
        free_text,
    };
    let kept = serde_json::to_value(kept).map_err(Problem::internal)?;
    hold.finish("done", kept, done).await?;
    Ok(Reply {
        value: Replayable { value, replayed: false },
        status,
        case,
        run,
        subject,
        free_text,
    })
}
