//! A drawing surface that keeps only the glyphs, each with whether it could be seen.

use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
    font::{self, GlyphRun, PositionedGlyph},
    hayro_cmap::{BfString, WritingMode},
    kurbo::{Affine, BezPath, Point, Rect, Shape, Vec2},
};

use crate::document::ink::{self, Ink, Rgb};

/// The units of a glyph's own space in one em.
const EM: f64 = 1000.0;
/// Each glyph is compared with this many of the latest filled boxes, which keeps a page linear.
const MAX_BOXES: usize = 256;

#[derive(Debug)]
pub struct Glyph {
    pub text: String,
    pub origin: Point,
    /// A unit vector along the line.
    pub direction: Vec2,
    pub advance: f64,
    /// The width and height of an em, in points.
    pub em: (f64, f64),
    pub hidden: bool,
}

impl Glyph {
    pub fn identity(&self) -> (u64, u64, String) {
        (self.origin.x.to_bits(), self.origin.y.to_bits(), self.text.clone())
    }

    /// Whether this is `other` drawn again, for its outline or for a bold look.
    fn repeats(&self, other: &Self) -> bool {
        self.text == other.text && self.origin.distance(other.origin) < 0.1 * self.em.0
    }
}

pub struct Collector {
    pub glyphs: Vec<Glyph>,
    paper: Rect,
    clips: Vec<Rect>,
    opacities: Vec<f64>,
    /// What has been painted under the text. `None` is a picture or a shape, of unknown colour.
    boxes: Vec<(Rect, Option<Rgb>)>,
}

impl Collector {
    pub fn new(paper: Rect) -> Self {
        Self { glyphs: vec![], paper, clips: vec![], opacities: vec![], boxes: vec![] }
    }

    fn clip(&self) -> Rect {
        *self.clips.last().unwrap_or(&self.paper)
    }

    fn opacity(&self) -> f64 {
        *self.opacities.last().unwrap_or(&1.0)
    }

    fn glyph(&self, drawn: &PositionedGlyph, transform: Affine, vertical: bool, ink: Ink) -> Glyph {
        let transform = transform * drawn.transform();
        let [a, b, c, d, x, y] = transform.as_coeffs();
        let (right, up, origin) = (Vec2::new(a, b) * EM, Vec2::new(c, d) * EM, Point::new(x, y));
        let (width, is_free_form) = match &**drawn {
            font::Glyph::Outline(glyph) => (glyph.advance_width(), false),
            font::Glyph::Type3(glyph) => (glyph.advance_width(), true),
        };
        let width = width.map_or(0.5, |width| f64::from(width) / EM);
        // A Type 3 font may draw at any multiple of its nominal size. Its widths give that away.
        let scale = if is_free_form && width > 2.0 { 2.0 * width } else { 1.0 };
        let (along, advance) = if vertical { (-up, 1.0) } else { (right, width) };
        let em = (along.length() * scale, up.length() * scale);

        let centre = origin + right * width / 2.0 + up * scale / 3.0;
        let mut under = self.boxes.iter().rev().take(MAX_BOXES);
        let background = under.find(|(area, _)| area.contains(centre)).and_then(|(_, rgb)| *rgb);
        let background = background.unwrap_or(ink::WHITE);
        let ink = Ink { points: em.1.min(3.0 * em.0), background, ..ink };
        Glyph {
            text: match drawn.as_unicode() {
                Some(BfString::Char(letter)) => letter.into(),
                Some(BfString::String(letters)) => letters,
                None => char::REPLACEMENT_CHARACTER.into(),
            },
            origin,
            direction: if em.0 > 0.0 { along.normalize() } else { Vec2::new(1.0, 0.0) },
            advance: along.length() * advance,
            em,
            hidden: ink.is_unseen() || !self.clip().contains(centre),
        }
    }
}

/// A pattern counts as a mid grey: seen on white and on black.
fn colour(paint: &Paint) -> (Rgb, f64) {
    let Paint::Color(colour) = paint else { return ([128; 3], 1.0) };
    let [red, green, blue, alpha] = colour.to_rgba().to_rgba8();
    ([red, green, blue], f64::from(alpha) / 255.0)
}

impl<'a> Device<'a> for Collector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let (colour, alpha) = colour(&props.paint);
        let opacity =
            if matches!(mode, DrawMode::Invisible) { 0.0 } else { alpha * self.opacity() };
        let ink = Ink { colour, opacity, ..Ink::default() };
        let vertical = run.writing_mode() == WritingMode::Vertical;
        let glyphs =
            run.glyphs().iter().map(|glyph| self.glyph(glyph, props.transform, vertical, ink));
        let glyphs: Vec<_> = glyphs.collect();

        let start = self.glyphs.len().checked_sub(glyphs.len());
        match start.and_then(|start| self.glyphs.get_mut(start..)) {
            Some(before) if glyphs.iter().zip(&*before).all(|(new, old)| new.repeats(old)) => {
                before.iter_mut().zip(glyphs).for_each(|(old, new)| old.hidden &= new.hidden);
            }
            _ => self.glyphs.extend(glyphs),
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        if matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..)) {
            let path = props.transform * path;
            let (area, (rgb, alpha)) = (path.bounding_box(), colour(&props.paint));
            let is_box = (path.area().abs() - area.area()).abs() <= 0.05 * area.area();
            let is_solid = is_box && alpha * self.opacity() > 0.9 && props.soft_mask.is_none();
            // Rules and underlines are boxes too, but too thin to lie behind a letter.
            if area.width().min(area.height()) > 3.0 {
                self.boxes.push((area.intersect(self.clip()), is_solid.then_some(rgb)));
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.boxes.push((props.transform.transform_rect_bbox(pixels), None));
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.clips.push(self.clip().intersect(clip.path.bounding_box()));
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
        self.opacities.push(self.opacity() * f64::from(opacity));
    }

    fn pop_transparency_group(&mut self) {
        self.opacities.pop();
    }
}
