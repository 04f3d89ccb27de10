//! A2A 1.0, over HTTP+JSON and JSON-RPC, on the official SDK's types.

mod card;
mod client;
mod routes;
mod service;
mod stream;
mod tasks;

pub use card::CardError;
pub use client::{AgentClient, SendError};
pub use routes::router;
pub use service::AgentService;

const CARD_PATH: &str = "/.well-known/agent-card.json";
const REST_PATH: &str = "/a2a/rest";
const RPC_PATH: &str = "/a2a/jsonrpc";
const MAX_BODY_BYTES: usize = 512 * 1024;
