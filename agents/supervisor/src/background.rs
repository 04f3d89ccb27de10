//! Runs that nobody waits for: accepted for later, or left behind by a process that died.
//!
//! They are the same runs by the same code, with one difference. A caller who waits gets a partial
//! result when an investigator is down. Here the run waits for it, and is set aside if that lasts.

use backon::{ConstantBuilder, Retryable};
use caseops_guard::{Switch, Target};
use caseops_store::{Attempt, Event, Records, Selection, Taking, Ticket};
use chrono::{TimeDelta, Utc};
use tracing::Instrument;
use uuid::Uuid;

use crate::{
    Ask, Error, GRACE, Manner, Principal, Result, Supervisor, Work, system::SystemRequest,
    work::Order,
};

/// As long as a caller may wait for a run.
const TIME: TimeDelta = TimeDelta::seconds(60);
/// The pause after each doubles from a second, so together they outlast about two minutes.
const MAX_TRIES: u32 = 8;
/// A worker's death is seldom its run's fault. This only ends a run that kills every worker.
const MAX_LOSSES: u32 = 64;

impl Supervisor {
    /// Makes a run durable without starting it, and gives its id.
    pub async fn accept(&self, ask: &Ask, work: Work) -> Result<Uuid> {
        match &work {
            Work::Collaboration(request) => self.check_policy(&request.join_policy)?,
            Work::System(request) => self.check_policy(&request.join_policy)?,
            _ => {}
        }
        self.dossier(ask).await?;
        let lease = self.order(ask, work)?;
        let audit = vec![self.entry(ask, &lease, "run.accept", "queued")];
        let queued = self.store.queue_run(&lease, Records { audit, ..Records::default() });
        queued.await?.ok_or(Error::KeyReused)
    }

    /// Queues a system run for each case, all or none, and gives the batch's id: `id`, unless an
    /// earlier batch goes on. Asking again with the same `id` queues nothing twice.
    pub async fn accept_batch(&self, who: &Principal, id: Uuid, cases: &Selection) -> Result<Uuid> {
        let run = |case, key, version| {
            self.order(&Ask::new(who.clone(), case, key, Utc::now()), Work::Triage { version })
        };
        Ok(self.store.queue_batch(&who.tenant, &who.credential, id, cases, run).await?)
    }

    /// Ends what is unfinished of a run or a batch. It gets no result, and its next tool call is denied.
    pub async fn cancel(&self, who: &Principal, run_or_batch: Uuid) -> Result<()> {
        for run in self.store.cancel_runs(&who.tenant, run_or_batch).await? {
            let switch = Switch {
                tenant: Some(who.tenant.clone()),
                target: Target::Run,
                name: run.into(),
                reason: "the run was cancelled".into(),
                owner: who.user.clone(),
                by_operator: false,
                since: Utc::now(),
                expires_at: Some(Utc::now() + TIME * 2),
            };
            self.store.switch_on(&switch).await?;
        }
        Ok(())
    }

    /// Makes one attempt at a ticket's run, and says whether the ticket is used up.
    pub async fn work_on(&self, ticket: Ticket) -> bool {
        let deadline = Utc::now() + TIME;
        let (attempt, order) = match self.store.take_run::<Order>(&ticket, deadline + GRACE).await {
            Ok(Taking::Mine(attempt, order)) => (attempt, order),
            Ok(Taking::Void) => return true,
            Ok(Taking::Busy) | Err(_) => return false,
        };
        let span = tracing::info_span!(parent: None, "run", otel.kind = "consumer", caseops.attempt = attempt.fence);
        let traceparent = order.as_ref().ok().and_then(|order| order.traceparent.as_deref());
        caseops_telemetry::trace::adopt(&span, traceparent);
        let work = async {
            let Order { who, work, .. } = order?;
            let case = attempt.case.clone().ok_or(Error::CaseNotFound)?;
            let ask = Ask::new(who, case, attempt.idempotency_key.clone(), deadline);
            self.perform(&Ask { manner: Manner::Taken(attempt.clone()), ..ask }, work, &attempt)
                .await
        };
        if let Err(error) = work.instrument(span).await {
            self.note_failure(&attempt, &error).await;
        }
        true
    }

    /// Whoever asked for the run may have lost the right to it since.
    async fn perform(&self, ask: &Ask, work: Work, attempt: &Attempt) -> Result<()> {
        if attempt.tries > MAX_LOSSES {
            return Err(Error::Unavailable("its worker was lost at every attempt".into()));
        }
        if !self.is_still_handler(&ask.who).await? {
            return Err(Error::Revoked);
        }
        match work {
            Work::Baseline => self.investigate(ask).await.map(drop),
            Work::Agent(request) => self.run_agent(ask, &request).await.map(drop),
            Work::Collaboration(request) => self.collaborate(ask, &request).await.map(drop),
            Work::Context(request) => self.build_context(ask, &request).await.map(drop),
            Work::System(request) => self.run_system(ask, &request).await.map(drop),
            Work::Triage { version } => {
                let dossier = self.dossier(ask).await?;
                // The same request at every attempt, unless that would leave out what has arrived.
                let as_of =
                    if dossier.version == version { attempt.created_at } else { Utc::now() };
                self.run_system_on(ask, &SystemRequest::triage(as_of), &dossier).await.map(drop)
            }
        }
    }

    /// Whether the credential behind earlier work would be allowed to ask for it now.
    pub async fn is_still_handler(&self, who: &Principal) -> Result<bool> {
        let switches = &self.store.current_controls().await?.switches;
        let origins = [(Target::User, who.user.as_str()), (Target::ApiKey, &who.credential)];
        if origins
            .iter()
            .any(|(target, name)| switches.stops(&who.tenant, *target, name, Utc::now()))
        {
            return Ok(false);
        }
        if who.credential == Principal::LOCAL {
            return Ok(true);
        }
        let key = self.store.key(&who.tenant, &who.credential).await?;
        Ok(key.is_some_and(|key| {
            key.revoked_at.is_none()
                && key.user == who.user
                && key.roles.contains(&caseops_store::Role::Handler)
        }))
    }

    async fn note_failure(&self, attempt: &Attempt, error: &Error) {
        let Attempt { tenant, run_id, tries, .. } = attempt;
        tracing::warn!(%error, %run_id, tries, "an attempt at a run failed");
        let again = (error.may_pass() && *tries < MAX_TRIES)
            .then(|| Utc::now() + TimeDelta::seconds(1 << (tries - 1)));
        let mut records = Records::default();
        if again.is_none() {
            records.audit.push(caseops_audit::Entry {
                tenant_id: Some(tenant.clone()),
                run_id: Some(*run_id),
                outcome: Some("set_aside".into()),
                ..caseops_audit::Entry::new("run.fail", Utc::now())
            });
            let kind = "dev.caseops.run.set-aside.v1";
            records.events.push(Event::new(kind, tenant, *run_id, format!("run/{run_id}")));
        }
        let why = match error {
            Error::Store(caseops_store::Error::Unavailable(_)) => {
                "the database was unavailable".into()
            }
            other => other.to_string(),
        };
        let note = || self.store.fail_run(attempt, &why, again, records.clone());
        // If the database stays down, the lease runs out and the run is recovered.
        let _ = note.retry(ConstantBuilder::new().with_max_times(30)).await;
    }
}
