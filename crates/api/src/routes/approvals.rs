//! An approver's yes or no, and the execution that the last yes starts.

use caseops_agent_kit::{ToolCall, ToolError};
use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::Digest;
use caseops_guard::{Approval, Question, Reason};
use caseops_store::{
    ActionStatus::{
        self, Executed, Executing, Failed, OutcomeUnknown, PendingApproval, Rejected, Stale,
    },
    Proposal, Settlement,
};
use caseops_supervisor::{Principal, Text};
use chrono::{TimeDelta, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::actions::{ActionView, call_tool, denied, find, is_outage, show};
use crate::framework::{Body, Cx, Problem, Reply, Result};

/// Nobody reads a preview faster than this, or more of them in a minute.
const READING_TIME: TimeDelta = TimeDelta::seconds(2);
const MOST_IN_A_MINUTE: i64 = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ApprovalRequest {
    decision: Choice,
    /// The hash of the action as the approver saw it.
    action_hash: Text<1, 200>,
    reason: Option<Text<1, 500>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Approve,
    Reject,
}

pub(super) async fn decide(
    cx: Cx,
    Body(request): Body<ApprovalRequest>,
) -> Result<Reply<ActionView>> {
    let action = find(&cx, cx.param("action_id")).await?;
    let proposal = &action.proposal;
    if action.status != PendingApproval {
        return Err(not_pending(action.status));
    }
    // Computed again, so that a proposal altered in the database is not the one that gets signed.
    let hash = proposal.hash(cx.tenant()).map_err(Problem::internal)?;
    if request.action_hash.parse::<Digest>().ok() != Some(hash) {
        return Err(Problem::conflict(
            "ACTION_HASH_MISMATCH",
            "action_hash is not the hash of this action",
        ));
    }
    if request.decision == Choice::Reject {
        let why = request.reason.as_deref().unwrap_or("An approver rejected it.");
        close(&cx, proposal, PendingApproval, Rejected, by_caller(&cx, why)).await?;
    } else {
        approve(&cx, proposal, hash).await?;
    }
    show(&cx, Some(proposal.action_id)).await
}

async fn approve(cx: &Cx, proposal: &Proposal, action_hash: Digest) -> Result<()> {
    let approval = Approval {
        action_id: proposal.action_id,
        action_hash,
        call: proposal.call,
        tenant: cx.tenant().clone(),
        resource: proposal.case_id.resource(),
        expected_version: proposal.expected_version,
        policy_version: proposal.policy_version.clone(),
        proposer: proposal.proposer.clone(),
        proposed_by: proposal.proposed_by.clone(),
        proposed_in: proposal.run_id,
        required: proposal.approvals_required,
        approver: cx.who.user.clone(),
        credential: cx.who.credential.clone(),
        expires_at: proposal.expires_at,
    };
    check_approver(cx, proposal, &approval).await?;
    let policy = cx.store().current_controls().await?.policy.clone();
    if policy.version() != proposal.policy_version
        || cx.dossier(&proposal.case_id).await?.version != proposal.expected_version
    {
        let why = "The case or the policy has changed since the preview.";
        close(cx, proposal, PendingApproval, Stale, Settlement::because(why)).await?;
        return Err(Problem::conflict("ACTION_STALE", format!("{why} Propose the action again.")));
    }
    let signed = approval.sign(&cx.api.supervisor.issuer.0.get()).map_err(Problem::internal)?;
    let Some(last) = cx.store().approve(&approval, &signed).await? else {
        return Err(match find(cx, Some(proposal.action_id)).await?.status {
            PendingApproval => Problem::conflict(
                "ALREADY_APPROVED",
                "this user has already approved; it needs another",
            ),
            other => not_pending(other),
        });
    };
    record_approval(cx, proposal).await?;
    if last { execute(cx, proposal).await } else { Ok(()) }
}

async fn check_approver(cx: &Cx, proposal: &Proposal, approval: &Approval) -> Result<()> {
    let policy = cx.store().current_controls().await?.policy.clone();
    let arguments = proposal.arguments.clone().unwrap_or_default();
    let allowed =
        |manifest| policy.allows_approval(&Question::of_approval(approval, manifest, &arguments));
    let proposers_key = cx.store().key(cx.tenant(), &proposal.credential).await?;
    let why = if approval.approver == proposal.proposer {
        "the proposer of an action cannot approve it"
    } else if proposers_key.is_some_and(|key| key.issued_by.contains(&approval.approver)) {
        "whoever issued the proposer's key could be the proposer, and cannot approve"
    } else if !cx.api.manifest(&proposal.tool).is_some_and(allowed) {
        "the policy does not let this user approve this action"
    } else {
        return Ok(());
    };
    let refusal = Entry {
        effect: Some("deny".into()),
        security_event: Some(SecurityEvent::Denial),
        ..entry(cx, proposal)
    };
    cx.store().audit(refusal).await?;
    Err(denied(vec![Reason::ApprovalInvalid.to_string()], Some(why.into())))
}

async fn record_approval(cx: &Cx, proposal: &Proposal) -> Result<()> {
    let now = Utc::now();
    let recent =
        cx.store().approvals_since(cx.tenant(), &cx.who.user, now - TimeDelta::minutes(1)).await?;
    let hasty = now - proposal.created_at < READING_TIME || recent > MOST_IN_A_MINUTE;
    let security_event = hasty.then_some(SecurityEvent::HastyApproval);
    Ok(cx
        .store()
        .audit(Entry { effect: Some("allow".into()), security_event, ..entry(cx, proposal) })
        .await?)
}

/// The proposal's envelope expired long ago, so the proposer is checked afresh and gets a new chain
/// for this one call. The tool server then checks everything again, the approvals too.
async fn execute(cx: &Cx, proposal: &Proposal) -> Result<()> {
    let (tenant, id) = (cx.tenant(), proposal.action_id);
    let who = Principal {
        tenant: tenant.clone(),
        user: proposal.proposer.clone(),
        credential: proposal.credential.clone(),
    };
    let result = if cx.api.supervisor.is_still_handler(&who).await? {
        let approvals: Vec<_> = cx
            .store()
            .approvals(tenant, &[id])
            .await?
            .into_iter()
            .map(|(.., signed)| signed)
            .collect();
        let call = ToolCall::new(&proposal.tool, proposal.arguments.clone().unwrap_or_default());
        call_tool(cx, &who, &proposal.case_id, (cx.api.manifest(&proposal.tool), &call), &approvals)
            .await?
    } else {
        Err(ToolError::Refused {
            reason_codes: vec![Reason::AuthorityRevoked.to_string()],
            detail: None,
        })
    };
    match result {
        Ok(_) => Ok(()),
        Err(ToolError::Refused { reason_codes, detail }) if !is_outage(&reason_codes) => {
            let stale = reason_codes.contains(&Reason::ApprovalStale.to_string());
            let why = Settlement {
                reason_codes: reason_codes.clone(),
                ..Settlement::because("The guard refused to carry it out.")
            };
            close(cx, proposal, Executing, if stale { Stale } else { Failed }, why).await?;
            Err(denied(reason_codes, detail))
        }
        Err(_) => Ok(cx.store().give_up_action(tenant, id).await?),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SettlementRequest {
    outcome: Found,
    /// How it was found out.
    reason: Text<1, 500>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Found {
    Executed,
    Failed,
}

/// Records what a person found out. It sends nothing; a failed letter must be proposed again.
pub(super) async fn settle(
    cx: Cx,
    Body(request): Body<SettlementRequest>,
) -> Result<Reply<ActionView>> {
    let proposal = find(&cx, cx.param("action_id")).await?.proposal;
    let to = match request.outcome {
        Found::Executed => Executed,
        Found::Failed => Failed,
    };
    close(&cx, &proposal, OutcomeUnknown, to, by_caller(&cx, &request.reason)).await?;
    show(&cx, Some(proposal.action_id)).await
}

async fn close(
    cx: &Cx,
    proposal: &Proposal,
    from: ActionStatus,
    to: ActionStatus,
    why: Settlement,
) -> Result<()> {
    match cx.store().settle_action(cx.tenant(), proposal.action_id, from, to, &why).await? {
        true => Ok(()),
        false => {
            Err(Problem::conflict("ACTION_STATUS_CONFLICT", format!("the action is not {from}")))
        }
    }
}

/// A reason is free text, and is stored only as OutputGuard would show it.
fn by_caller(cx: &Cx, reason: &str) -> Settlement {
    Settlement { by: Some(cx.who.user.clone()), ..Settlement::because(cx.minimised(reason)) }
}

fn not_pending(status: ActionStatus) -> Problem {
    Problem::conflict(
        "ACTION_STATUS_CONFLICT",
        format!("the action is {status}, and takes no more decisions"),
    )
}

fn entry(cx: &Cx, proposal: &Proposal) -> Entry {
    let entry = Entry {
        subject: Some(proposal.action_id.into()),
        tool_name: Some(proposal.tool.to_string()),
        policy_version: Some(proposal.policy_version.clone()),
        ..cx.who.entry("action.approve")
    };
    cx.store().about(entry, &proposal.case_id.resource())
}
