//! What a tool's author uses.
//!
//! A [`Tool`] is two types and a body, and its body cannot be reached without a [`Permit`]. A
//! [`ToolServer`] serves a [`Toolbox`] over MCP with the schemas, the guard, the audit and the
//! tracing already in place. This crate knows nothing of insurance or of the database.
//!
//! A [`Harness`] tests a tool behind the real guard, with no server:
//!
//! ```
//! use caseops_tool_kit::{About, Harness, Permit, Scope, Tool, ToolFailure, ToolName};
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Arguments {
//!     order: String,
//! }
//!
//! #[derive(serde::Serialize, schemars::JsonSchema)]
//! struct Parcel {
//!     label: String,
//! }
//!
//! struct Track;
//!
//! impl Tool for Track {
//!     type Arguments = Arguments;
//!     type Output = Parcel;
//!
//!     fn about(&self) -> About {
//!         About::reads(ToolName::fixed("track"), Scope::fixed("parcel:read"), "Finds a parcel.")
//!     }
//!
//!     async fn run(&self, permit: &Permit, _: Arguments) -> Result<Parcel, ToolFailure> {
//!         Ok(Parcel { label: format!("{}/{}", permit.tenant(), permit.resource().id) })
//!     }
//! }
//!
//! let manifest = format!(
//!     r#"
//!     [track]
//!     id = "track"
//!     publisher = "shop"
//!     version = "1.0"
//!     digest = "{}"
//!     scope = "parcel:read"
//!     purposes = ["case_investigation"]
//!     callers = ["courier"]
//!     risk = "R0"
//!     class = "internal"
//!     resource_type = "order"
//!     resource_argument = "order"
//!     timeout_ms = 1000
//!     max_result_bytes = 1000
//!     "#,
//!     Harness::digest(Track)?
//! );
//! let harness = Harness::new(Track, &manifest)?;
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let own = harness.call("A-1", json!({ "order": "A-1" })).await;
//! assert_eq!(own.unwrap()["label"], "test/A-1");
//! let other = harness.call("A-1", json!({ "order": "B-2" })).await;
//! assert_eq!(other.unwrap_err().reason_codes, ["TOOL_RESOURCE_MISMATCH"]);
//! # });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod broker;
mod harness;
mod mcp;
mod secret;
mod server;
mod tool;

pub use broker::{Broker, Loan, LoanError, Way};
pub use caseops_authority::{Risk, Scope, ToolName};
pub use caseops_guard::Permit;
pub use harness::Harness;
pub use mcp::router;
pub use secret::SecretSource;
pub use server::ToolServer;
pub use tool::{About, Ran, Tool, ToolFailure, Toolbox};
