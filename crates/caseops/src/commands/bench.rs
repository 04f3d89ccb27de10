//! A closed-loop load client. It uses only the book's routes, so it can measure any implementation.

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use caseops_claims::CaseId;
use chrono::Utc;
use futures::future::join_all;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Session;
use crate::client::{Client, Problem, route, text};

#[derive(clap::Args)]
pub(crate) struct Bench {
    #[arg(long, value_enum, default_value_t = Kind::Collaboration)]
    route: Kind,
    /// Each sends its next request when its last is answered
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=4096))]
    clients: u16,
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    seconds: u16,
    /// The cases to take in turn [default: the tenant's first 10,000]
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<CaseId>,
    /// Count only results with this outcome
    #[arg(long, value_name = "OUTCOME")]
    expect: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
enum Kind {
    #[strum(serialize = "collaboration-runs")]
    #[value(alias = "collaboration-runs")]
    Collaboration,
    #[strum(serialize = "system-runs")]
    #[value(alias = "system-runs")]
    System,
    #[strum(serialize = "context-investigations")]
    #[value(alias = "context-investigations")]
    Context,
}

impl Kind {
    fn request(self) -> Value {
        match self {
            Self::Collaboration => json!({}),
            Self::System => json!({ "as_of": Utc::now() }),
            Self::Context => {
                json!({ "as_of": Utc::now(), "question": "适用哪个规则版本，材料是否齐全，为什么需要人工复核？" })
            }
        }
    }

    /// The outcome and action of a run in which every part did its work.
    fn verdict(self, Run { status, tasks, result }: Run) -> Result<(String, String), String> {
        let all = |parts: &[Part], status| {
            !parts.is_empty() && parts.iter().all(|part| part.status == status)
        };
        let (whole, Conclusion { outcome, recommended_action }) = match self {
            Self::Collaboration => {
                (status == "completed" && all(&tasks, "succeeded"), result.own())
            }
            Self::System => (all(&result.checks, "passed"), result.own()),
            Self::Context => (status == "complete", result.answer),
        };
        if whole {
            Ok((outcome, recommended_action))
        } else {
            Err(format!("incomplete: {outcome}"))
        }
    }
}

/// Only what is judged is read from a reply, so that the client takes little from the server.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    status: String,
    tasks: Vec<Part>,
    result: RunResult,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunResult {
    outcome: String,
    recommended_action: String,
    checks: Vec<Part>,
    answer: Conclusion,
}

#[derive(Deserialize)]
struct Part {
    status: String,
}

#[derive(Default, Deserialize)]
struct Conclusion {
    #[serde(rename = "verdict")]
    outcome: String,
    recommended_action: String,
}

impl RunResult {
    fn own(self) -> Conclusion {
        Conclusion { outcome: self.outcome, recommended_action: self.recommended_action }
    }
}

struct Sample<'a> {
    case: &'a CaseId,
    time: Duration,
    verdict: Result<(String, String), String>,
}

impl Bench {
    pub async fn run(mut self, session: &Session) -> Result<()> {
        let client = session.connect().await?;
        if self.cases.is_empty() {
            client
                .each(route!["cases"], Some(10_000), |case| {
                    self.cases.push(text(&case, "/case_id").parse()?);
                    Ok(())
                })
                .await?;
        }
        ensure!(
            !self.cases.is_empty(),
            "there is no case to investigate; import some, or pass --url"
        );
        let next = AtomicUsize::new(0);
        let warm_up = self.load(client, &next, Duration::from_secs(1)).await;
        let started = Instant::now();
        let samples = self.load(client, &next, Duration::from_secs(self.seconds.into())).await;
        let seconds = started.elapsed().as_secs_f64();

        // A result is correct if it is whole, is the one expected, and agrees with its case's first.
        let mut first = HashMap::new();
        for sample in warm_up.iter().chain(&samples).filter(|sample| sample.verdict.is_ok()) {
            first.entry(sample.case).or_insert(&sample.verdict);
        }
        let (mut times, mut wrong) = (Vec::new(), BTreeMap::<String, usize>::new());
        for Sample { case, time, verdict } in &samples {
            let fault = match verdict {
                Err(fault) => fault.clone(),
                Ok((outcome, _))
                    if self.expect.as_ref().is_some_and(|expected| expected != outcome) =>
                {
                    format!("unexpected: {outcome}")
                }
                Ok(_) if first.get(case) != Some(&verdict) => "inconsistent".into(),
                Ok(_) => {
                    times.push(*time);
                    continue;
                }
            };
            *wrong.entry(fault).or_default() += 1;
        }
        times.sort_unstable();
        let round = |figure: f64| (figure * 100.0).round() / 100.0;
        let percentile = |p: usize| {
            times.get(times.len() * p / 100).map(|time| round(time.as_secs_f64() * 1000.0))
        };
        session.show(&json!({
            "route": self.route.to_string(),
            "clients": self.clients,
            "cases": first.len(),
            "seconds": round(seconds),
            "requests": samples.len(),
            "correct": times.len(),
            "wrong": wrong,
            "correct_per_second": round(times.len() as f64 / seconds),
            "p50_ms": percentile(50),
            "p95_ms": percentile(95),
            "p99_ms": percentile(99),
        }))?;
        ensure!(wrong.is_empty(), "{} results were not correct", samples.len() - times.len());
        Ok(())
    }

    async fn load(&self, client: &Client, next: &AtomicUsize, time: Duration) -> Vec<Sample<'_>> {
        let end = Instant::now() + time;
        let one_client = async |_| {
            let mut samples = Vec::new();
            while Instant::now() < end
                && let Some(case) =
                    self.cases.get(next.fetch_add(1, Ordering::Relaxed) % self.cases.len())
            {
                let started = Instant::now();
                let verdict = match self.ask(client, case).await {
                    Ok(reply) => self.route.verdict(reply),
                    Err(error) => {
                        Err(error.downcast_ref().map_or("no answer".into(), |p: &Problem| {
                            format!("HTTP {}", p.status.as_u16())
                        }))
                    }
                };
                samples.push(Sample { case, time: started.elapsed(), verdict });
            }
            samples
        };
        join_all((0..self.clients).map(one_client)).await.into_iter().flatten().collect()
    }

    async fn ask(&self, client: &Client, case: &CaseId) -> Result<Run> {
        let request = client.request(Method::POST, &route!["cases", case, self.route])?;
        client.answer(request.json(&self.route.request()).timeout(Duration::from_secs(70))).await
    }
}
