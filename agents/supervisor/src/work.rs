//! What a run is asked to do, kept with the run so that any worker can finish it.

use caseops_authority::Digest;
use caseops_claims::{CaseId, Dossier};
use caseops_store::{Lease, Records, RunKey};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Ask, Error, GRACE, Manner, Principal, Result, Supervisor, baseline,
    collaboration::{self, CollaborationRequest},
    context::{self, ContextRequest},
    once::{Begun, Hold, begin},
    single::{self, AgentRunRequest},
    system::{self, SystemRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Baseline,
    Agent(AgentRunRequest),
    Collaboration(CollaborationRequest),
    Context(ContextRequest),
    System(SystemRequest),
    /// A batch's system run, queued on this version of its case.
    Triage {
        version: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub who: Principal,
    pub work: Work,
    /// The trace of the request that asked for it.
    pub traceparent: Option<String>,
}

impl Work {
    fn kind(&self) -> &'static str {
        match self {
            Self::Baseline => baseline::KIND,
            Self::Agent(_) => single::KIND,
            Self::Collaboration(_) => collaboration::KIND,
            Self::Context(_) => context::KIND,
            Self::System(_) | Self::Triage { .. } => system::KIND,
        }
    }

    /// The hold that this would have as a new run, or `None` if a worker has taken it up.
    pub(crate) fn unclaimed(&self, ask: &Ask, dossier: &Dossier) -> Result<Option<Lease>> {
        Ok(match ask.manner {
            Manner::Awaited => Some(self.lease(ask, None)?),
            Manner::Step { .. } => Some(self.lease(ask, Some(dossier.edition()))?),
            Manner::Taken(_) => None,
        })
    }

    /// `edition` is that of the dossier, where the run holds only for that one.
    fn lease(&self, ask: &Ask, edition: Option<String>) -> serde_json::Result<Lease> {
        let key = RunKey {
            tenant: ask.who.tenant.clone(),
            kind: self.kind(),
            idempotency_key: ask.idempotency_key.clone(),
            case: Some(ask.case.clone()),
            request: Digest::of(serde_json::to_vec(&(&ask.case, self, edition))?),
        };
        Ok(Lease::first(key, ask.deadline + GRACE))
    }
}

impl Supervisor {
    /// Starts a run in the manner in which it was asked for. `first` is written with its first attempt.
    pub(crate) async fn begin<T: DeserializeOwned>(
        &self,
        ask: &Ask,
        work: Work,
        dossier: &Dossier,
        first: impl Fn(&Lease) -> Result<Records>,
    ) -> Result<Begun<T>> {
        let open = async |lease: Lease| {
            let first = first(&lease)?;
            begin(&self.store, lease, first).await
        };
        match &ask.manner {
            Manner::Awaited => open(self.order(ask, work)?).await,
            Manner::Taken(attempt) => {
                let lease = work.lease(ask, None)?.of(attempt);
                if !lease.is_resumed() {
                    // Queued ahead of the run's result, so there is no need to wait for it.
                    drop(self.store.save_progress(&lease, first(&lease)?));
                }
                Ok(Begun::Mine(Hold::lent(&self.store, lease)))
            }
            Manner::Step { .. } => {
                let lease = work.lease(ask, Some(dossier.edition()))?;
                let mut afresh = lease.clone();
                match open(lease).await {
                    // The dossier has changed since an earlier attempt, whose steps no longer hold.
                    Err(Error::KeyReused) => {
                        afresh.key.idempotency_key += &format!(":{}", afresh.run_id);
                        open(afresh).await
                    }
                    other => other,
                }
            }
        }
    }

    /// A first hold on a run that carries its own order.
    pub(crate) fn order(&self, ask: &Ask, work: Work) -> caseops_store::Result<Lease> {
        let (lease, traceparent) =
            (work.lease(ask, None)?, caseops_telemetry::trace::traceparent());
        // One trace for each run, and not one for a batch of thousands.
        let traceparent = traceparent.filter(|_| !matches!(work, Work::Triage { .. }));
        self.store.with_order(lease, &Order { who: ask.who.clone(), work, traceparent })
    }
}

impl Ask {
    pub fn new(
        who: Principal,
        case: CaseId,
        idempotency_key: String,
        deadline: DateTime<Utc>,
    ) -> Self {
        Self { who, case, idempotency_key, deadline, manner: Manner::Awaited }
    }
}
