//! One queued run, from its 202 to its end.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use caseops::stack::Stack;
use caseops_agent_kit::{Stop, ToolError};
use chrono::Utc;
use serde_json::json;

use super::{HEADER, queue, table};
use crate::{
    effects::desk::switch,
    twist::twist,
    world::{Api, RULEBOOK, World, each, eventually},
};

/// While the flag is set, the risk investigator cannot reach its tools.
async fn with_outage() -> (World, Arc<AtomicBool>) {
    let down = Arc::new(AtomicBool::new(true));
    let flag = down.clone();
    let lost = || Err(Stop::Tool(ToolError::Transport));
    let how =
        Box::new(move |_: &_, _: &_, step| Some(if flag.load(SeqCst) { lost() } else { Ok(step) }));
    let world = World::start(&[], |plan| twist(plan, "risk", how)).await;
    world.api.import(RULEBOOK, &table("C", 3)).await;
    (world, down)
}

async fn has_failed(api: &Api, run: &str) {
    let path = format!("/v1/runs/{run}");
    eventually("an attempt failed", async || api.get(&path).await.body["failure"].is_string())
        .await;
}

#[tokio::test]
async fn every_kind_of_run_can_be_queued_and_gives_what_a_waiting_caller_gets() {
    let World { api, .. } = &World::with_cases(&table("C", 3)).await;
    let (now, question) = (Utc::now(), "Which documents are missing?");
    for (kind, body, verdict) in [
        ("investigations", json!({}), "/result/decision"),
        ("agent-runs", json!({}), "/result/missing_document_codes"),
        ("collaboration-runs", json!({}), "/triage/summary"),
        (
            "context-investigations",
            json!({ "as_of": now, "question": question }),
            "/triage/summary",
        ),
        ("system-runs", json!({ "as_of": now }), "/triage/summary"),
    ] {
        let (path, key) = (format!("/v1/cases/C1/{kind}"), format!("queued-{kind}"));
        let reply = api.queue_as(&key, &path, body.clone()).await;
        let id = reply.body["run_id"].as_str().unwrap().to_owned();
        assert_eq!(reply.headers["location"], format!("/v1/runs/{id}"));
        assert_eq!(reply.headers["preference-applied"], "respond-async");
        reply.expect(202);

        let (later, now) = (api.ended(&id).await, api.run("C1", kind, body.clone()).await);
        assert_eq!(later.pointer(verdict).unwrap(), now.pointer(verdict).unwrap(), "{kind}");
        assert_eq!(api.queue_as(&key, &path, body.clone()).await.expect(202)["run_id"], id);
        assert_eq!(api.post_as(&key, &path, body.clone()).await.expect(200)["replayed"], true);
        api.queue_as(&key, &path.replace("C1", "C2"), body.clone()).await.expect(409);
        api.queue_as("no-such-case", &path.replace("C1", "C9"), body).await.expect(404);
    }
}

#[tokio::test]
async fn a_queued_run_waits_out_an_outage_and_repeats_only_what_was_lost() {
    let (World { api, site, stack: _stack }, down) = with_outage().await;
    let id = queue(&api, "C2", "system-runs", json!({ "as_of": Utc::now() })).await;
    let recover = async {
        has_failed(&api, &id).await;
        tokio::time::sleep(std::time::Duration::from_millis(600)).await;
        down.store(false, SeqCst);
    };
    let path = format!("/v1/runs/{id}");
    let (events, ()) = tokio::join!(api.events(&path), recover);
    let waited = events.iter().find(|(_, run)| run["failure"].is_string()).unwrap();
    assert_eq!(each(&waited.1["tasks"], "status"), json!(["succeeded", "succeeded", "failed"]));

    let run = api.ended(&id).await;
    assert_eq!(run["triage"]["review_reasons"], json!(["rapid-high-value"]));
    assert_eq!(run["result"]["outcome"], "SYSTEM_ACCEPTED_WITH_HUMAN_REVIEW");
    assert_eq!(site.count("audit_events WHERE action = 'tool.decision'").await, 5);
    assert_eq!(site.count("audit_events WHERE action = 'context.investigate'").await, 1);
}

#[tokio::test]
async fn steps_done_on_an_earlier_version_of_the_case_are_not_reused() {
    let (World { api, stack: _stack, site: _site }, down) = with_outage().await;
    let alone = queue(&api, "C1", "collaboration-runs", json!({})).await;
    let system = queue(&api, "C1", "system-runs", json!({ "as_of": Utc::now() })).await;
    has_failed(&api, &alone).await;
    has_failed(&api, &system).await;
    let changed = format!("{HEADER}C1,5,400,LOSS;ID");
    api.upload("/v1/imports/cases?file_name=a.csv&rulebook=motor", changed).await.expect(201);
    down.store(false, SeqCst);
    for id in [alone, system] {
        assert_eq!(api.ended(&id).await["triage"]["missing_documents"], json!(["REPORT"]));
    }
}

#[tokio::test]
async fn nor_are_steps_done_under_an_earlier_rulebook() {
    let (World { api, stack: _stack, site: _site }, down) = with_outage().await;
    let id = queue(&api, "C0", "system-runs", json!({ "as_of": Utc::now() })).await;
    has_failed(&api, &id).await;
    let stricter =
        RULEBOOK.replace("\"1\"", "\"2\"").replace("2020", "2021").replace("\"ID\"", "\"VISA\"");
    api.upload("/v1/imports/rulebooks", stricter).await.expect(201);
    down.store(false, SeqCst);
    let run = api.ended(&id).await;
    assert_eq!(run["status"], "completed", "{run}");
    assert_eq!(run["triage"]["missing_documents"], json!(["VISA"]));
}

#[tokio::test]
async fn a_queued_run_waits_for_a_kill_switch_to_be_lifted() {
    let World { api, site, .. } = &World::with_cases(&table("C", 1)).await;
    switch(api, true, "global", "").await.expect(200);
    let id = queue(api, "C0", "system-runs", json!({ "as_of": Utc::now() })).await;
    has_failed(api, &id).await;
    assert_eq!(site.count("queue WHERE triage <> ''").await, 0);
    switch(api, false, "global", "").await.expect(200);
    assert_eq!(api.ended(&id).await["result"]["outcome"], "SYSTEM_ACCEPTED");
}

#[tokio::test]
async fn a_step_is_cancelled_with_its_run_and_never_alone() {
    let hang = Box::new(|_: &_, _: &_, _| None);
    let World { api, site, .. } = &World::start(&[], |plan| twist(plan, "risk", hang)).await;
    api.import(RULEBOOK, &table("C", 1)).await;
    let id = queue(api, "C0", "system-runs", json!({ "as_of": Utc::now() })).await;
    let step =
        async || site.sql("SELECT run_id FROM runs WHERE kind = 'collaboration'").await.pop();
    eventually("the step has begun", async || step().await.is_some()).await;
    let step = step().await.unwrap();
    api.post(&format!("/v1/runs/{step}/cancellations"), json!({})).await.expect(409);
    api.post(&format!("/v1/runs/{id}/cancellations"), json!({})).await.expect(200);
    assert_eq!(api.ended(&step).await["status"], "cancelled");
}

#[tokio::test]
async fn a_run_that_keeps_failing_is_set_aside_until_someone_retries_it() {
    let (World { api, site, stack: _stack }, down) = with_outage().await;
    let id = queue(&api, "C0", "collaboration-runs", json!({})).await;
    has_failed(&api, &id).await;
    api.post(&format!("/v1/runs/{id}/retries"), json!({})).await.expect(409);
    // As if two minutes of attempts had passed.
    site.sql("UPDATE runs SET tries = 7 WHERE kind = 'collaboration'").await;
    let run = api.ended(&id).await;
    assert_eq!(run["status"], "set_aside");
    assert!(run["failure"].as_str().unwrap().contains("MCP_TRANSPORT_ERROR"), "{run}");
    assert_eq!(api.items("/v1/runs?status=set_aside").await, [run]);
    assert_eq!(api.get("/v1/backlog").await.expect(200)["set_aside_runs"], 1);

    down.store(false, SeqCst);
    api.post(&format!("/v1/runs/{id}/retries"), json!({})).await.expect(200);
    assert_eq!(api.ended(&id).await["result"]["outcome"], "COMPLETE");
}

#[tokio::test]
async fn a_run_whose_key_was_revoked_or_whose_order_was_moved_calls_no_tool() {
    let World { api, site, stack } = World::start(&[], |plan| plan.works = false).await;
    api.import(RULEBOOK, &table("C", 3)).await;
    let leaver = api.user("leaver", &["handler"]).await;
    let revoked = queue(&leaver, "C0", "collaboration-runs", json!({})).await;
    let forged = queue(&api, "C1", "collaboration-runs", json!({})).await;
    let key = caseops_store::ApiKey::id_of(&leaver.key);
    api.post(&format!("/v1/keys/{key}/revocations"), json!({})).await.expect(200);
    site.sql(&format!(
        "UPDATE runs SET sealed_order = (SELECT sealed_order FROM runs WHERE run_id = '{revoked}')
         WHERE run_id = '{forged}'"
    ))
    .await;

    let worker = Stack::start(site.plan(&[])).await.unwrap();
    for (id, why) in [(revoked, "may no longer investigate"), (forged, "does not open")] {
        let run = api.ended(&id).await;
        assert_eq!(run["status"], "set_aside");
        assert!(run["failure"].as_str().unwrap().contains(why), "{run}");
    }
    assert_eq!(site.count("audit_events WHERE action = 'tool.decision'").await, 0);
    drop((worker, stack));
}

#[tokio::test]
async fn a_cancelled_run_gets_no_result_from_the_worker_that_had_it() {
    let hang = Box::new(|_: &_, _: &_, _| None);
    let World { api, site, stack } = World::start(&[], |plan| twist(plan, "risk", hang)).await;
    api.import(RULEBOOK, &table("C", 1)).await;
    let (path, key) = ("/v1/cases/C0/collaboration-runs", "to-be-cancelled");
    let request = api.request("POST", path).header("idempotency-key", key);
    let waiting = crate::world::Reply::to(request.header("x-request-timeout-ms", "4000"));
    let cancel = async {
        eventually("it runs", async || !api.items("/v1/runs?status=running").await.is_empty())
            .await;
        let id = api.items("/v1/runs").await[0]["run_id"].as_str().unwrap().to_owned();
        api.post(&format!("/v1/runs/{id}/cancellations"), json!({})).await.expect(200);
        id
    };
    let (reply, id) = tokio::join!(waiting, cancel);
    reply.expect(503);
    assert_eq!(api.ended(&id).await["status"], "cancelled");
    assert_eq!(api.post_as(key, path, json!({})).await.expect(409)["code"], "RUN_CANCELLED");
    assert_eq!(each(&api.items("/v1/switches").await.into(), "name"), json!([id]));
    assert_eq!(site.count("queue WHERE triage <> ''").await, 0);
    drop(stack);
}
