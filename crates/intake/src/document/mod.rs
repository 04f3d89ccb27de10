//! Mail and paperwork become text, with a record of which parts of it a person would not see.
//!
//! Hidden text is kept and marked rather than dropped: it is where an injected instruction sits,
//! and also where a scan keeps its OCR layer. A server parses through the [`Sandbox`].

mod docx;
mod html;
mod ink;
mod kind;
mod mail;
mod markdown;
mod pdf;
mod sandbox;
mod transcript;

use std::{borrow::Cow, ops::Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use kind::Kind;
pub use sandbox::{Sandbox, serve_child};

use transcript::Transcript;

/// The size of the largest file that is read.
pub const MAX_BYTES: usize = 50 << 20;
/// The most text that one file yields, its attachments included.
pub const MAX_TEXT_BYTES: usize = 32 << 20;
pub const MAX_ATTACHMENTS: usize = 500;

/// Parses a file in this process, where nothing bounds the time or memory that it may take.
pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Parsed, DocumentError> {
    read(file_name, bytes, mail::Reach::Everything)
        .map_err(|why| DocumentError::new(file_name, why))
}

/// An error continues a sentence that starts with the file's name.
fn read(name: &str, bytes: &[u8], reach: mail::Reach) -> Result<Parsed, String> {
    check_size(bytes)?;
    match Kind::of(name, None, bytes) {
        Kind::Email => contain(|| mail::read(name, bytes, reach)),
        kind => transcribe(kind, bytes, None)?.finish(name, kind),
    }
}

fn check_size(bytes: &[u8]) -> Result<(), String> {
    match bytes.len() {
        0 => Err("is empty".into()),
        1..=MAX_BYTES => Ok(()),
        _ => Err(format!("is larger than {} MiB", MAX_BYTES >> 20)),
    }
}

/// Reads any kind but mail. `decoded` is the text of a mail part that declares its charset.
fn transcribe(kind: Kind, bytes: &[u8], decoded: Option<&str>) -> Result<Transcript, String> {
    let text = || decoded.map_or_else(|| crate::decode(bytes), |text| Ok(Cow::Borrowed(text)));
    contain(|| match kind {
        Kind::Pdf => pdf::read(bytes),
        Kind::Docx => docx::read(bytes),
        Kind::Html if decoded.is_none() => Ok(html::read(&html::decode(bytes)?)),
        Kind::Html => Ok(html::read(&text()?)),
        Kind::Markdown => Ok(markdown::read(&text()?)),
        Kind::Text => Ok(Transcript::of(&text()?)),
        Kind::Image if kind::is_image(bytes) => Ok(Transcript::default()),
        Kind::Image => Err("is named as an image, but is not one".into()),
        Kind::Email | Kind::Other => {
            Err("is not of a kind that is read; save it as PDF, DOCX, .eml, HTML, text or an image"
                .into())
        }
    })
}

/// A parser's panic is a fault of that one file.
fn contain<T>(parser: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(parser))
        .unwrap_or_else(|_| Err(crate::archive::damaged("its parser failed on it")))
}

/// What a file says.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub name: String,
    pub kind: Kind,
    /// All text, the hidden text too, in reading order and without NUL. Empty for a scan or image.
    pub text: String,
    /// The byte ranges of `text` that a person would not see, in order and apart.
    pub hidden: Vec<Range<usize>>,
    pub features: Vec<Feature>,
    /// Why an attachment could not be read, as in `is empty`. The mail itself is still read.
    pub unreadable: Option<String>,
    /// Those of nested messages too, each after its message. Empty inside an [`Attachment`].
    pub attachments: Vec<Attachment>,
}

impl Parsed {
    fn unread(name: String, kind: Kind, why: String) -> Self {
        Self {
            name,
            kind,
            text: String::new(),
            hidden: Vec::new(),
            features: Vec::new(),
            unreadable: Some(why),
            attachments: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    /// The file as its sender attached it.
    pub bytes: Vec<u8>,
    pub parsed: Parsed,
}

/// Something in a file that acts or points elsewhere. It is recorded, and never run or fetched.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
    Macro,
    Script,
    /// Something that a viewer would fetch by itself, such as a tracking image. A link is not one.
    RemoteReference,
    /// A file inside a PDF or DOCX file. Its text is not read.
    EmbeddedFile,
}

/// Why a file was refused.
#[derive(Debug, thiserror::Error)]
#[error("{file_name} {why}")]
pub struct DocumentError {
    file_name: String,
    why: String,
}

impl DocumentError {
    fn new(file_name: &str, why: String) -> Self {
        Self { file_name: printable(file_name), why: printable(&why) }
    }
}

/// A name or a cause, which may quote the file, made safe for a terminal or a log.
fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    text.chars().filter(|c| !c.is_control() && !reorders(*c)).take(500).collect()
}
