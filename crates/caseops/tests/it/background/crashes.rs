//! SIGKILL at seeded moments, while tables are imported and batches run.

use std::time::Duration;

use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use super::{assert_triaged, table};
use crate::world::{Api, RULEBOOK, Site, eventually};

const KILLS: usize = 50;
const ROWS: usize = 120;
const BATCH: usize = 3;

/// What the server has said that it stored.
#[derive(Default)]
struct Acknowledged {
    tables: Vec<String>,
    batches: Vec<String>,
}

/// `None` once the server is gone.
async fn post(api: &Api, path: &str, body: String) -> Option<Value> {
    let request =
        api.request("POST", path).header("idempotency-key", uuid::Uuid::new_v4().to_string());
    let response = request.body(body).send().await.ok()?;
    assert_eq!(response.status(), 201, "{path}");
    response.json().await.ok()
}

async fn load(api: &Api, round: usize, said: &mut Acknowledged) -> Option<()> {
    for number in 0..100 {
        let prefix = format!("R{round}.{number}-");
        post(api, "/v1/imports/cases?file_name=a.csv&rulebook=motor", table(&prefix, ROWS)).await?;
        said.tables.push(prefix.clone());
        if number == 0 {
            let cases = Vec::from_iter((0..BATCH).map(|case| format!("{prefix}{case}")));
            let batch = post(api, "/v1/batches", json!({ "case_ids": cases }).to_string()).await?;
            said.batches.push(format!("/v1/batches/{}", batch["batch_id"].as_str().unwrap()));
        }
    }
    Some(())
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_kills_lose_no_acknowledged_write_and_leave_no_run_stuck() {
    let site = Site::new().await;
    site.cli(&["import", "rulebook", &site.file("motor.toml", RULEBOOK)]).ok();
    let key = site
        .cli(&["key", "create", "--user", "ann", "--role", "handler", "--format", "json"])
        .json();
    let key = key["api_key"].as_str().unwrap();
    let (mut random, mut said) =
        (TestRng::from_seed(RngAlgorithm::ChaCha, &[9; 32]), Acknowledged::default());
    for round in 0..KILLS {
        let server = site.serve(&[]);
        let (api, life) = (server.api(key), Duration::from_millis(random.random_range(0..700)));
        let kill = async move {
            tokio::time::sleep(life).await;
            drop(server);
        };
        tokio::join!(load(&api, round, &mut said), kill);
    }

    let server = site.serve(&[]);
    let api = server.api(key);
    assert!(!said.batches.is_empty(), "every kill came before the first batch");
    for batch in &said.batches {
        assert_triaged(&api, batch, BATCH).await;
    }
    for prefix in &said.tables {
        assert_eq!(site.count(&format!("cases WHERE case_id LIKE '{prefix}%'")).await, ROWS);
    }
    assert_eq!(site.count("cases").await % ROWS, 0, "a table was imported in part");
    let open = "runs WHERE status IN ('queued', 'running', 'set_aside')";
    eventually("no run is stuck", async || site.count(open).await == 0).await;
    assert_eq!(
        site.count("audit_events WHERE action = 'system.run'").await,
        site.count("runs WHERE kind = 'system'").await
    );
    site.cli(&["audit", "verify"]).ok();
}
