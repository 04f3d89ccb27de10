use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use a2a::{Message, Part, Role, SendMessageRequest, SendMessageResponse};
use backon::{ExponentialBuilder, Retryable};
use caseops_authority::{Envelope, KeyRing, Live, Workload};
use caseops_telemetry::{http, trace};
use chrono::{DateTime, Utc};
use recloser::{AsyncRecloser, Recloser};

use super::{CARD_PATH, CardError, MAX_BODY_BYTES, REST_PATH, card};
use crate::SpecialistResult;

/// Two more tries, within a third of a second.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_times(2)
    .with_jitter();

/// A Supervisor's way to one agent. Its address comes from configuration, never from its card.
#[derive(Clone)]
pub struct AgentClient {
    http: reqwest::Client,
    agent: Workload,
    url: String,
    keys: Live<KeyRing>,
    /// Cleared whenever the agent is lost, since whatever answers next may be another process.
    card_checked: Arc<AtomicBool>,
    /// Opens for a second when three in four of the last 32 sends were lost.
    breaker: AsyncRecloser,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    Card(#[from] CardError),
    #[error("it could not be reached")]
    Unreachable,
    #[error("it refused the task")]
    Refused,
    #[error("its reply is not a report")]
    Malformed,
    #[error("it did not answer in time")]
    Late,
    #[error("it has kept failing, and was not asked")]
    CircuitOpen,
}

impl SendError {
    /// Whether the agent was down, and not at fault.
    pub fn is_outage(&self) -> bool {
        !matches!(self, Self::Card(CardError::Untrusted) | Self::Refused | Self::Malformed)
    }
}

impl AgentClient {
    pub fn new(http: reqwest::Client, agent: Workload, url: &str, keys: Live<KeyRing>) -> Self {
        Self {
            http,
            agent,
            url: url.trim_end_matches('/').into(),
            keys,
            card_checked: Arc::default(),
            breaker: Recloser::custom()
                .error_rate(0.75)
                .closed_len(32)
                .half_open_len(4)
                .open_wait(Duration::from_secs(1))
                .build()
                .into(),
        }
    }

    /// Fetches the agent's card and checks it against the agent's pinned key.
    pub async fn check_card(&self) -> Result<(), CardError> {
        let response = self.http.get(format!("{}{CARD_PATH}", self.url)).send().await;
        let response = response.map_err(|_| CardError::Unreachable)?;
        let body =
            http::read_body(response, MAX_BODY_BYTES).await.or(Err(CardError::Unreachable))?;
        let card = serde_json::from_slice(&body).unwrap_or_default();
        let signed = card::is_signed_by(card, &self.agent, &self.keys.get());
        self.card_checked.store(signed, Ordering::Relaxed);
        if signed { Ok(()) } else { Err(CardError::Untrusted) }
    }

    /// Sends a task's JSON under the envelope that was signed for it, and waits for the report.
    /// Every try carries that one envelope, so together they have one task's time and calls.
    pub async fn send(
        &self,
        envelope: &Envelope,
        task: &str,
        deadline: DateTime<Utc>,
    ) -> Result<SpecialistResult, SendError> {
        let until =
            tokio::time::Instant::now() + (deadline - Utc::now()).to_std().unwrap_or_default();
        let once = || async move {
            let post = tokio::time::timeout_at(until, self.post(envelope, task));
            let post = async { post.await.unwrap_or(Err(SendError::Late)) };
            self.breaker.call_with(SendError::is_outage, post).await.map_err(|error| match error {
                recloser::Error::Inner(error) => error,
                recloser::Error::Rejected => SendError::CircuitOpen,
            })
        };
        let lost = |error: &SendError| {
            matches!(error, SendError::Unreachable | SendError::Card(CardError::Unreachable))
        };
        once.retry(PAUSES).when(lost).await
    }

    async fn post(&self, envelope: &Envelope, task: &str) -> Result<SpecialistResult, SendError> {
        if !self.card_checked.load(Ordering::Relaxed) {
            self.check_card().await?;
        }
        let mut message = Message::new(Role::User, vec![Part::text(task)]);
        message.context_id = Some(envelope.last().run.into());
        let body =
            SendMessageRequest { message, configuration: None, metadata: None, tenant: None };
        let mut request = self
            .http
            .post(format!("{}{REST_PATH}/message:send", self.url))
            .bearer_auth(envelope.token())
            .header(a2a::SVC_PARAM_VERSION, a2a::VERSION)
            .json(&body);
        if let Some(parent) = trace::traceparent() {
            request = request.header(trace::TRACEPARENT, parent);
        }
        let response = request.send().await.map_err(|_| {
            self.card_checked.store(false, Ordering::Relaxed);
            SendError::Unreachable
        })?;
        match response.status() {
            status if status.is_success() => {}
            status if status.is_client_error() => return Err(SendError::Refused),
            _ => return Err(SendError::Unreachable),
        }
        match http::read_body(response, MAX_BODY_BYTES).await {
            Err(http::Unread::BrokenOff) => Err(SendError::Unreachable),
            body => body.ok().and_then(|body| report(&body)).ok_or(SendError::Malformed),
        }
    }
}

fn report(body: &[u8]) -> Option<SpecialistResult> {
    let SendMessageResponse::Task(task) = serde_json::from_slice(body).ok()? else { return None };
    serde_json::from_str(task.artifacts?.first()?.parts.first()?.as_text()?).ok()
}
