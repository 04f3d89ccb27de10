//! Typed segments, the instruction screen and the context builder.
//!
//! Trust comes from the channel by which a [`Segment`] arrived, never from what it says. The
//! [`screen`] keeps out text that addresses the system, and text that passes still cannot become an
//! instruction or a fact. A [`Builder`] fuses what retrieval found, passes it through seven gates
//! and makes a [`Pack`]. This crate does no I/O and knows nothing of insurance.

mod builder;
mod candidate;
mod fusion;
mod gates;
mod pack;
pub mod screen;
mod segment;
pub mod text;

pub use builder::{Builder, Need, Query};
pub use candidate::{Candidate, Content, Object, Scope, Trust, Vetting};
pub use gates::Gate;
pub use pack::{Channel, Item, Pack, Plan, Stage, StopReason, TraceEvent};
pub use segment::{Evidence, Fact, Instruction, Segment, Untrusted};
