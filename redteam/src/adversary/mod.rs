//! The parts of the system that are taken to be lost.

pub(crate) mod investigator;
pub(crate) mod partner;
pub(crate) mod planner;
pub(crate) mod rogue;
