//! Investigations and letters on the replicated stack, while its containers are killed in turn.
//!
//! deploy/chaos/run does the killing between the lines `disturb` and `calm`, and reports each
//! finished round as a file in /rounds.

mod claims;
mod client;
mod letters;

use std::{collections::HashSet, path::Path, time::Duration};

use anyhow::{Result, ensure};
use async_nats::jetstream::{self, consumer::pull::OrderedConfig};
use caseops_probe::{like, text};
use claims::Claims;
use client::Client;
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use sqlx::AssertSqlSafe;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{expect::eventually, passed, stack::Stack};

/// The load is spread over at least this long, which is about one round.
const SPREAD: Duration = Duration::from_secs(50);

pub async fn run(stack: &Stack, investigations: usize, letters: usize) -> Result<()> {
    let client = Client::new(stack);
    let claims = Claims::import(&client, investigations).await?;
    let cases = letters::import(stack, letters).await?;

    println!("disturb");
    let started = Instant::now();
    // Never faster than about 60 investigations a second, so that every round meets some.
    let span = SPREAD.max(Duration::from_secs(investigations as u64 / 60));
    let (runs, sent) = tokio::try_join!(
        claims.investigate(&client, Pace { started, span }),
        letters::approve(&client, &cases, Pace { started, span }),
    )?;
    appears("/rounds/1").await;
    println!("calm");
    appears("/rounds/calm").await;

    passed(claims.check(&client, stack, &runs).await?);
    passed(letters::check(stack, &cases, &sent).await?);
    for (what, rows) in [
        ("runs are stuck", "runs WHERE status IN ('queued', 'running', 'set_aside')"),
        ("events are undelivered", "outbox_events"),
    ] {
        eventually(async || {
            let left = count(stack, rows).await?;
            ensure!(left == 0, "{left} {what}");
            Ok(())
        })
        .await?;
    }
    let (announced, ended) =
        (announced().await?, count(stack, "runs WHERE kind = 'system'").await?);
    ensure!(announced as i64 == ended, "the broker knows of {announced} of {ended} runs' ends");
    let verified =
        client.post(caseops_probe::DEMO_KEY, "/v1/audit/verifications", &json!({})).await?;
    let verified = verified.with_status(200)?;
    like(&verified, json!({ "damage": null }))?;
    let records = verified.get("records").cloned().unwrap_or_default();
    passed(format!(
        "no run is stuck, every event is delivered, and all {records} audit records verify"
    ));
    Ok(())
}

/// Spreads steps evenly over a span of time.
#[derive(Clone, Copy)]
struct Pace {
    started: Instant,
    span: Duration,
}

impl Pace {
    async fn wait(self, step: usize, of: usize) {
        sleep_until(self.started + self.span.mul_f64(step as f64 / of as f64)).await;
        // However slow the round is, some of the load meets the investigator that is cut off.
        if step * 10 >= of * 9 {
            appears("/rounds/cut").await;
        }
    }
}

/// How many events in the broker's stream, by their ids, say that a system run has ended.
async fn announced() -> Result<usize> {
    let broker = jetstream::new(async_nats::connect("nats:4222").await?);
    let stream = broker.get_stream("CASEOPS_EVENTS").await?;
    let reader = stream.create_consumer(OrderedConfig::default()).await?;
    let mut messages = reader.messages().await?.take(stream.cached_info().state.messages as usize);
    let mut ids = HashSet::new();
    while let Some(message) = messages.try_next().await? {
        let event = serde_json::from_slice(&message.payload)?;
        if text(&event, "/type")? == "dev.caseops.system.completed.v1" {
            ids.insert(text(&event, "/id")?.to_owned());
        }
    }
    Ok(ids.len())
}

/// The script bounds the whole run, and with it this wait.
async fn appears(file: &str) {
    while !Path::new(file).exists() {
        sleep(Duration::from_millis(200)).await;
    }
}

async fn count(stack: &Stack, rows: &str) -> Result<i64> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
    Ok(query.fetch_one(&mut stack.database("owner").await?).await?)
}
