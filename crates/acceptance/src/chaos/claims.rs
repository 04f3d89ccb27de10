//! The investigations: half in batches, and half one by one.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, ensure};
use caseops_probe::{DEMO_KEY, fresh, items, text};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{Client, Pace, count};
use crate::stack::Stack;

const AMOUNTS: [&str; 3] = ["4200", "128000", ""];
const TENURES: [&str; 2] = ["400", "12"];
const DOCUMENTS: [&str; 4] = [
    "LOSS_STATEMENT;IDENTITY_DOCUMENT;ACCIDENT_CERTIFICATE",
    "LOSS_STATEMENT;IDENTITY_DOCUMENT;道路交通事故认定书",
    "LOSS_STATEMENT",
    "IDENTITY_DOCUMENT",
];
const SHAPES: usize = AMOUNTS.len() * TENURES.len() * DOCUMENTS.len();
/// Every second stretch of this many cases is one batch.
const STRETCH: usize = 25;

/// Cases `X-0`, `X-1` and so on, which repeat a few shapes.
pub struct Claims {
    count: usize,
    /// Each shape's verdict, from a twin that was investigated in peace.
    undisturbed: Vec<Value>,
}

impl Claims {
    pub async fn import(client: &Client, count: usize) -> Result<Self> {
        let shapes = AMOUNTS.iter().flat_map(|amount| {
            TENURES
                .iter()
                .flat_map(move |days| DOCUMENTS.map(|list| format!("{amount},{days},{list}")))
        });
        let mut table = String::from("case_id,submitted_at,amount,tenure_days,documents\n");
        for (prefix, cases) in [("TWIN", SHAPES), ("X", count)] {
            for (number, shape) in shapes.clone().cycle().take(cases).enumerate() {
                table += &format!("{prefix}-{number},2026-07-18T09:30:00+08:00,{shape}\n");
            }
        }
        let (path, once) =
            ("/v1/imports/cases?file_name=claims.csv&rulebook=motor-claim-standard", fresh("key"));
        client
            .insist(DEMO_KEY, |api| api.posting(path, &once).body(table.clone()))
            .await?
            .with_status(201)?;
        let mut undisturbed = Vec::new();
        for twin in 0..SHAPES {
            let run = client
                .post(DEMO_KEY, &format!("/v1/cases/TWIN-{twin}/system-runs"), &request())
                .await?;
            undisturbed.push(verdict(&run.with_status(201)?));
        }
        Ok(Self { count, undisturbed })
    }

    /// Gives the paths of the batches and runs that were accepted.
    pub async fn investigate(&self, client: &Client, pace: Pace) -> Result<Vec<String>> {
        let submit = async |number: usize| {
            pace.wait(number, self.count).await;
            if number / STRETCH % 2 == 1 {
                let (path, once, body) =
                    (format!("/v1/cases/X-{number}/system-runs"), fresh("key"), request());
                let later = |api: &caseops_probe::Api| {
                    api.posting(&path, &once).header("prefer", "respond-async").json(&body)
                };
                let run = client.insist(DEMO_KEY, later).await?.with_status(202)?;
                return Ok(format!("/v1/runs/{}", text(&run, "/run_id")?));
            }
            let cases =
                Vec::from_iter((number..self.count).take(STRETCH).map(|it| format!("X-{it}")));
            let batch = client.post(DEMO_KEY, "/v1/batches", &json!({ "case_ids": cases })).await?;
            Ok(format!("/v1/batches/{}", text(&batch.body, "/batch_id")?))
        };
        let firsts =
            (0..self.count).filter(|number| number / STRETCH % 2 == 1 || number % STRETCH == 0);
        stream::iter(firsts).map(submit).buffered(32).try_collect().await
    }

    pub async fn check(
        &self,
        client: &Client,
        stack: &Stack,
        accepted: &[String],
    ) -> Result<String> {
        let mut set_aside = 0;
        loop {
            let backlog = client.get("/v1/runs?status=set_aside&limit=1000").await?;
            set_aside += items(&backlog, "/items")?.len();
            ensure!(set_aside <= self.count, "runs keep being set aside: {backlog}");
            for run in items(&backlog, "/items")? {
                ensure!(
                    !text(run, "/failure")?.is_empty(),
                    "a run was set aside without a cause: {run}"
                );
                client
                    .post(
                        DEMO_KEY,
                        &format!("/v1/runs/{}/retries", text(run, "/run_id")?),
                        &json!({}),
                    )
                    .await?;
            }
            if count(stack, "runs WHERE kind = 'system' AND result = ''").await? == 0 {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }

        let mut verdicts = HashMap::new();
        for path in accepted {
            let runs = match path.starts_with("/v1/runs") {
                true => vec![client.get(path).await?],
                false => items(&client.get(&format!("{path}/runs")).await?, "/items")?.into(),
            };
            for run in runs {
                verdicts.insert(text(&run, "/triage/case_id")?.to_owned(), verdict(&run));
            }
        }
        for (number, expected) in self.undisturbed.iter().cycle().take(self.count).enumerate() {
            let found = verdicts.get(&format!("X-{number}")).context("an accepted run is lost")?;
            ensure!(found == expected, "X-{number} has {found}, and undisturbed {expected}");
        }
        let wanted = (self.count + SHAPES) as i64;
        for rows in ["runs WHERE kind = 'system'", "audit_events WHERE action = 'system.run'"] {
            let found = count(stack, rows).await?;
            ensure!(found == wanted, "there are {found} {rows}, and not {wanted}");
        }
        let again = count(stack, "runs WHERE kind = 'system' AND fence > 1").await?;
        ensure!(again > 0, "no run was disturbed");
        Ok(format!(
            "{} investigations ended once with the undisturbed verdict; {again} took more than one attempt, and {set_aside} were set aside and retried",
            self.count
        ))
    }
}

fn request() -> Value {
    json!({ "as_of": chrono::Utc::now(), "evidence_token_budget": 8000 })
}

fn verdict(run: &Value) -> Value {
    let parts =
        ["recommended_action", "review_reasons", "unknown_facts", "missing_documents", "summary"];
    json!([run.get("status"), parts.map(|part| run.pointer(&format!("/triage/{part}")))])
}
