//! The zip container of xlsx and DOCX files.

use std::io::{self, Cursor, Read};

use zip::ZipArchive;

pub const ZIP: &[u8] = b"PK\x03\x04";
/// Opens Office files from before 2007, and newer ones that have a password.
pub const OLE: &[u8] = b"\xD0\xCF\x11\xE0";

/// Office XML shrinks to a tenth or a twentieth. Deflate can reach a thousandth.
const MAX_RATIO: u64 = 100;
const ALWAYS_ALLOWED: u64 = 32 << 20;
const MAX_PARTS: usize = 10_000;

pub type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Opens an archive that expands to at most `most` bytes, and in proportion to its size.
///
/// Every part is inflated once to find that out, because the sizes that it declares may be false.
pub fn open(bytes: &[u8], most: u64) -> Result<Archive<'_>, String> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.len() > MAX_PARTS {
        return Err(format!("has more than {MAX_PARTS} parts"));
    }
    let limit = (bytes.len() as u64 * MAX_RATIO).max(ALWAYS_ALLOWED).min(most);
    let mut expanded = 0;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        expanded +=
            io::copy(&mut part.take(limit - expanded + 1), &mut io::sink()).map_err(damaged)?;
        if expanded > limit {
            return Err(format!("expands to more than {} MiB", limit >> 20));
        }
    }
    Ok(archive)
}

pub fn damaged(cause: impl std::fmt::Display) -> String {
    format!("is damaged: {cause}")
}
