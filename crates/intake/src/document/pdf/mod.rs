//! PDF. Each page is interpreted as for display, so that a glyph comes with how it is painted.

mod annotations;
mod glyphs;
mod layout;

use std::collections::HashSet;

use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, TransformExt,
    hayro_syntax::{
        LoadPdfError, Pdf,
        object::{Array, Dict, MaybeRef, Name, Object},
        page::Page,
        xref::XRef,
    },
    interpret_page,
    kurbo::Rect,
};

use super::{Feature, transcript::Transcript};
use crate::archive::damaged;
use annotations::Annotations;
use glyphs::{Collector, Glyph};

const MAX_PAGES: usize = 5_000;
const MAX_DEPTH: usize = 32;

/// A document without layers. Interpreted against it, a page draws those that are switched off too.
const BLANK: &[u8] = b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n\
    2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n3 0 obj<</Type/Page/Parent 2 0 R>>endobj\n\
    trailer<</Root 1 0 R>>";

pub fn read(bytes: &[u8]) -> Result<Transcript, String> {
    let pdf = Pdf::new(bytes.to_vec()).map_err(|cause| match cause {
        LoadPdfError::Decryption(_) => "needs a password; save a copy without one".into(),
        LoadPdfError::Invalid => damaged("it is not a complete PDF file"),
    })?;
    match pdf.pages().len() {
        0 => return Err(damaged("it has no pages")),
        1..=MAX_PAGES => {}
        _ => return Err(format!("has more than {MAX_PAGES} pages")),
    }
    let has_layers = pdf.xref().has_optional_content_groups();
    let blank = has_layers.then(|| Pdf::new(BLANK.to_vec())).transpose().map_err(damaged)?;

    let mut transcript = Transcript::default();
    let mut annotations = Annotations::default();
    let cache = InterpreterCache::new();
    for page in pdf.pages().iter() {
        check_content(page)?;
        let mut glyphs = draw(page, pdf.xref(), &cache);
        if let Some(blank) = &blank {
            let shown: HashSet<_> = glyphs.iter().map(Glyph::identity).collect();
            glyphs = draw(page, blank.xref(), &cache);
            glyphs.iter_mut().for_each(|glyph| glyph.hidden |= !shown.contains(&glyph.identity()));
        }
        let mut text = layout::read(&glyphs);
        annotations.of_page(page, &mut text);
        transcript.append(&text);
    }
    annotations.of_form(pdf.xref(), &mut transcript);
    for object in pdf.objects() {
        note_features(&object, 0, &mut transcript);
    }
    Ok(transcript)
}

/// A page whose content is lost would otherwise pass for a scan.
fn check_content(page: &Page) -> Result<(), String> {
    // The parser passes over a piece that it cannot decode, where the content comes in several.
    let is_lost = |piece| !matches!(piece, Object::Stream(stream) if stream.decoded_data().is_ok());
    let pieces = page.raw().get::<Array>("Contents");
    if (page.raw().get_ref("Contents").is_some() && page.page_stream().is_none())
        || pieces.is_some_and(|pieces| pieces.iter::<Object>().any(is_lost))
    {
        return Err(damaged("the content of a page is missing or cannot be decoded"));
    }
    Ok(())
}

fn draw<'a>(page: &Page<'a>, layers: &'a XRef, cache: &InterpreterCache<'a>) -> Vec<Glyph> {
    let (width, height) = page.render_dimensions();
    let paper = Rect::new(0.0, 0.0, width.into(), height.into());
    let transform = page.initial_transform(true).to_kurbo();
    let mut context = Context::new(transform, paper, cache, layers, InterpreterSettings::default());
    let mut collector = Collector::new(paper);
    interpret_page(page, &mut context, &mut collector);
    collector.glyphs
}

/// References are not followed, since every object that has one is visited anyway.
fn note_features(object: &Object, depth: usize, transcript: &mut Transcript) {
    let dict = match object {
        Object::Dict(dict) => Some(dict),
        Object::Stream(stream) => Some(stream.dict()),
        _ => None,
    };
    let inner: Vec<_> = match (object, dict) {
        _ if depth > MAX_DEPTH => return,
        (_, Some(dict)) => dict.entries().map(|(_, value)| value).collect(),
        (Object::Array(array), _) => array.raw_iter().collect(),
        _ => return,
    };
    if let Some(feature) = dict.and_then(feature) {
        transcript.note(feature);
    }
    for value in inner {
        if let MaybeRef::NotRef(value) = value {
            note_features(&value, depth + 1, transcript);
        }
    }
}

fn feature(dict: &Dict) -> Option<Feature> {
    let name = |dict: &Dict, key: &str| dict.get::<Name>(key).map(|name| name.as_str().to_owned());
    let on_opening = dict.get::<Dict>("OpenAction").and_then(|action| name(&action, "S"));
    match name(dict, "S").as_deref() {
        Some("JavaScript" | "Launch") => Some(Feature::Script),
        Some("GoToR" | "SubmitForm" | "ImportData") => Some(Feature::RemoteReference),
        _ if on_opening.as_deref() == Some("URI") => Some(Feature::RemoteReference),
        _ if name(dict, "FS").as_deref() == Some("URL") => Some(Feature::RemoteReference),
        _ if dict.contains_key("EF") => Some(Feature::EmbeddedFile),
        _ => None,
    }
}
