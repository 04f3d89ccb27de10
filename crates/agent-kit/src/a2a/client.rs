use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use a2a::{Message, Part, Role, SendMessageRequest, SendMessageResponse};
use caseops_authority::{Envelope, KeyRing, Live, Workload};
use caseops_telemetry::{http, trace};

use super::{CARD_PATH, CardError, MAX_BODY_BYTES, REST_PATH, card};
use crate::SpecialistResult;

/// A Supervisor's way to one agent. Its address comes from configuration, never from its card.
#[derive(Clone)]
pub struct AgentClient {
    http: reqwest::Client,
    agent: Workload,
    url: String,
    keys: Live<KeyRing>,
    /// Cleared whenever the agent is lost, since whatever answers next may be another process.
    card_checked: Arc<AtomicBool>,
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
}

impl AgentClient {
    pub fn new(http: reqwest::Client, agent: Workload, url: &str, keys: Live<KeyRing>) -> Self {
        Self {
            http,
            agent,
            url: url.trim_end_matches('/').into(),
            keys,
            card_checked: Arc::default(),
        }
    }

    /// Fetches the agent's card and checks it against the agent's pinned key.
    pub async fn check_card(&self) -> Result<(), CardError> {
        let response = self.http.get(format!("{}{CARD_PATH}", self.url)).send().await;
        let response = response.map_err(|_| CardError::Unreachable)?;
        let body = http::read_body(response, MAX_BODY_BYTES).await.ok_or(CardError::Unreachable)?;
        let card = serde_json::from_slice(&body).unwrap_or_default();
        let signed = card::is_signed_by(card, &self.agent, &self.keys.get());
        self.card_checked.store(signed, Ordering::Relaxed);
        if signed { Ok(()) } else { Err(CardError::Untrusted) }
    }

    /// Sends a task's JSON under the envelope that was signed for it, and waits for the report.
    pub async fn send(
        &self,
        envelope: &Envelope,
        task: String,
    ) -> Result<SpecialistResult, SendError> {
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
        let body = http::read_body(response, MAX_BODY_BYTES).await;
        body.and_then(|body| report(&body)).ok_or(SendError::Malformed)
    }
}

fn report(body: &[u8]) -> Option<SpecialistResult> {
    let SendMessageResponse::Task(task) = serde_json::from_slice(body).ok()? else { return None };
    serde_json::from_str(task.artifacts?.first()?.parts.first()?.as_text()?).ok()
}
