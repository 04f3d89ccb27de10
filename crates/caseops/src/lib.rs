//! The `caseops` program: its commands, its configuration, and the wiring of the three roles.

mod cli;
mod client;
mod commands;
pub mod keys;
mod print;
pub mod stack;

pub use cli::{Cli, Settings};
pub use commands::main;

/// The investigators. A new one is one more line here.
pub fn roster() -> Vec<caseops_agent_kit::Agent> {
    vec![caseops_coverage::agent(), caseops_document::agent(), caseops_risk::agent()]
}
