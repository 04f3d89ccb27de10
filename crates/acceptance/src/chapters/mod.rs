//! What each chapter of the book claims. Every check ends by saying what it has shown.

pub mod agent;
pub mod baseline;
pub mod collaboration;
pub mod context;
pub mod effects;
pub mod guards;
pub mod logins;
pub mod operations;
pub mod outage;
pub mod runtime;
pub mod system;
pub mod telemetry;
