use std::{fs, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use caseops_evals::{Baseline, Candidate, Dataset, Report};
use caseops_probe::{Api, DEMO_KEY};
use caseops_store::Mode;
use serde_json::json;

use super::{Exit, Session};
use crate::{
    keys::read,
    print::note,
    stack::{Plan, Stack, seed},
};

#[derive(clap::Args)]
pub(crate) struct Eval {
    /// A key of another tenant [default: the demo's]
    #[arg(long, value_name = "KEY", default_value = seed::OTHER_KEY, hide_default_value = true)]
    isolated_api_key: String,
    /// What the report calls the release under test
    #[arg(long, value_name = "NAME", default_value = concat!("v", env!("CARGO_PKG_VERSION")))]
    candidate_release: String,
    /// An earlier report [default: the one that ships with CaseOps]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Golden cases in place of those that ship with CaseOps
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    #[arg(
        long,
        value_name = "FILE",
        default_value = "artifacts/evaluation/chapter-08-report.json"
    )]
    output: PathBuf,
}

impl Eval {
    /// The exit codes are the book's.
    pub async fn run(self, session: &Session) -> Result<()> {
        let report =
            self.evaluate(session).await.context(Exit(3, "the evaluation could not be run"))?;
        session.show(&json!(report.summary))?;
        report.faults.iter().for_each(|fault| note!("{fault:.600}"));
        let blocked =
            || anyhow!("see {}", self.output.display()).context(Exit(2, "the release is blocked"));
        report.passed.then_some(()).ok_or_else(blocked)
    }

    async fn evaluate(&self, Session { app, options, settings, .. }: &Session) -> Result<Report> {
        let baseline = match &self.baseline {
            Some(file) => serde_json::from_slice(&read(file)?).context("--baseline")?,
            None => Baseline::shipped()?,
        };
        let dataset = match &self.answers {
            Some(file) => {
                Dataset::with_answers(str::from_utf8(&read(file)?)?).context("--answers")?
            }
            None => Dataset::shipped()?,
        };
        let (folder, mut stack) = (tempfile::tempdir()?, None);
        let url = match &options.url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => {
                // A model stays, as part of what is evaluated. The deployment's other parts do not.
                let mut settings = settings.clone();
                (settings.database_url, settings.peer_url, settings.investigators) =
                    Default::default();
                let plan = Plan {
                    mode: Mode::Demo,
                    ..Plan::embedded(app, folder.path().into(), settings)?
                };
                stack.insert(Stack::start(plan).await?).addresses.api.clone()
            }
        };
        let api = Api::new(&url, options.api_key.as_deref().unwrap_or(DEMO_KEY))?;
        let (release, isolated) =
            (self.candidate_release.clone(), api.with_key(&self.isolated_api_key));
        let report =
            caseops_evals::run(&Candidate { release, api, isolated }, &dataset, &baseline).await;
        if let Some(stack) = stack {
            stack.stop().await;
        }
        let report = report?;
        self.output.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&self.output, format!("{:#}\n", json!(report)))?;
        Ok(report)
    }
}
