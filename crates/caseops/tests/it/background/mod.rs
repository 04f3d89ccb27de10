//! Work that nobody waits for, and what must hold when processes die or are many.

mod batches;
mod broker;
mod crashes;
mod overload;
mod replicas;
mod runs;

use serde_json::{Value, json};

use crate::world::Api;

const HEADER: &str = "case_id,amount,tenure_days,documents\n";

/// Cases `{prefix}0`, `{prefix}1` and so on, whose verdicts are those of `action` in turn.
fn table(prefix: &str, cases: usize) -> String {
    let shapes = ["5,400,LOSS;ID;REPORT", "5,400,LOSS", "128000,12,LOSS;ID;REPORT"];
    let rows = shapes.iter().cycle().take(cases).enumerate();
    rows.fold(HEADER.into(), |table, (number, shape)| {
        table + &format!("{prefix}{number},{shape}\n")
    })
}

/// What must be recommended for a case of `table`.
fn action(case: &Value) -> &'static str {
    let number = case.as_str().unwrap().rsplit(|c: char| !c.is_ascii_digit()).next().unwrap();
    ["continue_read_only_review", "request_missing_evidence", "route_to_human_reviewer"]
        [number.parse::<usize>().unwrap() % 3]
}

/// Queues a run of a kind such as `system-runs`, and gives its id.
async fn queue(api: &Api, case: &str, kind: &str, body: Value) -> String {
    let key = uuid::Uuid::new_v4().to_string();
    let line = api.queue_as(&key, &format!("/v1/cases/{case}/{kind}"), body).await.expect(202);
    line["run_id"].as_str().unwrap().into()
}

/// Starts a batch, and gives its path.
async fn batch(api: &Api, request: Value) -> String {
    let batch = api.post("/v1/batches", request).await.expect(201);
    format!("/v1/batches/{}", batch["batch_id"].as_str().unwrap())
}

/// Waits for a batch, and checks that it has this many runs, each with the right verdict.
async fn assert_triaged(api: &Api, batch: &str, cases: usize) {
    let (name, state) = api.events(batch).await.pop().unwrap();
    assert_eq!(json!([name, state["total"]]), json!(["done", cases]));
    let lines = api.items(&format!("{batch}/runs?limit=1000")).await;
    assert_eq!(lines.len(), cases);
    for line in lines {
        assert_ne!(line["status"], "failed", "{line}");
        assert_eq!(line["triage"]["recommended_action"], action(&line["case_id"]), "{line}");
    }
}
