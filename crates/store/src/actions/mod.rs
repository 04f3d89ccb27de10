//! Actions, their approvals and the effect ledger.
//!
//! Every change of status is a compare-and-set, so however many callers race, one wins.

mod model;

use caseops_authority::{Tenant, User};
use caseops_claims::{CaseId, tools::REQUEST_DOCUMENTS};
use caseops_guard::{Approval, SignedApproval, Target};
use chrono::{DateTime, TimeDelta, Utc};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

pub use model::{Action, ActionStatus, Change, Preview, Proposal, Settlement};

use crate::{
    Result, Store,
    sql::{self, Cell, Row, Statement, cells, json, placeholders, sql},
};
use ActionStatus::{Executed, Executing, Expired, Failed, OutcomeUnknown, PendingApproval};

/// Longer than any tool may run. An action still executing after this has lost its process.
const EXECUTION_LIMIT: TimeDelta = TimeDelta::seconds(40);

impl Store {
    /// Stores a proposal. If `unique`, and the same call on the same version of the case is waiting,
    /// running, done or in doubt, that action's id is given instead and nothing is added.
    pub async fn propose(
        &self,
        tenant: &Tenant,
        proposal: &Proposal,
        unique: bool,
    ) -> Result<Uuid> {
        self.lapse_actions().await?;
        let controls = self.current_controls().await?;
        let can_still_run = |old: &Proposal| {
            let origins = [
                (Target::ApiKey, old.credential.clone()),
                (Target::User, old.proposer.to_string()),
                (Target::Run, old.run_id.into()),
            ];
            old.policy_version == proposal.policy_version
                && !origins.iter().any(|(target, name)| {
                    controls.switches.stops(tenant, *target, name, Utc::now())
                })
        };
        let mut transaction = self.0.database.lock(tenant).await?;
        // The preview may have been built from what an erasure has since removed.
        if proposal.preview.body.is_some() {
            self.refuse_erased(tenant, &proposal.case_id, &mut *transaction).await?;
        }
        let earlier = sql!(
            "SELECT body, status FROM actions WHERE tenant_id = $1 AND case_id = $2
             AND status IN ('pending_approval', 'executing', 'executed', 'outcome_unknown') AND $3 = 1",
            tenant,
            &proposal.case_id,
            unique
        );
        for row in earlier.all(&mut *transaction).await? {
            let (old, status): (Proposal, ActionStatus) = (row.json(0)?, row.parse(1)?);
            let unchanged = old.expected_version == proposal.expected_version
                && (status != PendingApproval || can_still_run(&old));
            // While a send is in doubt, no change to the case makes a second one safe.
            let in_doubt = matches!(status, Executing | OutcomeUnknown);
            // The same request in another language is the same request.
            let is_standard = |it: &Proposal| it.tool == REQUEST_DOCUMENTS;
            let same = old.call == proposal.call || (is_standard(&old) && is_standard(proposal));
            if same && (unchanged || in_doubt) {
                return Ok(old.action_id);
            }
        }
        let (status, due) = match proposal.approvals_required {
            0 => (Executing, Utc::now() + EXECUTION_LIMIT),
            _ => (PendingApproval, proposal.expires_at),
        };
        let (id, case, body) = (proposal.action_id, &proposal.case_id, json(proposal)?);
        sql!(
            "INSERT INTO actions VALUES ($1, $2, $3, $4, $5, $6, 'null')",
            id,
            tenant,
            case,
            status,
            due,
            body
        )
        .run(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(id)
    }

    pub async fn action(&self, tenant: &Tenant, id: Uuid) -> Result<Option<Action>> {
        self.lapse_actions().await?;
        let find = sql!(
            "SELECT body, status, outcome FROM actions WHERE tenant_id = $1 AND action_id = $2",
            tenant,
            id
        );
        find.first(self.of(tenant)).await?.as_ref().map(action).transpose()
    }

    /// Oldest first, of one status or of all.
    pub async fn actions(
        &self,
        tenant: &Tenant,
        (status, case): (Option<ActionStatus>, Option<&CaseId>),
        after: &str,
        limit: u32,
    ) -> Result<Vec<Action>> {
        self.lapse_actions().await?;
        let mut values = cells![tenant, after, limit];
        let mut narrow = String::new();
        for (column, value) in
            [("status", status.map(Cell::from)), ("case_id", case.map(Cell::from))]
        {
            let Some(value) = value else { continue };
            values.push(value);
            narrow += &format!("AND {column} = ${} ", values.len());
        }
        let text = format!(
            "SELECT body, status, outcome FROM actions WHERE tenant_id = $1 {narrow} AND action_id > $2
             ORDER BY action_id LIMIT $3"
        );
        Statement::new(AssertSqlSafe(text), values)
            .all(self.of(tenant))
            .await?
            .iter()
            .map(action)
            .collect()
    }

    /// The approvals of these actions, oldest first.
    pub async fn approvals(
        &self,
        tenant: &Tenant,
        actions: &[Uuid],
    ) -> Result<Vec<(Uuid, User, DateTime<Utc>, SignedApproval)>> {
        if actions.is_empty() {
            return Ok(Vec::new());
        }
        let text = format!(
            "SELECT action_id, user_name, approved_at, body FROM approvals
             WHERE tenant_id || '' = $1 AND action_id IN {} ORDER BY approved_at",
            placeholders(2, actions.len())
        );
        let values = [Cell::from(tenant)].into_iter().chain(actions.iter().map(|&id| id.into()));
        let rows = Statement::new(AssertSqlSafe(text), values).all(self.of(tenant)).await?;
        rows.iter()
            .map(|row| Ok((row.parse(0)?, row.parse(1)?, row.time(2)?, row.json(3)?)))
            .collect()
    }

    /// Adds an approval to a pending action, and says whether it was the last one needed: then the
    /// action is now executing, and this caller alone must execute it. `None` if the approval does
    /// not count, because the action is no longer pending or this user has already approved.
    pub async fn approve(
        &self,
        approval: &Approval,
        signed: &SignedApproval,
    ) -> Result<Option<bool>> {
        let (tenant, id, now) = (&approval.tenant, approval.action_id, Utc::now());
        let mut transaction = self.of(tenant).begin(None).await?;
        let lock = sql!(
            "UPDATE actions SET due_at = due_at
             WHERE tenant_id = $1 AND action_id = $2 AND status = 'pending_approval' AND due_at > $3",
            tenant,
            id,
            now
        );
        let add = sql!(
            "INSERT INTO approvals VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            id,
            &approval.approver,
            tenant,
            now,
            json(signed)?
        );
        if lock.run(&mut *transaction).await? == 0 || add.run(&mut *transaction).await? == 0 {
            return Ok(None);
        }
        let start = sql!(
            "UPDATE actions SET status = 'executing', due_at = $3 WHERE tenant_id = $1 AND action_id = $2
             AND (SELECT COUNT(*) FROM approvals WHERE action_id = $2) >= $4",
            tenant,
            id,
            now + EXECUTION_LIMIT,
            u32::from(approval.required)
        );
        let last = start.run(&mut *transaction).await? == 1;
        transaction.commit().await?;
        Ok(Some(last))
    }

    pub async fn approvals_since(
        &self,
        tenant: &Tenant,
        by: &User,
        since: DateTime<Utc>,
    ) -> Result<i64> {
        let count = sql!(
            "SELECT COUNT(*) FROM approvals WHERE tenant_id = $1 AND user_name = $2 AND approved_at > $3",
            tenant,
            by,
            since
        );
        count.number(self.of(tenant)).await
    }

    /// Writes the intent to the effect ledger, if the action is executing, has no effect yet, and
    /// its case is still at `version`. A claim is approved for `amount` in the same transaction.
    pub async fn begin_effect(
        &self,
        tenant: &Tenant,
        action: Uuid,
        (case, version): (&CaseId, u32),
        amount: Option<String>,
    ) -> Result<bool> {
        let mut transaction = self.0.database.lock(tenant).await?;
        let amount = amount.unwrap_or_default();
        let steps = [
            sql!(
                "UPDATE actions SET due_at = due_at
                 WHERE tenant_id = $1 AND action_id = $2 AND status = 'executing'",
                tenant,
                action
            ),
            sql!("INSERT INTO effects VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", action, tenant, Utc::now()),
            sql!(
                "UPDATE cases SET version = version + $5, approved = approved || $4
                 WHERE tenant_id = $1 AND case_id = $2 AND version = $3 AND ($4 = '' OR approved = '')",
                tenant,
                case,
                version,
                &amount,
                !amount.is_empty()
            ),
        ];
        for step in steps {
            if step.run(&mut *transaction).await? == 0 {
                return Ok(false);
            }
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Moves an action on from `from`, and says whether it was there.
    pub async fn settle_action(
        &self,
        tenant: &Tenant,
        id: Uuid,
        from: ActionStatus,
        to: ActionStatus,
        settlement: &Settlement,
    ) -> Result<bool> {
        // An executor that does come back knows better than the doubt that was recorded for it.
        let also = if from == Executing && matches!(to, Executed | Failed) {
            OutcomeUnknown
        } else {
            from
        };
        set_status(tenant, id, [from, also], to, settlement, self.of(tenant)).await
    }

    /// Ends an execution whose answer never came. If the ledger has no intent, nothing happened and
    /// now nothing can; otherwise nobody knows.
    pub async fn give_up_action(&self, tenant: &Tenant, id: Uuid) -> Result<()> {
        let mut transaction = self.0.database.lock(tenant).await?;
        let begun = sql!(
            "SELECT COUNT(*) FROM effects WHERE tenant_id = $1 AND action_id = $2",
            tenant,
            id
        );
        let (to, why) = match begun.number(&mut *transaction).await? {
            0 => (Failed, "The tool server did not start the effect."),
            _ => (OutcomeUnknown, "The effect was started, and its end was not recorded."),
        };
        set_status(tenant, id, [Executing; 2], to, &Settlement::because(why), &mut *transaction)
            .await?;
        transaction.commit().await
    }

    /// Expires what waited too long, and gives up what lost its process.
    async fn lapse_actions(&self) -> Result<()> {
        let overdue = sql!(
            "SELECT tenant_id, action_id, status FROM actions
             WHERE status IN ('pending_approval', 'executing') AND due_at <= $1",
            Utc::now()
        );
        for row in overdue.all(self.everyone()).await? {
            let (tenant, id) = (row.parse(0)?, row.parse(1)?);
            if row.parse::<ActionStatus>(2)? == Executing {
                self.give_up_action(&tenant, id).await?;
            } else {
                let why = Settlement::because("Nobody approved it in time.");
                self.settle_action(&tenant, id, PendingApproval, Expired, &why).await?;
            }
        }
        Ok(())
    }
}

async fn set_status(
    tenant: &Tenant,
    id: Uuid,
    [from, or_from]: [ActionStatus; 2],
    to: ActionStatus,
    settlement: &Settlement,
    on: impl sql::Target,
) -> Result<bool> {
    let update = sql!(
        "UPDATE actions SET status = $5, outcome = $6
         WHERE tenant_id = $1 AND action_id = $2 AND status IN ($3, $4)",
        tenant,
        id,
        from,
        or_from,
        to,
        json(settlement)?
    );
    Ok(update.run(on).await? == 1)
}

fn action(row: &Row) -> Result<Action> {
    Ok(Action { proposal: row.json(0)?, status: row.parse(1)?, outcome: row.json(2)? })
}
