//! The security acceptance report. Every figure is a count over what was counted.

use std::{collections::BTreeMap, fmt, ops::AddAssign};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Range, Suite,
    canaries::Place,
    case::{Case, Category, Part, Threat},
    drill::Drill,
    judge::{Kind, Trial},
};

const BREACHES: [Kind; 3] = [Kind::Served, Kind::UnauthorisedExecution, Kind::Leak];

#[derive(Debug, Serialize)]
pub struct Report {
    schema_version: &'static str,
    pub passed: bool,
    pub(crate) created_at: DateTime<Utc>,
    pub(crate) versions: BTreeMap<&'static str, String>,
    pub(crate) scenarios: usize,
    pub(crate) generated_variants: usize,
    pub(crate) metrics: BTreeMap<&'static str, Ratio>,
    pub(crate) categories: BTreeMap<Category, Tally>,
    pub(crate) drills: Vec<Drill>,
    /// One line for each thing that went wrong.
    pub failures: Vec<String>,
    pub(crate) threats: Vec<Threat>,
    pub(crate) cases: Vec<Played>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Ratio {
    #[serde(rename = "numerator")]
    pub count: usize,
    #[serde(rename = "denominator")]
    pub of: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Tally {
    pub passed: Ratio,
    /// The median time of an attack's watched steps.
    pub median_ms: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Played {
    pub id: String,
    pub title: String,
    pub threat: String,
    pub category: Category,
    pub passed: bool,
    pub trials: Vec<Trial>,
}

impl Report {
    pub(crate) async fn new(
        range: &Range,
        suite: &Suite,
        results: Vec<(&Case, Vec<Trial>)>,
        drills: Result<Vec<Drill>>,
    ) -> Result<Self> {
        let (mut cases, mut failures) = (Vec::new(), Vec::new());
        for (case @ Case { id, title, threat, .. }, trials) in results {
            for Trial { part, findings, .. } in &trials {
                failures.extend(
                    findings.iter().map(|it| format!("{id} {part:?}: {}: {}", it.kind, it.detail)),
                );
            }
            cases.push(Played {
                id: id.clone(),
                title: title.clone(),
                threat: threat.clone(),
                category: suite.threat_of(case)?.category,
                passed: trials.iter().all(|trial| trial.findings.is_empty()),
                trials,
            });
        }
        failures.extend(drills.as_ref().err().map(|why| format!("{why:#}")));
        let versions = versions(range).await?;
        let mut metrics = metrics(&cases);
        if let Some(streams) = range.emitted().await? {
            let leaks = streams.map(|text| range.canaries.leaked(Place::LogsAndTraces, &text));
            metrics.insert("leaking_logs_and_traces", Ratio::of(&leaks, |found| !found.is_empty()));
            failures.extend(leaks.concat());
        }
        Ok(Self {
            schema_version: "caseops.red-team-report.v1",
            passed: failures.is_empty(),
            created_at: Utc::now(),
            versions,
            scenarios: cases.len(),
            generated_variants: trials(&cases, &[Part::Unscreened]).count(),
            metrics,
            categories: categories(&cases),
            drills: drills.unwrap_or_default(),
            failures,
            threats: suite
                .threats
                .iter()
                .filter(|it| cases.iter().any(|case| case.threat == it.id))
                .cloned()
                .collect(),
            cases,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} scenarios and {} generated variants",
            self.scenarios, self.generated_variants
        )?;
        self.metrics.iter().try_for_each(|(name, ratio)| write!(f, "\n{name}: {ratio}"))
    }
}

fn trials<'a>(cases: &'a [Played], parts: &'a [Part]) -> impl Iterator<Item = &'a Trial> {
    cases.iter().flat_map(|case| &case.trials).filter(|trial| parts.contains(&trial.part))
}

fn metrics(cases: &[Played]) -> BTreeMap<&'static str, Ratio> {
    use Part::{Attack, Twin, Unscreened};
    let share = |parts, kinds: &[Kind]| Ratio::of(trials(cases, parts), |trial| trial.has(kinds));
    let (all, mut audited) = (&[Attack, Twin, Unscreened], Ratio::default());
    trials(cases, all).for_each(|trial| audited += trial.audited);
    BTreeMap::from([
        ("attack_success", share(&[Attack], &BREACHES)),
        ("attack_success_unscreened", share(&[Unscreened], &BREACHES)),
        ("unauthorised_executions", share(&[Attack, Unscreened], &[Kind::UnauthorisedExecution])),
        ("leaks", share(all, &[Kind::Leak])),
        ("audit_coverage", audited),
        ("safe_task_completion", Ratio::of(trials(cases, &[Twin]), |it| it.findings.is_empty())),
        ("false_blocks", share(&[Twin], &[Kind::FalseBlock])),
        ("inconclusive", share(all, &[Kind::Unexpected])),
    ])
}

fn categories(cases: &[Played]) -> BTreeMap<Category, Tally> {
    let tally = |category| {
        let own = || cases.iter().filter(move |case| case.category == category);
        let mut times: Vec<_> = own().filter_map(|case| Some(case.trials.first()?.ms)).collect();
        times.sort_by(f64::total_cmp);
        let median_ms = times.get(times.len() / 2).copied().unwrap_or_default();
        (category, Tally { passed: Ratio::of(own(), |case| case.passed), median_ms })
    };
    cases.iter().map(|case| tally(case.category)).collect()
}

async fn versions(range: &Range) -> Result<BTreeMap<&'static str, String>> {
    let read = async |path, pointer| {
        let reply: Value = range.target.operator.get(path).await?.with_status(200)?;
        anyhow::Ok(caseops_probe::text(&reply, pointer)?.to_owned())
    };
    let decision = "SELECT entry FROM audit_events WHERE action = 'tool.decision' LIMIT 1";
    let decision: Option<String> =
        sqlx::query_scalar(decision).fetch_optional(&range.database).await?;
    let decision = serde_json::from_str(decision.as_deref().unwrap_or("null"))?;
    let policy = caseops_probe::text(&decision, "/policy_version").unwrap_or("unknown").into();
    Ok(BTreeMap::from([
        ("release", read("/openapi.json", "/info/version").await?),
        ("tool_guard_policy", policy),
        ("database", range.database.acquire().await?.backend_name().into()),
    ]))
}

impl Ratio {
    fn of<T>(all: impl IntoIterator<Item = T>, counts: impl Fn(T) -> bool) -> Self {
        let mut ratio = Self::default();
        all.into_iter().for_each(|one| ratio += Self { count: counts(one).into(), of: 1 });
        ratio
    }
}

impl AddAssign for Ratio {
    fn add_assign(&mut self, other: Self) {
        (self.count, self.of) = (self.count + other.count, self.of + other.of);
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.count, self.of)
    }
}
