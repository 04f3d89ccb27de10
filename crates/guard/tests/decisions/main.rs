//! Each check of ToolGuard alone, against a ledger in memory.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod calls;
mod files;
mod scene;
mod writes;
