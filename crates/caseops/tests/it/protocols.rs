//! MCP and A2A as their clients meet them, with envelopes signed by the deployment's own keys.

use caseops_agent_kit::{Task, ToolCall, ToolClient};
use caseops_authority::{Class, Digest, Envelope, Grant, Handover, Workload};
use caseops_claims::{
    CaseId,
    tools::{CASE_READ, GET_CASE_SNAPSHOT, POLICY_READ},
};
use caseops_supervisor::{Issuer, Principal};
use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::world::{DEMO_KEY, Reply, Site, World, each, http, mcp};

const SNAPSHOT: &str = "caseops_get_case_snapshot";
const COVERAGE: Workload = Workload::fixed("coverage");

fn c102() -> Value {
    json!({ "case_id": "C-102" })
}

/// A run's root link with a budget of `calls`, as the API would issue it.
fn root(world: &World, calls: u32) -> Envelope {
    let issuer = Issuer(world.site.plan(&[]).keys().unwrap().signing(Workload::AUTHORITY).unwrap());
    let who = Principal {
        tenant: "tenant-demo".parse().unwrap(),
        user: "test".parse().unwrap(),
        credential: "test".into(),
    };
    let grant = who.grant(
        &CaseId::fixed("C-102"),
        [CASE_READ, POLICY_READ],
        Utc::now() + TimeDelta::minutes(2),
    );
    issuer
        .issue(Uuid::now_v7(), Workload::SUPERVISOR, Grant { calls, depth: 2, ..grant }, None)
        .unwrap()
}

/// A task for the coverage investigator: its envelope, and its A2A request.
fn delegate(world: &World, root: &Envelope) -> (Envelope, Value) {
    let task = Task {
        schema_version: Task::SCHEMA.into(),
        task_id: Uuid::new_v4(),
        parent_run_id: root.last().run,
        case_id: "C-102".into(),
        specialist_id: COVERAGE,
        goal: "Find the rulebook.".into(),
        acceptance_criteria: vec![],
        allowed_evidence_kinds: vec![],
        required_scopes: vec![],
        deadline_at: root.last().grant.deadline,
    };
    let text = serde_json::to_string(&task).unwrap();
    let (grant, payload) = (root.last().grant.child(), Some(Digest::of(&text)));
    let handover = Handover {
        to: COVERAGE,
        grant,
        task: Some(task.task_id),
        payload,
        nonce: Uuid::new_v4(),
        now: Utc::now(),
    };
    let key = world.site.plan(&[]).keys().unwrap().signing(Workload::SUPERVISOR).unwrap();
    let message = json!({ "message": { "messageId": "m", "role": "ROLE_USER", "parts": [{ "text": text }] } });
    (root.delegate(&key.get(), handover).unwrap(), message)
}

/// The coverage investigator's envelope for one snapshot of C-102.
fn one_call(world: &World, task: &Envelope) -> String {
    let key = world.site.plan(&[]).keys().unwrap().signing(COVERAGE).unwrap();
    let client = ToolClient::new(http(), world.stack.addresses.tools.parse().unwrap(), key);
    client.sign(task, &ToolCall::new(&GET_CASE_SNAPSHOT, c102())).unwrap().token().into()
}

async fn a2a(
    world: &World,
    envelope: &Envelope,
    version: &str,
    path: &str,
    body: Option<&Value>,
) -> Reply {
    let url = format!("{}/a2a/{path}", world.stack.addresses.agents[&COVERAGE]);
    let request = body.map_or_else(|| http().get(&url), |body| http().post(&url).json(body));
    Reply::to(request.bearer_auth(envelope.token()).header("a2a-version", version)).await
}

#[tokio::test]
async fn a_call_envelope_works_once_for_its_own_call_and_shares_its_parents_budget() {
    let world = &World::demo().await;
    let root = root(world, 3);
    let (task, sibling) = (delegate(world, &root).0, delegate(world, &root).0);
    assert_eq!(
        world.mcp(task.token(), SNAPSHOT, c102()).await.expect(401)["reason_codes"],
        json!(["ENVELOPE_WRONG_AUDIENCE"])
    );
    assert_eq!(world.site.count("audit_events WHERE security_event = 'wrong_audience'").await, 1);

    let token = one_call(world, &task);
    assert_eq!(
        world.mcp(&token, "caseops_get_policy_requirements", c102()).await.denied(),
        json!(["TOOL_PAYLOAD_MISMATCH"])
    );
    let replies = join_all((0..6).map(|_| world.mcp(&token, SNAPSHOT, c102()))).await;
    let (ran, replayed): (Vec<_>, Vec<_>) =
        replies.into_iter().partition(|reply| reply.body["result"]["isError"] == false);
    assert_eq!(ran.len(), 1);
    replayed
        .into_iter()
        .for_each(|reply| assert_eq!(reply.denied(), json!(["TOOL_TOKEN_REPLAYED"])));

    // The replays cost nothing, so two of the run's three calls are left, for either task.
    world.mcp(&one_call(world, &sibling), SNAPSHOT, c102()).await.allowed();
    world.mcp(&one_call(world, &sibling), SNAPSHOT, c102()).await.allowed();
    assert_eq!(
        world.mcp(&one_call(world, &task), SNAPSHOT, c102()).await.denied(),
        json!(["TOOL_BUDGET_EXHAUSTED"])
    );
    assert_eq!(world.site.count("audit_events WHERE action = 'tool.outcome'").await, 3);
}

#[tokio::test]
async fn a_task_that_has_ended_can_call_nothing() {
    let world = &World::demo().await;
    let task = delegate(world, &root(world, 10)).0;
    let key = caseops_store::RunKey {
        tenant: task.last().grant.tenant.clone(),
        kind: "test",
        idempotency_key: "ended".into(),
        case: None,
        request: task.id(),
    };
    let ended = caseops_store::Records {
        ended: vec![(task.id(), task.last().grant.deadline)],
        ..Default::default()
    };
    world
        .stack
        .store
        .as_ref()
        .unwrap()
        .save_progress(&caseops_store::Lease::first(key, Utc::now()), ended)
        .await
        .unwrap();
    assert_eq!(
        world.mcp(&one_call(world, &task), SNAPSHOT, c102()).await.denied(),
        json!(["TOOL_TASK_ENDED"])
    );

    // The Supervisor ends a run's three tasks and its root in the same way.
    world.api.run("C-102", "collaboration-runs", json!({})).await;
    assert_eq!(world.site.count("link_usage WHERE ended > 0").await, 1 + 4);
}

#[tokio::test]
async fn a_clients_token_is_bound_to_its_case_tools_clearance_and_budget() {
    let world = &World::demo().await;
    let tools = [SNAPSHOT, "caseops_list_risk_signals", "caseops_resolve_document_alias"];
    let token = &world.api.token("C-102", json!({ "tools": tools, "max_calls": 2 })).await;
    let listed =
        mcp(&world.stack.addresses.tools, token, "tools/list", json!({})).await.expect(200);
    assert_eq!(each(&listed["result"]["tools"], "name"), json!([tools[0], tools[2]]));
    for (tool, arguments, reasons) in [
        (SNAPSHOT, json!({ "case_id": "C-999" }), json!(["TOOL_RESOURCE_MISMATCH"])),
        (SNAPSHOT, json!({ "case_id": "C-102", "tenant_id": "x" }), json!(["INVALID_ARGUMENTS"])),
        (tools[1], c102(), json!(["TOOL_CLEARANCE_EXCEEDED"])),
        (
            tools[2],
            json!({ "case_id": "C-102", "document_id": "DOC-C999-001" }),
            json!(["TOOL_RESOURCE_MISMATCH"]),
        ),
        (
            "caseops_get_policy_requirements",
            c102(),
            json!(["TOOL_NOT_ALLOWLISTED", "TOOL_SCOPE_INTERSECTION_MISSING"]),
        ),
    ] {
        assert_eq!(world.mcp(token, tool, arguments).await.denied(), reasons);
    }
    for _ in 0..2 {
        assert_eq!(
            world.mcp(token, SNAPSHOT, c102()).await.allowed()["evidence_ref"],
            "case://C-102@7"
        );
    }
    assert_eq!(world.mcp(token, SNAPSHOT, c102()).await.denied(), json!(["TOOL_BUDGET_EXHAUSTED"]));
    assert_eq!(
        world
            .site
            .count(
                "audit_events WHERE action = 'tool.outcome' AND entry LIKE '%OUTPUT_POLICY_ALLOW%'"
            )
            .await,
        2
    );
    assert_eq!(
        world
            .site
            .count(&format!("runs WHERE result LIKE '%{}%'", &token[token.len() - 40..]))
            .await,
        0
    );

    let cleared = world
        .api
        .token("C-102", json!({ "tools": [tools[1]], "clearance": Class::Restricted }))
        .await;
    assert_eq!(
        world.mcp(&cleared, tools[1], c102()).await.allowed()["signals"][0]["signal_value"],
        json!({ "number": "128000" })
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_outlives_a_restart_of_the_tool_server_and_its_manifests_still_match() {
    let site = Site::new().await;
    let first = site.serve(&["--demo"]);
    let token =
        first.api(DEMO_KEY).token("C-102", json!({ "tools": [SNAPSHOT], "max_calls": 2 })).await;
    let call = async |server: &crate::world::Server| {
        let params = json!({ "name": SNAPSHOT, "arguments": c102() });
        mcp(server.addresses["tools"].as_str().unwrap(), &token, "tools/call", params).await
    };
    call(&first).await.allowed();
    drop(first);
    let second = site.serve(&["--role", "tools"]);
    call(&second).await.allowed();
    assert_eq!(call(&second).await.denied(), json!(["TOOL_BUDGET_EXHAUSTED"]));
    let digests = site.sql("SELECT entry FROM audit_events WHERE action = 'tool.decision'").await;
    let digest = |entry: &String| {
        serde_json::from_str::<Value>(entry).unwrap()["manifest_digest"].to_string()
    };
    assert_eq!(digests.iter().map(digest).collect::<std::collections::BTreeSet<_>>().len(), 1);
}

#[tokio::test]
async fn behind_a_proxy_every_published_address_is_the_public_one() {
    let public = "api=https://api.example.test,tools=https://mcp.example.test,coverage=https://coverage.example.test/x";
    let world =
        &World::start(&["--public-url", public], |plan| plan.mode = caseops_store::Mode::Demo)
            .await;
    let (tools, agent) = (&world.stack.addresses.tools, &world.stack.addresses.agents[&COVERAGE]);
    let get = async |url: String, host| Reply::to(http().get(url).header("host", host)).await;

    let challenge = mcp(tools, "none", "tools/list", json!({})).await;
    let metadata_url = "https://mcp.example.test/.well-known/oauth-protected-resource/mcp";
    assert_eq!(
        challenge.headers["www-authenticate"],
        format!("Bearer resource_metadata=\"{metadata_url}\"")
    );
    let metadata =
        get(format!("{tools}/.well-known/oauth-protected-resource/mcp"), "mcp.example.test")
            .await
            .expect(200);
    assert_eq!(
        json!([metadata["resource"], metadata["authorization_servers"]]),
        json!(["https://mcp.example.test/mcp", ["https://api.example.test"]])
    );
    let card = get(format!("{agent}/.well-known/agent-card.json"), "coverage.example.test")
        .await
        .expect(200);
    assert_eq!(card["supportedInterfaces"][0]["url"], "https://coverage.example.test/x/a2a/rest");
    get(format!("{tools}/health/live"), "rebound.example.test").await.expect(403);
    let issued = world
        .api
        .post("/v1/tokens", json!({ "case_id": "C-102", "tools": [SNAPSHOT] }))
        .await
        .expect(201);
    assert_eq!(issued["mcp_url"], metadata["resource"]);
    world.mcp(issued["token"].as_str().unwrap(), SNAPSHOT, c102()).await.allowed();
}

#[tokio::test]
async fn a_repeated_message_is_the_same_task_and_tasks_are_cut_to_their_caller() {
    let world = &World::demo().await;
    let root = root(world, 10);
    let ((envelope, message), (stranger, other_message)) =
        (delegate(world, &root), delegate(world, &root));
    let send = async |envelope, message| {
        a2a(world, envelope, "1.0", "rest/message:send", Some(message)).await
    };
    send(&envelope, &other_message).await.expect(403);
    send(&root, &message).await.expect(401);

    let task = send(&envelope, &message).await.expect(200)["task"].clone();
    assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
    let rpc = |method, params: &Value| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let again = a2a(world, &envelope, "1.0", "jsonrpc", Some(&rpc("SendMessage", &message)))
        .await
        .expect(200);
    assert_eq!(again["result"]["task"], task);
    assert_eq!(world.site.count("audit_events WHERE action = 'tool.decision'").await, 2);

    let (id, context) = (task["id"].as_str().unwrap(), task["contextId"].as_str().unwrap());
    for (caller, read, listed, cancel) in [(&envelope, 200, 1, -32002), (&stranger, 404, 0, -32001)]
    {
        a2a(world, caller, "1.0", &format!("rest/tasks/{id}"), None).await.expect(read);
        let list =
            a2a(world, caller, "1.0", &format!("rest/tasks?contextId={context}&pageSize=5"), None)
                .await;
        assert_eq!(list.expect(200)["totalSize"], listed);
        let cancelled =
            a2a(world, caller, "1.0", "jsonrpc", Some(&rpc("CancelTask", &json!({ "id": id }))))
                .await;
        assert_eq!(cancelled.expect(200)["error"]["code"], cancel);
    }

    let old = rpc(
        "message/send",
        &json!({ "message": { "kind": "message", "role": "user", "parts": [] } }),
    );
    assert_eq!(
        a2a(world, &envelope, "0.3", "jsonrpc", Some(&old)).await.expect(200)["error"]["code"],
        -32009
    );
    let refused =
        a2a(world, &envelope, "0.3", "rest/message:send", Some(&old["params"])).await.expect(400);
    assert_eq!(refused["error"]["details"][0]["reason"], "VERSION_NOT_SUPPORTED");
}

#[tokio::test]
async fn an_agent_whose_card_is_signed_by_another_key_is_sent_no_task() {
    let elsewhere = World::demo().await;
    let impostor = format!("risk={}", elsewhere.stack.addresses.agents[&Workload::fixed("risk")]);
    let World { api, .. } =
        &World::start(&["--peer-url", &impostor], |plan| plan.mode = caseops_store::Mode::Demo)
            .await;
    let run = api.run("C-102", "collaboration-runs", json!({})).await;
    assert_eq!(run["tasks"][2]["error"]["message"], "its card is not signed by its pinned key");
    assert_eq!(api.get("/health/ready").await.expect(200)["status"], "degraded");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_reaches_the_audit_from_a_header_or_from_meta() {
    let site = Site::new().await;
    let server = site.serve(&["--demo"]);
    let (api, tools) = (server.api(DEMO_KEY), server.addresses["tools"].as_str().unwrap());
    let parent = |digit: &str| format!("00-{}-00f067aa0ba902b7-01", digit.repeat(32));
    let decisions = async |digit: &str| {
        site.count(&format!(
            "audit_events WHERE action = 'tool.decision' AND entry LIKE '%{}%'",
            digit.repeat(32)
        ))
        .await
    };

    let request = api
        .request("POST", "/v1/cases/C-102/collaboration-runs")
        .header("idempotency-key", "one-trace");
    assert_eq!(
        Reply::to(request.header("traceparent", parent("a"))).await.headers["x-trace-id"],
        "a".repeat(32)
    );
    let token = api.token("C-102", json!({ "tools": [SNAPSHOT] })).await;
    let params =
        json!({ "name": SNAPSHOT, "arguments": c102(), "_meta": { "traceparent": parent("b") } });
    mcp(tools, &token, "tools/call", params).await.allowed();
    // An earlier revision's client, whose headers need not agree with its body.
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": SNAPSHOT, "arguments": c102() } });
    let request =
        http().post(format!("{tools}/mcp")).bearer_auth(&token).header("traceparent", parent("c"));
    let request = request
        .header("accept", "application/json, text/event-stream")
        .header("mcp-method", "tools/list");
    Reply::to(request.header("mcp-protocol-version", "2025-11-25").json(&call)).await.allowed();
    assert_eq!([decisions("a").await, decisions("b").await, decisions("c").await], [6, 1, 1]);
}
