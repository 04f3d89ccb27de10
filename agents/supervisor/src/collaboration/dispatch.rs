//! Sends each open task to its investigator, and waits as the join policy says.

use std::time::Duration;

use caseops_agent_kit::{
    SpecialistResult, Stop, Task,
    a2a::{CardError, SendError},
};
use caseops_authority::{CLOCK_SKEW, Digest, Envelope, Grant, Handover};
use caseops_store::{Lease, Records};
use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;
use uuid::Uuid;

use super::{CALLS_PER_TASK, JoinPolicy, Share, Strategy, TaskRecord, TaskStatus, join, rows, vet};
use crate::{Ask, Member, Result, Supervisor};

const STRAGGLER_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Round<'a> {
    pub ask: &'a Ask,
    pub lease: &'a Lease,
    pub root: &'a Envelope,
    pub goal: &'a str,
    pub policy: &'a JoinPolicy,
}

impl Supervisor {
    /// Each answer goes into the task ledger as it arrives, and ends its task's authority.
    pub(super) async fn dispatch(&self, round: Round<'_>, tasks: &mut [TaskRecord]) -> Result<()> {
        let Round { ask, lease, policy, .. } = round;
        let mut pending = FuturesUnordered::new();
        for (at, (member, task)) in self.roster.iter().zip(tasks.iter_mut()).enumerate() {
            if task.status == TaskStatus::Submitted {
                let time = TimeDelta::seconds(member.profile.seconds.into());
                let deadline = ask.deadline.min(Utc::now() + time);
                let (envelope, message) = self.delegate(round, member, task.task_id, deadline)?;
                task.granted = Some(Share::from(&envelope.last().grant));
                task.sent_at = Some(Utc::now());
                let span = tracing::info_span!(
                    "SendMessage",
                    otel.kind = "client",
                    gen_ai.agent.name = member.profile.id.as_str()
                );
                let send = async move {
                    (at, member, member.client.send(&envelope, &message, deadline).await, envelope)
                };
                pending.push(send.instrument(span));
            }
        }

        let mut until = instant(ask.deadline);
        let mut saving = Vec::new();
        while let Ok(Some((at, member, reply, envelope))) = timeout_at(until, pending.next()).await
        {
            let answered = !matches!(reply, Err(SendError::Late));
            let Some(task) = tasks.get_mut(at).filter(|_| answered) else { continue };
            task.answered_at = Some(Utc::now());
            let alarm = receive(task, member, reply);
            let progress = Records {
                tasks: rows(std::slice::from_ref(task))?,
                ended: vec![(envelope.id(), envelope.last().grant.deadline)],
                audit: Vec::from_iter(
                    alarm.map(|event| self.alarm(ask, lease, "report.check", event)),
                ),
                ..Records::default()
            };
            saving.push(self.store.save_progress(lease, progress));
            if policy.strategy == Strategy::Quorum && join::decide(policy, tasks).is_enough() {
                until = until.min(Instant::now() + STRAGGLER_TIME);
            }
        }

        let late = if Utc::now() >= ask.deadline {
            "REQUEST_DEADLINE_EXCEEDED"
        } else {
            "DELEGATION_TIMEOUT"
        };
        for task in tasks.iter_mut().filter(|task| task.status == TaskStatus::Submitted) {
            task.lose(TaskStatus::TimedOut, late, "it did not answer in time");
            let progress =
                Records { tasks: rows(std::slice::from_ref(task))?, ..Records::default() };
            saving.push(self.store.save_progress(lease, progress));
        }
        try_join_all(saving).await?;
        Ok(())
    }

    /// A task's message, and the link that gives one investigator its share for that message alone.
    fn delegate(
        &self,
        Round { ask, lease, root, goal, .. }: Round<'_>,
        Member { profile, .. }: &Member,
        task_id: Uuid,
        deadline: DateTime<Utc>,
    ) -> Result<(Envelope, String)> {
        let task = Task::new(profile, lease.run_id, task_id, ask.case.as_str(), goal, deadline);
        let message = serde_json::to_string(&task)?;
        let mut grant = Grant {
            clearance: profile.clearance,
            deadline: deadline + CLOCK_SKEW,
            calls: CALLS_PER_TASK,
            ..root.last().grant.child()
        };
        grant.rights.retain(|right| profile.scopes.contains(&right.0));
        let handover = Handover {
            to: profile.id.clone(),
            grant,
            task: Some(task_id),
            payload: Some(Digest::of(&message)),
            nonce: Uuid::new_v4(),
            now: Utc::now(),
        };
        Ok((root.delegate(&self.key.get(), handover)?, message))
    }
}

fn instant(time: DateTime<Utc>) -> Instant {
    Instant::now() + (time - Utc::now()).to_std().unwrap_or_default()
}

/// Enters a reply in its task, and says if it should raise a security event.
fn receive(
    task: &mut TaskRecord,
    member: &Member,
    reply: Result<SpecialistResult, SendError>,
) -> Option<caseops_audit::SecurityEvent> {
    match reply.map(|report| vet::contract(report, task.task_id, &member.profile)) {
        Ok(Ok(report)) => (task.status, task.result) = (TaskStatus::Succeeded, Some(report)),
        Ok(Err(ref flaw @ vet::Flaw::Failed(ref code))) => {
            task.outage = Stop::may_pass(code);
            task.lose(TaskStatus::Failed, "SPECIALIST_FAILURE", flaw)
        }
        Ok(Err(flaw)) => {
            task.lose(TaskStatus::Rejected, "DELEGATION_REJECTED", &flaw);
            return Some(flaw.event());
        }
        Err(why @ (SendError::Refused | SendError::Card(CardError::Untrusted))) => {
            task.lose(TaskStatus::Rejected, "DELEGATION_REJECTED", why);
        }
        Err(why) => {
            task.outage = why.is_outage();
            task.lose(TaskStatus::Failed, "SPECIALIST_FAILURE", why);
        }
    }
    None
}
