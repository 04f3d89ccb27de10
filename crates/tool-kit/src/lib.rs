//! What a tool's author uses.
//!
//! A [`Tool`] is two types and a body, and its body cannot be reached without a
//! [`Permit`](caseops_guard::Permit). A [`ToolServer`] serves a [`Toolbox`] over MCP with the
//! schemas, the guard, the audit and the tracing already in place. This crate knows nothing of
//! insurance or of the database.

mod broker;
mod mcp;
mod server;
mod tool;

pub use broker::{Broker, Loan, LoanError};
pub use mcp::router;
pub use server::ToolServer;
pub use tool::{About, Tool, ToolFailure, Toolbox};
