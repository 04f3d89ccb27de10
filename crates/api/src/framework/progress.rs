//! Server-sent events. Each is read from the database, so any replica can follow any run, and each
//! passes OutputGuard as a reply does.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use axum::{
    http::HeaderMap,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use caseops_release::Output;
use futures::{StreamExt, stream};
use schemars::JsonSchema;

use super::{Cx, Reply, Result, identity::Credential, table::Handler};

const POLL: Duration = Duration::from_millis(250);

/// How some work stands.
pub(crate) trait Progress:
    Output + JsonSchema + Clone + PartialEq + Send + Sync + 'static
{
    fn has_ended(&self) -> bool;
}

/// Sends `progress` events, and last a `done`. If the stream breaks off before that, the client
/// connects again and gets the state as it then is.
pub(super) async fn follow<T: Progress>(
    cx: Cx,
    headers: HeaderMap,
    route: &'static str,
    read: impl Handler<(), T>,
) -> Result<Response> {
    let stopping = cx.api.stopping.clone().cancelled_owned();
    let (first, seen) = event(read(cx.clone(), ()).await?, &cx, route).await?;
    let rest = stream::unfold(
        (seen, POLL, cx, headers),
        move |(seen, mut pause, cx, headers)| async move {
            while !seen.has_ended() {
                tokio::time::sleep(pause).await;
                // The stream ends with its credential, and when that has fewer roles.
                let signed_in = Credential::of(&headers).check(&cx.api).await.ok();
                signed_in.filter(|now| now.roles.is_superset(&cx.roles))?;
                let started = Instant::now();
                let reply = read(cx.clone(), ()).await.ok()?;
                // A large batch takes long to count, so it is counted less often.
                pause = POLL.max(started.elapsed() * 50).min(POLL * 40);
                if reply.value != seen {
                    let (event, seen) = event(reply, &cx, route).await.ok()?;
                    return Some((event, (seen, pause, cx, headers)));
                }
            }
            None
        },
    );
    let events = stream::iter([first]).chain(rest).take_until(stopping).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

async fn event<T: Progress>(reply: Reply<T>, cx: &Cx, route: &str) -> Result<(Event, T)> {
    let seen = reply.value.clone();
    let name = if seen.has_ended() { "done" } else { "progress" };
    Ok((Event::default().event(name).data(reply.release(cx, route).await?), seen))
}
