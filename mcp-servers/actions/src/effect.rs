//! The one path from a permitted call to an effect.

use std::sync::Arc;

use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::{Class, Tenant};
use caseops_claims::{CaseId, Dossier, evidence};
use caseops_guard::{Approval, Permit, Stage};
use caseops_store::{Action, ActionStatus, Preview, Proposal, Settlement, Store};
use caseops_tool_kit::{About, Tool, ToolFailure};
use chrono::{SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::Office;

/// A change to the world.
pub trait Effect: Send + Sync {
    type Arguments: DeserializeOwned + JsonSchema + Send + Sync;
    /// Whether proposing it again, on the same version of the case, gives the earlier action.
    const ONCE: bool = true;

    /// Exactly what would happen now. It changes nothing.
    fn preview(
        &self,
        job: &Job<'_>,
        arguments: &Self::Arguments,
    ) -> impl Future<Output = Result<Preview, ToolFailure>> + Send;

    /// The amount for which the claim is approved, in the transaction that records the intent.
    fn approves(_: &Preview) -> Option<String> {
        None
    }

    /// Does what the preview says.
    fn perform(
        &self,
        job: &Job<'_>,
        arguments: Self::Arguments,
        proposal: &Proposal,
    ) -> impl Future<Output = Result<Ending, ToolFailure>> + Send;
}

/// How an effect ended, and why.
pub type Ending = (ActionStatus, Settlement);

pub fn done(detail: &str) -> Ending {
    (ActionStatus::Executed, Settlement::because(detail))
}

/// One permitted call, and its case as it is now.
pub struct Job<'a> {
    pub office: &'a Office,
    pub permit: &'a Permit,
    pub dossier: Arc<Dossier>,
}

impl Job<'_> {
    pub fn tenant(&self) -> &Tenant {
        self.permit.tenant()
    }

    pub fn case(&self) -> &CaseId {
        &self.dossier.case.id
    }

    /// Records that the caller's text was turned away, and gives `failure` back.
    pub async fn alarm(&self, event: SecurityEvent, failure: ToolFailure) -> ToolFailure {
        let entry = Entry {
            tool_name: Some(self.permit.manifest().id.to_string()),
            reason_codes: Some(failure.reason_codes.clone()),
            security_event: Some(event),
            ..Store::entry_for("text.refused", self.permit.authority())
        };
        let store = &self.office.store;
        let recorded = store.audit(store.about(entry, self.permit.resource())).await;
        recorded.map_or_else(ToolFailure::unexpected, |()| failure)
    }

    /// A preview of something that cannot be undone, for an effect to fill in.
    pub fn preview(&self, action: String) -> Preview {
        Preview {
            action,
            recipient: None,
            subject: None,
            body: None,
            proposers_words: false,
            changes: Vec::new(),
            data_class: Class::Confidential,
            reversible: false,
            evidence_refs: vec![evidence::case(self.case(), self.dossier.version)],
        }
    }
}

/// Where an action stands. The preview, which may name the claimant, is for people only.
#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    action_id: Uuid,
    status: ActionStatus,
}

/// Makes an effect a tool.
pub struct Guarded<E> {
    pub about: About,
    pub effect: E,
    pub office: Arc<Office>,
}

impl<E: Effect + 'static> Tool for Guarded<E> {
    type Arguments = E::Arguments;
    type Output = Receipt;
    const TAKES_APPROVALS: bool = true;

    fn about(&self) -> About {
        self.about.clone()
    }

    async fn run(&self, permit: &Permit, arguments: E::Arguments) -> Result<Receipt, ToolFailure> {
        self.office.carry_out(&self.effect, permit, arguments).await
    }
}

impl Office {
    /// Takes an effect as far as the permit goes: to a proposal, or to its one execution.
    pub async fn carry_out<E: Effect>(
        &self,
        effect: &E,
        permit: &Permit,
        arguments: E::Arguments,
    ) -> Result<Receipt, ToolFailure> {
        let missing = || ToolFailure::code("CASE_NOT_FOUND");
        let case = permit.resource().id.parse().map_err(|_| missing())?;
        let dossier = self.store.dossier(permit.tenant(), &case).await.map_err(failure)?;
        let job = &Job { office: self, permit, dossier: dossier.ok_or_else(missing)? };

        let action_id = match permit.stage() {
            Stage::Propose { approvers } => propose(effect, job, &arguments, *approvers).await?.0,
            Stage::Run => {
                let (id, proposal) = propose(effect, job, &arguments, 0).await?;
                if id == proposal.action_id {
                    execute(effect, job, arguments, &proposal).await?;
                }
                id
            }
            Stage::Approved(approval) => {
                match unchanged(effect, job, &arguments, approval).await? {
                    Some(proposal) => execute(effect, job, arguments, &proposal).await?,
                    None => end(job, approval.action_id, stale()).await?,
                }
                approval.action_id
            }
        };
        Ok(Receipt { action_id, status: stored(job, action_id).await?.status })
    }
}

/// Stores the proposal, and gives the id of the action that stands for it.
async fn propose<E: Effect>(
    effect: &E,
    job: &Job<'_>,
    arguments: &E::Arguments,
    approvals_required: u8,
) -> Result<(Uuid, Proposal), ToolFailure> {
    let (permit, now) = (job.permit, Utc::now().trunc_subsecs(3));
    let grant = permit.authority().grant();
    let mut proposal = Proposal {
        action_id: Uuid::now_v7(),
        case_id: job.case().clone(),
        tool: permit.manifest().id.clone(),
        arguments: Some(permit.arguments().clone()),
        call: permit.call(),
        risk: permit.risk(),
        action_hash: permit.call(),
        expected_version: job.dossier.version,
        policy_version: permit.policy_version().into(),
        approvals_required,
        preview: effect.preview(job, arguments).await?,
        proposer: grant.user.clone(),
        credential: grant.credential.clone(),
        proposed_by: permit.authority().caller().clone(),
        run_id: permit.authority().run(),
        from_untrusted: permit.label().untrusted,
        created_at: now,
        expires_at: now + job.office.approval_life,
    };
    let preview = &mut proposal.preview;
    if preview.proposers_words {
        preview.data_class = preview.data_class.max(permit.label().class);
    }
    proposal.action_hash = proposal.hash(job.tenant()).map_err(ToolFailure::unexpected)?;
    let id = job.office.store.propose(job.tenant(), &proposal, E::ONCE).await.map_err(failure)?;
    Ok((id, proposal))
}

/// The approved proposal, if building it again from today's case gives the hash that was signed.
async fn unchanged<E: Effect>(
    effect: &E,
    job: &Job<'_>,
    arguments: &E::Arguments,
    approval: &Approval,
) -> Result<Option<Proposal>, ToolFailure> {
    let shown = stored(job, approval.action_id).await?.proposal;
    let Ok(preview) = effect.preview(job, arguments).await else { return Ok(None) };
    let preview = Preview { data_class: shown.preview.data_class, ..preview };
    let now = Proposal { preview, expected_version: job.dossier.version, ..shown };
    Ok((now.hash(job.tenant()).ok() == Some(approval.action_hash)).then_some(now))
}

/// Intent first, then the deed, then the outcome. A crash in between leaves the outcome unknown.
async fn execute<E: Effect>(
    effect: &E,
    job: &Job<'_>,
    arguments: E::Arguments,
    proposal: &Proposal,
) -> Result<(), ToolFailure> {
    let (id, expected) = (proposal.action_id, (job.case(), proposal.expected_version));
    let begun =
        job.office.store.begin_effect(job.tenant(), id, expected, E::approves(&proposal.preview));
    if !begun.await.map_err(failure)? {
        return end(job, id, stale()).await;
    }
    let ending = effect.perform(job, arguments, proposal).await.unwrap_or_else(|failure| {
        let ToolFailure { reason_codes, detail } = failure;
        (
            ActionStatus::Failed,
            Settlement { reason_codes, ..Settlement::because(detail.unwrap_or_default()) },
        )
    });
    end(job, id, ending).await
}

async fn end(job: &Job<'_>, id: Uuid, (status, why): Ending) -> Result<(), ToolFailure> {
    let settle =
        job.office.store.settle_action(job.tenant(), id, ActionStatus::Executing, status, &why);
    settle.await.map(drop).map_err(failure)
}

fn stale() -> Ending {
    (ActionStatus::Stale, Settlement::because("The case has changed since the preview."))
}

async fn stored(job: &Job<'_>, id: Uuid) -> Result<Action, ToolFailure> {
    let action = job.office.store.action(job.tenant(), id).await.map_err(failure)?;
    action.ok_or_else(|| ToolFailure::code("ACTION_NOT_FOUND"))
}

pub(crate) fn failure(error: caseops_store::Error) -> ToolFailure {
    match error {
        caseops_store::Error::Conflict(why) => refused(why),
        other => ToolFailure::unexpected(other),
    }
}

/// The call is well formed, and the case does not allow it.
pub(crate) fn refused(why: impl Into<String>) -> ToolFailure {
    ToolFailure::because("ACTION_NOT_ALLOWED", why)
}
