//! The child's side: give up what parsing does not need, then read one file and reply.

use std::{
    io::{self, BufWriter, Read, Write},
    process::ExitCode,
};

use super::wire;
use crate::document::{self, mail::Reach};

/// The whole `main` of the process that a [`Sandbox`](super::Sandbox) starts. Call it before any
/// runtime starts: it takes away the right to open files and to start threads.
pub fn serve_child() -> ExitCode {
    if confine().and_then(|()| serve()).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve() -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().lock().take(wire::MAX_REQUEST_BYTES as u64).read_to_end(&mut request)?;
    let (name, bytes) = wire::read_request(&request).ok_or(io::ErrorKind::InvalidData)?;
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    wire::write_reply(document::read(name, bytes, Reach::Uncompressed), &mut output)?;
    output.flush()
}

/// Lowers the hard limits too, before the first byte of the file is read.
#[cfg(unix)]
fn confine() -> io::Result<()> {
    use rlimit::Resource;

    // The limit is on writable memory, not on address space, which allocators reserve freely.
    const MAX_MEMORY: u64 = 1 << 30;
    let lower = |resource: Resource, limit: u64| {
        let limit = limit.min(resource.get_hard()?);
        resource.set(limit, limit)
    };
    // The parent's clock is the time limit. This one ends a child whose parent has died.
    lower(Resource::CPU, super::TIME_LIMIT.as_secs() + 5)?;
    // The three standard streams stay open. No further file or socket can be.
    for resource in [Resource::NOFILE, Resource::FSIZE, Resource::CORE, Resource::NPROC] {
        lower(resource, 0)?;
    }
    // macOS refuses a limit below what the process has already mapped.
    lower(Resource::DATA, MAX_MEMORY)
        .or_else(|cause| if cfg!(target_os = "linux") { Err(cause) } else { Ok(()) })
}

/// Elsewhere the process boundary and the parent's time limit are the only confinement.
#[cfg(not(unix))]
fn confine() -> io::Result<()> {
    Ok(())
}
