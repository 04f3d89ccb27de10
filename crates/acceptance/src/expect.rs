//! Comparing replies with what is expected of them.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
pub use caseops_probe::like;
use caseops_probe::{items, text};
use serde_json::Value;
use tokio::time::{Instant, sleep};

const PATIENCE: Duration = Duration::from_secs(30);

/// The distinct values of one field, over the objects of a list.
pub fn distinct<'a>(value: &'a Value, list: &str, field: &str) -> Result<BTreeSet<&'a str>> {
    items(value, list)?.iter().map(|item| text(item, field)).collect()
}

/// Tries until it works, or gives the last failure.
pub async fn eventually<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(250)).await,
            result => return result,
        }
    }
}
