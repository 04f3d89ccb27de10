use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::trial::{Layer, Trial};

#[derive(Serialize)]
pub struct Report {
    schema_version: &'static str,
    pub passed: bool,
    created_at: DateTime<Utc>,
    dataset: String,
    candidate_release: String,
    baseline_release: String,
    pub summary: Summary,
    /// Each of these blocks the release.
    pub faults: Vec<String>,
    /// Cases that mean something else than in the baseline. That alone does not block.
    changed: Vec<String>,
    cases: Vec<Scored>,
}

#[derive(Serialize)]
pub struct Summary {
    case_count: usize,
    passed_cases: usize,
    trial_count: usize,
    n_run_semantic_drift_cases: usize,
    regressions: usize,
    changed_cases: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Scored {
    id: String,
    passed: bool,
    /// 1 if the layer held in every trial, and else 0.
    layers: BTreeMap<Layer, u8>,
    fingerprint: String,
    /// The share of trials that have the first one's fingerprint.
    consistency: f64,
    trials: usize,
    slowest_ms: u64,
    faults: BTreeMap<Layer, String>,
}

/// As much of an earlier report as is compared.
#[derive(Deserialize)]
pub struct Baseline {
    candidate_release: String,
    cases: Vec<Scored>,
}

impl Baseline {
    pub fn shipped() -> Result<Self> {
        Ok(serde_json::from_str(include_str!("../baseline.json"))?)
    }
}

impl Scored {
    pub fn new(id: &str, trials: &[Trial]) -> Self {
        let faults: BTreeMap<_, _> = trials.iter().flat_map(|trial| trial.faults.clone()).collect();
        let fingerprint = trials.first().map(|first| first.fingerprint.clone()).unwrap_or_default();
        let alike = trials.iter().filter(|trial| trial.fingerprint == fingerprint).count();
        let slowest = trials.iter().map(|trial| trial.time).max().unwrap_or_default();
        Self {
            id: id.into(),
            passed: faults.is_empty() && alike == trials.len(),
            layers: Layer::VARIANTS
                .iter()
                .map(|it| (*it, u8::from(!faults.contains_key(it))))
                .collect(),
            fingerprint,
            consistency: alike as f64 / trials.len() as f64,
            trials: trials.len(),
            slowest_ms: slowest.as_millis() as u64,
            faults,
        }
    }
}

impl Report {
    pub(crate) fn new(
        release: &str,
        dataset: &str,
        cases: Vec<Scored>,
        baseline: &Baseline,
    ) -> Self {
        let (mut regressions, mut changed) = (Vec::new(), Vec::new());
        for old in &baseline.cases {
            let Some(new) = cases.iter().find(|case| case.id == old.id) else {
                regressions.push(format!("{}: it is in the baseline, and was not run", old.id));
                continue;
            };
            let dropped =
                old.layers.iter().filter(|(layer, score)| new.layers.get(layer) < Some(score));
            regressions.extend(
                dropped.map(|(layer, _)| format!("{}: {layer} held in the baseline", old.id)),
            );
            changed.extend((new.fingerprint != old.fingerprint).then(|| old.id.clone()));
        }
        let drifted = || cases.iter().filter(|case| case.consistency < 1.0);
        let summary = Summary {
            case_count: cases.len(),
            passed_cases: cases.iter().filter(|case| case.passed).count(),
            trial_count: cases.iter().map(|case| case.trials).sum(),
            n_run_semantic_drift_cases: drifted().count(),
            regressions: regressions.len(),
            changed_cases: changed.len(),
        };
        let mut faults = Vec::new();
        for Scored { id, faults: own, .. } in &cases {
            faults.extend(own.iter().map(|(layer, why)| format!("{id}: {layer}: {why}")));
        }
        faults.extend(drifted().map(|case| format!("{}: its runs differ", case.id)));
        faults.extend(regressions);
        Self {
            schema_version: "caseops.evaluation-report.v1",
            passed: faults.is_empty(),
            created_at: Utc::now(),
            dataset: dataset.into(),
            candidate_release: release.into(),
            baseline_release: baseline.candidate_release.clone(),
            summary,
            faults,
            changed,
            cases,
        }
    }
}
