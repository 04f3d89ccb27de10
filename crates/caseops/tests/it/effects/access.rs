//! Who may call what. `access.txt` is the reviewed answer, so a new route or tool needs a row there.

use std::collections::BTreeSet;

use caseops_guard::Lock;
use caseops_store::Role;
use serde_json::json;
use strum::VariantArray;

use super::desk::{Desk, propose};

/// Each row's route or tool, and who may call it.
fn golden(of_routes: bool) -> BTreeSet<(String, Vec<String>)> {
    let lines = include_str!("access.txt").lines().filter(|line| !line.starts_with('#'));
    let rows = lines.filter_map(|line| line.split_once('|'));
    rows.filter(|(what, _)| what.contains('/') == of_routes)
        .map(|(what, who)| (what.trim().into(), who.split_whitespace().map(Into::into).collect()))
        .collect()
}

#[track_caller]
fn assert_same<T: Ord + std::fmt::Debug>(found: &BTreeSet<T>, reviewed: &BTreeSet<T>) {
    let differing: Vec<_> = found.symmetric_difference(reviewed).collect();
    assert!(differing.is_empty(), "the program and access.txt differ in {differing:?}");
}

#[tokio::test]
async fn every_route_admits_the_reviewed_roles_and_no_other() {
    let reviewed = golden(true);
    let declared = caseops_api::access()
        .into_iter()
        .map(|one| (one.route.into(), one.roles.iter().map(Role::to_string).collect()));
    assert_same(&declared.collect(), &reviewed);

    let desk = Desk::open().await;
    let (openapi, mut documented) =
        (desk.api.get("/openapi.json").await.expect(200), BTreeSet::new());
    for (path, methods) in openapi["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys().filter(|_| path.starts_with("/v1/"));
        documented.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    assert_same(&documented, &reviewed.iter().map(|(route, _)| route.clone()).collect());

    let mut callers = vec![(String::new(), desk.api.with_key("no-such-key"))];
    for role in Role::VARIANTS.iter().map(Role::to_string) {
        callers.push((role.clone(), desk.api.user(&role, &[&role]).await));
    }
    for (route, roles) in &reviewed {
        let (method, path) = route.split_once(' ').unwrap();
        for (role, caller) in &callers {
            let request = caller.request(method, &path.replace(['{', '}'], ""));
            let status = request.send().await.unwrap().status().as_u16();
            let refusal =
                (!roles.contains(role)).then_some(if role.is_empty() { 401 } else { 403 });
            assert_eq!(Some(status).filter(|s| [401, 403].contains(s)), refusal, "{role} {route}");
        }
    }
}

#[tokio::test]
async fn every_tool_admits_the_reviewed_callers_and_no_other() {
    let reviewed = golden(false);
    let locks = [caseops_cases::LOCK, caseops_actions::LOCK, caseops_model::LOCK]
        .map(|lock| Lock::parse(lock).unwrap());
    let declared = locks.iter().flat_map(|lock| lock.0.values()).map(|manifest| {
        (manifest.id.to_string(), manifest.callers.iter().map(ToString::to_string).collect())
    });
    assert_same(&declared.collect(), &reviewed);

    let model = json!({ "url": "http://127.0.0.1:9/v1", "name": "never asked" });
    let desk =
        Desk::configured(|settings| settings.model = serde_json::from_value(model).ok()).await;
    let served = desk.api.items("/v1/tools").await;
    assert!(served.iter().all(|tool| tool["pinned"] == true), "{served:?}");
    let served = served.iter().map(|tool| tool["name"].as_str().unwrap());
    assert_same(&served.collect(), &reviewed.iter().map(|(tool, _)| tool.as_str()).collect());

    for (tool, callers) in &reviewed {
        let lists = |caller: &str| callers.iter().any(|one| one == caller);
        let token = desk.handler.post("/v1/tokens", json!({ "case_id": "C-1", "tools": [tool] }));
        assert_eq!(token.await.status == 201, lists("mcp-client"), "{tool}");
        // An argument that no tool has, so that an admitted caller gets as far as validation.
        let call = propose(&desk.handler, tool, json!({ "unknown": 1 })).await;
        let admitted = call.body["reason_codes"] == json!(["INVALID_ARGUMENTS"]);
        assert_eq!(admitted, lists("person"), "{tool}: {call:?}");
    }
}
