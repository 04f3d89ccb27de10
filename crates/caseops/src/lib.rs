//! The `caseops` program: its commands, its configuration, and the wiring of the three roles.
//!
//! To add tools or investigators, write a `main` of your own around [`App`].

mod app;
mod cli;
mod client;
mod commands;
pub mod config;
pub mod keys;
mod print;
pub mod stack;

pub use app::App;
pub use cli::Cli;
pub use config::Settings;
