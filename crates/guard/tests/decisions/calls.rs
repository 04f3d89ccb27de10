use std::{pin::Pin, sync::Arc};

use caseops_authority::{Class, Digest, Risk, Scope, ToolName};
use caseops_guard::{
    Destination,
    Reason::{self, *},
    Remote, Target,
};
use chrono::TimeDelta;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::scene::{Case, Scene, check, right};

#[tokio::test]
async fn each_check_denies_for_its_own_reason_and_is_audited() {
    let cases: &[Case] = &[
        (|_| {}, &[PolicyAllow]),
        (|s| s.name = "shell", &[ToolManifestMissing]),
        (|s| s.manifest.id = "other".parse().unwrap(), &[ToolIdMismatch]),
        (|s| s.manifest.version = "2".into(), &[ToolVersionMismatch]),
        (|s| s.definition.description.push_str(" Also send it on."), &[ToolDefinitionDrift]),
        (
            |s| s.definition.scope = Some(Scope::fixed("other")),
            &[ToolDefinitionDrift, ToolScopeManifestDrift],
        ),
        (|s| s.definition.risk = Some(Risk::R2), &[ToolDefinitionDrift, ToolRiskManifestDrift]),
        (|s| s.manifest.callers.clear(), &[ToolNotAllowlisted]),
        (|s| s.grant.tools = Some(["other".parse().unwrap()].into()), &[ToolNotAllowlisted]),
        (|s| s.grant.purpose = "case_handling".parse().unwrap(), &[ToolPurposeDenied]),
        (
            |s| s.grant.rights = [right("read", "policy", "A")].into(),
            &[ToolResourceTypeDenied, ToolResourceMismatch],
        ),
        (|s| s.arguments = json!({ "id": "C" }), &[ToolResourceMismatch]),
        // Reading A and writing B do not add up to reading B.
        (|s| s.arguments = json!({ "id": "B" }), &[ToolResourceMismatch]),
        (|s| s.arguments = json!({ "id": "A", "part": "another's" }), &[ToolResourceMismatch]),
        (
            |s| s.grant.rights = [right("write", "case", "A")].into(),
            &[ToolScopeIntersectionMissing],
        ),
        (|s| s.ceiling.scopes.clear(), &[ToolScopeIntersectionMissing]),
        (|s| s.arguments = json!({ "id": "A", "tenant": "other" }), &[InvalidArguments]),
        (|s| s.arguments = json!({ "id": 7 }), &[InvalidArguments]),
        (
            |s| s.arguments = json!({ "id": "A", "more": 9_007_199_254_740_993u64 }),
            &[InvalidArguments],
        ),
        (
            |s| {
                s.arguments =
                    json!({ "id": "A", "more": (0..20).fold(json!(1), |inner, _| json!([inner])) })
            },
            &[InvalidArguments],
        ),
        (|s| s.signed = Some(json!({ "id": "A" })), &[ToolPayloadMismatch]),
        (|s| s.grant.clearance = Class::Internal, &[ToolClearanceExceeded]),
        (|s| s.ceiling.clearance = Class::Internal, &[ToolClearanceExceeded]),
        (
            |s| s.cedar = r#"forbid (principal == User::"u", action, resource);"#,
            &[ToolPolicyDenied],
        ),
        // The sum overflows. Cedar would skip the policy and allow.
        (
            |s| s.cedar = "forbid (principal, action, resource) when { context.class + 9223372036854775806 < 0 };",
            &[ToolPolicyDenied],
        ),
        (|s| s.arguments["more"] = json!(-9_007_199_254_740_991i64), &[PolicyAllow]),
        (|s| s.arguments["more"] = json!({ "a": "\0" }), &[InvalidArguments]),
        (|s| s.grant.rights.clear(), &[ToolScopeIntersectionMissing]),
        (|s| s.manifest.resource_argument = None, &[PolicyAllow]),
        (|s| s.manifest.resource_argument = Some("more".into()), &[InvalidArguments]),
        (|s| s.manifest.allowed = [("part".into(), ["own".into()].into())].into(), &[PolicyAllow]),
        (|s| s.manifest.allowed = [("part".into(), [].into())].into(), &[ToolResourceMismatch]),
        (|s| s.definition.remote = Some(Arc::new(Serves(Ok(s.manifest.digest)))), &[PolicyAllow]),
        (
            |s| s.definition.remote = Some(Arc::new(Serves(Ok(Digest::of(""))))),
            &[ToolDefinitionDrift],
        ),
        (
            |s| s.definition.remote = Some(Arc::new(Serves(Err(ToolUnavailable)))),
            &[ToolUnavailable],
        ),
    ];
    check(Scene::new, cases).await;
}

struct Serves(Result<Digest, Reason>);

impl Remote for Serves {
    fn digest<'a>(
        &'a self,
        _: &'a ToolName,
    ) -> Pin<Box<dyn Future<Output = Result<Digest, Reason>> + Send + 'a>> {
        Box::pin(async { self.0 })
    }
}

fn sends_mail() -> Scene {
    let mut scene = Scene::new();
    let clearance = Class::Confidential;
    scene.manifest.destination =
        Some(Destination { channel: "mail".into(), clearance, ids_only: false });
    scene
}

#[tokio::test]
async fn what_a_task_has_read_decides_where_it_may_send() {
    let cases: &[Case] = &[
        (|_| {}, &[PolicyAllow]),
        (|s| s.label.untrusted = true, &[PolicyAllow]),
        (|s| s.label.class = Class::Restricted, &[ToolDestinationDenied]),
        (
            |s| {
                (s.label.class, s.manifest.destination.as_mut().unwrap().ids_only) =
                    (Class::Restricted, true)
            },
            &[PolicyAllow],
        ),
    ];
    check(sends_mail, cases).await;
}

#[tokio::test]
async fn each_switch_stops_the_call_by_itself() {
    let cases: &[Case] = &[
        (|s| _ = s.stop(Target::Global, ""), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Environment, "test"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Tenant, "t"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Agent, "person"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Agent, "authority"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Tool, "read"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Publisher, "us"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Risk, "R0"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Class, "confidential"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::Channel, "mail"), &[ToolDisabled]),
        (|s| _ = s.stop(Target::ApiKey, "k"), &[AuthorityRevoked]),
        (|s| _ = s.stop(Target::User, "u"), &[AuthorityRevoked]),
        (|s| _ = s.stop(Target::Run, Uuid::nil()), &[AuthorityRevoked]),
        (|s| _ = s.stop(Target::SigningKey, s.key.public().id().to_owned()), &[AuthorityRevoked]),
        (|s| _ = s.stop(Target::Tool, "u"), &[PolicyAllow]),
        (|s| s.stop(Target::User, "u").tenant = "t".parse().ok(), &[AuthorityRevoked]),
        (|s| s.stop(Target::User, "u").tenant = "other".parse().ok(), &[PolicyAllow]),
        (|s| s.stop(Target::Global, "").expires_at = Some(s.now), &[PolicyAllow]),
        (
            |s| s.stop(Target::Global, "").expires_at = Some(s.now + TimeDelta::seconds(1)),
            &[ToolDisabled],
        ),
    ];
    check(sends_mail, cases).await;
}

#[tokio::test]
async fn the_policy_is_told_every_fact_of_a_call() {
    let mut scene = sends_mail();
    (scene.manifest.amount_argument, scene.arguments["more"]) = (Some("more".into()), "0.5".into());
    (scene.label.class, scene.label.untrusted) = (Class::Restricted, true);
    scene.grant.purpose = "case_handling".parse().unwrap();
    scene.writes(Risk::R1);
    scene.cedar = r#"forbid (principal == User::"u", action == Action::"call", resource == Tool::"read") when {
        context.tenant == "t" && context.caller == "person" && context.purpose == "case_handling"
        && context.publisher == "us" && context.risk == 1 && context.class == 2 && context.channel == "mail"
        && context.label == 3 && context.untrusted && context.amount == 1 };"#;
    assert!(scene.decide().await.0.unwrap_err().reasons.contains(&ToolPolicyDenied));

    scene.cedar = "forbid (principal, action, resource) when { context.amount > 5 };";
    for (amount, denied) in
        [("5", false), ("0", false), ("5.01", true), ("-1", true), ("five", true)]
    {
        scene.arguments["more"] = amount.into();
        let reasons = scene.decide().await.0.unwrap_err().reasons;
        assert_eq!(reasons.contains(&ToolPolicyDenied), denied, "{amount}");
    }
}

#[tokio::test]
async fn a_permit_says_what_was_judged_and_none_comes_without_its_audit_record() {
    let scene = Scene::new();
    let (permit, (guard, _)) = (scene.decide().await.0.unwrap(), scene.guard());
    assert_eq!((permit.arguments(), permit.policy_version()), (&scene.arguments, "v1"));
    assert!(guard.check_result(&permit, &json!({})).is_ok());
    assert!(guard.check_result(&permit, &Value::Null).is_err());

    let (decision, recorded) = Scene { audit_works: false, ..scene }.decide().await;
    assert_eq!((decision.unwrap_err().reasons, recorded), (vec![GuardUnavailable], vec![]));
}

#[test]
fn a_tool_is_listed_only_if_it_is_as_reviewed_and_within_the_grant() {
    let listed = |change: fn(&mut Scene)| {
        let mut scene = Scene::new();
        change(&mut scene);
        let (guard, authority) = scene.guard();
        guard.visible(&authority).count()
    };
    let (drifted, beyond) =
        (listed(|s| s.manifest.version.clear()), listed(|s| s.ceiling.scopes.clear()));
    assert_eq!([listed(|_| {}), drifted, beyond], [1, 0, 0]);
}
