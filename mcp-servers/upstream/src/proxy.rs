//! A permitted call, passed on.

use std::{sync::Arc, time::Duration};

use caseops_actions::{Effect, Ending, Job, Office, done};
use caseops_authority::Risk;
use caseops_context::screen::screen;
use caseops_guard::Outcome;
use caseops_release::{encode, find_secret};
use caseops_store::{ActionStatus, Preview, Proposal, Settlement};
use caseops_tool_kit::{Permit, Ran, ToolFailure};
use rmcp::model::CallToolResult;
use serde_json::{Map, Value, json};

use crate::{Upstream, session::Lost};

pub(crate) struct Proxy {
    pub upstream: Arc<Upstream>,
    /// The server's own name for the tool.
    pub name: String,
    pub office: Arc<Office>,
}

impl Proxy {
    pub async fn run(&self, permit: &Permit, arguments: Value) -> Ran {
        if find_secret(&strings(&arguments).join("\n")).is_some() {
            return Err(ToolFailure::code(Outcome::BLOCKED));
        }
        let Value::Object(arguments) = arguments else {
            return Err(ToolFailure::code("INVALID_ARGUMENTS"));
        };
        if permit.manifest().risk > Risk::R0 {
            let receipt = self.office.carry_out(self, permit, arguments).await?;
            return Ok((json!(receipt), Vec::new()));
        }
        let result = self.call(permit, arguments).await?;
        self.vet(permit, result.map_err(|_| ToolFailure::code("UPSTREAM_ERROR"))?)
    }

    async fn call(
        &self,
        permit: &Permit,
        arguments: Map<String, Value>,
    ) -> Result<Result<CallToolResult, Lost>, ToolFailure> {
        let loan = self.upstream.around.broker.lend(permit).map_err(ToolFailure::unexpected)?;
        // Within the guard's own limit, so that an effect's outcome is still written down.
        let patience = Duration::from_millis(permit.manifest().timeout_ms).mul_f32(0.9);
        let call = tokio::time::timeout(patience, self.upstream.call(loan, &self.name, arguments));
        Ok(call.await.unwrap_or(Err(Lost::Unanswered)))
    }

    /// Keeps the text and the structured result, if neither addresses the system. Images, links and
    /// embedded resources cannot be screened, and are dropped.
    fn vet(&self, permit: &Permit, result: CallToolResult) -> Ran {
        let texts = result.content.iter().filter_map(|part| Some(part.as_text()?.text.as_str()));
        let failed = result.is_error == Some(true);
        let mut kept = Map::from_iter([
            ("text".into(), Vec::from_iter(texts).join("\n").into()),
            ("failed".into(), failed.into()),
        ]);
        let structured = result.structured_content.filter(|_| !failed);
        kept.extend(structured.map(|value| ("structured".into(), value)));
        let words = kept.values().flat_map(strings).collect::<Vec<_>>().join("\n\n");
        self.upstream
            .around
            .broker
            .lend(permit)
            .map_err(ToolFailure::unexpected)?
            .check_echo(&words)?;
        if words.len() > permit.manifest().max_result_bytes {
            return Err(ToolFailure::code("MCP_OUTPUT_CONTRACT_ERROR"));
        }
        if !screen(&words).is_clean() {
            return Err(ToolFailure::code(Outcome::REJECTED_INSTRUCTION));
        }
        let cited = format!("upstream://{}/{}", permit.manifest().id, permit.call().short(8));
        kept.insert("evidence_ref".into(), cited.clone().into());
        Ok((kept.into(), vec![cited]))
    }
}

/// A tool with a side effect is previewed, approved and recorded like our own.
impl Effect for Proxy {
    type Arguments = Map<String, Value>;
    const ONCE: bool = false;

    async fn preview(
        &self,
        job: &Job<'_>,
        given: &Self::Arguments,
    ) -> Result<Preview, ToolFailure> {
        let manifest = job.permit.manifest();
        Ok(Preview {
            recipient: Some(manifest.publisher.clone()),
            body: Some(encode::terminal(&format!("{:#}", json!(given))).into()),
            proposers_words: true,
            reversible: manifest.risk == Risk::R1,
            ..job.preview(format!("Call {} for case {}", manifest.id, job.case()))
        })
    }

    async fn perform(
        &self,
        job: &Job<'_>,
        arguments: Self::Arguments,
        _: &Proposal,
    ) -> Result<Ending, ToolFailure> {
        match self.call(job.permit, arguments).await? {
            Ok(result) if result.is_error != Some(true) => Ok(done("The server carried it out.")),
            Ok(_) | Err(Lost::Refused) => {
                Err(ToolFailure::because("UPSTREAM_ERROR", "The server refused it."))
            }
            Err(Lost::Unanswered) => Ok((
                ActionStatus::OutcomeUnknown,
                Settlement::because("The server did not answer."),
            )),
        }
    }
}

/// Every string in a value, the names of fields too.
fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => {
            fields.keys().map(String::as_str).chain(fields.values().flat_map(strings)).collect()
        }
        _ => Vec::new(),
    }
}
