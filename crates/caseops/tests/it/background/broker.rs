//! Against a real NATS server, which `CASEOPS_TEST_NATS` says is on the path.

use std::{
    collections::BTreeSet,
    path::Path,
    process::{Child, Command, Stdio},
};

use async_nats::jetstream::{self, stream::DiscardPolicy};
use serde_json::{Value, json};

use super::{assert_triaged, batch, table};
use crate::world::{RULEBOOK, World, eventually};

struct Nats(Child);

impl Nats {
    fn start(port: u16, folder: &Path) -> Self {
        let mut command = Command::new("nats-server");
        command.args([
            "--jetstream",
            "--addr",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--store_dir",
        ]);
        Self(command.arg(folder).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_and_events_wait_for_the_broker_and_outlive_the_loss_of_its_data() {
    if std::env::var_os("CASEOPS_TEST_NATS").is_none() {
        return;
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("nats://127.0.0.1:{port}");
    let World { api, site, .. } = &World::start(&["--nats-url", &url], |_| {}).await;
    api.import(RULEBOOK, &table("C", 6)).await;
    let backlog = async |what: &str| api.get("/v1/backlog").await.expect(200)[what].clone();

    api.run("C0", "collaboration-runs", json!({})).await;
    let first = batch(api, json!({ "all": true })).await;
    assert_eq!(api.get("/health/ready").await.expect(200)["status"], "degraded");
    assert_eq!(
        json!([backlog("queued_runs").await, backlog("waiting_events").await]),
        json!([6, 5])
    );
    let waiting = site.sql("SELECT event_id FROM outbox_events").await;

    let nats = Nats::start(port, &site.path().join("first"));
    assert_triaged(api, &first, 6).await;
    eventually("the outbox is empty", async || site.count("outbox_events").await == 0).await;
    let context = jetstream::new(async_nats::connect(&url).await.unwrap());
    let stream = context.get_stream("CASEOPS_EVENTS").await.unwrap();
    let (stored, mut ids) = (stream.cached_info().state.messages, BTreeSet::new());
    for number in 1..=stored {
        let event: Value =
            serde_json::from_slice(&stream.get_raw_message(number).await.unwrap().payload).unwrap();
        assert_eq!(json!([event["specversion"], event["tenantid"]]), json!(["1.0", "default"]));
        ids.insert(event["id"].as_str().unwrap().to_owned());
    }
    // Five for a collaboration run, and eight for a system run with its steps.
    assert_eq!((stored, ids.len()), (5 + 6 * 8, 5 + 6 * 8));
    assert!(waiting.iter().all(|id| ids.contains(id)));

    let full = jetstream::stream::Config {
        max_messages: stored as i64,
        discard: DiscardPolicy::New,
        ..stream.cached_info().config.clone()
    };
    context.update_stream(full).await.unwrap();
    api.run("C0", "investigations", json!({})).await;
    eventually("the event is set aside", async || backlog("set_aside_events").await == 1).await;

    drop(nats);
    let _empty = Nats::start(port, &site.path().join("second"));
    assert_triaged(api, &batch(api, json!({ "all": true })).await, 6).await;
    assert_eq!(api.post("/v1/backlog/retries", json!({})).await.expect(200)["events"], 1);
    eventually("the outbox is empty again", async || site.count("outbox_events").await == 0).await;
}
