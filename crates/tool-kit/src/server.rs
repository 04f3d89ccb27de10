use std::{sync::Mutex, time::Duration};

use caseops_authority::{Authority, Class, Verifier};
use caseops_guard::{Call, Denial, Ledger, Outcome, Permit, Reason, Request, ToolGuard};
use caseops_release::{Channel, Known, Output, Reader, Record, Review, Withheld, release};
use chrono::Utc;
use serde::Serialize;
use serde_json::Value;
use tracing::Span;

use crate::{ToolFailure, Toolbox, tool::Ran};

/// Tools behind their guard. There is no other way to their bodies.
pub struct ToolServer<L> {
    pub verifier: Verifier,
    pub guard: ToolGuard,
    pub tools: Toolbox,
    pub ledger: L,
}

impl<L: Ledger> ToolServer<L> {
    /// One call, from its decision to the record of its outcome.
    pub(crate) async fn call(
        &self,
        authority: &Authority,
        call: Call<'_>,
    ) -> Result<Value, ToolFailure> {
        let request = Request { authority, call, now: Utc::now() };
        let decision = self.guard.authorize(request, &self.ledger).await;
        note_decision(&decision);
        let permit = decision?;

        let mut ran = self.run(&permit, call.arguments.clone()).await;
        let mut released = None;
        if authority.is_reusable() {
            (ran, released) = release_to_client(&permit, ran).await;
        }

        let (code, served) = match &ran {
            Ok((_, evidence)) => ("ok".into(), Some(evidence.clone())),
            Err(failure) => (failure.reason_codes.join(","), None),
        };
        let settled =
            self.ledger.settle(&permit, Outcome { code, served, release: released }).await;
        settled.map_err(|_| Denial::from(Reason::GuardUnavailable))?;
        ran.map(|(result, _)| result)
    }

    /// Runs the body within its time, and checks its result's schema and size.
    async fn run(&self, permit: &Permit, arguments: Value) -> Ran {
        let (manifest, authority) = (permit.manifest(), permit.authority());
        let limit = Duration::from_millis(manifest.timeout_ms);
        let ran = tokio::time::timeout(limit, self.tools.run(permit, arguments)).await;
        let (mut result, evidence) = ran.map_err(|_| ToolFailure::code("TOOL_TIMEOUT"))??;
        if let Value::Object(fields) = &mut result {
            fields.insert(
                "task_id".into(),
                authority.task().unwrap_or(authority.run()).to_string().into(),
            );
        }
        let fits =
            serde_json::to_vec(&result).is_ok_and(|json| json.len() <= manifest.max_result_bytes);
        match self.guard.check_result(permit, &result) {
            Ok(()) if fits => Ok((result, evidence)),
            _ => Err(ToolFailure::code("MCP_OUTPUT_CONTRACT_ERROR")),
        }
    }
}

fn note_decision(decision: &Result<Permit, Denial>) {
    let span = Span::current();
    match decision {
        Ok(permit) => {
            let (name, waits) = (
                permit.manifest().id.as_str(),
                matches!(permit.stage(), caseops_guard::Stage::Propose { .. }),
            );
            span.record("gen_ai.tool.name", name);
            caseops_telemetry::trace::rename(&span, format!("tools/call {name}"));
            span.record("caseops.guard.effect", if waits { "defer" } else { "allow" });
            span.record("caseops.guard.policy_version", permit.policy_version());
        }
        Err(denial) => {
            span.record("caseops.guard.effect", "deny");
            span.record(
                "caseops.guard.reasons",
                ToolFailure::from(denial.clone()).reason_codes.join(","),
            );
        }
    }
}

impl From<Denial> for ToolFailure {
    fn from(Denial { reasons, detail }: Denial) -> Self {
        Self { reason_codes: reasons.iter().map(Reason::to_string).collect(), detail }
    }
}

/// An ordinary MCP client is a destination, so what it gets passes OutputGuard. The record goes
/// into the commit of the call's outcome, which the result waits for in any case.
async fn release_to_client(permit: &Permit, ran: Ran) -> (Ran, Option<Record>) {
    let Ok((value, evidence)) = ran else { return (ran, None) };
    let (manifest, pending) = (permit.manifest(), Pending::default());
    let clearance = permit.authority().grant().clearance;
    let reader = Reader { clearance, channel: Channel::Internal, personal: false };
    let output = ToolResult { value, class: manifest.class, untrusted: manifest.untrusted };
    let ran = match release(output, reader, &Known::default(), &pending).await {
        Ok(released) => Ok((released.value.clone(), evidence)),
        Err(Withheld::Blocked(reasons)) => Err(ToolFailure {
            reason_codes: reasons.iter().map(ToString::to_string).collect(),
            detail: None,
        }),
    };
    (ran, pending.0.into_inner().ok().flatten())
}

#[derive(Serialize)]
#[serde(transparent)]
struct ToolResult {
    value: Value,
    #[serde(skip)]
    class: Class,
    #[serde(skip)]
    untrusted: bool,
}

impl Output for ToolResult {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(self.class);
        if self.untrusted {
            review.texts(&mut self.value);
        }
    }
}

#[derive(Default)]
struct Pending(Mutex<Option<Record>>);

impl caseops_release::Ledger for Pending {
    type Error = std::convert::Infallible;

    async fn record(&self, record: Record) -> Result<(), Self::Error> {
        *self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = Some(record);
        Ok(())
    }
}
