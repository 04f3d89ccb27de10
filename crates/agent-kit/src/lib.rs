//! What an agent's author uses.
//!
//! An [`Agent`] is a [`Profile`], which says what it may do, and a [`Planner`], which proposes each
//! step. The planner is not trusted: [`drive`] holds it to its limits, and every call that it
//! proposes is signed for one use and judged by the tool server. This crate has no way to reach
//! the database, and knows nothing of insurance.

pub mod a2a;
mod agent;
mod contract;
mod drive;
mod planner;
mod tools;

pub use agent::{Agent, Profile};
pub use async_trait::async_trait;
pub use contract::{Claim, Report, ReportStatus, SpecialistResult, Task};
pub use drive::{Limits, Run, drive};
pub use planner::{Observation, Observations, Planner, Step, Stop, ToolCall};
pub use tools::{ToolClient, ToolError};
