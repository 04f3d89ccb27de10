//! Chapter 9: the assessment of a run, with the investigators up and with them stopped.

use anyhow::{Result, ensure};
use caseops_probe::{Reply, fresh, text};
use serde_json::{Value, json};

use crate::{
    expect::like,
    stack::{AS_OF, Stack},
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Status {
    Healthy,
    Incident,
}

pub async fn assess(stack: &Stack, status: Status) -> Result<Value> {
    let run = stack.run("system-runs", json!({ "as_of": AS_OF })).await?;
    let id = text(&run, "/system_run_id")?;
    let (path, key) = (format!("/v1/system-runs/{id}/operational-assessments"), fresh("key"));
    let send = || Reply::to(stack.api.posting(&path, &key));
    let (assessment, again) = (send().await?.with_status(201)?, send().await?.with_status(200)?);
    like(
        &again,
        json!({ "replayed": true, "report_digest": text(&assessment, "/report_digest")? }),
    )?;
    like(&assessment, json!({ "report": expected(status) }))?;

    let audit = stack.read(&format!("/v1/audit/events?run_id={id}")).await?.to_string();
    ensure!(audit.contains(text(&assessment, "/assessment_id")?), "the audit lacks the assessment");
    stack
        .api
        .with_key("caseops-other-tenant-key")
        .post(&path, &json!({}))
        .await?
        .with_status(404)?;
    Ok(assessment)
}

fn expected(status: Status) -> Value {
    let controls =
        |actions: &[&str]| Value::from_iter(actions.iter().map(|it| json!({ "action": it })));
    let cost = |attribution, per_goal: Option<u8>, decisions| {
        let context =
            json!({ "quantity": 1, "attribution": attribution, "per_successful_goal": per_goal });
        let guard = json!({ "quantity": decisions, "attribution": "protective" });
        let measures = json!([{ "quantity": 3 }, context, { "quantity": 3 }, guard]);
        json!({ "pricing_status": "not_configured", "monetary_cost_microunits": null, "measures": measures })
    };
    match status {
        Status::Healthy => json!({
            "status": "healthy",
            "first_failure": null,
            "cost": cost("productive", Some(1), 6),
            "recommended_controls": controls(&["none"]),
        }),
        Status::Incident => json!({
            "status": "incident",
            "severity": "SEV-2",
            "impact": { "completed_step_count": 3, "failed_step_count": 0, "failed_delegated_task_count": 3 },
            "first_failure": { "layer": "collaboration", "step_key": "specialist-collaboration" },
            "cost": cost("wasted", None, 0),
            "recommended_controls":
                controls(&["wait_for_dependency_readiness", "route_to_human", "retry_from_failed_step"]),
        }),
    }
}
