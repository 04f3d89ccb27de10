use std::{
    collections::BTreeMap,
    num::NonZeroU16,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use caseops_claims::{CaseId, tools::REQUEST_DOCUMENTS};
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Session, serve::interruption};
use crate::{
    client::{Client, Problem, items, route, text},
    print::{Format, Rows, note},
};

const PAGE: usize = 200;
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).args(["cases", "all", "batch"]))]
pub(crate) struct Investigate {
    #[arg(value_name = "CASE")]
    cases: Vec<CaseId>,
    /// Every case that has not been erased. After an interruption, it goes on where it was
    #[arg(long)]
    all: bool,
    /// The cases of an earlier batch, waiting for those that are not done
    #[arg(long, value_name = "ID")]
    batch: Option<Uuid>,
    /// Queue a letter for approval for each case that lacks documents
    #[arg(long)]
    propose: bool,
    /// How many cases at once. A server works a batch at its own pace [default: as --workers]
    #[arg(long, value_name = "N")]
    pub(super) jobs: Option<NonZeroU16>,
}

impl Investigate {
    pub(super) fn is_batch(&self) -> bool {
        self.cases.is_empty()
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        let client = session.client().await?;
        let batch = match self.batch {
            Some(id) => client.get(route!["batches", id]).await?,
            None if self.all => {
                client.post(route!["batches"], json!({ "all": true, "resume": true })).await?
            }
            None => {
                let mut sheet = Sheet::new(session, client, self.cases.len() as u64, self.propose)?;
                sheet.fill_now(&self.cases, session.settings.workers()).await?;
                return sheet.finish();
            }
        };
        let count = |name| batch.get(name).and_then(Value::as_u64).unwrap_or_default();
        let (id, total, done) =
            (text(&batch, "/batch_id"), count("total"), count("total") - count("under_way"));
        let mut sheet = Sheet::new(session, client, total, self.propose)?;
        if self.all && batch.get("resumed") == Some(&Value::Bool(true)) {
            note!("going on with batch {id}: {done} of {total} cases are done");
        }
        tokio::select! {
            filled = sheet.fill_from(id) => filled?,
            () = interruption()? => {
                sheet.progress.finish_and_clear();
                return Err(anyhow!("interrupted; go on with `caseops investigate --batch {id}`"));
            }
        }
        sheet.finish()
    }
}

/// The triage lines, as they are printed.
struct Sheet<'a> {
    client: &'a Client,
    propose: bool,
    rows: Rows,
    progress: ProgressBar,
    tally: BTreeMap<String, usize>,
    failed: usize,
}

impl<'a> Sheet<'a> {
    fn new(session: &Session, client: &'a Client, cases: u64, propose: bool) -> Result<Self> {
        let mut columns = match session.format() {
            Format::Table => vec!["case_id", "recommended_action", "summary"],
            _ => vec![
                "case_id",
                "run_id",
                "recommended_action",
                "review_reasons",
                "unknown_facts",
                "missing_documents",
                "summary",
                "error",
            ],
        };
        columns.extend(["action_id", "action_status"].into_iter().filter(|_| propose));
        let style = ProgressStyle::with_template("{bar:40} {pos}/{len} cases, {eta} left")?;
        let (rows, progress) =
            (Rows::new(session.format(), &columns)?, ProgressBar::new(cases).with_style(style));
        Ok(Self { client, propose, rows, progress, tally: BTreeMap::new(), failed: 0 })
    }

    /// Asks for each run and waits for it.
    async fn fill_now(&mut self, cases: &[CaseId], jobs: usize) -> Result<()> {
        let client = self.client;
        // The server's clock says what has arrived by now, and this machine's may be behind it.
        let (then, started): (DateTime<Utc>, _) =
            (text(&client.get(route!["me"]).await?, "/now").parse()?, Instant::now());
        let investigate = async |case| {
            let request =
                json!({ "as_of": then + started.elapsed(), "evidence_token_budget": 8000 });
            (case, client.post(route!["cases", case, "system-runs"], request).await)
        };
        let mut runs = stream::iter(cases).map(investigate).buffered(jobs);
        while let Some((case, run)) = runs.next().await {
            self.add(case.as_str(), run).await?;
        }
        Ok(())
    }

    /// Reads a batch's runs in order, waiting at the first that is still under way.
    async fn fill_from(&mut self, batch: &str) -> Result<()> {
        let mut after = String::new();
        loop {
            let page =
                route!["batches", batch, "runs"].with("limit", [PAGE]).with("cursor", [&after]);
            let page = self.client.get(page).await?;
            let runs = items(&page, "/items");
            let ended = |run: &&Value| !["queued", "running"].contains(&text(run, "/status"));
            let ready = runs.iter().take_while(ended).count();
            for run in runs.iter().take(ready) {
                after = text(run, "/case_id").into();
                let verdict = match (text(run, "/status"), text(run, "/failure")) {
                    ("cancelled", _) => Err(anyhow!("the run was cancelled")),
                    ("set_aside", why) => {
                        Err(anyhow!("{}; set aside for `backlog retry`", why.trim_end_matches('.')))
                    }
                    _ => Ok(run.clone()),
                };
                self.add(&after, verdict).await?;
            }
            match ready {
                PAGE => {}
                _ if ready == runs.len() => return Ok(()),
                // Longer while much is left, since each look costs the server a page.
                _ => tokio::time::sleep(POLL * (1 + (runs.len() - ready) as u32 / 40)).await,
            }
        }
    }

    async fn add(&mut self, case: &str, run: Result<Value>) -> Result<()> {
        let line = match run {
            Ok(run) => self.line(case, run).await,
            Err(error) => Err(error),
        };
        let line = line.unwrap_or_else(|error| {
            self.failed += 1;
            let (error, action) = (format!("{error:#}"), Value::Null);
            json!({ "case_id": case, "recommended_action": action, "summary": format!("Not investigated: {error}."), "error": error })
        });
        *self.tally.entry(text(&line, "/recommended_action").into()).or_default() += 1;
        self.progress.inc(1);
        self.rows.add(&line)
    }

    async fn line(&self, case: &str, mut run: Value) -> Result<Value> {
        let mut line =
            run.get_mut("triage").map(Value::take).context("the reply holds no triage")?;
        if !self.propose || items(&line, "/missing_documents").is_empty() {
            return Ok(line);
        }
        let request =
            json!({ "tool": REQUEST_DOCUMENTS, "arguments": { "language": self.client.language } });
        let more = match self.client.post(route!["cases", case, "actions"], request).await {
            Ok(action) => {
                json!({ "action_id": text(&action, "/action_id"), "action_status": text(&action, "/status") })
            }
            // The verdict stands although the case allows no letter, as when it has no address.
            Err(why)
                if why.downcast_ref().is_some_and(|p: &Problem| p.status.is_client_error()) =>
            {
                self.progress.suspend(|| note!("warning: no letter for {case}: {why}"));
                json!({ "not_proposed": why.to_string() })
            }
            Err(error) => return Err(error),
        };
        if let (Some(fields), Value::Object(more)) = (line.as_object_mut(), more) {
            fields.extend(more);
        }
        Ok(line)
    }

    fn finish(self) -> Result<()> {
        let Self { rows, progress, tally, failed, .. } = self;
        progress.finish_and_clear();
        rows.finish()?;
        for (action, count) in tally.iter().filter(|(action, _)| !action.is_empty()) {
            note!("{count:>7} {action}");
        }
        ensure!(
            failed == 0,
            "{failed} of {} cases could not be investigated",
            tally.values().sum::<usize>()
        );
        Ok(())
    }
}
