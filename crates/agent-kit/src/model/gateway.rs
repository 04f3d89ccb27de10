//! What an agent and the model gateway say to each other. It names no provider and no model.

use caseops_authority::{Scope, ToolName};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const ASK_MODEL: ToolName = ToolName::fixed("caseops_ask_model");
pub const MODEL_USE: Scope = Scope::fixed("model:use");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub case_id: String,
    #[schemars(length(min = 1, max = 64))]
    pub messages: Vec<Message>,
    /// The model must call one of these, if there are any.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "role", rename_all = "snake_case", deny_unknown_fields)]
pub enum Message {
    System { content: String },
    User { content: String },
    Assistant { content: String, calls: Vec<FunctionCall> },
    Tool { content: String, call_id: String },
}

/// Something that the model is told it can call.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

impl Function {
    /// Its schema has no references, which small models and some servers cannot follow.
    pub fn taking<T: JsonSchema>(name: &str, description: &str) -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        let parameters = settings.into_generator().into_root_schema_for::<T>().into();
        Self { name: name.into(), description: description.into(), parameters }
    }
}

/// A call as the model wrote it. Nothing about it has been checked.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FunctionCall {
    pub id: String,
    pub name: String,
    /// Meant to be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Completion {
    pub content: String,
    pub calls: Vec<FunctionCall>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Complete,
    /// It ran out of tokens.
    Truncated,
    /// The model or its provider declined.
    Refused,
}
