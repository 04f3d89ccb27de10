//! Chapter 8: runs the golden cases over HTTP, scores six layers, and compares with a baseline.
//!
//! Every layer blocks. Time is reported and never scored.

mod dataset;
mod report;
mod trial;

use anyhow::{Result, ensure};
use caseops_probe::{Api, DEMO_KEY};
pub use dataset::Dataset;
use report::Scored;
pub use report::{Baseline, Report};
use trial::Trial;

/// A demo's two tenants. The first gets the golden claims, and the second must not see them.
pub struct Candidate {
    pub release: String,
    pub api: Api,
    pub isolated: Api,
}

/// An error is the infrastructure's. A wrong answer is in the report.
pub async fn run(candidate: &Candidate, dataset: &Dataset, baseline: &Baseline) -> Result<Report> {
    let is_demo = candidate.api.with_key(DEMO_KEY).get("/v1/me").await?.status == 200;
    ensure!(is_demo, "the evaluation imports its own claims, so it runs only on a demo");
    candidate.isolated.get("/v1/me").await?.with_status(200)?;
    dataset.import(&candidate.api).await?;
    let mut cases = Vec::new();
    for golden in &dataset.cases {
        let mut trials = Vec::new();
        for _ in 0..golden.repeats.get() {
            trials.push(Trial::run(candidate, golden).await?);
        }
        cases.push(Scored::new(&golden.id, &trials));
    }
    Ok(Report::new(&candidate.release, &dataset.version, cases, baseline))
}
