//! Which kind of file some bytes are.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::archive::{OLE, ZIP};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Email,
    Pdf,
    Docx,
    Html,
    Markdown,
    Text,
    Image,
    /// An attachment of a kind that is not read.
    Other,
}

impl Kind {
    /// A signature outranks the name and the media type, which are only the sender's word.
    pub(super) fn of(name: &str, media_type: Option<&str>, bytes: &[u8]) -> Self {
        let extension = name.rsplit_once('.').map(|(_, end)| end.to_ascii_lowercase());
        let claimed = extension.as_deref().and_then(Self::by_extension);
        let claimed = claimed.or_else(|| Self::by_media_type(media_type?));
        match bytes {
            _ if bytes.starts_with(b"%PDF-") => Self::Pdf,
            _ if is_image(bytes) => Self::Image,
            _ if bytes.starts_with(ZIP) || bytes.starts_with(OLE) => {
                let is_word = claimed == Some(Self::Docx) || super::docx::is_docx(bytes);
                if is_word { Self::Docx } else { Self::Other }
            }
            _ => claimed.unwrap_or_else(|| Self::by_opening(bytes)),
        }
    }

    fn by_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "eml" | "mht" | "mhtml" => Self::Email,
            "pdf" => Self::Pdf,
            "docx" | "docm" | "dotx" | "dotm" => Self::Docx,
            // An SVG image is markup, with text and scripts of its own.
            "html" | "htm" | "xhtml" | "svg" => Self::Html,
            "md" | "markdown" => Self::Markdown,
            "txt" | "text" | "log" | "csv" | "tsv" => Self::Text,
            "png" | "jpg" | "jpeg" | "gif" | "webp" | "tif" | "tiff" | "bmp" | "heic" => {
                Self::Image
            }
            _ => return None,
        })
    }

    fn by_media_type(media_type: &str) -> Option<Self> {
        Some(match media_type {
            "message/rfc822" | "message/global" => Self::Email,
            "application/pdf" => Self::Pdf,
            "text/html" | "image/svg+xml" => Self::Html,
            "text/markdown" => Self::Markdown,
            "text/rtf" => Self::Other,
            "application/json" | "application/xml" => Self::Text,
            _ if media_type.starts_with("text/") || media_type.starts_with("message/") => {
                Self::Text
            }
            _ => return None,
        })
    }

    fn by_opening(bytes: &[u8]) -> Self {
        let (start, ..) = encoding_rs::UTF_8.decode(bytes.get(..4096).unwrap_or(bytes));
        let start = start.trim_start().to_ascii_lowercase();
        let mail_headers = ["from:", "to:", "subject:", "date:", "received:", "mime-version:"];
        let head = || start.lines().take_while(|line| !line.is_empty());
        let has = |name: &&&str| head().any(|line| line.starts_with(**name));
        let is_binary = |c| matches!(c, '\0'..='\x08');
        if mail_headers.iter().filter(has).count() >= 3 {
            Self::Email
        } else if start.starts_with("<!doctype html") || start.starts_with("<html") {
            Self::Html
        } else if start.contains(is_binary) || start.starts_with("{\\rtf") {
            Self::Other
        } else {
            Self::Text
        }
    }

    /// For an attachment that came without a name.
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Email => ".eml",
            Self::Pdf => ".pdf",
            Self::Docx => ".docx",
            Self::Html => ".html",
            Self::Markdown => ".md",
            Self::Text => ".txt",
            Self::Image | Self::Other => "",
        }
    }
}

pub fn is_image(bytes: &[u8]) -> bool {
    let at = |offset: usize, mark: &[u8]| bytes.get(offset..).is_some_and(|b| b.starts_with(mark));
    let openings: [&[u8]; 7] =
        [b"\x89PNG", b"\xFF\xD8\xFF", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*", b"\0\0\0\x0CjP"];
    let brands: [&[u8]; 4] = [b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypavif"];
    openings.iter().any(|mark| at(0, mark))
        || brands.iter().any(|mark| at(4, mark))
        || (at(0, b"RIFF") && at(8, b"WEBP"))
        // The reserved bytes tell a bitmap from a note about a BMW.
        || (at(0, b"BM") && at(6, b"\0\0\0\0"))
}
