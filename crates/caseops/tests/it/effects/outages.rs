//! What happens when a part that a decision rests on fails.

use std::net::TcpListener;

use serde_json::json;

use super::desk::{Desk, REQUEST, SNAPSHOT, approve};
use crate::world::{Site, eventually};

/// With its table out of reach, every statement of that part fails in the database.
async fn without(desk: &Desk, table: &str, meanwhile: impl Future<Output = ()>) {
    desk.site.sql(&format!("ALTER TABLE {table} RENAME TO out_of_reach")).await;
    meanwhile.await;
    desk.site.sql(&format!("ALTER TABLE out_of_reach RENAME TO {table}")).await;
}

#[tokio::test]
async fn without_policy_switches_nonces_or_audit_every_call_is_denied() {
    let desk = Desk::open().await;
    let request = json!({ "tools": [SNAPSHOT], "max_calls": 10_000 });
    let token = desk.handler.token("C-1", request).await;
    let read = async || desk.mcp(&token, SNAPSHOT, json!({ "case_id": "C-1" })).await;
    for table in ["policies", "switches", "link_usage", "audit_events"] {
        let action = desk.propose(REQUEST, json!({})).await;
        without(&desk, table, async {
            eventually(table, async || read().await.body["result"]["isError"] == true).await;
            assert_eq!(read().await.denied(), json!(["GUARD_UNAVAILABLE"]), "{table}");
            let reply = approve(&desk.ann, &action).await;
            assert!(reply.status == 503 || reply.body["status"] == "failed", "{table}: {reply:?}");
        })
        .await;
        desk.assert_no_effect(table).await;
        read().await.allowed();
    }
}

#[tokio::test]
async fn without_identity_or_audit_the_api_refuses_reads_too() {
    let desk = Desk::open().await;
    for table in ["api_keys", "audit_events"] {
        without(&desk, table, async {
            let reply = desk.handler.get("/v1/cases").await;
            assert!(reply.headers.contains_key("retry-after"), "{table}");
            assert_eq!(reply.expect(503)["code"], "DATABASE_UNAVAILABLE");
        })
        .await;
        desk.handler.get("/v1/cases").await.expect(200);
    }
}

#[tokio::test]
async fn without_the_approval_store_the_action_waits() {
    let desk = Desk::open().await;
    let action = desk.propose(REQUEST, json!({})).await;
    without(&desk, "approvals", async { drop(approve(&desk.ann, &action).await.expect(503)) })
        .await;
    desk.assert_no_effect("no approval store").await;
    assert_eq!(approve(&desk.ann, &action).await.expect(200)["status"], "executed");
}

/// Both are functions in the process, so the one way in which they cannot answer is size.
#[tokio::test]
async fn text_that_the_detectors_or_the_screen_cannot_read_stays_out() {
    let site = Site::new().await;
    let text = "a".repeat(caseops_release::MAX_TEXT_BYTES + 1);
    let release = ["release", "--class", "internal", "--channel", "internal"];
    let verdict = site.cli_with_input(&release, &text).json();
    assert_eq!((&verdict["effect"], &verdict["text"]), (&json!("blocked"), &json!(null)));
    let text = "a".repeat(caseops_context::screen::MAX_BYTES + 1);
    let screening = site.cli_with_input(&["screen"], &text).json();
    assert_eq!(screening["decision"], "rejected_untrusted_instruction");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_trace_collector_work_goes_on_and_health_shows_it() {
    let desk = Desk::open().await;
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", collector.local_addr().unwrap());
    std::thread::spawn(move || collector.incoming().for_each(drop));
    let server = desk.site.serve(&["--otlp-endpoint", &url]);
    let api = server.api(&desk.handler.key);
    eventually("health showed it", async || {
        api.get("/health/ready").await.expect(200)["trace_export"] == "unavailable"
    })
    .await;
    let run = api.run("C-1", "system-runs", json!({})).await;
    assert_eq!(run["triage"]["recommended_action"], "request_missing_evidence");
    assert!(desk.site.count("outbox_events").await > 0, "events wait for a broker");
}
