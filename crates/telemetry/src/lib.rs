//! Traces, metrics and logs, and the HTTP plumbing that every role shares.
//!
//! Spans, labels and log lines hold ids and codes: never a token, a prompt or case data.

mod hosts;
pub mod http;
pub mod metrics;
mod setup;
pub mod trace;

pub use hosts::Hosts;
pub use setup::{Options, SetupError, Telemetry, collector_is_up};

/// The version of CaseOps.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
