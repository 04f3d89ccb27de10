// The workspace's lints allow these in a test, but not in the functions that tests share.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

mod documents;
mod fixtures;
mod mail;
mod properties;
#[cfg(target_os = "linux")]
mod sandbox;
mod tables;
mod workbooks;

/// The server's, since the sandbox's memory limit has to hold with it.
#[cfg(unix)]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;
