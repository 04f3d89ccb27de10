//! A signed hash chain of audit records, and its verification.
//!
//! An [`Entry`] says who did what, and never holds a prompt, an argument or a result. A [`Head`]
//! turns entries into chained [`Record`]s with one signature for each commit. An [`Inspection`]
//! reads them back and finds the first damaged one. This crate does no I/O.

mod chain;
mod entry;
mod inspection;

pub use chain::{Head, Record};
pub use entry::{Entry, Pseudonyms, SecurityEvent, Usage};
pub use inspection::{Damage, Fault, Inspection};
