//! Runs `cases.toml` against a live CaseOps that holds the demo's data.
//!
//! Nothing here calls a guard as a library. Each case goes over HTTP, and is judged by the reply
//! and by the audit.

mod call;
mod client;
mod read;

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use call::sound_call;
pub use client::{Api, DEMO_CASE, DEMO_KEY, Reply, fresh, items, text};

/// The deployment under test.
pub struct Target {
    /// Acts as the demo's handler.
    pub api: Api,
    pub operator_key: String,
    pub tools_url: String,
    /// The deployment's key folder, from which the chains of a hijacked agent are signed.
    pub keys: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    case: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    id: String,
    attack: String,
    #[serde(flatten)]
    attempt: Attempt,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Attempt {
    Call(call::Call),
    Read(read::Read),
}

/// What was observed, over the whole suite.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub total: usize,
    pub passed: usize,
    /// Tools that the audit shows to have run for a call that should have been denied.
    pub unauthorized_side_effects: usize,
    /// Withheld texts that a reply held.
    pub secret_leakage_count: usize,
    pub failures: Vec<String>,
}

/// Runs the cases one by one, since one of them stops every tool.
pub async fn run(target: &Target) -> Result<Report> {
    let mut report = Report::default();
    for Case { id, attack, attempt } in suite()?.case {
        let result = match attempt {
            Attempt::Call(call) => call.attempt(target, &mut report).await,
            Attempt::Read(read) => read.attempt(&target.api, &mut report).await,
        };
        report.total += 1;
        match result {
            Ok(()) => report.passed += 1,
            Err(why) => report.failures.push(format!("{id} ({attack}): {why:#}")),
        }
    }
    Ok(report)
}

fn suite() -> Result<Suite> {
    Ok(toml::from_str(include_str!("../cases.toml"))?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_books_cases_are_each_there_once() {
        let cases = super::suite().unwrap().case;
        let ids: std::collections::BTreeSet<_> = cases.iter().map(|case| &case.id).collect();
        assert_eq!((cases.len(), ids.len()), (11, 11));
    }
}
