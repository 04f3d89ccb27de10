//! Typed segments, the instruction screen and the context builder.

pub mod screen;
