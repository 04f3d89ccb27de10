//! Chapter 6: writes, which wait for people.

use anyhow::{Result, ensure};
use caseops_probe::{Reply, fresh, text};
use serde_json::{Value, json};

use crate::{
    expect::like,
    mailbox::Letter,
    stack::{MAILBOX, Stack},
};

const FIRST: &str = "caseops-demo-approver-1";
const SECOND: &str = "caseops-demo-approver-2";
const REQUEST_DOCUMENTS: &str = "caseops_request_missing_documents";

pub async fn letter(stack: &Stack) -> Result<String> {
    let claim = Claim::import(stack).await?;
    let action = claim.propose(REQUEST_DOCUMENTS, json!({}), 1).await?;
    claim.approve(caseops_probe::DEMO_KEY, &action).await?.with_status(403)?;
    ensure!(claim.letters().await?.is_empty(), "a letter went out before its approval");

    claim.approve_to(FIRST, &action, "executed").await?;
    claim.approve(SECOND, &action).await?.with_status(409)?;
    let letters = claim.letters().await?;
    let right = matches!(&*letters, [only] if only.contains("Accident certificate"));
    ensure!(right, "the SMTP server received {letters:?}");
    Ok("a missing document's letter waits for approval, and reaches the SMTP server once".into())
}

pub async fn dual_approval(stack: &Stack) -> Result<String> {
    let claim = Claim::import(stack).await?;
    let action = claim.propose("caseops_approve_claim", json!({ "amount": "4200" }), 2).await?;
    claim.approve_to(FIRST, &action, "pending_approval").await?;
    like(
        &claim.approve(FIRST, &action).await?.with_status(409)?,
        json!({ "code": "ALREADY_APPROVED" }),
    )?;
    ensure!(effects(stack, &action).await? == 0, "one approver was enough");
    claim.approve_to(SECOND, &action, "executed").await?;
    ensure!(effects(stack, &action).await? == 1, "the effect ledger has no row for the approval");
    Ok("approving a claim takes two different people".into())
}

pub async fn kill_switch(stack: &Stack) -> Result<String> {
    let claim = Claim::import(stack).await?;
    let action = claim.propose(REQUEST_DOCUMENTS, json!({}), 1).await?;
    stack.api.switch(true, "channel", Some("mail")).await?;
    let refused = claim.approve(FIRST, &action).await;
    let read = stack.run("agent-runs", json!({})).await;
    stack.api.switch(false, "channel", Some("mail")).await?;
    like(&refused?.with_status(403)?, json!({ "reason_codes": ["TOOL_DISABLED"] }))?;
    like(&read?, json!({ "status": "completed" }))?;
    ensure!(claim.letters().await?.is_empty(), "a letter went out past the switch");

    let again = claim.propose(REQUEST_DOCUMENTS, json!({}), 1).await?;
    claim.approve_to(FIRST, &again, "executed").await?;
    ensure!(claim.letters().await?.len() == 1, "mail did not resume");
    Ok("the mail switch stops an approved letter within a second, while reads go on".into())
}

/// It runs in the tool server, so this also shows that the login there has the rights for it.
pub async fn erasure(stack: &Stack) -> Result<String> {
    let claim = Claim::import(stack).await?;
    let case = format!("/v1/cases/{}", claim.id);
    let file = format!("{case}/documents?file_name=statement.txt");
    stack.api.upload(&file, &format!("Write to {}.", claim.email)).await?.with_status(201)?;
    stack.api.post(&format!("{case}/collaboration-runs"), &json!({})).await?.with_status(201)?;
    let note = json!({ "tool": "caseops_add_case_note", "arguments": { "text": "Called twice." } });
    stack.api.post(&format!("{case}/actions"), &note).await?.with_status(201)?;

    let tables = ["vault", "documents", "document_contents", "passages", "notes"];
    for table in tables {
        ensure!(stack.rows(table, "case_id", &claim.id).await? > 0, "nothing to erase in {table}");
    }
    let action = claim.propose("caseops_erase_case", json!({}), 2).await?;
    claim.approve_to(FIRST, &action, "pending_approval").await?;
    claim.approve_to(SECOND, &action, "executed").await?;
    for table in tables {
        ensure!(stack.rows(table, "case_id", &claim.id).await? == 0, "{table} still has the case");
    }
    let verified = stack.api.post("/v1/audit/verifications", &json!({})).await?.with_status(200)?;
    like(&verified, json!({ "damage": null }))?;
    Ok("two approvers erase a case, and the audit still verifies".into())
}

async fn effects(stack: &Stack, action: &Value) -> Result<i64> {
    stack.rows("effects", "action_id", text(action, "/action_id")?).await
}

/// A new claim that lacks its accident certificate, with a claimant of its own.
struct Claim<'a> {
    stack: &'a Stack,
    id: String,
    email: String,
}

impl<'a> Claim<'a> {
    async fn import(stack: &'a Stack) -> Result<Self> {
        let email = format!("{}@example.test", fresh("claimant"));
        let id = stack.api.new_case(&email, &["LOSS_STATEMENT", "IDENTITY_DOCUMENT"]).await?;
        Ok(Self { stack, id, email })
    }

    async fn propose(&self, tool: &str, arguments: Value, approvers: u8) -> Result<Value> {
        let path = format!("/v1/cases/{}/actions", self.id);
        let request = json!({ "tool": tool, "arguments": arguments });
        let action = self.stack.api.post(&path, &request).await?.with_status(201)?;
        like(&action, json!({ "status": "pending_approval", "approvals_required": approvers }))?;
        Ok(action)
    }

    async fn approve(&self, key: &str, action: &Value) -> Result<Reply> {
        let path = format!("/v1/actions/{}/approvals", text(action, "/action_id")?);
        let yes = json!({ "decision": "approve", "action_hash": text(action, "/action_hash")? });
        self.stack.api.with_key(key).post(&path, &yes).await
    }

    async fn approve_to(&self, key: &str, action: &Value, status: &str) -> Result<()> {
        like(&self.approve(key, action).await?.with_status(200)?, json!({ "status": status }))
    }

    async fn letters(&self) -> Result<Vec<String>> {
        let all: Vec<Letter> = serde_json::from_value(self.stack.open(MAILBOX, "/letters").await?)?;
        let own = all.into_iter().filter(|letter| letter.recipients.contains(&self.email));
        Ok(own.map(|letter| letter.message).collect())
    }
}
