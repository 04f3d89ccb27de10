#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod chains;
mod vectors;
