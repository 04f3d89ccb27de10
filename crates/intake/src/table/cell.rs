//! A cell as its file has it, before a field gives it a meaning.

use std::borrow::Cow;

use chrono::NaiveDateTime;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Text(Cow<'a, str>),
    /// Typed as a number by the file, so that its point is a decimal point whatever the locale.
    Number {
        digits: String,
        /// The code or symbol that the cell's format displays.
        currency: Option<Box<str>>,
    },
    Moment(NaiveDateTime),
    List(Vec<String>),
    /// Something that no field can hold.
    Unfit {
        shown: Box<str>,
        why: &'static str,
    },
}

impl<'a> Cell<'a> {
    pub fn text(text: &'a str) -> Self {
        Self::Text(text.trim_matches(is_padding).into())
    }

    pub fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Text(text) => Cell::Text(text.into_owned().into()),
            Self::Number { digits, currency } => Cell::Number { digits, currency },
            Self::Moment(moment) => Cell::Moment(moment),
            Self::List(items) => Cell::List(items),
            Self::Unfit { shown, why } => Cell::Unfit { shown, why },
        }
    }

    pub fn shown(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number { digits, .. } => digits.into(),
            Self::Moment(moment) => {
                moment.to_string().trim_end_matches(" 00:00:00").to_owned().into()
            }
            Self::List(items) => items.join("; ").into(),
            Self::Unfit { shown, .. } => Cow::Borrowed(shown),
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    pub fn is_unknown(&self) -> bool {
        self.is_one_of(&["", "?", "n/a", "#n/a", "null", "\\N"])
    }

    /// Stands for a missing number or date. As a text it may be meant: NA is also a region.
    pub fn is_placeholder(&self) -> bool {
        self.is_one_of(&["-", "--", "–", "—", "na", "nan", "nat", "none"])
    }

    fn is_one_of(&self, words: &[&str]) -> bool {
        let Self::Text(text) = self else { return false };
        let text = narrow(text);
        words.iter().any(|word| word.eq_ignore_ascii_case(&text))
    }
}

/// Spaces, and the invisible marks that come along when a value is pasted from a web page.
pub fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{FEFF}')
}

/// Full-width letters, digits and signs as ASCII, and every kind of space as a plain one.
///
/// NFKC would do more than is safe: it turns a footnote mark, as in `100²`, into a digit.
pub fn narrow(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |c| match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        '￥' => '¥',
        '￡' => '£',
        '￦' => '₩',
        '−' | '‐' | '‑' => '-',
        _ if c.is_whitespace() && !c.is_control() => ' ',
        _ => c,
    };
    text.chars().map(plain).collect()
}
