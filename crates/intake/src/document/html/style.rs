//! As much of an element's computed style as decides whether its text is seen.

use scraper::node::Element;

use super::sheet::Declaration;
use crate::document::ink::{self, Ink, Rgb};

#[rustfmt::skip]
pub const PROPERTIES: &[&str] = &[
    "display", "visibility", "opacity", "color", "background", "background-color", "font",
    "font-size", "white-space", "overflow", "overflow-x", "overflow-y", "width", "height",
    "max-width", "max-height", "left", "right", "top", "margin-left", "margin-top", "text-indent",
    "clip", "clip-path", "transform", "mso-hide",
];

/// A shift of this many points takes text off any screen.
const OFF_SCREEN: f64 = -500.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    ink: Ink,
    /// Hidden in a way that no descendant can undo.
    removed: bool,
    invisible: bool,
    transparent: bool,
    /// Holds a script or a style sheet, which is not text.
    pub is_code: bool,
    pub keeps_spacing: bool,
}

impl Style {
    pub fn is_hidden(&self) -> bool {
        self.removed || self.invisible || self.transparent || self.ink.is_unseen()
    }

    /// The style of `element`, whose parent has this one.
    pub fn within(self, element: &Element, declarations: Vec<Declaration>) -> Self {
        let last = |names: &[&str]| {
            let found = declarations.iter().rfind(|d| names.contains(&d.property.as_str()));
            found.map(|declaration| declaration.value.as_str())
        };
        let mut style = self;
        style.is_code |= matches!(element.name(), "script" | "style");
        style.keeps_spacing |= matches!(element.name(), "pre" | "textarea")
            || last(&["white-space"]).is_some_and(|value| value.starts_with("pre"));
        style.removed |= is_unrendered(element) || is_removed(last, self.ink.points);
        if let Some(value @ ("visible" | "hidden" | "collapse")) = last(&["visibility"]) {
            style.invisible = value != "visible";
        }
        style.ink.opacity *= last(&["opacity"]).and_then(fraction).unwrap_or(1.0);

        let attribute = |name| element.attr(name).map(|value| value.trim().to_ascii_lowercase());
        let legacy = attribute(if element.name() == "body" { "text" } else { "color" });
        if let Some((rgb, opacity)) = last(&["color"]).or(legacy.as_deref()).and_then(colour) {
            style.ink.colour = rgb;
            style.transparent = Ink { opacity, ..Ink::default() }.is_unseen();
        }
        let legacy = attribute("bgcolor");
        let background = last(&["background", "background-color"]).or(legacy.as_deref());
        let background =
            background.and_then(|v| colour(v).or_else(|| v.split(' ').find_map(colour)));
        if let Some((rgb, _)) = background.filter(|(_, opacity)| *opacity > 0.9) {
            style.ink.background = rgb;
        }
        if let Some(size) = last(&["font-size", "font"]) {
            style.ink.points = font_size(size, self.ink.points);
        }
        style
    }
}

fn is_unrendered(element: &Element) -> bool {
    let never = [
        "head", "title", "template", "noscript", "noembed", "noframes", "datalist", "iframe",
        "desc",
    ];
    never.contains(&element.name())
        || element.attr("hidden").is_some()
        || (element.name() == "dialog" && element.attr("open").is_none())
}

/// Whether the box is not drawn, is clipped to nothing or lies off the screen.
fn is_removed<'a>(last: impl Fn(&[&str]) -> Option<&'a str>, font: f64) -> bool {
    let any = |names: &[&str], test: &dyn Fn(f64) -> bool| {
        names.iter().filter_map(|name| length(last(&[name])?, font)).any(test)
    };
    let is = |name, starts: &[&str]| {
        last(&[name]).is_some_and(|v| starts.iter().any(|s| v.replace(' ', "").starts_with(s)))
    };
    let clips = matches!(last(&["overflow", "overflow-x", "overflow-y"]), Some("hidden" | "clip"));
    is("display", &["none"])
        || is("mso-hide", &["all"])
        || is("transform", &["scale(0)", "scale(0,", "scalex(0)", "scaley(0)"])
        || is("clip", &["rect(0000)", "rect(0,0,0,0)", "rect(0px,0px,0px,0px)", "rect(1px,1px,1px"])
        || is("clip-path", &["inset(50%)", "inset(100%)", "circle(0)"])
        || (clips && any(&["width", "height", "max-width", "max-height"], &|size| size <= 1.0))
        || any(&["left", "right", "top", "margin-left", "margin-top", "text-indent"], &|shift| {
            shift < OFF_SCREEN
        })
}

/// Of `font-size`, or of the `font` shorthand.
fn font_size(value: &str, inherited: f64) -> f64 {
    let size = value.split([' ', '/']).find_map(|word| match word.strip_suffix('%') {
        Some(_) => Some(fraction(word)? * inherited),
        None => length(word, inherited),
    });
    let is_absolute =
        ["small", "medium", "large", "initial"].iter().any(|word| value.ends_with(word));
    size.unwrap_or(if is_absolute { Ink::default().points } else { inherited })
}

/// In points.
fn length(value: &str, font: f64) -> Option<f64> {
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let size: f64 = number.parse().ok()?;
    let unit = match value.strip_prefix(number)? {
        _ if size == 0.0 => 0.0,
        "px" => 0.75,
        "pt" => 1.0,
        "em" => font,
        "rem" | "pc" => 12.0,
        "vw" | "vh" => 8.0,
        "mm" => 2.83,
        "cm" => 28.3,
        "in" => 72.0,
        _ => return None,
    };
    Some(size * unit)
}

fn fraction(value: &str) -> Option<f64> {
    match value.strip_suffix('%') {
        Some(percent) => Some(percent.parse::<f64>().ok()? / 100.0),
        None => value.parse().ok(),
    }
}

/// A colour and its opacity.
fn colour(value: &str) -> Option<(Rgb, f64)> {
    if let Some((function, arguments)) = value.split_once('(') {
        let arguments = arguments.split([',', ' ', '/', ')']).filter(|part| !part.is_empty());
        let arguments: Vec<_> = arguments.collect();
        let [a, b, c, alpha @ ..] = arguments.as_slice() else { return None };
        let channel = |text: &str| {
            Some((fraction(text)? * if text.ends_with('%') { 255.0 } else { 1.0 }) as u8)
        };
        let rgb = match function {
            "rgb" | "rgba" => [channel(a)?, channel(b)?, channel(c)?],
            // Its lightness alone tells whether it is white.
            "hsl" | "hsla" => [channel(c)?; 3],
            _ => return None,
        };
        return Some((rgb, alpha.first().and_then(|alpha| fraction(alpha)).unwrap_or(1.0)));
    }
    let digits = match value {
        "transparent" => "00000000",
        "white" | "snow" | "ivory" | "ghostwhite" | "whitesmoke" | "floralwhite" | "mintcream"
        | "azure" | "aliceblue" | "seashell" | "honeydew" => "ffffff",
        "black" | "windowtext" => "000000",
        "red" => "ff0000",
        "green" => "008000",
        "blue" => "0000ff",
        "navy" => "000080",
        "yellow" => "ffff00",
        "gray" | "grey" => "808080",
        "silver" => "c0c0c0",
        _ => value.trim_start_matches('#'),
    };
    let repeats = if digits.len() <= 4 { 2 } else { 1 };
    let digits: String = digits.chars().flat_map(|c| std::iter::repeat_n(c, repeats)).collect();
    let (rgb, alpha) = digits.split_at_checked(6)?;
    let alpha = if alpha.is_empty() { 255 } else { u8::from_str_radix(alpha, 16).ok()? };
    Some((ink::hex(rgb)?, f64::from(alpha) / 255.0))
}
