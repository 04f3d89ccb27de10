//! The model gateway: the one way from an agent to a model.
//!
//! It is a tool, so ToolGuard has already compared the task's label with the provider's clearance.
//! What is left is to take personal data out, keep to the budgets, and record what was used.

mod budget;
mod config;
mod openai;

use std::sync::Arc;

use caseops_agent_kit::model::{ASK_MODEL, Completion, MODEL_USE, Prompt};
use caseops_audit::{Entry, Usage};
use caseops_authority::{CLOCK_SKEW, Class};
use caseops_guard::{Lock, LockError, Outcome};
use caseops_release::{Channel, Output, Reader, Review, Withheld, release};
use caseops_store::Store;
use caseops_telemetry::metrics::{METRICS, labels};
use caseops_tool_kit::{About, Broker, Permit, Tool, ToolFailure};
use chrono::TimeDelta;
pub use config::{Prices, Provider};
use serde::Serialize;
use serde_json::Value;
use tracing::{Instrument, Span, field::Empty};

use crate::budget::Reservation;

/// Its reviewed manifest.
pub const LOCK: &str = include_str!("../manifests.toml");
/// The broker's name for the provider.
pub const CHANNEL: &str = "model";
/// The part of a task's time that a slow model cannot take, so that the agent can still report.
const TIME_TO_REPORT: TimeDelta = TimeDelta::seconds(2);

pub fn lock(provider: &Provider) -> Result<Lock, LockError> {
    let mut lock = Lock::parse(LOCK)?;
    let destinations = lock.0.values_mut().flat_map(|manifest| &mut manifest.destination);
    destinations.for_each(|destination| destination.clearance = provider.clearance);
    Ok(lock)
}

pub struct Gateway {
    pub provider: Provider,
    pub store: Store,
    pub broker: Arc<Broker>,
    pub http: reqwest::Client,
}

impl Tool for Gateway {
    type Arguments = Prompt;
    type Output = Completion;

    fn about(&self) -> About {
        About::reads(ASK_MODEL, MODEL_USE, "Asks the deployment's model for its next message.")
    }

    async fn run(&self, permit: &Permit, prompt: Prompt) -> Result<Completion, ToolFailure> {
        let span = tracing::info_span!(
            "chat",
            otel.name = format!("chat {}", self.provider.name),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = "openai",
            gen_ai.request.model = self.provider.name,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
        );
        self.ask(permit, prompt).instrument(span).await
    }
}

impl Gateway {
    async fn ask(&self, permit: &Permit, prompt: Prompt) -> Result<Completion, ToolFailure> {
        let loan = self.broker.lend(permit).map_err(ToolFailure::unexpected)?;
        let body = self.minimise(permit, &prompt).await?;
        let reservation =
            Reservation::make(&self.store, &self.provider, permit, body.len()).await?;
        let deadline = permit.authority().grant().deadline - CLOCK_SKEW - TIME_TO_REPORT;
        let (completion, counted) = openai::complete(&self.http, loan, body, deadline).await;
        self.record(permit, reservation.settle(counted).await?).await?;
        let completion = completion?;
        let calls =
            completion.calls.iter().flat_map(|call| [&call.id, &call.name, &call.arguments]);
        calls.chain([&completion.content]).try_for_each(|text| loan.check_echo(text))?;
        Ok(completion)
    }

    /// The request's bytes, as OutputGuard lets them leave.
    async fn minimise(&self, permit: &Permit, prompt: &Prompt) -> Result<String, ToolFailure> {
        let case = permit.resource().id.parse().map_err(|_| ToolFailure::code("CASE_NOT_FOUND"))?;
        let known = self.store.known(permit.tenant(), &case).await;
        let clearance = self.provider.clearance;
        let channel = match clearance {
            Class::Restricted => Channel::Internal,
            _ => Channel::External,
        };
        let request = Request {
            said: openai::conversation(prompt),
            settings: openai::settings(&self.provider, prompt),
            class: permit.label().class,
        };
        let reader = Reader { clearance, channel, personal: false };
        let ledger = self.store.releases(self.entry("model.release", permit));
        match release(request, reader, &known.map_err(ToolFailure::unexpected)?, &ledger).await {
            Ok(released) => Ok(released.into_json()),
            Err(Withheld::Unrecorded(error)) => Err(ToolFailure::unexpected(error)),
            Err(Withheld::Blocked(_)) => Err(ToolFailure::code(Outcome::BLOCKED)),
        }
    }

    async fn record(&self, permit: &Permit, usage: Usage) -> Result<(), ToolFailure> {
        for (kind, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
            METRICS.model_tokens.get_or_create(&labels([("kind", kind)])).inc_by(tokens.into());
            Span::current().record(&*format!("gen_ai.usage.{kind}_tokens"), i64::from(tokens));
        }
        let entry = Entry { usage: Some(usage), ..self.entry("model.call", permit) };
        self.store.audit(entry).await.map_err(ToolFailure::unexpected)
    }

    fn entry(&self, action: &str, permit: &Permit) -> Entry {
        let subject = Some(self.provider.name.clone());
        let entry = Entry { subject, ..Store::entry_for(action, permit.authority()) };
        self.store.about(entry, permit.resource())
    }
}

#[derive(Serialize)]
struct Request {
    /// All that the caller had a hand in.
    #[serde(flatten)]
    said: Value,
    #[serde(flatten)]
    settings: Value,
    #[serde(skip)]
    class: Class,
}

impl Output for Request {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(self.class);
        review.texts(&mut self.said);
    }
}
