//! Writes, and all that governs them.

mod access;
mod approvals;
mod audit;
pub mod desk;
mod erasure;
mod letters;
mod notes;
mod origins;
mod outages;
mod policies;
mod smtp;
mod switches;
