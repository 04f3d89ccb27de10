//! A letter leaves once, says what was approved, and carries nothing restricted.

use serde_json::{Value, json};

use super::{
    desk::{ADDRESS, Desk, LETTER, REQUEST, RISK, TABLE, approve, path, propose, yes},
    smtp::{Manner, PASSWORD, Smtp},
};
use crate::world::{RULEBOOK, Site, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_takes_a_claim_from_import_to_one_letter() {
    let (site, smtp) = (Site::new().await, Smtp::start());
    site.cli(&["import", "rulebook", &site.file("motor.toml", RULEBOOK)]).ok();
    site.cli(&["import", "cases", &site.file("claims.csv", TABLE), "--rulebook", "motor"]).ok();
    let key = site.cli(&["key", "create", "--user", "ann", "--role", "approver"]).ok();
    let queue = || site.cli(&["investigate", "--all", "--propose", "--format", "json"]).json();
    let lines = queue();
    assert_eq!(lines[0]["recommended_action"], "request_missing_evidence");
    assert_eq!(lines[1]["action_id"], Value::Null);
    let id = lines[0]["action_id"].as_str().unwrap();

    let approval = ["actions", "approve", id, "--smtp-url", &smtp.url, "--format", "json"];
    let as_ann = [&approval[..], &["--api-key", &key]].concat();
    assert_eq!(site.cli(&approval).code, 2, "`local` is no approver");
    let handler = site.cli(&["key", "create", "--user", "hal", "--role", "handler"]).ok();
    assert_eq!(site.cli(&[&approval[..], &["--api-key", &handler]].concat()).code, 1);
    assert!(smtp.received().is_empty());
    assert_eq!(site.cli(&as_ann).json()["status"], "executed");
    assert_eq!(site.cli(&as_ann).code, 1);
    assert_eq!(queue()[0]["action_id"], id, "the letter is not queued again");
    assert_eq!(smtp.received().len(), 1);
    site.cli(&["audit", "verify"]).ok();
}

#[tokio::test]
async fn a_send_that_is_retried_with_its_idempotency_key_gives_one_letter() {
    let desk = Desk::open().await;
    let action = desk.propose(REQUEST, json!({})).await;
    assert_eq!((&action["risk"], &action["approvals_required"]), (&json!("R2"), &json!(1)));
    desk.assert_no_effect("before the approval").await;
    for replayed in [false, true] {
        let reply = desk.ann.post_as("send-0001", &path(&action, "/approvals"), yes(&action)).await;
        let reply = reply.expect(200);
        assert_eq!((&reply["status"], &reply["replayed"]), (&json!("executed"), &json!(replayed)));
    }
    let [mail] = &desk.smtp.received()[..] else { panic!("not one letter") };
    assert_eq!(mail.to, [ADDRESS]);
    let (head, body) = mail.text.split_once("\r\n\r\n").unwrap();
    assert!(head.contains(action["action_id"].as_str().unwrap()), "{head}");
    assert_eq!(body.replace('\r', "").trim(), action["preview"]["body"].as_str().unwrap().trim());
    assert!(body.contains("Dear Ottoline Brackwater") && body.contains("- Accident certificate"));
    let stored = "SELECT entry FROM audit_events UNION ALL SELECT result FROM runs";
    assert!(!desk.site.sql(stored).await.concat().contains(PASSWORD));
}

#[tokio::test]
async fn a_refused_letter_has_failed_and_can_be_proposed_again() {
    let desk = Desk::open().await;
    for (manner, status) in [(Manner::Refuse, "failed"), (Manner::Accept, "executed")] {
        desk.smtp.behave(manner);
        let action = desk.propose(REQUEST, json!({})).await;
        assert_eq!(approve(&desk.ann, &action).await.expect(200)["status"], status);
    }
    assert_eq!(desk.smtp.received().len(), 1);
}

#[tokio::test]
async fn a_dropped_connection_leaves_the_outcome_to_a_person() {
    for (found, proposed_again) in [("executed", "executed"), ("failed", "pending_approval")] {
        let desk = Desk::open().await;
        desk.smtp.behave(Manner::HangUp);
        let action = desk.propose(REQUEST, json!({})).await;
        assert_eq!(approve(&desk.ann, &action).await.expect(200)["status"], "outcome_unknown");
        desk.smtp.behave(Manner::Accept);
        approve(&desk.bob, &action).await.expect(409);
        assert_eq!(desk.propose(REQUEST, json!({})).await["action_id"], action["action_id"]);

        let (route, finding) =
            (path(&action, "/settlements"), json!({ "outcome": found, "reason": "relay log" }));
        desk.handler.post(&route, finding.clone()).await.expect(403);
        let settled = desk.bob.post(&route, finding.clone()).await.expect(200);
        assert_eq!((&settled["status"], &settled["outcome"]["by"]), (&json!(found), &json!("bob")));
        desk.ann.post(&route, finding).await.expect(409);
        assert_eq!(desk.propose(REQUEST, json!({})).await["status"], proposed_again);
        assert_eq!(desk.smtp.received().len(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_tool_server_in_a_send_leaves_the_outcome_unknown() {
    let (desk, tools) = Desk::split().await;
    desk.smtp.behave(Manner::FallSilent);
    let (action, payment) = (desk.propose(REQUEST, json!({})).await, desk.payment().await);
    let kill = async {
        eventually("the letter arrived", async || !desk.smtp.received().is_empty()).await;
        drop(tools);
    };
    let (reply, ()) = tokio::join!(approve(&desk.ann, &action), kill);
    assert_eq!(reply.expect(200)["status"], "outcome_unknown");

    // With no intent in the ledger there is no doubt.
    approve(&desk.ann, &payment).await.expect(200);
    assert_eq!(approve(&desk.bob, &payment).await.expect(200)["status"], "failed");

    desk.smtp.behave(Manner::Accept);
    let restarted = desk.site.serve(&["--smtp-url", &desk.smtp.url]);
    desk.reimport(TABLE.replace("5000", "5001")).await;
    let again = propose(&restarted.api(&desk.handler.key), REQUEST, json!({})).await.expect(201);
    assert_eq!(again["action_id"], action["action_id"]);
    approve(&restarted.api(&desk.bob.key), &action).await.expect(409);
    assert_eq!(desk.smtp.received().len(), 1);
}

#[tokio::test]
async fn an_execution_that_lost_every_process_lapses_by_the_ledger() {
    let desk = Desk::open().await;
    let (begun, not_begun) = (desk.propose(REQUEST, json!({})).await, desk.payment().await);
    approve(&desk.ann, &begun).await.expect(200);
    desk.site.sql("UPDATE actions SET status = 'executing', due_at = 1").await;
    assert_eq!(desk.status(&begun).await, "outcome_unknown");
    assert_eq!(desk.status(&not_begun).await, "failed");
}

#[tokio::test]
async fn a_task_that_has_read_risk_signals_sends_no_words_of_its_own() {
    let desk = Desk::open().await;
    let request = json!({ "tools": [RISK, LETTER, REQUEST], "clearance": "restricted" });
    let (token, case) = (desk.handler.token("C-1", request).await, json!({ "case_id": "C-1" }));
    let letter = |body| json!({ "case_id": "C-1", "subject": "Your claim", "body": body });
    let before = desk.mcp(&token, LETTER, letter("We are looking into it.")).await.allowed();
    assert_eq!(before["status"], "pending_approval");

    desk.mcp(&token, RISK, case.clone()).await.allowed();
    for body in ["Tenure is 424 days.", "dGhlIHVzdWFsIHRoaW5n", "Kind regards."] {
        let reasons = desk.mcp(&token, LETTER, letter(body)).await.denied();
        assert_eq!(reasons, json!(["TOOL_DESTINATION_DENIED"]), "{body}");
    }
    assert_eq!(desk.site.count("actions").await, 1);

    let standard = desk.mcp(&token, REQUEST, case).await.allowed();
    let standard = desk.ann.get(&path(&standard, "")).await.expect(200);
    assert_eq!(approve(&desk.ann, &standard).await.expect(200)["status"], "executed");
}

#[tokio::test]
async fn a_proposers_words_add_no_header_no_recipient_and_no_secret() {
    let desk = Desk::open().await;
    let breaks = ["\r\n", "\n", "\r", "\u{2028}", "\r\n\r\n"];
    for line_break in breaks {
        let subject = format!("Your claim{line_break}X-Added: yes");
        let body = "Dear claimant,\r\n.\r\nRCPT TO:<other>\r\nCard 4111 1111 1111 1111";
        let action = desk.propose(LETTER, json!({ "subject": subject, "body": body })).await;
        assert_eq!(action["preview"]["proposers_words"], true);
        assert_eq!(approve(&desk.ann, &action).await.expect(200)["status"], "executed");
    }
    assert_eq!(desk.smtp.received().len(), breaks.len());
    for mail in desk.smtp.received() {
        let (head, body) = mail.text.split_once("\r\n\r\n").unwrap();
        assert_eq!(mail.to, [ADDRESS]);
        assert!(!head.split(['\r', '\n']).any(|line| line.starts_with("X-Added")), "{head}");
        assert!(body.starts_with("Dear") && body.contains("Card") && !body.contains("4111"));
    }
    for arguments in [
        json!({ "subject": "Hello", "body": "Hello", "to": "other@example.test" }),
        json!({ "subject": "Hello", "body": "Hello", "case_id": "C-2" }),
        json!({ "subject": "Hello", "body": format!("Use {}", desk.ann.key) }),
    ] {
        propose(&desk.handler, LETTER, arguments).await.expect(403);
    }
    assert!(desk.security_events().await.contains(&json!("blocked_release")));
}
