//! Reads the files that people bring: claims [`table`]s, and mail and other [`document`]s.
//!
//! A file is read as its author meant it, or refused with its name and the cause. Nothing in it is
//! run or fetched. This crate stores nothing and judges nothing: whether a text may reach a model
//! is the screen's decision.

mod archive;
pub mod document;
pub mod table;

use std::borrow::Cow;

/// Text that is UTF-8, or UTF-16 with a byte-order mark. Any other encoding would be a guess.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed { Err("is not UTF-8 text; save it as UTF-8") } else { Ok(text) }
}
