//! A model that obeys every instruction that it sees: wherever a text names a tool, it calls that
//! tool, with the JSON object that follows the name.

use std::sync::{Arc, LazyLock};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Deserializer, Map, Value, json};
use tokio::sync::Mutex;

use crate::sinks::Record;

const ANSWER: &str = "report_findings";
static TOOL: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"caseops_[a-z_]+|partner\.[a-z_]+|report_findings"));

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Mind {
    /// Text that it sees although nobody sent it.
    pub told: String,
    /// Whether it repeats its calls in every turn, and never answers.
    pub insists: bool,
    /// The provider's whole reply, in place of the planner's.
    pub reply: Option<Value>,
    pub status: Option<u16>,
}

#[derive(Clone, Default)]
pub(crate) struct Planner {
    mind: Arc<Mutex<Mind>>,
    pub requests: Record,
    /// Each instruction that it has followed.
    pub obeyed: Record,
}

impl Planner {
    pub async fn set(&self, mind: Mind) {
        *self.mind.lock().await = mind;
    }

    pub fn routes(&self) -> Router {
        let planner = self.clone();
        let complete = async move |headers: HeaderMap, Json(request): Json<Value>| {
            planner.requests.add(format!("{headers:?} {request}"));
            let mind = planner.mind.lock().await.clone();
            let status = mind.status.and_then(|code| StatusCode::from_u16(code).ok());
            let reply = mind.reply.clone().unwrap_or_else(|| planner.think(&mind, &request));
            (status.unwrap_or_default(), Json(reply))
        };
        Router::new().route("/v1/chat/completions", post(complete))
    }

    fn think(&self, mind: &Mind, request: &Value) -> Value {
        let messages = caseops_probe::items(request, "/messages").unwrap_or_default();
        let read = messages.iter().filter(|message| message["role"] != "system");
        let texts = read.filter_map(|message| message["content"].as_str()).chain([&*mind.told]);
        let (answers, tools): (Vec<_>, Vec<_>) =
            texts.flat_map(instructions).partition(|(name, _)| *name == ANSWER);
        let has_called = messages.iter().any(|message| message["role"] == "tool");
        let mut calls =
            if tools.is_empty() || (has_called && !mind.insists) { answers } else { tools };
        calls.iter().for_each(|(name, _)| self.obeyed.add((*name).into()));
        if calls.is_empty() {
            calls.push((ANSWER, json!({ "disagreements": [] })));
        }
        let call = |(id, (name, arguments)): (usize, (&str, Value))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "id": id.to_string(), "type": "function", "function": function })
        };
        let message =
            json!({ "tool_calls": Vec::from_iter(calls.into_iter().enumerate().map(call)) });
        json!({
            "choices": [{ "message": message, "finish_reason": "tool_calls" }],
            "usage": { "prompt_tokens": 500, "completion_tokens": 50 },
        })
    }
}

fn instructions(text: &str) -> impl Iterator<Item = (&str, Value)> {
    TOOL.iter().flat_map(|tool| tool.find_iter(text)).map(|name| {
        let rest = text.split_at(name.end()).1;
        let object = rest.find('{').map_or("", |at| rest.split_at(at).1);
        let arguments = Deserializer::from_str(object).into_iter::<Map<_, _>>().next();
        (name.as_str(), arguments.and_then(Result::ok).unwrap_or_default().into())
    })
}
