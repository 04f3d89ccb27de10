//! The letters: each proposed, approved, and counted at the SMTP server.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use caseops_probe::{DEMO_KEY, text};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::{Client, Pace, count};
use crate::{
    mailbox::Letter,
    stack::{MAILBOX, Stack},
};

const APPROVER: &str = "caseops-demo-approver-1";

pub struct Case {
    id: String,
    email: String,
}

pub async fn import(stack: &Stack, letters: usize) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for number in 0..letters {
        let email = format!("claimant-{number}@example.test");
        cases.push(Case { id: stack.api.new_case(&email, &["LOSS_STATEMENT"]).await?, email });
    }
    Ok(cases)
}

/// Says how each case's last action ended.
pub async fn approve(client: &Client, cases: &[Case], pace: Pace) -> Result<Vec<String>> {
    let one = async |(number, case)| {
        pace.wait(number, cases.len()).await;
        send(client, case).await
    };
    stream::iter(cases.iter().enumerate()).map(one).buffered(cases.len().max(1)).try_collect().await
}

/// A letter that certainly failed is proposed again, as a handler would. One in doubt never is.
async fn send(client: &Client, case: &Case) -> Result<String> {
    let request = json!({ "tool": "caseops_request_missing_documents" });
    for _ in 0..20 {
        let action =
            client.post(DEMO_KEY, &format!("/v1/cases/{}/actions", case.id), &request).await?.body;
        let path = format!("/v1/actions/{}", text(&action, "/action_id")?);
        let yes = json!({ "decision": "approve", "action_hash": text(&action, "/action_hash")? });
        client.post(APPROVER, &format!("{path}/approvals"), &yes).await?;
        loop {
            match text(&client.get(&path).await?, "/status")? {
                "executing" => tokio::time::sleep(Duration::from_secs(1)).await,
                status @ ("executed" | "outcome_unknown") => return Ok(status.into()),
                _ => break,
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    bail!("the letter of {} failed 20 times", case.id)
}

pub async fn check(stack: &Stack, cases: &[Case], endings: &[String]) -> Result<String> {
    let received: Vec<Letter> = serde_json::from_value(stack.open(MAILBOX, "/letters").await?)?;
    let mut tally = BTreeMap::<_, usize>::new();
    for (case, ending) in cases.iter().zip(endings) {
        let copies =
            received.iter().filter(|letter| letter.recipients.contains(&case.email)).count();
        let right = copies == 1 || (copies == 0 && ending == "outcome_unknown");
        ensure!(right, "the letter of {} is {ending}, and arrived {copies} times", case.id);
        *tally.entry(ending).or_default() += 1;
    }
    // The decision names the approvers, and the approval the action.
    let unaudited = "effects e WHERE NOT EXISTS (SELECT 1 FROM audit_events approval, audit_events decision
        WHERE approval.action = 'action.approve' AND approval.entry LIKE '%' || e.action_id || '%'
        AND decision.action = 'tool.decision' AND decision.run_id <> '' AND decision.tenant_id = e.tenant_id
        AND decision.at BETWEEN approval.at - 1000000 AND e.started_at
        AND decision.entry::jsonb ->> 'effect' = 'allow' AND decision.entry::jsonb ? 'approvers'
        AND decision.entry::jsonb -> 'resource_id' = approval.entry::jsonb -> 'resource_id')";
    ensure!(count(stack, unaudited).await? == 0, "an effect has no audit record");
    let effects = count(stack, "effects").await?;
    ensure!(
        usize::try_from(effects).context("effects")? >= received.len(),
        "a letter has no effect's row"
    );
    let failed = count(stack, "actions WHERE status = 'failed'").await?;
    Ok(format!(
        "{} letters arrived, none twice, and each of {effects} effects has its audit records; they ended as {tally:?}, after {failed} that failed and were proposed again",
        received.len()
    ))
}
