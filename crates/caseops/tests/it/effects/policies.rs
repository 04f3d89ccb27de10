//! A policy is checked, published, obeyed and rolled back.

use caseops_guard::Policy;
use serde_json::json;

use super::desk::{Desk, NOTE, PAYMENT, REQUEST, approve, propose};

/// The built-in policy, with further rules.
fn with(rules: &str) -> String {
    Policy::DEFAULT.replacen("cedar = '''", &format!("cedar = '''\n{rules}"), 1)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_is_invalid_or_fails_its_tests_is_not_published() {
    let desk = Desk::open().await;
    for (source, why) in [
        (with("forbid (principal, action, resource);"), "an investigation may read"),
        (with("forbid (principal, action, resource) when { context.colour == 1 };"), "colour"),
        (with("forbid ("), "unexpected"),
        (Policy::DEFAULT.replace("\"deny\"", "\"allow\""), "one deny test"),
    ] {
        let file = desk.site.file("policy.toml", source);
        for command in ["check", "publish"] {
            let ran = desk.site.cli(&["policy", command, &file]);
            assert!(ran.code == 1 && ran.err.contains(why), "{ran:?}");
        }
    }
    assert_eq!(desk.site.count("policies").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_raises_tiers_and_limits_amounts_but_lowers_nothing() {
    let desk = Desk::open().await;
    let rules = r#"
        forbid (principal, action == Action::"act_alone", resource);
        forbid (principal, action == Action::"act_with_one_approver", resource)
        when { context.channel == "mail" || context.amount > 1000 };
        forbid (principal, action == Action::"call", resource) when { context.amount > 4500 };
        forbid (principal == User::"bob", action == Action::"approve", resource)
        when { context.amount > 4000 };"#;
    let tests = [(1000, "allow"), (1001, "deny")].map(|(amount, expect)| {
        format!(
            "[[tests]]\nname = '{amount}'\naction = 'act_with_one_approver'\n\
             given = {{ amount = {amount} }}\nexpect = '{expect}'\n"
        )
    });
    let source = with(rules).replace("\"act_alone\"\ngiven", "\"call\"\ngiven") + &tests.concat();
    desk.site.cli(&["policy", "check", &desk.site.file("policy.toml", &source)]).ok();
    assert_eq!(desk.publish(&source).await["version"], "caseops.tool-policy.1");

    for (tool, arguments, risk, approvers) in [
        (NOTE, json!({ "text": "The garage rang." }), "R2", &[&desk.ann][..]),
        (REQUEST, json!({}), "R3", &[&desk.ann, &desk.bob]),
    ] {
        let action = desk.propose(tool, arguments).await;
        assert_eq!(action["risk"], risk);
        for approver in approvers {
            assert_eq!(desk.status(&action).await, "pending_approval");
            approve(approver, &action).await.expect(200);
        }
        assert_eq!(desk.status(&action).await, "executed");
    }
    let refusal = propose(&desk.handler, PAYMENT, json!({ "amount": "4500.01" })).await.expect(403);
    assert_eq!(refusal["reason_codes"], json!(["TOOL_POLICY_DENIED"]));
    approve(&desk.bob, &desk.payment().await).await.expect(403);
    let small = desk.propose(PAYMENT, json!({ "amount": "10" })).await;
    assert_eq!(approve(&desk.bob, &small).await.expect(200)["status"], "pending_approval");
    let decisions = desk.api.items("/v1/audit/events?action=tool.decision").await;
    assert!(decisions.iter().all(|entry| entry["policy_version"] == "caseops.tool-policy.1"));
}

#[tokio::test]
async fn a_rollback_never_lands_on_a_version_that_was_rolled_back() {
    let desk = Desk::open().await;
    let strict = with(r#"forbid (principal, action, resource == Tool::"caseops_add_case_note");"#);
    let roll_back = async || desk.api.post("/v1/policies/rollbacks", json!({})).await;
    let note = async || propose(&desk.handler, NOTE, json!({ "text": "Seen." })).await.status;
    roll_back().await.expect(409);
    desk.publish(Policy::DEFAULT).await;
    for _ in 0..2 {
        desk.publish(&strict).await;
        assert_eq!(note().await, 403);
        assert_eq!(roll_back().await.expect(201)["restores"], 1);
        assert_eq!(note().await, 201);
    }
    assert_eq!(roll_back().await.expect(201)["restores"], 0);
}
