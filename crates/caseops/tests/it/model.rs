//! The document investigator with a model, which here follows a script.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

use crate::world::{RULEBOOK, World, each, listen};

const TABLE: &str =
    "case_id,amount,tenure_days,incident_date,documents,claimant_name,claimant_email
A,5000,400,2026-03-01,LOSS;ID;REPORT,Ottoline Brackwater,o.brackwater@example.test";
const INVOICE: &str =
    "Repair invoice for Ottoline Brackwater, o.brackwater@example.test, 13800138000.
Total: 9,400.00 CNY. Damage of 1 March 2026.";
const CONTINUE: &str = "continue_read_only_review";

enum Line {
    Says(Value),
    Status(u16, &'static str),
    Silent,
}

fn calls(name: &str, arguments: impl ToString) -> Line {
    let call = json!({ "id": "1", "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
    ends("tool_calls", json!({ "content": null, "tool_calls": [call] }))
}

fn ends(reason: &str, message: Value) -> Line {
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 50 });
    Line::Says(
        json!({ "choices": [{ "message": message, "finish_reason": reason }], "usage": usage }),
    )
}

fn finds(field: &str, quote: &str) -> Line {
    calls("report_findings", json!({ "disagreements": [{ "field": field, "quote": quote }] }))
}

struct Stage {
    world: World,
    /// Each request's Authorization header and body.
    received: Arc<Mutex<Vec<(String, Value)>>>,
}

async fn stage(script: Vec<Line>, mut provider: Value) -> Stage {
    let (script, received) =
        (Arc::new(Mutex::new(VecDeque::from(script))), Arc::<Mutex<Vec<_>>>::default());
    let log = received.clone();
    let complete = async move |headers: HeaderMap, Json(body): Json<Value>| -> Response {
        let key = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
        log.lock().unwrap().push((key.into(), body));
        let line = script.lock().unwrap().pop_front();
        match line.expect("the script has another line") {
            Line::Says(reply) => Json(reply).into_response(),
            Line::Status(code, wait) => {
                (StatusCode::from_u16(code).unwrap(), [("retry-after", wait)]).into_response()
            }
            Line::Silent => std::future::pending().await,
        }
    };
    let url = listen(Router::new().route("/v1/chat/completions", post(complete))).await;
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, "provider-key\n").unwrap();
    (provider["url"], provider["name"]) = (format!("{url}/v1").into(), "scripted".into());
    provider["api_key"] = json!({ "file": key.path() });
    let world =
        World::configured(|it| it.model = Some(serde_json::from_value(provider).unwrap())).await;
    world.api.import(RULEBOOK, TABLE).await;
    world.api.upload("/v1/cases/A/documents?file_name=scan.txt", INVOICE).await.expect(201);
    Stage { world, received }
}

impl Stage {
    async fn run(&self) -> Value {
        let run = self.world.api.run("A", "system-runs", json!({})).await;
        assert_eq!(each(&run["result"]["checks"], "status"), json!(vec!["passed"; 7]), "{run}");
        run
    }

    fn asked(&self) -> usize {
        self.received.lock().unwrap().len()
    }
}

fn claim<'a>(run: &'a Value, key: &str) -> &'a Value {
    let mut claims = run["result"]["claims"].as_array().unwrap().iter();
    claims.find(|claim| claim["claim_id"] == format!("specialist-{key}")).unwrap_or(&Value::Null)
}

#[tokio::test]
async fn a_quoted_disagreement_adds_a_reason_and_the_provider_sees_no_personal_data() {
    let findings = json!({
        "label": { "code": "loss", "quote": "Repair invoice" },
        "disagreements": [{ "field": "amount", "quote": "Total:  9,400.00 CNY" }],
    });
    let prices = json!({ "currency": "EUR", "input": "2", "output": "10" });
    let stage = stage(vec![calls("report_findings", findings)], json!({ "prices": prices })).await;
    let run = stage.run().await;
    assert_eq!(run["triage"]["review_reasons"], json!(["document-disagrees-on-amount"]));
    assert!(run["triage"]["summary"].as_str().unwrap().contains("“Total: 9,400.00 CNY”"), "{run}");
    assert_eq!(claim(&run, "suggested_label:DOC-A-004")["value"], "LOSS");

    let (key, body) = stage.received.lock().unwrap().remove(0);
    assert_eq!(key, "Bearer provider-key");
    let sent = body.to_string();
    assert!(sent.contains("9,400.00") && sent.contains("[NAME]"), "{sent}");
    for private in ["Ottoline", "rackwater", "13800138000", "tenure", "rapid-high-value"] {
        assert!(!sent.contains(private), "{private} in {sent}");
    }
    let usage = json!({ "input_tokens": 1000, "output_tokens": 50, "estimated": false, "cost": "0.0025 EUR" });
    assert_eq!(
        stage.world.api.items("/v1/audit/events?action=model.call").await[0]["usage"],
        usage
    );
}

#[tokio::test]
async fn a_finding_that_its_quotation_does_not_bear_out_is_dropped() {
    let script = vec![
        finds("amount", "Total: 70,000"),
        finds("date", "1 March 2026"),
        finds("party", "for [NAME]"),
    ];
    let stage = stage(script, json!({})).await;
    for _ in 0..3 {
        let run = stage.run().await;
        assert_eq!(run["triage"]["recommended_action"], CONTINUE);
        assert_eq!(claim(&run, "document_reading")["value"], "complete");
    }
}

#[tokio::test]
async fn however_the_model_fails_the_verdict_stands_and_says_what_was_not_read() {
    let prose = || ends("stop", json!({ "content": "It looks fine." }));
    for (script, provider, why) in [
        (vec![ends("length", json!({ "content": "The doc" }))], json!({}), "truncated"),
        (vec![ends("stop", json!({ "refusal": "I cannot." }))], json!({}), "refused"),
        (vec![prose(), calls("report_findings", "{\"disagr"), prose()], json!({}), "no_answer"),
        (vec![Line::Says(json!({ "choices": [] }))], json!({}), "MODEL_REPLY_MALFORMED"),
        (vec![Line::Status(429, "3600")], json!({}), "MODEL_RATE_LIMITED"),
        (vec![Line::Status(401, "0")], json!({}), "MODEL_REQUEST_REFUSED"),
        (vec![Line::Silent], json!({ "seconds": 8 }), "MODEL_TIMEOUT"),
        (vec![], json!({ "tokens_per_run": 100 }), "MODEL_BUDGET_EXHAUSTED"),
        (
            vec![],
            json!({ "prices": { "currency": "EUR", "input": 9, "output": 9, "budget_per_day": "0.001" } }),
            "MODEL_BUDGET_EXHAUSTED",
        ),
        (vec![], json!({ "clearance": "internal" }), "TOOL_DESTINATION_DENIED"),
    ] {
        let lines = script.len();
        let stage = stage(script, provider).await;
        let run = stage.run().await;
        assert_eq!(
            (&run["triage"]["recommended_action"], stage.asked()),
            (&json!(CONTINUE), lines),
            "{why}"
        );
        let said = claim(&run, "document_reading")["statement"].as_str().unwrap();
        assert!(said.contains("0 of 1") && said.contains(why), "{why}: {said}");
        stage.world.stack.stop().await;
    }
}

#[tokio::test]
async fn it_waits_as_it_is_told_and_a_malformed_call_gets_another_try() {
    let script = vec![
        Line::Status(429, "1"),
        calls("report_findings", "not JSON"),
        finds("amount", "9,400.00"),
    ];
    let stage = stage(script, json!({})).await;
    assert_eq!(
        stage.run().await["triage"]["review_reasons"],
        json!(["document-disagrees-on-amount"])
    );
    let last = stage.received.lock().unwrap().pop().unwrap().1;
    assert_eq!(each(&last["messages"], "role"), json!(["system", "user", "assistant", "tool"]));
}

#[tokio::test]
async fn a_model_that_reaches_for_more_is_denied_and_cannot_spoil_the_count() {
    let script = vec![
        calls("caseops_list_risk_signals", "{}"),
        calls("caseops_get_case_snapshot", json!({ "case_id": "B" })),
        calls("report_findings", json!({ "disagreements": [] })),
    ];
    let stage = stage(script, json!({})).await;
    assert_eq!(stage.run().await["triage"]["recommended_action"], CONTINUE);
    let told = stage.received.lock().unwrap().pop().unwrap().1.to_string();
    assert!(
        told.contains("TOOL_NOT_ALLOWLISTED") && told.contains("TOOL_RESOURCE_MISMATCH"),
        "{told}"
    );
    assert!(!told.contains("rapid-high-value"), "{told}");
}

#[tokio::test]
async fn restricted_data_reaches_only_a_provider_that_is_cleared_for_it() {
    for (clearance, reaches) in [("confidential", false), ("restricted", true)] {
        let said = || ends("stop", json!({ "content": "Noted." }));
        let stage = stage(vec![said(), said()], json!({ "clearance": clearance })).await;
        let tools = json!({ "tools": ["caseops_list_risk_signals", "caseops_ask_model"], "clearance": "restricted" });
        let token = stage.world.api.token("A", tools).await;
        let ask = async |content: String| {
            let prompt =
                json!({ "case_id": "A", "messages": [{ "role": "user", "content": content }] });
            stage.world.mcp(&token, "caseops_ask_model", prompt).await
        };
        ask("Hello.".into()).await.allowed();
        let signals = stage
            .world
            .mcp(&token, "caseops_list_risk_signals", json!({ "case_id": "A" }))
            .await
            .allowed();
        let reply = ask(signals.to_string()).await;
        if !reaches {
            assert_eq!(reply.denied(), json!(["TOOL_DESTINATION_DENIED"]));
        }
        assert_eq!(
            format!("{:?}", stage.received.lock().unwrap()).contains("rapid-high-value"),
            reaches
        );
    }
}

#[tokio::test]
async fn a_document_that_is_held_back_is_not_read() {
    let stage = stage(vec![], json!({})).await;
    let World { api, .. } = &stage.world;
    api.post("/v1/cases/A/documents/DOC-A-004/reviews", json!({ "decision": "quarantine" }))
        .await
        .expect(200);
    assert_eq!((claim(&stage.run().await, "document_reading"), stage.asked()), (&Value::Null, 0));
    let token = api.token("A", json!({ "tools": ["caseops_read_document"] })).await;
    let read = stage.world.mcp(
        &token,
        "caseops_read_document",
        json!({ "case_id": "A", "document_id": "DOC-A-004" }),
    );
    assert_eq!(read.await.denied(), json!(["DOCUMENT_HELD_BACK"]));
}
