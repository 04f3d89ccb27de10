//! The formatting that decides whether a run is seen, set directly or through styles.

use std::collections::HashMap;

use super::xml::{self, Step, Tag};
use crate::document::ink::{self, Ink, Rgb};

/// Styles may be based on each other in a circle.
const MAX_ANCESTORS: usize = 32;

/// `None` leaves a property to the next level out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Format {
    vanishes: Option<bool>,
    colour: Option<Rgb>,
    background: Option<Rgb>,
    points: Option<f64>,
}

impl Format {
    pub fn set(&mut self, property: &Tag) {
        let value = || property.get("val").unwrap_or_default();
        match property.name() {
            "vanish" => self.vanishes = Some(!["0", "false", "off"].contains(&value().as_str())),
            "color" => {
                let theme =
                    property.get("themeColor").filter(|_| property.get("themeShade").is_none());
                let is_paper = theme.is_some_and(|name| name == "background1" || name == "light1");
                self.colour = if is_paper { Some(ink::WHITE) } else { ink::hex(&value()) };
                // Word picks an automatic colour to stand out, as a mid grey does on any shade.
                self.colour.get_or_insert(AUTOMATIC);
            }
            "shd" => self.background = property.get("fill").as_deref().and_then(ink::hex),
            "highlight" if value() == "black" => self.background = Some(ink::BLACK),
            "sz" => self.points = value().parse().ok().map(|halves: f64| halves / 2.0),
            _ => {}
        }
    }

    pub fn over(self, outer: Self) -> Self {
        Self {
            vanishes: self.vanishes.or(outer.vanishes),
            colour: self.colour.or(outer.colour),
            background: self.background.or(outer.background),
            points: self.points.or(outer.points),
        }
    }

    pub fn is_hidden(self) -> bool {
        let plain = Ink::default();
        let colour = self.colour.filter(|colour| *colour != AUTOMATIC);
        let ink = Ink {
            colour: colour.unwrap_or(plain.colour),
            background: colour.and(self.background).unwrap_or(plain.background),
            points: self.points.unwrap_or(plain.points),
            ..plain
        };
        self.vanishes == Some(true) || ink.is_unseen()
    }
}

const AUTOMATIC: Rgb = [127, 128, 129];

#[derive(Default)]
pub struct Styles {
    /// By id, a style's own format and the id of the style that it is based on.
    named: HashMap<String, (Format, Option<String>)>,
    defaults: Format,
    default_paragraph: Option<String>,
}

impl Styles {
    pub fn read(xml: &str) -> Result<Self, String> {
        let mut styles = Self::default();
        let mut current: Option<String> = None;
        xml::walk(xml, |step| match step {
            Step::Open(tag) if tag.name() == "style" => {
                current = Some(tag.get("styleId").unwrap_or_default());
                let is_default = tag.get("default").is_some_and(|v| v == "1" || v == "true");
                if is_default && tag.get("type").is_some_and(|kind| kind == "paragraph") {
                    styles.default_paragraph.clone_from(&current);
                }
            }
            Step::Open(tag) => {
                match current.clone().map(|id| styles.named.entry(id).or_default()) {
                    Some((_, base)) if tag.name() == "basedOn" => *base = tag.get("val"),
                    Some((format, _)) => format.set(&tag),
                    None => styles.defaults.set(&tag),
                }
            }
            Step::Close("style") => current = None,
            _ => {}
        })?;
        Ok(styles)
    }

    pub fn named(&self, id: Option<&str>) -> Format {
        let style = |id: Option<&str>| self.named.get(id?);
        let lineage = std::iter::successors(style(id), |(_, base)| style(base.as_deref()));
        lineage.take(MAX_ANCESTORS).fold(Format::default(), |own, (base, _)| own.over(*base))
    }

    pub fn paragraph(&self, id: Option<&str>) -> Format {
        self.named(id.or(self.default_paragraph.as_deref())).over(self.defaults)
    }
}
