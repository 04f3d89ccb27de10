//! Grants that only shrink, carried in signed envelopes.
//!
//! A [`Grant`] says what may be done. An [`Envelope`] is a chain of signed links, each of which
//! hands part of its parent's grant to the next workload. A [`Verifier`] checks a whole chain and
//! is the only source of an [`Authority`].
//!
//! This crate does no I/O and reads no clock: the time and each nonce are arguments.

mod digest;
mod envelope;
mod grant;
mod keys;
mod level;
mod live;
mod name;
mod verify;

pub use digest::Digest;
pub use envelope::{Envelope, Handover, Link};
pub use grant::{Dimension, Grant, Resource, Right};
pub use keys::{KeyError, KeyRing, PublicKey, SigningKey};
pub use level::{Class, Risk};
pub use live::Live;
pub use name::{NameError, Purpose, Scope, Tenant, ToolName, User, Workload};
pub use verify::{Allowance, Authority, CLOCK_SKEW, Ceiling, Refusal, Registry, Verifier};
