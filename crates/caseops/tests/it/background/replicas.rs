//! Two processes of a role over one database.

use caseops_authority::{Digest, Workload};
use caseops_claims::tools::{CASE_READ, GET_CASE_SNAPSHOT};
use caseops_store::{Opening, Records, RunKey};
use caseops_supervisor::{Issuer, Principal};
use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use serde_json::json;
use sqlx::{AnyConnection, Connection, Executor, Row};
use uuid::Uuid;

use super::table;
use crate::world::{World, mcp};

#[tokio::test(flavor = "multi_thread")]
async fn an_envelope_or_a_budget_spent_at_one_tool_server_is_refused_at_the_other() {
    let world = World::with_cases(&table("C", 1)).await;
    let second = world.site.serve(&["--role", "tools"]);
    let servers =
        [world.stack.addresses.tools.as_str(), second.addresses["tools"].as_str().unwrap()];
    let arguments = json!({ "case_id": "C0" });
    let call = async |at: usize, token: &str| {
        let params = json!({ "name": GET_CASE_SNAPSHOT, "arguments": arguments });
        mcp(servers[at % 2], token, "tools/call", params).await
    };

    let key = world.site.plan(&[]).keys().unwrap().signing(Workload::AUTHORITY).unwrap();
    let supervisor = world.site.plan(&[]).keys().unwrap().signing(Workload::SUPERVISOR).unwrap();
    let who = Principal {
        tenant: "default".parse().unwrap(),
        user: "ann".parse().unwrap(),
        credential: "test".into(),
    };
    let mut grant =
        who.grant(&"C0".parse().unwrap(), [CASE_READ], Utc::now() + TimeDelta::minutes(1));
    (grant.calls, grant.depth) = (100, 1);
    let root = Issuer(key).issue(Uuid::now_v7(), Workload::SUPERVISOR, grant, None).unwrap();
    let tools = caseops_agent_kit::ToolClient::new(
        crate::world::http(),
        servers[0].parse().unwrap(),
        supervisor,
    );
    let once = || {
        tools
            .sign(&root, &caseops_agent_kit::ToolCall::new(&GET_CASE_SNAPSHOT, arguments.clone()))
            .unwrap()
    };
    for first in 0..2 {
        let envelope = once();
        call(first, envelope.token()).await.allowed();
        assert_eq!(
            call(first + 1, envelope.token()).await.denied(),
            json!(["TOOL_TOKEN_REPLAYED"])
        );
    }

    let budget =
        world.api.token("C0", json!({ "tools": [GET_CASE_SNAPSHOT], "max_calls": 5 })).await;
    for (token, allowed) in [(once().token(), 1), (&budget, 5)] {
        let raced = join_all((0..20).map(|at| call(at, token))).await;
        assert_eq!(
            raced.iter().filter(|reply| reply.body["result"]["isError"] == false).count(),
            allowed
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_holds_for_the_replicas_together() {
    let world = World::with_cases(&table("C", 1)).await;
    let key = world.api.user("ann", &["handler"]).await.key;
    let replicas = [(); 2].map(|()| world.site.serve(&["--role", "api", "--rate-limit", "6"]));
    let (apis, started) = (replicas.each_ref().map(|it| it.api(&key)), Utc::now().timestamp());
    let replies = join_all((0..60).map(|at| apis[at % 2].get("/v1/me"))).await;
    let seconds = (Utc::now().timestamp() - started + 1) as usize;
    let served = replies.iter().filter(|reply| reply.status == 200).count();
    assert!((6..=6 * seconds).contains(&served), "{served} in {seconds} s");
    assert!(replies.iter().all(|reply| [200, 429].contains(&reply.status)));
}

#[tokio::test]
async fn a_worker_that_lost_its_run_cannot_write_a_result() {
    let world = World::start(&[], |plan| plan.works = false).await;
    let store = world.stack.store.as_ref().unwrap();
    let key = RunKey {
        tenant: "default".parse().unwrap(),
        kind: "test",
        idempotency_key: "one".into(),
        case: None,
        request: Digest::of(""),
    };
    let open = async |until| {
        let lease = caseops_store::Lease::first(key.clone(), until);
        store.open_run(&lease, Records::default()).await.unwrap()
    };
    let Opening::Mine(slow) = open(Utc::now()).await else { panic!() };
    let Opening::Mine(heir) = open(Utc::now() + TimeDelta::minutes(1)).await else { panic!() };
    let finish = async |lease, result: &str| {
        store.finish_run(lease, "completed", result.into(), Records::default()).await.unwrap()
    };
    assert_eq!(
        [finish(&slow, "1").await, finish(&heir, "2").await, finish(&slow, "3").await],
        [false, true, false]
    );
    assert!(matches!(open(Utc::now()).await, Opening::Finished(result) if result == "2"));
}

#[tokio::test]
async fn on_postgres_a_query_that_forgets_its_tenant_sees_no_other() {
    let world = World::with_cases(&table("C", 3)).await;
    let Some(url) = world.site.service_url() else { return };
    let mut connection = AnyConnection::connect(&url).await.unwrap();
    for (naming, cases) in [
        ("SELECT 1", 0),
        ("SET caseops.tenant = 'default'", 3),
        ("SET caseops.tenant = 'other'", 0),
    ] {
        connection.execute(naming).await.unwrap();
        let seen = connection.fetch_one("SELECT COUNT(*) FROM cases").await.unwrap();
        assert_eq!(seen.get::<i64, _>(0), cases, "{naming}");
    }
    let foreign = connection.execute("INSERT INTO tombstones VALUES ('default', 'x', 0)").await;
    assert!(foreign.unwrap_err().to_string().contains("row-level security"));
    let open = "pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE relkind = 'r' AND attname = 'tenant_id' AND NOT relrowsecurity";
    assert_eq!(world.site.count(open).await, 0);
}
