use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Translations;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(ascii_case_insensitive)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    #[strum(to_string = "en")]
    English,
    /// Simplified Chinese.
    #[serde(rename = "zh-CN")]
    #[strum(to_string = "zh-CN", serialize = "zh")]
    Chinese,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Chinese];

    pub fn tag(self) -> &'static str {
        self.into()
    }

    /// The one that an `Accept-Language` header prefers, or English.
    pub fn accepted(header: &str) -> Self {
        let weighed = header.split(',').take(32).filter_map(|range| {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok()?;
            Some((tag.trim().split('-').next()?.parse().ok()?, weight))
        });
        let best =
            weighed.fold((Self::English, 0.0), |best, one| if one.1 > best.1 { one } else { best });
        best.0
    }

    /// Leaves `text` in this language if it has been translated, and drops the translations.
    pub fn choose(self, text: &mut String, translations: &mut Translations) {
        if let Some(translated) = std::mem::take(translations).remove(self.tag()) {
            *text = translated;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Language::{self, Chinese, English};

    #[test]
    fn the_heaviest_known_language_wins() {
        for (header, expected) in [
            ("", English),
            ("fr, zh-Hans-CN;q=0.8, en;q=0.7", Chinese),
            ("zh;q=0.2, en-GB", English),
            ("zh-CN,zh;q=0.9,en;q=0.8", Chinese),
            ("zh;q=0", English),
        ] {
            assert_eq!(Language::accepted(header), expected, "{header}");
        }
    }
}
