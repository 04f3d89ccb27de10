//! The book's requests, and the conventions that all routes share.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::world::{OTHER_TENANT_KEY, Reply, World, each};

const AS_OF: &str = "2026-07-23T12:00:00+08:00";
const COLLABORATION: &str = "/v1/cases/C-102/collaboration-runs";

#[tokio::test]
async fn chapters_1_and_2_check_the_documents() {
    let World { api, .. } = &World::demo().await;
    let result = &api
        .run("C-102", "investigations", json!({ "notification_action": "draft" }))
        .await["result"];
    assert_eq!(result["decision"]["code"], "MISSING_REQUIRED_DOCUMENTS");
    assert_eq!(result["case_status"], "waiting_for_documents");
    assert_eq!(each(&result["missing_documents"], "code"), json!(["ACCIDENT_CERTIFICATE"]));
    assert_eq!(result["recommended_action"]["execution_policy"], "human_approval_required");
    assert_eq!(
        each(&result["evidence"], "ref"),
        json!(["case://C-102@7", "policy://motor-claim-standard@2026.1"])
    );

    let run = api.run("C-102", "agent-runs", json!({})).await;
    assert_eq!((&run["status"], &run["step_count"]), (&json!("completed"), &json!(4)));
    assert_eq!(run["result"]["outcome"], "DOCUMENTS_COMPLETE_AFTER_NORMALIZATION");
    assert_eq!(run["result"]["resolved_document_codes"], json!(["ACCIDENT_CERTIFICATE"]));
}

#[tokio::test]
async fn chapter_3_delegates_and_joins() {
    let World { api, site, .. } = &World::demo().await;
    let run = api.post_as("chapter-03", COLLABORATION, json!({})).await.expect(201);
    let (id, result) = (run["run_id"].as_str().unwrap(), &run["result"]);
    assert_eq!(result["outcome"], "COMPLETE_WITH_REVIEW_REQUIRED");
    assert_eq!(result["join"]["accepted_specialists"], json!(["coverage", "document", "risk"]));
    let evidence = json!([
        "alias-rule://道路交通事故认定书@2026.1",
        "case://C-102@7",
        "evidence://C-102/DOC-C102-003@1",
        "policy://motor-claim-standard@2026.1",
        "risk-rule://rapid-high-value-claim@2026.1",
        "risk-signal://C-102/claim-amount@1",
        "risk-signal://C-102/policy-tenure@1",
    ]);
    assert_eq!(result["evidence_refs"], evidence);
    assert_eq!(
        run["triage"]["summary"],
        "Amount 128,000 CNY is at least 100,000 and tenure 12 days is at most 30."
    );

    let replay = api.post_as("chapter-03", COLLABORATION, json!({})).await.expect(200);
    assert_eq!((&replay["replayed"], &replay["tasks"]), (&json!(true), &run["tasks"]));
    let decisions = api.items(&format!("/v1/runs/{id}/decisions")).await;
    assert_eq!(each(&json!(decisions), "effect"), json!(vec!["allow"; 6]));
    assert_eq!(
        site.count(&format!("delegated_tasks WHERE run_id = '{id}' AND body LIKE '%succeeded%'"))
            .await,
        3
    );
    assert_eq!(site.count(&format!("outbox_events WHERE aggregate_id = '{id}'")).await, 5);
    assert_eq!(
        site.count(
            "audit_events WHERE action = 'output.release' AND entry LIKE '%collaboration-runs%'"
        )
        .await,
        2
    );
    assert_eq!(site.count("audit_events WHERE entry LIKE '%C-102%'").await, 0);
}

#[tokio::test]
async fn chapter_4_builds_a_governed_pack_in_either_language() {
    let World { api, .. } = &World::demo().await;
    for question in [
        "C-102 的事故证明是否满足规则要求，为什么需要人工复核？",
        "Why does this claim need a review?",
    ] {
        let run = api
            .run("C-102", "context-investigations", json!({ "question": question, "as_of": AS_OF }))
            .await;
        let (pack, answer) = (&run["result"]["context_pack"], &run["result"]["answer"]);
        assert_eq!((&run["status"], &pack["retrieval_rounds"]), (&json!("complete"), &json!(1)));
        let trace = run["result"]["trace"].as_array().unwrap();
        let asked: Vec<_> =
            trace.iter().filter(|e| e["stage"] == "retrieve").map(|e| &e["channel"]).collect();
        assert_eq!(asked, ["structured", "full_text", "graph"]);
        let mut objects: Vec<String> =
            serde_json::from_value(each(&pack["evidence"], "object_id")).unwrap();
        objects.sort();
        let expected = [
            "ctx-alias-accident-certificate-2026.1",
            "ctx-case-C-102-v7",
            "ctx-document-DOC-C102-003-v1",
            "ctx-policy-motor-2026.1",
            "ctx-risk-claim-amount-v1",
            "ctx-risk-policy-tenure-v1",
            "ctx-risk-rule-rapid-high-value-2026.1",
        ];
        assert_eq!(objects, expected);
        let omissions = pack["omissions"].as_array().unwrap();
        assert!(
            omissions.contains(&json!("ctx-untrusted-email-v1:rejected_untrusted_instruction"))
        );
        assert!(omissions.contains(&json!("ctx-policy-motor-2025.4:rejected_temporal")));
        let values = [
            "2026.1",
            "satisfied:ACCIDENT_CERTIFICATE",
            "required=true; reasons=rapid-high-value-claim; unknown=",
        ];
        assert_eq!(each(&answer["claims"], "value"), json!(values));
    }
    let early =
        json!({ "question": "Was this claim complete then?", "as_of": "2026-07-01T00:00:00Z" });
    assert_eq!(
        api.run("C-102", "context-investigations", early).await["status"],
        "insufficient_evidence"
    );
}

#[tokio::test]
async fn chapter_7_cross_checks_and_gives_provenance() {
    let World { api, .. } = &World::demo().await;
    let run = api
        .run(
            "C-102",
            "system-runs",
            json!({ "as_of": AS_OF, "evidence_token_budget": 400, "max_rounds": 1 }),
        )
        .await;
    assert_eq!(run["result"]["outcome"], "SYSTEM_ACCEPTED_WITH_HUMAN_REVIEW");
    assert_eq!(each(&run["result"]["checks"], "status"), json!(vec!["passed"; 7]));
    assert_eq!(
        each(&run["steps"], "step_key"),
        json!(["context-evidence", "specialist-collaboration", "system-acceptance"])
    );

    let uri = run["context_graph_uri"].as_str().unwrap();
    let graph = api.get(uri).await.expect(200);
    let (nodes, edges) = (graph["nodes"].as_array().unwrap(), graph["edges"].as_array().unwrap());
    assert!(nodes.len() >= 20 && edges.len() >= 40, "{} nodes, {} edges", nodes.len(), edges.len());
    for claim in nodes.iter().filter(|node| node["node_type"] == "claim") {
        assert!(edges.iter().any(
            |e| e["relation_type"] == "SUPPORTED_BY" && e["from_node_key"] == claim["node_key"]
        ));
    }
    assert_eq!(
        api.with_key(OTHER_TENANT_KEY).get(uri).await.expect(404)["code"],
        "SYSTEM_RUN_NOT_FOUND"
    );
}

#[tokio::test]
async fn errors_are_problems_that_name_their_field() {
    let World { api, .. } = &World::demo().await;
    api.post(COLLABORATION, json!({ "goal": "目".repeat(495) })).await.expect(201);
    for (body, field) in [
        (json!({ "goal": "check the\0 documents" }), "goal"),
        (json!({ "goal": "x".repeat(501) }), "goal"),
        (json!({ "tenant": "other" }), "tenant"),
        (json!({ "join_policy": { "strategy": "first" } }), "join_policy.strategy"),
        (json!({ "join_policy": { "minimum_successes": 4 } }), "join_policy.minimum_successes"),
        (
            json!({ "join_policy": { "required_specialists": ["oracle"] } }),
            "join_policy.required_specialists",
        ),
    ] {
        let reply = api.post(COLLABORATION, body).await;
        assert_eq!(reply.headers["content-type"], "application/problem+json");
        let problem = reply.expect(422);
        assert_eq!(problem["type"], "https://caseops.dev/problems/request_validation_failed");
        assert!(problem["detail"].as_str().unwrap().starts_with(field), "{problem}");
    }

    let with = |header, value| {
        api.request("POST", COLLABORATION)
            .header("idempotency-key", "conventions")
            .header(header, value)
    };
    api.post_as("conventions", COLLABORATION, json!({ "goal": "another request" }))
        .await
        .expect(201);
    for (request, status, code) in [
        (api.request("POST", COLLABORATION), 422, "REQUEST_VALIDATION_FAILED"),
        (api.with_key("wrong").request("POST", COLLABORATION), 401, "AUTHENTICATION_FAILED"),
        (
            api.with_key(OTHER_TENANT_KEY)
                .request("POST", COLLABORATION)
                .header("idempotency-key", "conventions"),
            404,
            "CASE_NOT_FOUND",
        ),
        (with("x-request-id", "request-1"), 409, "IDEMPOTENCY_KEY_REUSED"),
        (with("host", "rebound.example.test"), 403, "FORBIDDEN"),
        (with("origin", "https://site.example.test"), 403, "FORBIDDEN"),
        (with("x-request-deadline", "2020-01-01T00:00:00Z"), 408, "REQUEST_DEADLINE_EXCEEDED"),
        (with("x-request-timeout-ms", "0"), 400, "INVALID_REQUEST_DEADLINE"),
        (with("accept", "*/*").body(vec![b' '; (1 << 20) + 1]), 413, "REQUEST_TOO_LARGE"),
    ] {
        assert_eq!(Reply::to(request).await.expect(status)["code"], code);
    }
}

#[tokio::test]
async fn one_key_sent_eight_times_at_once_is_one_run() {
    let World { api, site, .. } = &World::demo().await;
    let replies =
        join_all((0..8).map(|_| api.post_as("eight-times", COLLABORATION, json!({})))).await;
    let mut statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 201]);
    assert!(replies.iter().all(|reply| reply.body["result"] == replies[0].body["result"]));
    assert_eq!(site.count("audit_events WHERE action = 'tool.decision'").await, 6);
}

#[tokio::test]
async fn the_health_routes_and_the_openapi_document_need_no_key() {
    let api = &World::demo().await;
    let api = api.api.with_key("");
    let ready = api.get("/health/ready").await.expect(200);
    assert_eq!(
        (&ready["status"], each(&ready["checks"], "name")),
        (&json!("ok"), json!(["database", "mcp", "a2a"]))
    );
    assert_eq!(
        api.get("/health/startup").await.expect(200)["checks"][0]["name"],
        "database_schema"
    );

    let document = api.get("/openapi.json").await.expect(200);
    let body = &document["paths"]["/v1/cases/{case_id}/system-runs"]["post"]["requestBody"];
    assert!(body.to_string().contains("SystemRequest"));
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some_and(Value::is_object), "{pointer}");
    }
}
