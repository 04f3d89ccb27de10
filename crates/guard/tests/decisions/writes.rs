use caseops_authority::{Digest, Risk, Workload};
use caseops_guard::{Approval, Effect, Reason::*, Stage, Target};
use chrono::TimeDelta;
use uuid::Uuid;

use crate::scene::{Case, Scene, check, right};

const ACTION: Uuid = Uuid::from_u128(1);
const PROPOSING_RUN: Uuid = Uuid::from_u128(2);

fn approval(scene: &Scene, approver: &str) -> Approval {
    Approval {
        action_id: ACTION,
        action_hash: Digest::of("the preview"),
        call: Digest::of_call(scene.name, &scene.arguments).unwrap(),
        tenant: scene.grant.tenant.clone(),
        resource: right("read", "case", "A").1,
        expected_version: 1,
        policy_version: "v1".into(),
        proposer: scene.grant.user.clone(),
        proposed_by: Workload::CLIENT,
        proposed_in: PROPOSING_RUN,
        required: 1,
        approver: approver.parse().unwrap(),
        credential: format!("key of {approver}"),
        expires_at: scene.now + TimeDelta::minutes(1),
    }
}

/// An R3 call with its first approval.
fn half_approved() -> Scene {
    let mut scene = Scene::new();
    scene.writes(Risk::R3);
    scene.approvals.push(approval(&scene, "first").sign(&scene.key).unwrap());
    scene
}

fn second(scene: &mut Scene, change: impl FnOnce(&mut Approval, &Scene)) -> &mut Scene {
    let mut approval = approval(scene, "second");
    change(&mut approval, scene);
    scene.approvals.push(approval.sign(&scene.key).unwrap());
    scene
}

#[tokio::test]
async fn an_approval_counts_only_for_its_exact_action_and_while_all_behind_it_stand() {
    let cases: &[Case] = &[
        (|s| _ = second(s, |_, _| {}), &[PolicyAllow]),
        (|_| {}, &[ToolSideEffectNotApproved]),
        (|s| s.writes(Risk::R2), &[PolicyAllow]),
        (
            |s| _ = second(s, |a, _| a.approver = "first".parse().unwrap()),
            &[ToolSideEffectNotApproved],
        ),
        (|s| _ = second(s, |a, _| a.approver = a.proposer.clone()), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.proposer = "other".parse().unwrap()), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.action_id = Uuid::nil()), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.action_hash = Digest::of("")), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.call = Digest::of("")), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.tenant = "other".parse().unwrap()), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.resource.id = "B".into()), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, s| a.expires_at = s.now), &[ApprovalInvalid]),
        (|s| _ = second(s, |a, _| a.policy_version = "v0".into()), &[ApprovalStale]),
        (
            |s| s.approvals.push(approval(s, "second").sign(&s.other_key).unwrap()),
            &[ApprovalInvalid],
        ),
        (
            |s| {
                second(s, |_, _| {});
                let signed = serde_json::to_string(&s.approvals).unwrap();
                s.approvals = serde_json::from_str(&signed.replace("second", "third")).unwrap();
            },
            &[ApprovalInvalid],
        ),
        (|s| _ = second(s, |_, _| {}).stop(Target::ApiKey, "key of second"), &[ApprovalInvalid]),
        (|s| _ = second(s, |_, _| {}).stop(Target::User, "second"), &[ApprovalInvalid]),
        (|s| _ = second(s, |_, _| {}).stop(Target::Agent, "mcp-client"), &[ToolDisabled]),
        (|s| _ = second(s, |_, _| {}).stop(Target::Run, PROPOSING_RUN), &[AuthorityRevoked]),
        (
            |s| {
                let id = s.key.public().id().to_owned();
                second(s, |_, _| {}).stop(Target::SigningKey, id);
            },
            &[AuthorityRevoked, ApprovalInvalid],
        ),
        (
            |s| {
                second(s, |_, _| {}).cedar =
                    r#"forbid (principal == User::"second", action, resource);"#
            },
            &[ApprovalInvalid],
        ),
        (|s| second(s, |_, _| {}).grant.risk = Risk::R2, &[ToolRiskCeilingExceeded]),
    ];
    check(half_approved, cases).await;
}

#[tokio::test]
async fn an_approved_call_spends_its_action_and_a_denied_one_spends_nothing() {
    let mut scene = half_approved();
    assert_eq!(scene.decide().await.1, [(Effect::Deny, vec![])]);
    let (_, recorded) = second(&mut scene, |_, _| {}).decide().await;
    let spent = &recorded[0].1[1];
    assert_eq!((spent.link, spent.calls, spent.single_use), (Digest::of(ACTION), 1, true));
}

#[tokio::test]
async fn the_policy_and_untrusted_text_raise_a_writes_tier() {
    const NOT_ALONE: &str =
        r#"forbid (principal == User::"u", action == Action::"act_alone", resource);"#;
    const TWO: &str =
        r#"forbid (principal == User::"u", action == Action::"act_with_one_approver", resource);"#;
    for (risk, cedar, untrusted, needed) in [
        (Risk::R0, TWO, true, 0),
        (Risk::R1, "", false, 0),
        (Risk::R1, "", true, 1),
        (Risk::R1, NOT_ALONE, false, 1),
        (Risk::R1, TWO, false, 2),
        (Risk::R3, "", false, 2),
    ] {
        let mut scene = Scene { cedar, ..Scene::new() };
        scene.writes(risk);
        scene.label.untrusted = untrusted;
        let (permit, recorded) = scene.decide().await;
        let waits_for = match permit.unwrap().stage() {
            Stage::Propose { approvers } => Some(*approvers),
            _ => None,
        };
        let effect = if needed > 0 { Effect::Defer } else { Effect::Allow };
        assert_eq!(
            (waits_for, recorded[0].0),
            ((needed > 0).then_some(needed), effect),
            "{risk} {cedar}"
        );
    }

    // A switch on either tier stops it.
    for tier in ["R1", "R2"] {
        let mut scene = Scene { cedar: NOT_ALONE, ..Scene::new() };
        scene.writes(Risk::R1);
        scene.stop(Target::Risk, tier);
        assert_eq!(scene.decide().await.0.unwrap_err().reasons, [ToolDisabled]);
    }
}
