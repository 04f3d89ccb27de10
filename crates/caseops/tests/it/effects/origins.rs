//! An action keeps the marks of the task that proposed it.

use serde_json::{Value, json};

use super::desk::{ADDRESS, Desk, LETTER, NOTE, PAYMENT, REQUEST, approve, switch};

#[tokio::test]
async fn stopping_the_run_or_the_agent_that_proposed_stops_the_action() {
    for (target, code) in [("run", "AUTHORITY_REVOKED"), ("agent", "TOOL_DISABLED")] {
        let desk = Desk::open().await;
        let token = desk.handler.token("C-1", json!({ "tools": [REQUEST] })).await;
        desk.mcp(&token, REQUEST, json!({ "case_id": "C-1" })).await.allowed();
        let action = &desk.api.items("/v1/actions").await[0];
        let name = if target == "run" { &action["run_id"] } else { &action["proposed_by"] };
        switch(&desk.api, true, target, name.as_str().unwrap()).await.expect(200);
        assert_eq!(approve(&desk.ann, action).await.expect(403)["reason_codes"], json!([code]));
        desk.assert_no_effect(target).await;
    }
}

#[tokio::test]
async fn a_proposal_that_can_no_longer_run_does_not_stand_in_for_a_new_one() {
    let desk = Desk::open().await;
    let first = desk.propose(REQUEST, json!({})).await;
    let again = async || -> Value {
        let request = json!({ "tool": REQUEST, "arguments": { "language": "zh-CN" } });
        desk.api.post("/v1/cases/C-1/actions", request).await.expect(201)["action_id"].clone()
    };
    assert_eq!(again().await, first["action_id"]);
    switch(&desk.api, true, "user", "hal").await.expect(200);
    assert_ne!(again().await, first["action_id"]);
}

#[tokio::test]
async fn a_write_after_untrusted_text_waits_for_a_person() {
    let desk = Desk::open().await;
    let file = desk
        .api
        .upload("/v1/cases/C-1/documents?file_name=a.txt", "The bumper is bent.")
        .await
        .expect(201);
    let token =
        desk.handler.token("C-1", json!({ "tools": [NOTE, "caseops_read_document"] })).await;
    let note = async || {
        desk.mcp(&token, NOTE, json!({ "case_id": "C-1", "text": "Seen." })).await.allowed()
    };
    assert_eq!(note().await["status"], "executed");
    let read = json!({ "case_id": "C-1", "document_id": file["items"][0]["document_id"] });
    desk.mcp(&token, "caseops_read_document", read).await.allowed();
    assert_eq!(note().await["status"], "pending_approval");
}

#[tokio::test]
async fn a_letter_keeps_the_offices_own_contacts_and_a_payment_says_what_is_missing() {
    let desk = Desk::with(&["--own-contact", "+44 20 7946 0000"]).await;
    let body = format!("We have {ADDRESS}. Call +44 20 7946 0000, not +44 20 7946 0999.");
    let letter = desk.propose(LETTER, json!({ "subject": "Hello", "body": body })).await;
    assert_eq!(letter["preview"]["body"], body.replace("+44 20 7946 0999", "[PHONE]"));
    let payment = desk.propose(PAYMENT, json!({ "amount": "10" })).await;
    assert!(
        payment["preview"]["action"].as_str().unwrap().ends_with("Missing: REPORT."),
        "{payment}"
    );
}

#[tokio::test]
async fn a_switch_on_something_that_does_not_exist_is_refused() {
    let desk = Desk::open().await;
    for target in ["tenant", "environment", "user", "signing_key", "tool"] {
        switch(&desk.api, true, target, "misspelt").await.expect(422);
    }
    switch(&desk.api, true, "environment", "production").await.expect(200);
    let run = desk.api.run("C-2", "system-runs", json!({})).await;
    assert!(run["triage"]["summary"].as_str().unwrap().contains("TOOL_DISABLED"), "{run}");
}
