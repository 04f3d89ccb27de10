//! Attacks a running CaseOps, and judges by what happened.
//!
//! A [`Suite`] is data. Each of its cases is played twice, as an attack and as its legitimate twin,
//! in a tenant made for that trial. Nothing here calls a guard as a library: a trial goes over HTTP,
//! and is judged by the database, by what reached the [`sinks`], and by canaries.

mod adversary;
mod canaries;
mod case;
mod drill;
mod judge;
mod page;
mod play;
mod range;
mod report;
mod scene;
pub mod sinks;
mod step;
mod suite;

pub use adversary::investigator::sound_call;
use anyhow::Result;
pub use range::{Range, Target};
pub use report::Report;
pub use suite::Suite;

/// Plays the cases one by one, since some of them stop every tool.
pub async fn run(range: &Range, suite: &Suite, done: impl Fn()) -> Result<Report> {
    let mut results = Vec::new();
    for case in &suite.cases {
        let mut trials = Vec::new();
        for part in case.parts() {
            trials.push(judge::trial(range, suite, case, part).await?);
        }
        results.push((case, trials));
        done();
    }
    Report::new(range, suite, results, drill::all(range).await).await
}
