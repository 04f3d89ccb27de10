//! Mail: its headers and body as text, and its attachments as documents of their own.

use std::borrow::Cow;

use mail_parser::{
    Address, HeaderName, Message, MessageParser, MessagePart, MimeHeaders, PartType,
    decoders::charsets::map::charset_decoder, parsers::MessageStream,
};

use super::{
    Attachment, Kind, MAX_ATTACHMENTS, MAX_BYTES, MAX_TEXT_BYTES, Parsed, html, printable,
    transcript::{Gap, Transcript, too_much_text},
};

/// Of messages inside messages, and of multiparts inside multiparts.
const MAX_DEPTH: usize = 16;
/// A nested message holds its own attachments again, so the total can exceed the file's size.
pub const MAX_ATTACHED_BYTES: usize = 3 * MAX_BYTES;
/// Each comparison is a search of the whole body. Paragraphs past these count as different.
const MAX_COMPARISONS: usize = 2_000;
const MAX_NAME_CHARS: usize = 200;

/// Which attachments are read along with their mail.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Everything,
    /// Leaves those that could exhaust the process, so that each can be given its own.
    Uncompressed,
}

pub fn is_compressed(kind: Kind) -> bool {
    matches!(kind, Kind::Pdf | Kind::Docx)
}

pub fn read(name: &str, bytes: &[u8], reach: Reach) -> Result<Parsed, String> {
    let (mut mail, files) = open(name, bytes)?;
    let (mut attached, mut text) = (0, mail.text.len());
    let mut pending: Vec<_> = files.into_iter().rev().map(|file| (file, 1)).collect();
    while let Some((file, depth)) = pending.pop() {
        let File { name, media_type, bytes, decoded } = file;
        let kind = Kind::of(name.as_deref().unwrap_or_default(), media_type.as_deref(), &bytes);
        let number = mail.attachments.len() + 1;
        let name = name.unwrap_or_else(|| format!("attachment-{number}{}", kind.extension()));
        let parsed = super::check_size(&bytes).and_then(|()| match kind {
            Kind::Email if depth > MAX_DEPTH => Err("is nested too deeply".into()),
            Kind::Email => super::contain(|| open(&name, &bytes)).map(|(nested, files)| {
                pending.extend(files.into_iter().rev().map(|file| (file, depth + 1)));
                nested
            }),
            _ if is_compressed(kind) && reach == Reach::Uncompressed => Err("was not read".into()),
            _ => super::transcribe(kind, &bytes, decoded.as_deref())?.finish(&name, kind),
        });
        let parsed = parsed.unwrap_or_else(|why| Parsed::unread(name, kind, printable(&why)));
        attached += bytes.len();
        text += parsed.text.len();
        if number + pending.len() > MAX_ATTACHMENTS {
            return Err(format!("has more than {MAX_ATTACHMENTS} attachments"));
        } else if attached > MAX_ATTACHED_BYTES {
            return Err(format!("has more than {} MiB of attachments", MAX_ATTACHED_BYTES >> 20));
        } else if text > MAX_TEXT_BYTES {
            return Err(too_much_text());
        }
        mail.attachments.push(Attachment { bytes, parsed });
    }
    Ok(mail)
}

/// An attachment that has not been read yet.
struct File {
    name: Option<String>,
    media_type: Option<String>,
    bytes: Vec<u8>,
    /// Its text, if it declares a charset.
    decoded: Option<String>,
}

/// One message's own text, and the files attached to it.
fn open(name: &str, bytes: &[u8]) -> Result<(Parsed, Vec<File>), String> {
    // Only an editor writes a byte-order mark. Without one, each part declares its own charset.
    let resaved =
        encoding_rs::Encoding::for_bom(bytes).map(|_| crate::decode(bytes)).transpose()?;
    let bytes = resaved.as_ref().map_or(bytes, |text| text.as_bytes()).trim_ascii_start();
    let bytes = with_line_feeds(bytes);
    let message = MessageParser::default().parse(&*bytes);
    let is_standard = |name: &HeaderName| !matches!(name, HeaderName::Other(_));
    let message = message
        .filter(|m| m.parts.first().is_some_and(|p| p.headers.iter().any(|h| is_standard(&h.name))))
        .ok_or("is not a mail message: it has no headers")?;

    let mut transcript = headers_in_body_charset(&message).unwrap_or_else(|| headers(&message));
    let mut body =
        Body { message: &message, seen: vec![false; message.parts.len()], files: vec![] };
    // The first part leads to all the others, unless the message is cut short or nested too deeply.
    for id in 0..message.parts.len() {
        transcript.append(&body.read(id, 0));
    }
    Ok((transcript.finish(name, Kind::Email)?, body.files))
}

/// The parser would take a file whose lines end in a bare carriage return for one long header.
fn with_line_feeds(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.contains(&b'\n') {
        return bytes.into();
    }
    bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
}

/// Older programs write headers unencoded, in the charset that they declare for the body.
fn headers_in_body_charset(message: &Message) -> Option<Transcript> {
    let block = message.raw_message.get(..message.parts.first()?.offset_body as usize)?;
    str::from_utf8(block).err()?;
    let block = in_charset(message.parts.iter().find_map(charset), block)?;
    Some(headers(&MessageParser::default().parse_headers(&block)?))
}

fn charset<'p>(part: &'p MessagePart) -> Option<&'p str> {
    part.content_type()?.attribute("charset")
}

/// Mail that declares none is US-ASCII, which the Encoding Standard reads as windows-1252.
fn in_charset(declared: Option<&str>, bytes: &[u8]) -> Option<String> {
    Some(charset_decoder(declared.unwrap_or("windows-1252").as_bytes())?(bytes))
}

fn headers(message: &Message) -> Transcript {
    let date = message.date().filter(|date| date.is_valid()).map(|date| date.to_rfc3339());
    let lines = [
        ("Subject", message.subject().map(str::to_owned)),
        ("From", message.from().map(addresses)),
        ("Reply-To", message.reply_to().map(addresses)),
        ("To", message.to().map(addresses)),
        ("Cc", message.cc().map(addresses)),
        ("Date", date.or_else(|| message.header_raw(HeaderName::Date).map(str::to_owned))),
    ];
    let mut transcript = Transcript::default();
    for (label, value) in lines {
        if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
            // On one line, so that an encoded line break cannot forge another header.
            transcript.push_words(&format!("{label}: {value}"), false);
            transcript.gap(Gap::Line);
        }
    }
    transcript
}

fn addresses(list: &Address) -> String {
    let each = list.iter().map(|one| match (one.name(), one.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    });
    each.collect::<Vec<_>>().join(", ")
}

struct Body<'a> {
    message: &'a Message<'a>,
    seen: Vec<bool>,
    files: Vec<File>,
}

impl Body<'_> {
    fn read(&mut self, id: usize, depth: usize) -> Transcript {
        let (Some(part), Some(seen @ false)) = (self.message.parts.get(id), self.seen.get_mut(id))
        else {
            return Transcript::default();
        };
        *seen = true;
        let media_type = media_type(part);
        let is_attached = part.attachment_name().is_some()
            || part.content_disposition().is_some_and(|how| how.is_attachment());
        match (&part.body, media_type.as_deref().unwrap_or("text/plain")) {
            (PartType::Multipart(_), _) if depth > MAX_DEPTH => Transcript::default(),
            (PartType::Multipart(ids), "multipart/alternative") => {
                let last = ids.iter().rposition(|id| self.can_be_shown(*id));
                let mut parts = self.read_all(ids, depth);
                one_of(last.map(|at| parts.remove(at)).unwrap_or_default(), &parts)
            }
            (PartType::Multipart(ids), _) => {
                let mut whole = Transcript::default();
                self.read_all(ids, depth).iter().for_each(|part| whole.append(part));
                whole
            }
            (_, "text/html") if !is_attached => html::read(&self.text(part)),
            (_, "text/plain") if !is_attached => Transcript::of(&self.text(part)),
            // It declares parts, but its boundary never comes.
            (_, kind) if kind.starts_with("multipart/") => Transcript::of(&self.text(part)),
            _ => {
                let bytes = self.bytes(part).into_owned();
                let is_text = media_type.as_ref().is_some_and(|kind| kind.starts_with("text/"));
                let declared = charset(part).filter(|_| is_text);
                let decoded = declared.and_then(|_| in_charset(declared, &bytes));
                let name = part.attachment_name().and_then(file_name);
                self.files.push(File { name, media_type, bytes, decoded });
                Transcript::default()
            }
        }
    }

    fn read_all(&mut self, ids: &[u32], depth: usize) -> Vec<Transcript> {
        ids.iter().map(|id| self.read(*id as usize, depth + 1)).collect()
    }

    fn can_be_shown(&self, id: u32) -> bool {
        let kind = self.message.parts.get(id as usize).and_then(media_type);
        kind.is_none_or(|k| k == "text/plain" || k == "text/html" || k.starts_with("multipart/"))
    }

    fn text<'p>(&'p self, part: &'p MessagePart) -> Cow<'p, str> {
        let is_whole = |text: &&str| !part.is_encoding_problem && !text.contains('\u{fffd}');
        if let Some(text) = part.text_contents().filter(is_whole) {
            return text.into();
        }
        let bytes = self.bytes(part);
        let is_utf8 = charset(part).is_none() && str::from_utf8(&bytes).is_ok();
        let decoded = in_charset(charset(part), &bytes).filter(|_| !is_utf8);
        decoded.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into()).into()
    }

    /// The parser turns a text part into UTF-8, and leaves a part that is cut short encoded.
    fn bytes<'p>(&'p self, part: &'p MessagePart) -> Cow<'p, [u8]> {
        if let PartType::Binary(bytes) | PartType::InlineBinary(bytes) = &part.body {
            return Cow::Borrowed(bytes);
        }
        let range = part.offset_body as usize..part.offset_end as usize;
        let raw = self.message.raw_message.get(range).unwrap_or_default();
        let mut stream = MessageStream::new(raw);
        let (end, bytes) =
            match part.content_transfer_encoding().map(str::to_ascii_lowercase).as_deref() {
                Some("base64") => stream.decode_base64_mime(b""),
                Some("quoted-printable") => stream.decode_quoted_printable_mime(b""),
                _ => return raw.into(),
            };
        // That is how the decoders say that the part is not in the encoding that it declares.
        if end == usize::MAX { raw.into() } else { bytes }
    }
}

fn media_type(part: &MessagePart) -> Option<String> {
    match (&part.body, part.content_type()) {
        (PartType::Message(_), _) => Some("message/rfc822".into()),
        (_, declared) => {
            let declared = declared?;
            Some(format!("{}/{}", declared.ctype(), declared.subtype()?).to_ascii_lowercase())
        }
    }
}

/// The sender chooses the name, so it is cut to its last segment and to a sane length.
fn file_name(given: &str) -> Option<String> {
    let name = printable(given.rsplit(['/', '\\']).next()?);
    let excess = name.chars().count().saturating_sub(MAX_NAME_CHARS);
    let name: String = name.chars().skip(excess).collect();
    Some(name.trim().to_owned()).filter(|name| name.contains(|c| c != '.'))
}

/// A mail program shows the last alternative that it can. What only another says is hidden text.
fn one_of(mut shown: Transcript, alternatives: &[Transcript]) -> Transcript {
    let said = wording(shown.text());
    let mut comparisons = 0..MAX_COMPARISONS;
    for other in alternatives {
        shown.note_features_of(other);
        if wording(other.text()) == said {
            continue;
        }
        for paragraph in other.text().split("\n\n") {
            if comparisons.next().is_none() || !said.contains(&wording(paragraph)) {
                shown.gap(Gap::Paragraph);
                shown.push(paragraph.trim(), true);
            }
        }
    }
    shown
}

/// Text without its layout, or the marks that stand for layout in plain text.
fn wording(text: &str) -> String {
    let is_wording = |c: &char| !c.is_whitespace() && !"*_>#|=-•".contains(*c);
    text.chars().filter(is_wording).flat_map(char::to_lowercase).collect()
}
