//! What passes between the server and its child.
//!
//! The request is the file's name, a line feed and the file. The reply is one line of JSON that
//! describes the document and each attachment, followed by the attachments' bytes.

use std::{
    io::{self, Write},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use crate::document::{
    Attachment, Feature, Kind, MAX_ATTACHMENTS, MAX_BYTES, MAX_TEXT_BYTES, Parsed,
    mail::MAX_ATTACHED_BYTES, printable,
};

/// One byte more than a file may have is enough to refuse it.
pub const MAX_REQUEST_BYTES: usize = MAX_BYTES + 4096;
pub const MAX_REPLY_BYTES: usize = MAX_ATTACHED_BYTES + 2 * MAX_TEXT_BYTES;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Read(Part, Vec<Part>),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    name: String,
    kind: Kind,
    text: String,
    hidden: Vec<(usize, usize)>,
    features: Vec<Feature>,
    unreadable: Option<String>,
    /// How many of the bytes after the JSON are this attachment's.
    size: usize,
}

/// The child needs the name only for its extension.
pub fn request_head(name: &str) -> Vec<u8> {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    format!("file.{}\n", printable(extension)).into_bytes()
}

pub fn read_request(request: &[u8]) -> Option<(&str, &[u8])> {
    let (name, bytes) = split_line(request)?;
    Some((str::from_utf8(name).ok()?, bytes))
}

pub fn write_reply(outcome: Result<Parsed, String>, output: &mut impl Write) -> io::Result<()> {
    let mut files = Vec::new();
    let reply = match outcome {
        Err(why) => Reply::Refused(why),
        Ok(mut document) => {
            let mut parts = Vec::new();
            for Attachment { bytes, parsed } in std::mem::take(&mut document.attachments) {
                parts.push(Part::of(parsed, bytes.len()));
                files.push(bytes);
            }
            Reply::Read(Part::of(document, 0), parts)
        }
    };
    serde_json::to_writer(&mut *output, &reply)?;
    output.write_all(b"\n")?;
    files.iter().try_for_each(|bytes| output.write_all(bytes))
}

pub fn read_reply(name: &str, reply: &[u8]) -> Result<Parsed, String> {
    let invalid = || "made the document reader give a reply that is not valid".to_owned();
    let (head, files) = split_line(reply).ok_or_else(invalid)?;
    match serde_json::from_slice(head).map_err(|_| invalid())? {
        Reply::Refused(why) => Err(why),
        Reply::Read(document, parts) => assemble(name, document, parts, files).ok_or_else(invalid),
    }
}

fn assemble(name: &str, document: Part, parts: Vec<Part>, mut files: &[u8]) -> Option<Parsed> {
    let text: usize = parts.iter().chain([&document]).map(|part| part.text.len()).sum();
    let most = if document.kind == Kind::Email { MAX_ATTACHMENTS } else { 0 };
    if parts.len() > most || text > MAX_TEXT_BYTES || document.unreadable.is_some() {
        return None;
    }
    let mut attachments = Vec::new();
    for part in parts {
        let bytes = files.split_off(..part.size)?.to_vec();
        attachments.push(Attachment { bytes, parsed: part.check()? });
    }
    files.is_empty().then_some(Parsed { name: name.into(), attachments, ..document.check()? })
}

impl Part {
    fn of(parsed: Parsed, size: usize) -> Self {
        let Parsed { name, kind, text, hidden, features, unreadable, .. } = parsed;
        let hidden = hidden.into_iter().map(|range| (range.start, range.end)).collect();
        Self { name, kind, text, hidden, features, unreadable, size }
    }

    /// Establishes everything that [`Parsed`] promises, so that callers can slice by its ranges.
    fn check(self) -> Option<Parsed> {
        let Self { name, kind, text, hidden, features, unreadable, .. } = self;
        let hidden: Vec<Range<_>> = hidden.into_iter().map(|(start, end)| start..end).collect();
        let is_valid = !text.contains('\0')
            && hidden.iter().all(|range| text.get(range.clone()).is_some_and(|t| !t.is_empty()))
            && hidden.is_sorted_by(|a, b| a.end <= b.start)
            && features.is_sorted_by(|a, b| a < b);
        let (name, unreadable) = (printable(&name), unreadable.as_deref().map(printable));
        is_valid.then_some(Parsed {
            name,
            kind,
            text,
            hidden,
            features,
            unreadable,
            attachments: vec![],
        })
    }
}

fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|byte| *byte == b'\n')?;
    Some((bytes.get(..end)?, bytes.get(end + 1..)?))
}
