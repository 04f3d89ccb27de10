//! Chapter 3: the Supervisor delegates to its investigators side by side, and joins their reports.

mod dispatch;
mod join;
mod model;
mod vet;

use caseops_audit::SecurityEvent;
use caseops_authority::{CLOCK_SKEW, Class, Digest, Envelope, Grant, Workload};
use caseops_claims::Dossier;
use caseops_store::{Lease, Records};
use caseops_telemetry::metrics::{METRICS, count};
use chrono::Utc;
pub(crate) use join::asked_review;
pub(crate) use model::GOAL;
pub use model::{
    CollaborationRequest, CollaborationResult, CollaborationRun, ConflictAction, JoinDecision,
    JoinPolicy, Outcome, Share, Strategy, TaskError, TaskRecord, TaskStatus,
};
use uuid::Uuid;

use crate::{
    Ask, Error, Manner, Member, Result, Supervisor, Work,
    once::{Answer, Begun},
};

pub const KIND: &str = "collaboration";
/// Enough to resolve every document that a rulebook may require, and to try each call twice.
pub(crate) const CALLS_PER_TASK: u32 = 2 * (3 + caseops_claims::Rulebook::MAX_DOCUMENTS as u32);

impl Supervisor {
    pub async fn collaborate(
        &self,
        ask: &Ask,
        request: &CollaborationRequest,
    ) -> Result<Answer<CollaborationRun>> {
        self.check_policy(&request.join_policy)?;
        self.collaborate_on(ask, request, &*self.dossier(ask).await?).await
    }

    pub(crate) async fn collaborate_on(
        &self,
        ask: &Ask,
        request: &CollaborationRequest,
        dossier: &Dossier,
    ) -> Result<Answer<CollaborationRun>> {
        let first = |lease: &Lease| {
            Ok(Records {
                tasks: rows(&self.plan(lease, dossier, &[]))?,
                events: vec![self.event(ask, lease, "dev.caseops.collaboration.started.v1")],
                ..Records::default()
            })
        };
        let hold =
            match self.begin(ask, Work::Collaboration(request.clone()), dossier, first).await? {
                Begun::Done(reply) => {
                    return Ok(Answer::replayed(CollaborationRun {
                        replayed: true,
                        resumed: false,
                        ..reply
                    }));
                }
                Begun::Mine(hold) => hold,
            };
        let (lease, policy) = (&hold.lease, &request.join_policy);
        let earlier = match lease.is_resumed() {
            true => self.store.tasks(&ask.who.tenant, lease.run_id).await?,
            false => Vec::new(),
        };
        let (mut tasks, root) = (self.plan(lease, dossier, &earlier), self.root(ask, lease)?);
        let goal = self.goal(ask, lease, &request.goal, GOAL).await?;

        self.dispatch(dispatch::Round { ask, lease, root: &root, goal: &goal, policy }, &mut tasks)
            .await?;
        if ask.is_in_background()
            && let Some(lost) =
                tasks.iter().find(|task| task.met_outage(policy, &tasks)).and_then(TaskRecord::loss)
        {
            return Err(Error::Unavailable(lost.english));
        }
        let mut records = self.check_evidence(ask, lease, dossier, &mut tasks).await?;
        let result = join::join(&ask.case, lease.run_id, policy, &tasks);

        let status = result.outcome.status();
        count(&METRICS.collaboration_runs, "status", status);
        let event = |kind| self.event(ask, lease, kind);
        records.events.extend(tasks.iter().map(|_| event("dev.caseops.delegation.completed.v1")));
        records.events.push(event("dev.caseops.collaboration.completed.v1"));
        records.audit.push(self.entry(
            ask,
            lease,
            "collaboration.run",
            &result.outcome.to_string(),
        ));
        let alone = !matches!(ask.manner, Manner::Step { .. });
        records.verdict = alone.then(|| crate::verdict(dossier, &result.triage));
        records.ended.push((root.id(), root.last().grant.deadline));
        let reply = CollaborationRun {
            run_id: lease.run_id,
            idempotency_key: ask.idempotency_key.clone(),
            status: status.into(),
            replayed: false,
            resumed: lease.is_resumed(),
            triage: result.triage.clone(),
            result,
            granted: Share::from(&root.last().grant),
            tasks,
            created_at: lease.created_at,
            completed_at: Utc::now(),
        };
        hold.finish(status, reply, records).await
    }

    pub(crate) fn check_policy(&self, policy: &JoinPolicy) -> Result<()> {
        let known = |id: &&Workload| self.roster.iter().any(|member| member.profile.id == **id);
        if let Some(id) = policy.required_specialists.iter().find(|id| !known(id)) {
            let why = format!("there is no investigator {id}");
            return Err(Error::Invalid { field: "join_policy.required_specialists", why });
        }
        if policy.minimum_successes.0 as usize > self.roster.len() {
            let why = format!("must be from 1 to {}", self.roster.len());
            return Err(Error::Invalid { field: "join_policy.minimum_successes", why });
        }
        Ok(())
    }

    /// One task for each investigator, in the roster's order. What an earlier attempt finished on
    /// this edition of the dossier stands.
    fn plan(&self, lease: &Lease, dossier: &Dossier, earlier: &[TaskRecord]) -> Vec<TaskRecord> {
        let task = |Member { profile, .. }: &Member| {
            let task_id = task_id(lease.run_id, &dossier.edition(), &profile.id);
            let done =
                earlier.iter().find(|t| t.task_id == task_id && t.status == TaskStatus::Succeeded);
            done.cloned().unwrap_or_else(|| TaskRecord {
                task_id,
                specialist_id: profile.id.clone(),
                status: TaskStatus::Submitted,
                attempt_count: lease.fence,
                granted: None,
                sent_at: None,
                answered_at: None,
                result: None,
                error: None,
                outage: false,
            })
        };
        self.roster.iter().map(task).collect()
    }

    /// What this user may do on this case for this run: what the investigators need, and no more.
    fn root(&self, ask: &Ask, lease: &Lease) -> Result<Envelope> {
        let profiles = || self.roster.iter().map(|member| &member.profile);
        let scopes = profiles().flat_map(|profile| profile.scopes.clone());
        let grant = Grant {
            clearance: profiles().map(|profile| profile.clearance).max().unwrap_or(Class::Public),
            calls: profiles().map(|_| CALLS_PER_TASK).sum(),
            depth: 2,
            ..ask.who.grant(&ask.case, scopes, ask.deadline + CLOCK_SKEW)
        };
        Ok(self.issuer.issue(lease.run_id, Workload::SUPERVISOR, grant, None)?)
    }

    /// Compares what each report cites with what the tool server says that it served.
    async fn check_evidence(
        &self,
        ask: &Ask,
        lease: &Lease,
        dossier: &Dossier,
        tasks: &mut [TaskRecord],
    ) -> Result<Records> {
        let served = self.store.served(&ask.who.tenant, lease.run_id).await?;
        let mut records = Records::default();
        for task in tasks {
            let Some(report) = &mut task.result else { continue };
            if let Err(why) = vet::evidence(report, served.get(&task.task_id), dossier.rulebook()?)
            {
                task.lose(TaskStatus::Rejected, "DELEGATION_REJECTED", why);
                records.tasks.extend(rows(std::slice::from_ref(task))?);
                records.audit.push(self.alarm(
                    ask,
                    lease,
                    "report.check",
                    SecurityEvent::OutsideContract,
                ));
            }
        }
        Ok(records)
    }
}

/// The same in every attempt at a run on one edition of its dossier.
fn task_id(run: Uuid, edition: &str, agent: &Workload) -> Uuid {
    let hash = Digest::of(format!("{run} {edition} {agent}"));
    uuid::Builder::from_custom_bytes(hash.as_bytes().first_chunk().copied().unwrap_or_default())
        .into_uuid()
}

fn rows(tasks: &[TaskRecord]) -> Result<Vec<(Uuid, String)>> {
    tasks.iter().map(|task| Ok((task.task_id, serde_json::to_string(task)?))).collect()
}
