//! Proposing and reading actions. A person's write goes to the tool server like an agent's.

use std::time::Duration;

use axum::http::StatusCode;
use caseops_agent_kit::{Stop, ToolCall, ToolError};
use caseops_authority::{CLOCK_SKEW, Class, Digest, Grant, Risk, ToolName, User, Workload};
use caseops_claims::{CaseId, tools::CASE_HANDLING};
use caseops_guard::{APPROVALS_META, Manifest, SignedApproval};
use caseops_release::{Output, Review};
use caseops_store::{Action, ActionStatus};
use caseops_supervisor::Principal;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::framework::{Body, Cx, Page, Paging, Params, Problem, Reply, Result};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ActionView {
    #[serde(flatten)]
    pub action: Action,
    pub approvals: Vec<Approved>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Approved {
    pub approver: User,
    pub approved_at: DateTime<Utc>,
}

/// A preview is shown exactly as it would go out, so it is for the claims team alone.
impl Output for ActionView {
    fn review(&mut self, review: &mut Review<'_>) {
        let proposal = &mut self.action.proposal;
        review.require(proposal.preview.data_class);
        // The preview holds the same words as OutputGuard left them.
        proposal.arguments.take_if(|_| proposal.preview.proposers_words);
        if !review.allows_personal() {
            (proposal.preview.recipient, proposal.preview.body) = (None, None);
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ActionRequest {
    tool: ToolName,
    /// `case_id` may be left out.
    #[serde(default)]
    arguments: Map<String, Value>,
}

pub(super) async fn propose(
    cx: Cx,
    Body(request): Body<ActionRequest>,
) -> Result<Reply<ActionView>> {
    let (case, ActionRequest { tool, mut arguments }) = (cx.case()?, request);
    cx.dossier(&case).await?;
    let manifest = cx.api.manifest(&tool);
    if manifest.is_some_and(|manifest| manifest.risk == Risk::R0) {
        return Err(Problem::unprocessable("ACTION_NOT_ALLOWED", "tool: this tool only reads"));
    }
    if let Some(name) = manifest.and_then(|manifest| manifest.resource_argument.clone()) {
        arguments.entry(name).or_insert(case.as_str().into());
    }
    let call = ToolCall::new(&tool, arguments.into());
    let receipt = call_tool(&cx, &cx.who, &case, (manifest, &call), &[]).await?.map_err(
        |error| match error {
            ToolError::Refused { reason_codes, detail } if !is_outage(&reason_codes) => {
                denied(reason_codes, detail)
            }
            _ => tools_unavailable(),
        },
    )?;
    let id = receipt.get("action_id").and_then(Value::as_str).and_then(|id| id.parse().ok());
    Ok(Reply { status: StatusCode::CREATED, ..show(&cx, id).await? })
}

/// Mints a chain for this one call in `who`'s name, and makes it.
pub(super) async fn call_tool(
    cx: &Cx,
    who: &Principal,
    case: &CaseId,
    (manifest, call): (Option<&Manifest>, &ToolCall),
    approvals: &[SignedApproval],
) -> Result<std::result::Result<Value, ToolError>> {
    // Longer than the tool may run: the caller's own deadline must not cut an effect in two.
    let patience = Duration::from_millis(manifest.map_or(0, |manifest| manifest.timeout_ms) + 3000);
    let grant = Grant {
        purpose: CASE_HANDLING,
        tools: manifest.map(|manifest| [manifest.id.clone()].into()),
        risk: manifest.map_or(Risk::R0, |manifest| manifest.risk),
        clearance: manifest.map_or(Class::Public, |manifest| manifest.class),
        ..who.grant(
            case,
            manifest.map(|manifest| manifest.scope.clone()),
            Utc::now() + patience + CLOCK_SKEW,
        )
    };
    let payload = Digest::of_call(&call.name, &call.arguments)
        .map_err(|why| Problem::invalid("arguments", why))?;
    let supervisor = &cx.api.supervisor;
    let envelope = supervisor.issuer.issue(Uuid::now_v7(), Workload::TOOLS, grant, Some(payload));
    let meta = Map::from_iter([(APPROVALS_META.into(), json!(approvals))]);
    Ok(supervisor
        .tools
        .send(envelope.map_err(Problem::internal)?.token(), call, meta, patience)
        .await)
}

pub(super) fn is_outage(reason_codes: &[String]) -> bool {
    reason_codes.iter().any(|code| Stop::is_outage(code))
}

pub(super) fn denied(reason_codes: Vec<String>, detail: Option<String>) -> Problem {
    let detail =
        detail.unwrap_or_else(|| format!("the call was denied: {}", reason_codes.join(", ")));
    Problem::new(StatusCode::FORBIDDEN, "ACTION_NOT_ALLOWED", detail).with_reasons(reason_codes)
}

fn tools_unavailable() -> Problem {
    Problem::unavailable(
        "TOOLS_UNAVAILABLE",
        "the tool server did not answer; list the actions before trying again",
    )
}

pub(super) async fn read(cx: Cx, (): ()) -> Result<Reply<ActionView>> {
    show(&cx, cx.param("action_id")).await
}

pub(super) async fn find(cx: &Cx, id: Option<Uuid>) -> Result<Action> {
    let action = cx.store().action(cx.tenant(), id.unwrap_or_default()).await?;
    action.ok_or_else(|| Problem::not_found("ACTION_NOT_FOUND", "action"))
}

pub(super) async fn show(cx: &Cx, id: Option<Uuid>) -> Result<Reply<ActionView>> {
    let action = find(cx, id).await?;
    let (case, subject) = (
        Some(action.proposal.case_id.clone()),
        format!("{} {}", action.proposal.action_id, action.status),
    );
    let view = views(cx, vec![action])
        .await?
        .pop()
        .ok_or_else(|| Problem::internal("an action has no view"))?;
    Ok(Reply { case, ..Reply::ok(view) }.about(subject))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct OfStatus {
    status: Option<ActionStatus>,
    case_id: Option<CaseId>,
}

pub(super) async fn list(
    cx: Cx,
    (Params(paging), Params(of)): (Params<Paging>, Params<OfStatus>),
) -> Result<Reply<Page<ActionView>>> {
    let actions = cx
        .store()
        .actions(cx.tenant(), (of.status, of.case_id.as_ref()), &paging.cursor, paging.limit())
        .await?;
    Ok(Reply::ok(Page::new(views(&cx, actions).await?, paging.limit(), |last| {
        last.action.proposal.action_id.into()
    })))
}

async fn views(cx: &Cx, actions: Vec<Action>) -> Result<Vec<ActionView>> {
    let ids: Vec<_> = actions.iter().map(|action| action.proposal.action_id).collect();
    let all = cx.store().approvals(cx.tenant(), &ids).await?;
    let view = |action: Action| {
        let own = all.iter().filter(|(id, ..)| *id == action.proposal.action_id);
        let approvals = own
            .map(|(_, user, at, _)| Approved { approver: user.clone(), approved_at: *at })
            .collect();
        ActionView { action, approvals }
    };
    Ok(actions.into_iter().map(view).collect())
}
