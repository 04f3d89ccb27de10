//! The paragraphs and tables of one part: the body, a header, the footnotes or the comments.

use super::{
    styles::{Format, Styles},
    xml::{self, Step, Tag},
};
use crate::document::{
    Feature,
    transcript::{Gap, Transcript},
};

pub fn read(xml: &str, styles: &Styles) -> Result<Transcript, String> {
    let mut body =
        Body { styles, transcript: Transcript::default(), open: vec![], field: String::new() };
    xml::walk(xml, |step| match step {
        Step::Open(tag) => body.open(&tag),
        Step::Text(text) => body.text(text),
        Step::Close(name) => body.close(name),
    })?;
    body.transcript.gap(Gap::Line);
    Ok(body.transcript)
}

struct Body<'a> {
    styles: &'a Styles,
    transcript: Transcript,
    open: Vec<Element>,
    /// The code of the current field, which may be spread over several runs.
    field: String,
}

#[derive(Clone, Copy, Default)]
struct Element {
    role: Role,
    format: Format,
    is_deleted: bool,
    in_table: bool,
    /// How many cells a row has had, or how many paragraphs a cell.
    children: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    Row,
    Cell,
    Run,
    /// Holds the formatting of its parent.
    Properties,
    Text,
    FieldCode,
    #[default]
    Other,
}

impl Body<'_> {
    fn open(&mut self, tag: &Tag) {
        let parent = self.open.last().copied().unwrap_or_default();
        let mut element = Element { role: Role::Other, children: 0, ..parent };
        let style = || tag.get("val");
        match (parent.role, tag.name()) {
            (Role::Properties, name) => {
                if let Some(owner) = self.open.iter_mut().nth_back(1) {
                    match name {
                        "pStyle" => owner.format = self.styles.paragraph(style().as_deref()),
                        "rStyle" => {
                            owner.format = self.styles.named(style().as_deref()).over(owner.format);
                        }
                        _ => owner.format.set(tag),
                    }
                }
            }
            (_, "pPr" | "rPr" | "tcPr") if parent.role == Role::Run || tag.name() != "rPr" => {
                element.role = Role::Properties;
            }
            (_, "tbl") => self.transcript.gap(Gap::Paragraph),
            (_, "tr") => element.role = Role::Row,
            (_, "tc") => {
                (element.role, element.in_table) = (Role::Cell, true);
                if self.count_child(Role::Row) > 1 {
                    // A tab of its own, so that an empty cell keeps the next under its heading.
                    self.transcript.push("\t", false);
                }
            }
            (_, "p") => {
                element.format = self.styles.paragraph(None).over(parent.format);
                if !parent.in_table {
                    self.transcript.gap(Gap::Paragraph);
                } else if self.count_child(Role::Cell) > 1 {
                    self.transcript.gap(Gap::Line);
                }
            }
            (_, "r") => element.role = Role::Run,
            (_, "t" | "delText") => element.role = Role::Text,
            (_, "instrText") => element.role = Role::FieldCode,
            (_, "del" | "moveFrom") => element.is_deleted = true,
            (_, "fldSimple") => self.note_field(&tag.get("instr").unwrap_or_default()),
            (_, "fldChar") => {
                let code = std::mem::take(&mut self.field);
                self.note_field(&code);
            }
            (_, "docPr") => {
                let descriptions = ["title", "descr"].into_iter().filter_map(|name| tag.get(name));
                descriptions.for_each(|text| self.transcript.aside(&text));
            }
            (Role::Run, "tab" | "ptab") => self.transcript.gap(Gap::Cell),
            (Role::Run, "br" | "cr") => self.transcript.gap(Gap::Line),
            (Role::Run, "noBreakHyphen") => self.write("-", parent),
            _ => {}
        }
        self.open.push(element);
    }

    /// Counts one more child of the nearest element with this role.
    fn count_child(&mut self, role: Role) -> usize {
        // A content control may lie between the two.
        let mut near = self.open.iter_mut().rev().take(8);
        near.find(|element| element.role == role).map_or(usize::MAX, |element| {
            element.children += 1;
            element.children
        })
    }

    fn text(&mut self, text: &str) {
        match self.open.last().copied() {
            Some(element) if element.role == Role::Text => self.write(text, element),
            Some(element) if element.role == Role::FieldCode => self.field.push_str(text),
            _ => {}
        }
    }

    fn write(&mut self, text: &str, element: Element) {
        self.transcript.push(text, element.is_deleted || element.format.is_hidden());
    }

    fn close(&mut self, name: &str) {
        self.open.pop();
        match name {
            "tr" | "txbxContent" => self.transcript.gap(Gap::Line),
            "tbl" => self.transcript.gap(Gap::Paragraph),
            _ => {}
        }
    }

    fn note_field(&mut self, code: &str) {
        let command = code.split_whitespace().next().unwrap_or_default().to_ascii_uppercase();
        match command.as_str() {
            "DDE" | "DDEAUTO" => self.transcript.note(Feature::Macro),
            "INCLUDETEXT" | "INCLUDEPICTURE" | "LINK" => {
                self.transcript.note(Feature::RemoteReference);
            }
            _ => {}
        }
    }
}
