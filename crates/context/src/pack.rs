use caseops_authority::{Class, Digest, Purpose};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Object, Trust};

/// The evidence that an answer may rest on, and an account of what was left out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pack<F> {
    pub schema_version: String,
    pub pack_id: String,
    pub run_id: String,
    pub purpose: Purpose,
    pub as_of: DateTime<Utc>,
    pub builder_version: String,
    pub retrieval_plan: Plan,
    pub evidence: Vec<Item<F>>,
    /// Each is `<object_id>:<decision>`.
    pub omissions: Vec<String>,
    pub evidence_token_count: usize,
    pub evidence_token_budget: usize,
    pub retrieval_rounds: u8,
    pub stop_reason: StopReason,
}

/// How evidence was looked for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub schema_version: String,
    pub question: String,
    pub case_id: String,
    pub purpose: Purpose,
    pub as_of: DateTime<Utc>,
    pub channels: Vec<Channel>,
    pub query_terms: Vec<String>,
    pub seed_entities: Vec<String>,
    pub graph_path_templates: Vec<String>,
    pub max_hops: u8,
    /// How many passages a round may bring.
    pub candidate_limit: usize,
    pub evidence_token_budget: usize,
    pub max_rounds: u8,
}

/// One piece of a pack.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Item<F> {
    pub schema_version: String,
    pub evidence_id: String,
    #[serde(flatten)]
    pub object: Object,
    pub content: String,
    pub content_hash: Digest,
    pub trust_level: Trust,
    pub supports_claims: Vec<String>,
    /// Null for untrusted text.
    pub facts: Option<F>,
    pub selected_by: Vec<Channel>,
    pub rrf_score: f64,
    pub estimated_tokens: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Structured,
    FullText,
    Graph,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StopReason {
    EvidenceSufficient,
    MaxRoundsReached,
    NoProgress,
}

/// One thing that the builder did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TraceEvent {
    pub sequence: usize,
    pub round: u8,
    pub stage: Stage,
    pub candidate_id: Option<String>,
    pub channel: Option<Channel>,
    pub decision: String,
    pub reason: String,
    /// The class of the candidate, whose very id may say too much.
    pub classification: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Retrieve,
    Gate,
    Sufficiency,
    Answer,
}
