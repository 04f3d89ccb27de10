//! The whole program, over real HTTP hops.
//!
//! Each test has a database of its own: SQLite, or one on the PostgreSQL server that
//! `CASEOPS_TEST_POSTGRES_URL` names.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod agents;
mod background;
mod book;
mod configuration;
mod console;
mod documents;
mod effects;
mod evidence;
mod identity;
mod invariants;
mod model;
mod program;
mod protocols;
mod queue;
mod stored;
mod twist;
mod upstream;
mod verdicts;
mod world;
