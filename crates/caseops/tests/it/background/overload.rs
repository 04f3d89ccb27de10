//! More callers than there is room for.

use std::time::Duration;

use caseops_agent_kit::{Agent, Observations, Planner, Report, Step, Stop, Task, async_trait};
use futures::future::join_all;
use serde_json::json;

use super::table;
use crate::world::{RULEBOOK, World};

/// Takes a second over each step.
struct Slow(Agent);

#[async_trait]
impl Planner for Slow {
    type Answer = Report;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.0.planner.plan(task, seen).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_gets_whole_results_or_refusals_and_leaves_room_for_another_tenant() {
    let World { api, .. } = &World::start(&["--capacity", "4"], |plan| {
        let risk = plan.roster.last_mut().unwrap();
        *risk = Agent::new(risk.profile.clone(), Slow(risk.clone()));
    })
    .await;
    let other = json!({ "user": "other", "roles": ["handler"], "tenant": "other" });
    let other =
        api.with_key(api.post("/v1/keys", other).await.expect(201)["api_key"].as_str().unwrap());
    for tenant in [api, &other] {
        tenant.import(RULEBOOK, &table("C", 1)).await;
    }
    let path = "/v1/cases/C0/collaboration-runs";
    let latecomer = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        other.post(path, json!({})).await
    };
    let (flood, latecomer) =
        tokio::join!(join_all((0..40).map(|_| api.post(path, json!({})))), latecomer);
    assert_eq!(latecomer.expect(201)["result"]["outcome"], "COMPLETE");
    let (served, refused): (Vec<_>, Vec<_>) =
        flood.into_iter().partition(|reply| reply.status == 201);
    assert!((3..=6).contains(&served.len()), "{} were served", served.len());
    assert!(served.iter().all(|reply| reply.body["result"]["outcome"] == "COMPLETE"));
    for reply in refused {
        assert!(reply.headers.contains_key("retry-after"));
        assert_eq!(reply.expect(503)["code"], "OVERLOADED");
    }
}
