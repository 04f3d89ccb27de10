use std::{collections::BTreeMap, num::NonZeroU8, time::Instant};

use anyhow::{Context, Result, ensure};
use caseops_claims::{CaseId, tools::REQUEST_DOCUMENTS};
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::Session;
use crate::{
    client::{Client, Problem, items, route, text},
    print::{Format, Rows, note},
};

#[derive(clap::Args)]
pub(crate) struct Investigate {
    #[arg(required_unless_present = "all", value_name = "CASE")]
    cases: Vec<CaseId>,
    /// Every case of the tenant that has not been erased
    #[arg(long, conflicts_with = "cases")]
    all: bool,
    /// Queue a letter for approval for each case that lacks documents
    #[arg(long)]
    propose: bool,
    /// How many cases at once [default: 12, or 2 if a model is configured here]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU8>,
}

impl Investigate {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (client, mut cases) = (session.client().await?, self.cases);
        if self.all {
            client
                .each(route!["cases"], None, |case| {
                    if case.get("erased") != Some(&Value::Bool(true)) {
                        cases.push(text(&case, "/case_id").parse()?);
                    }
                    Ok(())
                })
                .await?;
        }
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
        columns.extend(["action_id", "action_status"].into_iter().filter(|_| self.propose));
        // The server's clock says what has arrived by now, and this machine's may be behind it.
        let (then, started): (DateTime<Utc>, _) =
            (text(&client.get(route!["me"]).await?, "/now").parse()?, Instant::now());
        let mut rows = Rows::new(session.format(), &columns)?;
        let progress = ProgressBar::new(cases.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} cases, {eta} left")?);

        let (mut tally, mut failed) = (BTreeMap::<String, usize>::new(), 0);
        let usual = if session.settings.model.is_some() { 2 } else { 12 };
        let jobs = self.jobs.map_or(usual, NonZeroU8::get).into();
        let mut lines = stream::iter(&cases)
            .map(async |case| {
                (case, triage(client, case, then + started.elapsed(), self.propose).await)
            })
            .buffered(jobs);
        while let Some((case, line)) = lines.next().await {
            let line = line.unwrap_or_else(|error| {
                failed += 1;
                let (error, action) = (format!("{error:#}"), Value::Null);
                json!({ "case_id": case, "recommended_action": action, "summary": format!("Not investigated: {error}."), "error": error })
            });
            if let Some(why) = line.get("not_proposed").and_then(Value::as_str) {
                progress.suspend(|| note!("warning: no letter for {case}: {why}"));
            }
            *tally.entry(text(&line, "/recommended_action").into()).or_default() += 1;
            rows.add(&line)?;
            progress.inc(1);
        }
        progress.finish_and_clear();
        rows.finish()?;
        tally
            .iter()
            .filter(|(action, _)| !action.is_empty())
            .for_each(|(action, count)| note!("{count:>7} {action}"));
        ensure!(failed == 0, "{failed} of {} cases could not be investigated", cases.len());
        Ok(())
    }
}

async fn triage(
    client: &Client,
    case: &CaseId,
    as_of: DateTime<Utc>,
    propose: bool,
) -> Result<Value> {
    let request = json!({ "as_of": as_of, "evidence_token_budget": 8000 });
    let mut run = client.post(route!["cases", case, "system-runs"], request).await?;
    let mut line = run.get_mut("triage").map(Value::take).context("the reply holds no triage")?;
    if propose && !items(&line, "/missing_documents").is_empty() {
        let request =
            json!({ "tool": REQUEST_DOCUMENTS, "arguments": { "language": client.language } });
        let more = match client.post(route!["cases", case, "actions"], request).await {
            Ok(action) => {
                json!({ "action_id": text(&action, "/action_id"), "action_status": text(&action, "/status") })
            }
            // The verdict stands although the case allows no letter, as when it has no address.
            Err(error)
                if error.downcast_ref().is_some_and(|p: &Problem| p.status.is_client_error()) =>
            {
                json!({ "not_proposed": error.to_string() })
            }
            Err(error) => return Err(error),
        };
        if let (Some(fields), Value::Object(more)) = (line.as_object_mut(), more) {
            fields.extend(more);
        }
    }
    Ok(line)
}
