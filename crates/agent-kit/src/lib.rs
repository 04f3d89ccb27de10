//! What an agent's author uses.
//!
//! An [`Agent`] is a [`Profile`], which says what it may do, and a [`Planner`], which proposes each
//! step. The planner is not trusted: [`drive`] holds it to its limits, and every call that it
//! proposes is signed for one use and judged by the tool server. This crate has no way to reach
//! the database, and knows nothing of insurance.
//!
//! [`Agent::rehearse`] tests one with no server:
//!
//! ```
//! use caseops_agent_kit::*;
//! use serde_json::{Value, json};
//!
//! const WEATHER: ToolName = ToolName::fixed("weather_on_the_day");
//!
//! struct Storms;
//!
//! #[async_trait]
//! impl Planner for Storms {
//!     type Answer = Report;
//!
//!     async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
//!         let Some(day) = seen.last::<Value>(&WEATHER)? else {
//!             return Ok(Step::Call(vec![ToolCall::on_case(&WEATHER, task)]));
//!         };
//!         let evidence = vec![day["ref"].as_str().ok_or(Stop::Contract)?.into()];
//!         let claim = Claim::new("storm", "none", "The day was calm.".into(), evidence);
//!         Ok(Step::Finish(claim.for_review("no-storm-that-day").into()))
//!     }
//! }
//!
//! let profile = Profile {
//!     scopes: vec![Scope::fixed("weather:read")],
//!     evidence_kinds: vec!["weather".into()],
//!     ..Profile::new("storms", "storm", "Checks the weather on the day of the incident.")
//! };
//! let agent = Agent::new(profile, Storms);
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let run = agent.rehearse("H-1", |_| Ok(json!({ "ref": "weather://2026-03-01" }))).await;
//! assert_eq!(run.outcome.unwrap().claims[0].review_reasons, ["no-storm-that-day"]);
//! # });
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod a2a;
mod agent;
mod contract;
mod drive;
pub mod model;
mod planner;
mod rehearsal;
mod tools;

pub use agent::{Agent, Profile};
pub use async_trait::async_trait;
pub use caseops_authority::{Class, Scope, ToolName};
pub use caseops_words::Words;
pub use contract::{Claim, Report, ReportStatus, SpecialistResult, Task};
pub use drive::{Limits, Run, drive};
pub use planner::{Observation, Observations, Planner, Step, Stop, ToolCall};
pub use tools::{ToolClient, ToolError};
