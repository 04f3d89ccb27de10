//! Many cases at once, through the API and the command.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    process::Stdio,
};

use caseops::stack::Stack;
use serde_json::{Value, json};

use super::{HEADER, action, assert_triaged, batch, queue, table};
use crate::world::{RULEBOOK, Site, World, eventually};

#[tokio::test]
async fn a_batch_takes_all_of_its_cases_or_none_and_is_its_tenants_alone() {
    let World { api, site, stack: _stack } = World::with_cases(&table("C", 9)).await;
    for (request, status) in [
        (json!({}), 422),
        (json!({ "all": true, "case_ids": ["C1"] }), 422),
        (json!({ "case_ids": ["C1", "C99"] }), 409),
    ] {
        api.post("/v1/batches", request).await.expect(status);
    }
    assert_eq!(site.count("runs WHERE kind = 'system'").await, 0);
    let some = batch(&api, json!({ "case_ids": ["C2", "C1", "C2"] })).await;
    assert_triaged(&api, &some, 2).await;
    assert_triaged(&api, &batch(&api, json!({ "all": true })).await, 9).await;
    assert_eq!(api.items("/v1/batches").await.len(), 2);

    let viewer = api.user("viewer", &["viewer"]).await;
    assert_eq!(
        viewer.items(&format!("{some}/runs")).await[1]["triage"]["review_reasons"],
        json!(null)
    );
    let stranger = json!({ "user": "stranger", "roles": ["handler"], "tenant": "other" });
    let stranger =
        api.with_key(api.post("/v1/keys", stranger).await.expect(201)["api_key"].as_str().unwrap());
    for path in ["", "/runs", "/events"] {
        stranger.get(&format!("{some}{path}")).await.expect(404);
    }
    stranger.post(&format!("{some}/cancellations"), json!({})).await.expect(404);
}

#[tokio::test]
async fn a_batch_that_goes_on_takes_in_what_has_changed_and_a_cancelled_one_stays_undone() {
    let World { api, site, stack: _stack } = World::start(&[], |plan| plan.works = false).await;
    api.import(RULEBOOK, &format!("{HEADER}C0,5,400,LOSS\nC1,5,400,LOSS")).await;
    let cancelled = batch(&api, json!({ "all": true })).await;
    let state = api.post(&format!("{cancelled}/cancellations"), json!({})).await.expect(200);
    assert_eq!(state["statuses"], json!({ "cancelled": 2 }));

    let first = batch(&api, json!({ "all": true, "resume": true })).await;
    api.upload("/v1/imports/cases?file_name=a.csv&rulebook=motor", table("C", 3)).await.expect(201);
    assert_eq!(batch(&api, json!({ "all": true, "resume": true })).await, first);
    let _worker = Stack::start(site.plan(&[])).await.unwrap();
    assert_triaged(&api, &first, 3).await;
    assert_eq!(site.count("audit_events WHERE action = 'system.run'").await, 3);
    assert_ne!(batch(&api, json!({ "all": true, "resume": true })).await, first);
}

#[tokio::test]
async fn a_batch_whose_answer_was_never_stored_is_not_queued_twice() {
    let World { api, site, .. } = &World::with_cases(&table("C", 3)).await;
    let send = || api.post_as("one-batch", "/v1/batches", json!({ "all": true }));
    let first = send().await.expect(201);
    // As if its process had died between the two commits.
    site.sql("UPDATE runs SET result = '', status = 'abandoned' WHERE kind = 'POST /v1/batches'")
        .await;
    assert_eq!(send().await.expect(201)["batch_id"], first["batch_id"]);
    assert_eq!(site.count("runs WHERE kind = 'system'").await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_tenants_batch_does_not_keep_another_tenant_waiting() {
    let World { api, site, stack: _stack } = World::with_cases(&table("C", 2000)).await;
    let other = json!({ "user": "other", "roles": ["handler"], "tenant": "other" });
    let other =
        api.with_key(api.post("/v1/keys", other).await.expect(201)["api_key"].as_str().unwrap());
    other.import(RULEBOOK, &table("C", 1)).await;
    batch(&api, json!({ "all": true })).await;
    let done = async || site.count("audit_events WHERE action = 'system.run'").await;
    eventually("the batch has begun", async || done().await > 0).await;

    let before = done().await;
    let run = other.ended(&queue(&other, "C0", "collaboration-runs", json!({})).await).await;
    assert_eq!(run["result"]["outcome"], "COMPLETE");
    // What was with the broker, and what a second's polling adds.
    assert!(done().await - before < 400);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_goes_on_after_a_kill_and_investigates_each_case_once() {
    let site = Site::new().await;
    site.cli(&["import", "rulebook", &site.file("motor.toml", RULEBOOK)]).ok();
    site.cli(&["import", "cases", &site.file("a.csv", table("C", 150)), "--rulebook", "motor"])
        .ok();
    let all = ["investigate", "--all", "--format", "jsonl"];
    let mut first = site.command(&all).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(first.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    first.kill().unwrap();
    first.wait().unwrap();

    let second = site.cli(&all);
    assert!(second.err.contains("going on with batch"), "{second:?}");
    let lines: Vec<Value> = second.ok().lines().map(|line| line.parse().unwrap()).collect();
    let cases: BTreeSet<_> = lines.iter().map(|line| line["case_id"].to_string()).collect();
    assert_eq!((lines.len(), cases.len()), (150, 150));
    assert!(lines.iter().all(|line| line["recommended_action"] == action(&line["case_id"])));
    assert_eq!(site.count("audit_events WHERE action = 'system.run'").await, 150);
}
