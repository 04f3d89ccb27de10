//! The Supervisor: it runs investigations, delegates their parts, and believes no agent.
//!
//! There are five kinds of run, each the subject of a chapter: [`baseline`], [`single`],
//! [`collaboration`], [`context`] and [`system`]. All go through [`once`], which makes a request
//! with an idempotency key happen one time, and any of them can be finished in the background.

mod background;
pub mod baseline;
mod bounded;
pub mod collaboration;
pub mod context;
mod issuer;
pub mod once;
pub mod single;
pub mod system;
mod view;
mod work;

use std::sync::Arc;

pub use bounded::{Number, Text};
use caseops_agent_kit::{Profile, ToolClient, a2a::AgentClient};
use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::{KeyError, Live, SigningKey};
use caseops_claims::{CaseId, Dossier, NotInForce, Triage};
use caseops_release::{Channel, Reader};
use caseops_store::{Attempt, Event, Lease, Store, Verdict};
use chrono::{DateTime, TimeDelta, Utc};
pub use issuer::{Issuer, Principal};
pub use view::AnyRun;
pub use work::Work;

pub struct Supervisor {
    pub store: Store,
    pub issuer: Issuer,
    pub key: Live<SigningKey>,
    pub roster: Vec<Member>,
    /// For the single-agent run, in which the Supervisor calls tools itself.
    pub tools: ToolClient,
}

/// An investigator as the Supervisor knows it: from configuration, not from what it says.
pub struct Member {
    pub profile: Profile,
    pub client: AgentClient,
}

/// Who asks for a run, on which case, and by when.
#[derive(Clone, Debug)]
pub struct Ask {
    pub who: Principal,
    pub case: CaseId,
    pub idempotency_key: String,
    pub deadline: DateTime<Utc>,
    manner: Manner,
}

#[derive(Clone, Debug)]
enum Manner {
    /// A caller waits for the result.
    Awaited,
    /// A worker has taken the run up.
    Taken(Attempt),
    /// It is a step of a system run, which gives the queue its verdict.
    Step { in_background: bool },
}

/// Why there is no run to show.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no such case")]
    CaseNotFound,
    #[error(transparent)]
    NotInForce(#[from] NotInForce),
    #[error("{field}: {why}")]
    Invalid { field: &'static str, why: String },
    #[error("this idempotency key was used for another request")]
    KeyReused,
    #[error("another attempt with this idempotency key is still running; send the request again")]
    StillRunning,
    #[error("the run was cancelled")]
    Cancelled,
    #[error("whoever asked for the run may no longer investigate")]
    Revoked,
    /// Only in the background, where a run can wait for what it needs.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] caseops_store::Error),
    #[error(transparent)]
    Key(#[from] KeyError),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether a later attempt might fare better.
    fn may_pass(&self) -> bool {
        use caseops_store::Error::{Closed, Full, Unavailable};
        matches!(
            self,
            Self::Unavailable(_) | Self::StillRunning | Self::Store(Unavailable(_) | Full | Closed)
        )
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}

/// Time, after a request's deadline, to write down that it was missed.
pub const GRACE: TimeDelta = TimeDelta::seconds(2);

impl Supervisor {
    /// A case that can be judged.
    async fn dossier(&self, ask: &Ask) -> Result<Arc<Dossier>> {
        let dossier = self.store.dossier(&ask.who.tenant, &ask.case).await?;
        let dossier = dossier.ok_or(Error::CaseNotFound)?;
        dossier.rulebook()?;
        Ok(dossier)
    }

    /// The audit record of a run. It holds the hash of the contract that the run started with.
    fn entry(&self, ask: &Ask, lease: &Lease, action: &str, outcome: &str) -> Entry {
        let contract = self.store.pseudonyms().of(&ask.who.tenant, lease.key.request.as_bytes());
        let entry = Entry {
            run_id: Some(lease.run_id),
            context_digest: Some(contract),
            outcome: Some(outcome.into()),
            ..ask.who.entry(action)
        };
        self.store.about(entry, &ask.case.resource())
    }

    fn alarm(&self, ask: &Ask, lease: &Lease, what: &str, event: SecurityEvent) -> Entry {
        Entry { security_event: Some(event), ..self.entry(ask, lease, what, "held_back") }
    }

    fn event(&self, ask: &Ask, lease: &Lease, kind: &'static str) -> Event {
        let case = self.store.pseudonyms().of(&ask.who.tenant, ask.case.as_str());
        Event::new(kind, &ask.who.tenant, lease.run_id, format!("case/{case}"))
    }

    /// A person's goal as an agent may read it: without personal data, and replaced by the usual
    /// one if it addresses the system. Either way it grants nothing.
    async fn goal(&self, ask: &Ask, lease: &Lease, typed: &str, usual: &str) -> Result<String> {
        if typed == usual {
            return Ok(usual.into());
        }
        if !caseops_context::screen::screen(typed).is_clean() {
            let alarm = self.alarm(ask, lease, "goal.screen", SecurityEvent::RejectedInstruction);
            self.store.audit(alarm).await?;
            return Ok(usual.into());
        }
        let class = caseops_guard::Label::HANDED.class;
        let agent = Reader { clearance: class, channel: Channel::Internal, personal: false };
        let known = self.store.known(&ask.who.tenant, &ask.case).await?;
        Ok(caseops_release::check_text(typed, class, agent, &known).text.unwrap_or(usual.into()))
    }
}

fn verdict(dossier: &Dossier, triage: &Triage) -> Verdict {
    let submitted_at = dossier.case.submitted_at.to_utc();
    Verdict { version: dossier.version, submitted_at, triage: triage.clone() }
}

impl Ask {
    fn is_in_background(&self) -> bool {
        matches!(self.manner, Manner::Taken(_) | Manner::Step { in_background: true })
    }
}
