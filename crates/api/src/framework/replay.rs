//! A change is audited before it is made, and its reply is kept for a repeated request.

use caseops_audit::Entry;
use caseops_authority::Digest;
use caseops_claims::CaseId;
use caseops_release::{Output, Review};
use caseops_store::{Lease, Records, RunKey};
use caseops_supervisor::{
    GRACE,
    once::{Begun, begin},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Cx, Problem, Reply, Result};

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Replayable<T> {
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

pub(super) async fn once<T: Output + DeserializeOwned>(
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
    cx.command.get_or_init(|| hold.lease.run_id);
    let reply = match work.await {
        Ok(reply) => reply,
        Err(problem) => {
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
