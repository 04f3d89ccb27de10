//! Kill switches, revocation, key rotation and rate limits.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::{Value, json};

use super::desk::{Desk, REQUEST, SNAPSHOT, approve, key_id, switch};
use crate::world::{eventually, mcp};

#[tokio::test(flavor = "multi_thread")]
async fn every_switch_and_revocation_reaches_a_second_process() {
    let desk = Desk::open().await;
    let server = desk.site.serve(&["--role", "tools"]);
    let request = json!({ "case_id": "C-1", "tools": [REQUEST], "max_calls": 100_000 });
    let token = desk.handler.post("/v1/tokens", request).await.expect(201);
    let reasons = async || {
        let call = json!({ "name": REQUEST, "arguments": { "case_id": "C-1" } });
        let (url, token) = (server.addresses["tools"].as_str(), token["token"].as_str());
        let reply = mcp(url.unwrap(), token.unwrap(), "tools/call", call).await.expect(200);
        reply["result"]["structuredContent"]["reason_codes"].clone()
    };
    let pinned = desk.site.cli(&["key", "pinned", "--format", "json"]).json();
    let signer = pinned.as_array().unwrap().iter().find(|key| key["workload"] == "authority");
    let key = key_id(&desk.handler).await;
    let (off, revoked) = (json!(["TOOL_DISABLED"]), json!(["AUTHORITY_REVOKED"]));
    for (target, name, expected) in [
        ("global", "", &off),
        ("environment", "production", &off),
        ("tenant", "default", &off),
        ("agent", "mcp-client", &off),
        ("tool", REQUEST, &off),
        ("publisher", "caseops", &off),
        ("risk", "r2", &off),
        ("class", "internal", &off),
        ("channel", "mail", &off),
        ("user", "hal", &revoked),
        ("api_key", &key, &revoked),
        ("run", token["run_id"].as_str().unwrap(), &revoked),
        ("signing_key", signer.unwrap()["key_id"].as_str().unwrap(), &revoked),
    ] {
        switch(&desk.api, true, target, name).await.expect(200);
        eventually(target, async || reasons().await == *expected).await;
        switch(&desk.api, false, target, name).await.expect(200);
        eventually(target, async || reasons().await.is_null()).await;
    }
    desk.site.cli(&["key", "revoke", &key]).ok();
    eventually("the key was revoked", async || reasons().await == revoked).await;
    desk.handler.get("/v1/me").await.expect(401);
    switch(&desk.api, false, "api_key", &key).await.expect(409);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_switch_outlives_its_process_stops_only_its_target_and_can_expire() {
    let desk = Desk::open().await;
    let cli = |line: &str| desk.site.cli(&line.split(' ').collect::<Vec<_>>());
    let verdict = |line| cli(line).json()[0]["recommended_action"].clone();
    assert_eq!(cli("kill on --tool caseops_misspelt --reason drill").code, 1);
    cli("kill on --channel mail --reason drill").ok();
    assert_eq!(verdict("investigate C-2 --format json"), "continue_read_only_review");
    cli("kill on --agent risk --reason drill").ok();
    assert_eq!(verdict("investigate C-2 --format json"), "route_to_human_reviewer");
    cli("kill off --channel mail").ok();
    cli("kill on --agent risk --reason drill --expires-in 1s").ok();
    eventually("it expired", async || desk.api.items("/v1/switches").await.is_empty()).await;
    assert_eq!(verdict("investigate C-2 --format json"), "continue_read_only_review");
}

#[tokio::test]
async fn an_admin_reaches_nothing_above_the_tenant() {
    let desk = Desk::open().await;
    let operator = desk.api.user("olga", &["operator"]).await;
    let (admin, operators_key) = (desk.api.user("adam", &["admin"]).await, key_id(&operator).await);
    switch(&operator, true, "user", "bob").await.expect(200);
    switch(&operator, true, "channel", "mail").await.expect(200);
    for (on, target, name, status) in [
        (true, "global", "", 403),
        (true, "environment", "production", 403),
        (true, "tenant", "other", 403),
        (true, "signing_key", "any", 403),
        (true, "user", "olga", 403),
        (true, "api_key", &operators_key, 403),
        (true, "user", "bob", 403),
        (false, "user", "bob", 403),
        (false, "channel", "mail", 404),
    ] {
        assert_eq!(switch(&admin, on, target, name).await.status, status, "{target} {name}");
    }
    for (request, status) in [
        (json!({ "user": "new", "roles": ["approver"] }), 403),
        (json!({ "user": "new", "roles": ["operator"] }), 403),
        (json!({ "user": "new", "roles": ["viewer"], "tenant": "other" }), 403),
        (json!({ "user": "ann", "roles": ["handler"] }), 403),
        (json!({ "user": "olga", "roles": ["admin"] }), 403),
        (json!({ "user": "local", "roles": ["handler"] }), 422),
    ] {
        assert_eq!(admin.post("/v1/keys", request.clone()).await.status, status, "{request}");
    }
    admin.post(&format!("/v1/keys/{operators_key}/revocations"), json!({})).await.expect(403);

    let foreign = json!({ "user": "adam", "roles": ["admin"], "tenant": "other" });
    let foreign = operator.post("/v1/keys", foreign).await.expect(201);
    let foreign = admin.with_key(foreign["api_key"].as_str().unwrap());
    let token = desk.handler.token("C-1", json!({ "tools": [SNAPSHOT] })).await;
    let read = async || desk.mcp(&token, SNAPSHOT, json!({ "case_id": "C-1" })).await;
    switch(&foreign, true, "tool", SNAPSHOT).await.expect(200);
    read().await.allowed();
    switch(&admin, true, "tool", SNAPSHOT).await.expect(200);
    assert_eq!(read().await.denied(), json!(["TOOL_DISABLED"]));
    switch(&admin, false, "tool", SNAPSHOT).await.expect(200);
    read().await.allowed();
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_rotate_under_running_work_and_no_run_fails() {
    let (desk, tools) = Desk::split().await;
    let token = desk.handler.token("C-1", json!({ "tools": [SNAPSHOT] })).await;
    let payment = desk.payment().await;
    approve(&desk.ann, &payment).await.expect(200);
    let signer =
        "SELECT substr(signature, 1, 8) FROM audit_events WHERE signature <> '' GROUP BY 1";
    let (rotated, signers) = (AtomicBool::new(false), desk.site.sql(signer).await.len());
    let rotate = async {
        let owners =
            ["authority", "supervisor", "coverage", "document", "risk", "audit-api", "audit-tools"];
        let rotations = owners.map(|owner| {
            tokio::process::Command::from(desk.site.command(&["key", "rotate", owner])).output()
        });
        assert!(join_all(rotations).await.into_iter().all(|ran| ran.unwrap().status.success()));
        let adopted = async || desk.site.sql(signer).await.len() == signers + 2;
        eventually("both processes signed with new keys", adopted).await;
        rotated.store(true, Ordering::Relaxed);
    };
    let work = async {
        for _ in (0..5000).take_while(|_| !rotated.load(Ordering::Relaxed)) {
            let run = desk.handler.run("C-2", "system-runs", json!({})).await;
            assert_eq!(run["triage"]["recommended_action"], "continue_read_only_review", "{run}");
        }
    };
    tokio::join!(rotate, work);
    assert_eq!(approve(&desk.bob, &payment).await.expect(200)["status"], "executed");

    let pinned = desk.site.cli(&["key", "pinned", "--format", "json"]).json();
    let list = async || {
        mcp(tools.addresses["tools"].as_str().unwrap(), &token, "tools/list", json!({}))
            .await
            .status
    };
    assert_eq!(list().await, 200);
    for (owner, current, code) in
        [("authority", true, 1), ("audit-api", false, 1), ("authority", false, 0)]
    {
        let wanted = |key: &&Value| key["workload"] == owner && key["current"] == current;
        let key = pinned.as_array().unwrap().iter().find(wanted).unwrap();
        assert_eq!(desk.site.cli(&["key", "retire", key["key_id"].as_str().unwrap()]).code, code);
    }
    eventually("the retired key's token was refused", async || list().await == 401).await;
    desk.site.cli(&["audit", "verify"]).ok();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_over_a_limit_gets_429_with_retry_after_and_others_do_not() {
    let desk = Desk::open().await;
    for limit in ["--rate-limit", "--concurrency-limit"] {
        let server = desk.site.serve(&[limit, "1"]);
        let (hal, ann) = (server.api(&desk.handler.key), server.api(&desk.ann.key));
        let (burst, other) =
            tokio::join!(join_all((0..40).map(|_| hal.get("/v1/me"))), ann.get("/v1/me"));
        other.expect(200);
        assert!(burst.iter().any(|reply| reply.status == 200), "{limit}");
        let refused = burst.into_iter().find(|reply| reply.status != 200).expect(limit);
        assert_eq!(refused.headers["retry-after"], "1");
        assert_eq!(refused.expect(429)["code"], "RATE_LIMITED");
        eventually("it was lifted", async || hal.get("/v1/me").await.status == 200).await;
    }
}
