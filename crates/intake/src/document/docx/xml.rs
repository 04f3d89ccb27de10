//! XML as a sequence of steps. No entity that a file defines is ever expanded.

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};

use crate::archive::damaged;

/// Subtrees that repeat their neighbour: a drawing for older programs, and formatting as it was
/// before a tracked change.
const SKIPPED: [&str; 4] = ["Fallback", "rPrChange", "pPrChange", "tcPrChange"];

pub enum Step<'a> {
    Open(Tag<'a>),
    Text(&'a str),
    Close(&'a str),
}

/// Names are taken without their prefix, which each file may choose for itself.
pub struct Tag<'a>(&'a BytesStart<'a>);

impl Tag<'_> {
    pub fn name(&self) -> &str {
        self.0.local_name().into_inner()
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let found = self.0.attributes().flatten().find(|a| a.key.local_name().as_ref() == name)?;
        Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
    }
}

pub fn walk(xml: &str, mut visit: impl FnMut(Step)) -> Result<(), String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0_usize;
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(tag) if SKIPPED.contains(&tag.local_name().as_ref()) => {
                reader.read_to_end(tag.name()).map_err(damaged)?;
            }
            Event::Start(tag) => {
                depth += 1;
                visit(Step::Open(Tag(&tag)));
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                visit(Step::Close(tag.local_name().as_ref()));
            }
            Event::Text(text) => visit(Step::Text(&text.xml10_content())),
            Event::CData(text) => visit(Step::Text(&text.xml10_content())),
            Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(damaged)? {
                Some(letter) => visit(Step::Text(letter.encode_utf8(&mut [0; 4]))),
                None => visit(Step::Text(
                    resolve_predefined_entity(&reference.xml10_content())
                        .ok_or_else(|| damaged("it uses an XML entity of its own"))?,
                )),
            },
            Event::Eof if depth == 0 => return Ok(()),
            Event::Eof => return Err(damaged("one of its parts is cut short")),
            _ => {}
        }
    }
}
