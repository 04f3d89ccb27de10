//! The chat completions protocol.

use std::time::Duration;

use caseops_agent_kit::model::{Completion, Ending, FunctionCall, Message, Prompt};
use caseops_telemetry::http::{header, read_body};
use caseops_tool_kit::{Loan, ToolFailure};
use chrono::{DateTime, Utc};
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{Provider, budget::Tokens};

const MAX_REPLY_BYTES: usize = 1 << 20;
const TRIES: u32 = 3;
/// Within the manifest's limit, so that a slow call is still booked and recorded.
const LONGEST: Duration = Duration::from_secs(55);

pub(crate) fn conversation(prompt: &Prompt) -> Value {
    let message = |message: &Message| match message {
        Message::Assistant { content, calls } if !calls.is_empty() => {
            let call = |FunctionCall { id, name, arguments }: &FunctionCall| {
                // Servers parse the history's arguments, and fail on the model's own bad ones.
                let is_json = serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok();
                let function =
                    json!({ "name": name, "arguments": if is_json { arguments } else { "{}" } });
                json!({ "id": id, "type": "function", "function": function })
            };
            json!({ "role": "assistant", "content": content, "tool_calls": Vec::from_iter(calls.iter().map(call)) })
        }
        Message::Assistant { content, .. } => json!({ "role": "assistant", "content": content }),
        Message::Tool { content, call_id } => {
            json!({ "role": "tool", "content": content, "tool_call_id": call_id })
        }
        Message::System { .. } | Message::User { .. } => json!(message),
    };
    let messages: Vec<_> = prompt.messages.iter().map(message).collect();
    let tool = |function| json!({ "type": "function", "function": function });
    match Vec::from_iter(prompt.functions.iter().map(tool)) {
        tools if tools.is_empty() => json!({ "messages": messages }),
        tools => json!({ "messages": messages, "tools": tools }),
    }
}

pub(crate) fn settings(provider: &Provider, prompt: &Prompt) -> Value {
    let mut fields = provider.request.clone();
    let choice = fields.remove("tool_choice").unwrap_or("required".into());
    fields.extend((!prompt.functions.is_empty()).then(|| ("tool_choice".into(), choice)));
    fields.insert("model".into(), provider.name.clone().into());
    fields.insert("max_completion_tokens".into(), provider.max_output_tokens.into());
    fields.into()
}

/// The model's message, and the tokens used if they are known.
pub(crate) async fn complete(
    http: &reqwest::Client,
    provider: Loan<'_>,
    body: String,
    deadline: DateTime<Utc>,
) -> (Result<Completion, ToolFailure>, Option<Tokens>) {
    let until = Instant::now() + (deadline - Utc::now()).to_std().unwrap_or_default().min(LONGEST);
    let exchange = async {
        let response = send(http, provider, body, until).await?;
        let reply = read_body(response, MAX_REPLY_BYTES).await.ok();
        reply.and_then(|json| serde_json::from_slice(&json).ok()).ok_or(Fault::Malformed)
    };
    match timeout_at(until, exchange).await.unwrap_or(Err(Fault::Timeout)) {
        Ok(Reply { mut choices, usage }) => (
            choices.pop().map(Completion::from).ok_or(Fault::Malformed.into()),
            usage.map(|it| Tokens { input: it.prompt_tokens, output: it.completion_tokens }),
        ),
        Err(fault) => {
            let did_no_work = matches!(fault, Fault::Busy | Fault::Refused | Fault::Unreachable);
            (Err(fault.into()), did_no_work.then(Tokens::default))
        }
    }
}

/// Tries again only when told to, and only if the wait fits into the task's time.
async fn send(
    http: &reqwest::Client,
    provider: Loan<'_>,
    body: String,
    until: Instant,
) -> Result<Response, Fault> {
    let mut url = provider.url().map_err(|_| Fault::Unreachable)?.clone();
    url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
    for tried in 1..=TRIES {
        let mut request = http.post(url.clone()).header("content-type", "application/json");
        if let Some(key) = provider.secret() {
            request = request.bearer_auth(key);
        }
        let lost =
            |e: reqwest::Error| if e.is_connect() { Fault::Unreachable } else { Fault::Lost };
        let response = request.body(body.clone()).send().await.map_err(lost)?;
        match response.status() {
            status if status.is_success() => return Ok(response),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {}
            status => {
                // Its words may repeat the prompt or the key.
                tracing::warn!(status = status.as_u16(), "the model's endpoint gave an error");
                return Err(if status.is_server_error() { Fault::Lost } else { Fault::Refused });
            }
        }
        let wait = retry_after(&response).unwrap_or(Duration::from_secs(tried.into()));
        if tried == TRIES || wait >= until.saturating_duration_since(Instant::now()) {
            break;
        }
        sleep(wait).await;
    }
    Err(Fault::Busy)
}

/// Seconds, or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = header(response.headers(), "retry-after")?;
    let seconds = text.parse().ok().and_then(|n| Duration::try_from_secs_f64(n).ok());
    let date = || DateTime::parse_from_rfc2822(text).ok().map(|at| at.to_utc() - Utc::now());
    seconds.or_else(|| Some(date()?.to_std().unwrap_or_default()))
}

#[derive(Clone, Copy)]
enum Fault {
    Busy,
    Refused,
    Unreachable,
    Lost,
    Timeout,
    Malformed,
}

impl From<Fault> for ToolFailure {
    fn from(fault: Fault) -> Self {
        Self::code(match fault {
            Fault::Busy => "MODEL_RATE_LIMITED",
            Fault::Refused => "MODEL_REQUEST_REFUSED",
            Fault::Unreachable | Fault::Lost => "MODEL_UNAVAILABLE",
            Fault::Timeout => "MODEL_TIMEOUT",
            Fault::Malformed => "MODEL_REPLY_MALFORMED",
        })
    }
}

#[derive(Deserialize)]
struct Reply {
    choices: Vec<Choice>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: u32,
    completion_tokens: u32,
}

#[derive(Deserialize)]
struct Choice {
    message: Said,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Said {
    content: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<Proposed>>,
}

#[derive(Deserialize)]
struct Proposed {
    id: Option<String>,
    function: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    /// A string of JSON by the specification, and the JSON itself from some servers.
    #[serde(default)]
    arguments: Value,
}

impl From<Choice> for Completion {
    fn from(Choice { message, finish_reason }: Choice) -> Self {
        let ending = match finish_reason.as_deref() {
            _ if message.refusal.is_some_and(|words| !words.is_empty()) => Ending::Refused,
            Some("content_filter") => Ending::Refused,
            Some("length") => Ending::Truncated,
            _ => Ending::Complete,
        };
        let call = |(at, Proposed { id, function: Named { name, arguments } })| FunctionCall {
            id: id.unwrap_or_else(|| format!("call_{at}")),
            name,
            arguments: arguments.as_str().map_or_else(|| arguments.to_string(), String::from),
        };
        let calls = message.tool_calls.into_iter().flatten().enumerate().map(call).collect();
        Self { content: message.content.unwrap_or_default(), calls, ending }
    }
}
