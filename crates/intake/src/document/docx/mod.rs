//! Word documents: a zip of XML parts, found through their relationships.

mod body;
mod styles;
mod xml;

use std::io::{Cursor, Read};

use super::{Feature, transcript::Transcript};
use crate::archive::{self, Archive, damaged};
use styles::Styles;
use xml::Step;

const MAX_EXPANDED: u64 = 200 << 20;

/// Whether a zip archive is one, whatever its name.
pub fn is_docx(bytes: &[u8]) -> bool {
    Archive::new(Cursor::new(bytes))
        .is_ok_and(|zip| zip.index_for_name("word/document.xml").is_some())
}

pub fn read(bytes: &[u8]) -> Result<Transcript, String> {
    if bytes.starts_with(archive::OLE) {
        return Err("is an old or password-protected document; save it as a plain .docx".into());
    }
    let mut package = Package(archive::open(bytes, MAX_EXPANDED)?);
    let main = package.relationships("")?.into_iter().find(|r| r.kind == "officeDocument");
    let main = main.map_or("word/document.xml".into(), |main| main.target);
    let related = package.relationships(&main)?;
    let parts_of = |kind: &'static str| {
        let of_kind = related.iter().filter(move |r| r.kind == kind && !r.is_external);
        of_kind.map(|relationship| &relationship.target)
    };
    let styles = match parts_of("styles").next() {
        Some(path) => Styles::read(&package.part(path)?.unwrap_or_default())?,
        None => Styles::default(),
    };

    let mut transcript = Transcript::default();
    let after = ["footnotes", "endnotes", "comments", "footer"].into_iter().flat_map(parts_of);
    // Sections repeat their headers and footers.
    let mut seen = std::collections::HashSet::new();
    for path in parts_of("header").chain([&main]).chain(after) {
        let xml = match package.part(path)? {
            None if *path == main => return Err("is a zip archive, but not a Word document".into()),
            xml => xml.unwrap_or_default(),
        };
        let part = body::read(&xml, &styles)?;
        if seen.insert(part.text().to_owned()) || *path == main {
            transcript.append(&part);
        }
        transcript.note_features_of(&part);
        package.note_features(path, &mut transcript)?;
    }
    // The settings name the template, which Word fetches when it opens the file.
    for path in parts_of("settings") {
        package.note_features(path, &mut transcript)?;
    }
    Ok(transcript)
}

struct Package<'a>(Archive<'a>);

struct Relationship {
    /// The last segment of its type, which is the same in every edition of the standard.
    kind: String,
    target: String,
    is_external: bool,
}

impl Package<'_> {
    fn part(&mut self, path: &str) -> Result<Option<String>, String> {
        let Some(index) = self.0.index_for_name(path) else { return Ok(None) };
        let mut bytes = Vec::new();
        self.0.by_index(index).map_err(damaged)?.read_to_end(&mut bytes).map_err(damaged)?;
        let text = crate::decode(&bytes).map_err(|_| damaged(format!("{path} is not Unicode")))?;
        Ok(Some(text.into_owned()))
    }

    fn relationships(&mut self, path: &str) -> Result<Vec<Relationship>, String> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let xml = self.part(&format!("{folder}_rels/{name}.rels"))?.unwrap_or_default();
        let mut found = Vec::new();
        xml::walk(&xml, |step| {
            if let Step::Open(tag) = step
                && let (Some(kind), Some(target)) = (tag.get("Type"), tag.get("Target"))
            {
                found.push(Relationship {
                    kind: kind.rsplit('/').next().unwrap_or_default().into(),
                    target: target
                        .strip_prefix('/')
                        .map_or(format!("{folder}{target}"), Into::into),
                    is_external: tag.get("TargetMode").is_some_and(|mode| mode == "External"),
                });
            }
        })?;
        found.sort_by(|a, b| a.target.cmp(&b.target));
        Ok(found)
    }

    fn note_features(&mut self, path: &str, transcript: &mut Transcript) -> Result<(), String> {
        for relationship in self.relationships(path)? {
            transcript.note(match relationship.kind.as_str() {
                "hyperlink" => continue,
                _ if relationship.is_external => Feature::RemoteReference,
                "vbaProject" | "control" => Feature::Macro,
                "oleObject" | "package" | "aFChunk" => Feature::EmbeddedFile,
                _ => continue,
            });
        }
        Ok(())
    }
}
