use caseops_authority::Class;
use caseops_tool_kit::SecretSource;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

/// An OpenAI-compatible endpoint with tool calls. It is the only one that agents can reach.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// The base URL, before `/chat/completions`.
    pub url: Url,
    /// The model's name, as the endpoint knows it.
    pub name: String,
    pub api_key: Option<SecretSource>,
    /// The most sensitive class of data that it may receive. Documents are confidential.
    #[serde(default = "confidential")]
    pub clearance: Class,
    /// How long the document investigator may take with it, within the request's deadline.
    #[serde(default = "usual::<u16, 55>")]
    pub seconds: u16,
    #[serde(default = "usual::<u32, 2048>")]
    pub max_output_tokens: u32,
    #[serde(default = "usual::<u32, 300_000>")]
    pub tokens_per_run: u32,
    /// For each tenant, by UTC days.
    #[serde(default = "usual::<u64, 50_000_000>")]
    pub tokens_per_day: u64,
    pub prices: Option<Prices>,
    /// Further fields of each request, such as `temperature`.
    #[serde(default)]
    pub request: Map<String, Value>,
}

/// For a million tokens.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub currency: String,
    pub input: Decimal,
    pub output: Decimal,
    /// The most that each tenant may spend in a UTC day.
    pub budget_per_day: Option<Decimal>,
}

fn confidential() -> Class {
    Class::Confidential
}

fn usual<T: TryFrom<u32> + Default, const N: u32>() -> T {
    N.try_into().unwrap_or_default()
}
