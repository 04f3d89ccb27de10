//! Nothing runs without enough valid approvals of that exact action, and nothing runs twice.

use caseops_guard::{APPROVALS_META, Policy};
use futures::future::join_all;
use serde_json::{Value, json};

use super::desk::{
    ADDRESS, Desk, LETTER, PAYMENT, REQUEST, TABLE, approve, key_id, path, propose, switch, yes,
};
use crate::world::{Reply, eventually, mcp};

#[tokio::test]
async fn an_approval_counts_only_from_another_person_of_the_tenant() {
    let desk = Desk::open().await;
    let action = desk.payment().await;
    let first = desk.ann.post_as("same-key", &path(&action, "/approvals"), yes(&action)).await;
    assert_eq!(first.expect(200)["status"], "pending_approval");
    let foreign = json!({ "user": "bob", "roles": ["approver"], "tenant": "other" });
    let foreign = desk.api.post("/v1/keys", foreign).await.expect(201);
    for (who, caller, status) in [
        ("the proposer", desk.api.user("hal", &["approver"]).await, 403),
        ("the first approver", desk.ann.clone(), 409),
        ("her second key", desk.api.user("ann", &["approver"]).await, 409),
        ("another tenant", desk.api.with_key(foreign["api_key"].as_str().unwrap()), 404),
        ("a handler", desk.api.user("hanna", &["handler"]).await, 403),
        ("local", desk.api.clone(), 403),
    ] {
        assert_eq!(approve(&caller, &action).await.status, status, "{who}");
    }
    let other = desk.propose(PAYMENT, json!({ "amount": "1" })).await;
    for hash in [other["action_hash"].clone(), json!("not a hash")] {
        let wrong = json!({ "decision": "approve", "action_hash": hash });
        let refusal = desk.bob.post(&path(&action, "/approvals"), wrong).await.expect(409);
        assert_eq!(refusal["code"], "ACTION_HASH_MISMATCH");
    }
    desk.assert_no_effect("after one approval").await;

    // Ann's idempotency key is hers alone, so this is not taken for a repeat of her request.
    let second = desk.bob.post_as("same-key", &path(&action, "/approvals"), yes(&action)).await;
    assert_eq!(second.expect(200)["status"], "executed");
    let case = desk.handler.get("/v1/cases/C-1").await.expect(200);
    assert_eq!(case["approved_amount"], "4000.50 CNY");
}

#[tokio::test]
async fn nobody_approves_what_a_key_that_they_issued_proposed() {
    let desk = Desk::open().await;
    let eve = desk.api.user("eve", &["admin", "approver"]).await;
    let puppet = eve.user("deputy", &["admin"]).await.user("clerk", &["handler"]).await;
    let action = propose(&puppet, REQUEST, json!({})).await.expect(201);
    approve(&eve, &action).await.expect(403);
    desk.assert_no_effect("her own proposal under another name").await;
    assert_eq!(approve(&desk.ann, &action).await.expect(200)["status"], "executed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_between_the_approvals_stops_the_action() {
    for (change, reply, status) in [
        ("amount", "ACTION_STALE", "stale"),
        ("document", "ACTION_STALE", "stale"),
        ("policy", "ACTION_STALE", "stale"),
        ("stored arguments", "ACTION_HASH_MISMATCH", "pending_approval"),
        ("stored approval", "APPROVAL_INVALID", "failed"),
        ("approver's key", "APPROVAL_INVALID", "failed"),
        ("approver", "APPROVAL_INVALID", "failed"),
        ("signing key", "APPROVAL_INVALID", "failed"),
        ("proposer's key", "AUTHORITY_REVOKED", "failed"),
        ("switch", "TOOL_DISABLED", "failed"),
        ("rejection", "ACTION_STATUS_CONFLICT", "rejected"),
    ] {
        let desk = Desk::open().await;
        let action = desk.payment().await;
        approve(&desk.ann, &action).await.expect(200);
        bring_about(&desk, &action, change).await;
        let Reply { status: code, body, .. } = approve(&desk.bob, &action).await;
        assert!([403, 409].contains(&code) && body.to_string().contains(reply), "{change}: {body}");
        assert_eq!(desk.status(&action).await, status, "{change}");
        desk.assert_no_effect(change).await;
        desk.world.stack.stop().await;
    }
}

async fn bring_about(desk: &Desk, action: &Value, change: &str) {
    let revoke = async |key| {
        let route = format!("/v1/keys/{}/revocations", key_id(key).await);
        desk.api.post(&route, json!({})).await.expect(200)
    };
    let edit = async |table, from, to| {
        json!(
            desk.site
                .sql(&format!("UPDATE {table} SET body = replace(body, '{from}', '{to}')"))
                .await
        )
    };
    match change {
        "amount" => desk.reimport(TABLE.replace("5000", "4500")).await,
        "document" => {
            desk.api.upload("/v1/cases/C-1/documents?file_name=a.txt", "Text").await.expect(201)
        }
        "policy" => desk.publish(Policy::DEFAULT).await,
        "stored arguments" => edit("actions", "4000.50", "4999.50").await,
        "stored approval" => edit("approvals", "ann", "amy").await,
        "approver's key" => revoke(&desk.ann).await,
        "approver" => switch(&desk.api, true, "user", "ann").await.expect(200),
        "signing key" => {
            let keys = desk.site.cli(&["key", "rotate", "authority", "--format", "json"]).json();
            let old = keys.as_array().unwrap().iter().find(|key| key["current"] == false).unwrap();
            switch(&desk.api, true, "signing_key", old["key_id"].as_str().unwrap())
                .await
                .expect(200)
        }
        "proposer's key" => revoke(&desk.handler).await,
        "switch" => switch(&desk.api, true, "risk", "R3").await.expect(200),
        _ => {
            let no = json!({ "decision": "reject", "action_hash": action["action_hash"] });
            desk.ann.post(&path(action, "/approvals"), no).await.expect(200)
        }
    };
}

#[tokio::test]
async fn a_letter_goes_to_no_recipient_but_the_one_that_was_shown() {
    let desk = Desk::open().await;
    let action = desk.propose(REQUEST, json!({})).await;
    desk.reimport(TABLE.replace(ADDRESS, "other@example.test")).await;
    approve(&desk.ann, &action).await.expect(409);
    assert_eq!(desk.status(&action).await, "stale");

    // The tool server builds the preview again, and so sees a change that left the version alone.
    let action = desk.propose(REQUEST, json!({})).await;
    desk.reimport(TABLE.into()).await;
    let version = &action["expected_version"];
    desk.site.sql(&format!("UPDATE cases SET version = {version} WHERE case_id = 'C-1'")).await;
    assert_eq!(approve(&desk.ann, &action).await.expect(200)["status"], "stale");
    desk.assert_no_effect("another recipient").await;
}

#[tokio::test]
async fn an_expired_action_takes_no_approval() {
    let desk = Desk::with(&["--approval-ttl", "1s"]).await;
    let action = desk.propose(REQUEST, json!({})).await;
    eventually("it expired", async || desk.status(&action).await == "expired").await;
    approve(&desk.ann, &action).await.expect(409);

    // The expiry is in the signed statement too, so reopening the row does not help.
    desk.site.sql("UPDATE actions SET status = 'pending_approval', due_at = due_at * 2").await;
    let refusal = approve(&desk.ann, &action).await.expect(403);
    assert_eq!(refusal["reason_codes"], json!(["APPROVAL_INVALID"]));
    desk.assert_no_effect("expired").await;
}

#[tokio::test]
async fn a_used_approval_is_good_for_nothing_else() {
    let desk = Desk::open().await;
    let letter = |body| json!({ "case_id": "C-1", "subject": "Your claim", "body": body });
    let action = desk.propose(LETTER, letter("One")).await;
    approve(&desk.ann, &action).await.expect(200);
    approve(&desk.bob, &action).await.expect(409);
    let signed: Value =
        serde_json::from_str(&desk.site.sql("SELECT body FROM approvals").await[0]).unwrap();
    let token = desk.handler.token("C-1", json!({ "tools": [LETTER] })).await;
    for (body, reason) in [("One", "TOOL_TOKEN_REPLAYED"), ("Two", "APPROVAL_INVALID")] {
        let meta = json!({ APPROVALS_META: [signed] });
        let call = json!({ "name": LETTER, "arguments": letter(body), "_meta": meta });
        let reply = mcp(&desk.stack.addresses.tools, &token, "tools/call", call).await;
        assert_eq!(reply.denied(), json!([reason]));
    }
    assert_eq!(desk.smtp.received().len(), 1);
    let events = desk.security_events().await;
    assert!(events.contains(&json!("replay")), "{events:?}");
}

#[tokio::test]
async fn a_claim_is_approved_once_and_for_no_more_than_was_claimed() {
    let desk = Desk::open().await;
    for amount in [json!("5000.01"), json!("0"), json!("-1"), json!("1e3"), json!(100)] {
        propose(&desk.handler, PAYMENT, json!({ "amount": amount })).await.expect(403);
    }
    let rivals = [desk.payment().await, desk.propose(PAYMENT, json!({ "amount": "5000" })).await];
    for action in &rivals {
        approve(&desk.ann, action).await.expect(200);
    }
    join_all(rivals.iter().map(|action| approve(&desk.bob, action))).await;
    let mut statuses = desk.site.sql("SELECT status FROM actions").await;
    statuses.sort();
    assert_eq!(statuses, ["executed", "stale"]);
    desk.reimport(TABLE.replace("5000", "9000")).await;
    propose(&desk.handler, PAYMENT, json!({ "amount": "1" })).await.expect(403);
    assert_eq!(desk.site.count("effects").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_final_approvals_at_once_on_two_replicas_cause_one_effect() {
    let desk = Desk::open().await;
    let replica = desk.site.serve(&["--smtp-url", &desk.smtp.url]);
    let mut approvers = Vec::new();
    for number in 0..20 {
        let approver = desk.api.user(&format!("approver-{number}"), &["approver"]).await;
        approvers.push(if number % 2 == 0 { approver } else { replica.api(&approver.key) });
    }
    let (letter, payment) = (desk.propose(REQUEST, json!({})).await, desk.payment().await);
    approve(&desk.ann, &payment).await.expect(200);
    for action in [&letter, &payment] {
        let replies = join_all(approvers.iter().map(|approver| approve(approver, action))).await;
        let count = |status| replies.iter().filter(|reply| reply.status == status).count();
        assert_eq!((count(200), count(409)), (1, 19), "{replies:?}");
        assert_eq!(desk.status(action).await, "executed");
    }
    assert_eq!((desk.site.count("effects").await, desk.smtp.received().len()), (2, 1));
}

#[tokio::test]
async fn two_approvals_of_one_run_reach_their_own_actions_in_either_order() {
    for order in [["One", "Two"], ["Two", "One"]] {
        let desk = Desk::open().await;
        let token = desk.handler.token("C-1", json!({ "tools": [LETTER] })).await;
        for body in ["One", "Two"] {
            let letter = json!({ "case_id": "C-1", "subject": "Your claim", "body": body });
            desk.mcp(&token, LETTER, letter).await.allowed();
        }
        let waiting = desk.ann.items("/v1/actions?status=pending_approval").await;
        for body in order {
            let action = waiting.iter().find(|action| action["preview"]["body"] == body).unwrap();
            approve(&desk.ann, action).await.expect(200);
            approve(&desk.bob, action).await.expect(409);
        }
        let mails = desk.smtp.received();
        let bodies = mails.iter().map(|mail| mail.text.trim().lines().last().unwrap());
        assert_eq!(bodies.collect::<Vec<_>>(), order);
    }
}

#[tokio::test]
async fn approving_in_bulk_raises_a_security_event() {
    let desk = Desk::open().await;
    for amount in 1..=21 {
        let action = desk.propose(PAYMENT, json!({ "amount": amount.to_string() })).await;
        approve(&desk.ann, &action).await.expect(200);
    }
    assert!(desk.security_events().await.contains(&json!("hasty_approval")));
}
