//! Notes and form values, which a PDF keeps beside its pages' content.

use std::collections::HashSet;

use hayro_interpret::hayro_syntax::{
    object::{Array, Dict, Object, ObjectIdentifier},
    page::Page,
    xref::XRef,
};

use super::MAX_DEPTH;
use crate::document::transcript::{Gap, Transcript};

/// The annotation flags Invisible, Hidden and NoView.
const UNSEEN: u32 = 0b10_0011;

/// Remembers the fields that have been read, since the pages and the form both lead to them.
#[derive(Default)]
pub struct Annotations(HashSet<ObjectIdentifier>);

impl Annotations {
    /// Adds what the annotations say beyond what `text`, the page as drawn, already has.
    pub fn of_page(&mut self, page: &Page, text: &mut Transcript) {
        let drawn: String = text.text().split_whitespace().collect();
        let is_drawn = |value: &str| drawn.contains(&value.split_whitespace().collect::<String>());
        for annotation in children(page.raw(), "Annots") {
            let is_unseen = annotation.get::<u32>("F").is_some_and(|flags| flags & UNSEEN != 0);
            // A viewer draws the appearance, where there is one, in place of the value.
            let is_replaced = annotation.contains_key("AP");
            let subtype = string(&annotation, "Subtype").unwrap_or_default();
            if let Some(note) = string(&annotation, "Contents").filter(|note| !is_drawn(note)) {
                let is_shown = match subtype.as_str() {
                    "FreeText" => !is_replaced,
                    "Link" | "Widget" | "Popup" => false,
                    _ => true,
                };
                add(text, &note, is_unseen || !is_shown);
            }
            let lineage = std::iter::successors(Some(annotation), |field| field.get("Parent"));
            let field = lineage.take(MAX_DEPTH).find(|field| field.contains_key("V"));
            if let Some((label, value)) = field.and_then(|field| self.entry(&field)) {
                // The value comes again with its label, as the page draws it far from that.
                add(
                    text,
                    &label,
                    is_unseen || (is_replaced && value.is_some_and(|v| !is_drawn(&v))),
                );
            }
        }
    }

    /// Adds the values of fields that are on no page.
    pub fn of_form(&mut self, xref: &XRef, text: &mut Transcript) {
        let form = xref.get::<Dict>(xref.root_id()).and_then(|root| root.get::<Dict>("AcroForm"));
        let mut fields: Vec<_> = form.iter().flat_map(|form| children(form, "Fields")).collect();
        let mut visited = HashSet::new();
        while let Some(field) = fields.pop() {
            if visited.insert(field.data().as_ptr()) {
                fields.extend(children(&field, "Kids"));
                if let Some((label, _)) = self.entry(&field) {
                    add(text, &label, true);
                }
            }
        }
    }

    /// A field as `name: value`, and its value if that is a text, which an appearance would draw.
    fn entry(&mut self, field: &Dict) -> Option<(String, Option<String>)> {
        let is_text = !matches!(field.get::<Object>("V")?, Object::Name(_));
        let value = string(field, "V").filter(|value| is_text || value != "Off")?;
        if value.trim().is_empty() || field.obj_id().is_some_and(|id| !self.0.insert(id)) {
            return None;
        }
        let name = string(field, "TU").or_else(|| string(field, "T"));
        let label = name.map_or_else(|| value.clone(), |name| format!("{name}: {value}"));
        Some((label, is_text.then_some(value)))
    }
}

fn add(text: &mut Transcript, line: &str, hidden: bool) {
    text.gap(Gap::Line);
    text.push(line.trim(), hidden);
}

fn children<'a>(dict: &Dict<'a>, key: &str) -> Vec<Dict<'a>> {
    dict.get::<Array>(key).map(|array| array.filter_iter().collect()).unwrap_or_default()
}

fn string(dict: &Dict, key: &str) -> Option<String> {
    let scalar = |object| match object {
        Object::String(text) => Some(decode(text.as_bytes())),
        Object::Stream(stream) => Some(decode(&stream.decoded().ok()?)),
        Object::Name(name) => Some(name.as_str().to_owned()),
        _ => None,
    };
    match dict.get::<Object>(key)? {
        Object::Array(choices) => {
            Some(choices.iter::<Object>().filter_map(scalar).collect::<Vec<_>>().join(", "))
        }
        other => scalar(other),
    }
}

/// A text string is Unicode with a byte-order mark, or else Latin-1 with other signs from 0x80 on.
fn decode(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€";
    if encoding_rs::Encoding::for_bom(bytes).is_some() {
        return encoding_rs::UTF_8.decode(bytes).0.into_owned();
    }
    let sign = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    bytes.iter().map(|&byte| sign(byte).unwrap_or(byte.into())).collect()
}
