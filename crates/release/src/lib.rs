//! OutputGuard: decides what may leave and makes [`Released`] values.
//!
//! [`release`] takes a typed [`Output`] through every step and is the only source of a
//! [`Released`], which exists only once a [`Ledger`] has recorded the decision. [`check_text`]
//! applies the same rules to one text. [`encode`] keeps released text inert where it is shown.
//!
//! A block beats a redaction, and a block returns no text. This crate does no I/O, reads no clock
//! and knows nothing of insurance: each output type says which of its fields are what.

mod decision;
pub mod encode;
mod fold;
mod personal;
mod reader;
mod release;
mod review;
mod scan;
mod secret;
mod text;

pub use decision::{Effect, Reason};
pub use personal::Known;
pub use reader::{Channel, Reader};
pub use release::{DETECTORS, Ledger, MAX_BODY_BYTES, Record, Released, Withheld, release};
pub use review::{Output, Review};
pub use secret::find_secret;
pub use text::{MAX_TEXT_BYTES, Verdict, check_text};

/// Builds the detectors' tables, which the first check would otherwise wait for.
pub fn warm_up() {
    secret::warm_up();
    personal::warm_up();
}
