//! When text is too faint or too small to see. Every format uses the same thresholds.

/// The smallest print in use, on labels and maps, is about 4 points.
const TINY_POINTS: f64 = 3.0;
const FAINT_OPACITY: f64 = 0.1;
/// Out of 255, in each channel.
const NEAR: u8 = 24;

pub type Rgb = [u8; 3];

pub const BLACK: Rgb = [0; 3];
pub const WHITE: Rgb = [255; 3];

/// How a piece of text is drawn.
#[derive(Clone, Copy, Debug)]
pub struct Ink {
    pub colour: Rgb,
    pub background: Rgb,
    pub opacity: f64,
    pub points: f64,
}

impl Default for Ink {
    fn default() -> Self {
        Self { colour: BLACK, background: WHITE, opacity: 1.0, points: 12.0 }
    }
}

impl Ink {
    /// White counts on any background, since a file can claim a dark one that no viewer paints.
    pub fn is_unseen(&self) -> bool {
        let near = |other: Rgb| self.colour.iter().zip(other).all(|(a, b)| a.abs_diff(b) <= NEAR);
        near(WHITE)
            || near(self.background)
            || self.opacity < FAINT_OPACITY
            || self.points < TINY_POINTS
    }
}

/// A colour written as six hexadecimal digits.
pub fn hex(digits: &str) -> Option<Rgb> {
    let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    (digits.len() == 6).then_some([red, green, blue])
}
