//! Numbers as people write them: grouped, with either decimal mark, and with a currency.

use rust_decimal::Decimal;

use super::{
    DecimalMark,
    cell::{Cell, narrow},
    convention::{Convention, Doubt, Readings},
    currency,
};

/// Whether a column has decimal points or decimal commas.
#[derive(Clone, Copy, Debug)]
pub struct Numbers(Convention<2>);

#[derive(Debug, PartialEq)]
pub struct Number {
    /// Without trailing zeros, so that equal numbers are also written alike.
    pub value: Decimal,
    /// The code or symbol that is written with it.
    pub currency: Option<String>,
}

impl Numbers {
    pub fn settle<'a>(
        chosen: Option<DecimalMark>,
        cells: impl Iterator<Item = (usize, &'a Cell<'a>)>,
    ) -> Self {
        let mut convention = Convention::new(chosen.map(|mark| mark as usize));
        for (row, cell) in cells {
            if convention.is_settled() {
                break;
            }
            if let Cell::Text(text) = cell
                && let Some(written) = Written::split(&narrow(text))
            {
                convention.observe(row, &written.readings());
            }
        }
        Self(convention)
    }

    pub fn read(&self, cell: &Cell, unit: &str) -> Result<Number, String> {
        let text = match cell {
            Cell::Text(text) => narrow(text),
            Cell::Number { digits, currency } => {
                let value = exact(digits).ok_or("has too many digits")?;
                return Ok(Number { value, currency: currency.as_deref().map(Into::into) });
            }
            _ => return Err(NOT_A_NUMBER.into()),
        };
        if is_scientific(&text) {
            return Ok(Number { value: unrounded(&text).ok_or(ROUNDED)?, currency: None });
        }
        let written = Written::split(&text).ok_or(NOT_A_NUMBER)?;
        let value = self.0.choose(written.readings()).map_err(|doubt| match doubt {
            Doubt::Unreadable => NOT_A_NUMBER.into(),
            Doubt::Ambiguous => "may have a decimal mark or a thousands separator; \
                say which mark is the decimal one with --decimal-mark point or --decimal-mark comma"
                .into(),
            Doubt::AgainstOption => {
                "does not have the decimal mark that --decimal-mark gives".into()
            }
            Doubt::AgainstRow(row) => {
                format!("has another decimal mark than {unit} {row}; write the column in one way")
            }
        })?;
        Ok(Number { value, currency: written.currency.map(Into::into) })
    }
}

const NOT_A_NUMBER: &str = "is not a number such as 1234.50; leave the cell empty if it is unknown";
pub const ROUNDED: &str = "is in the scientific notation that a spreadsheet rounds long \
    numbers to; export the column with all its digits";

/// A number in JSON's notation.
pub fn exact(digits: &str) -> Option<Decimal> {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let mantissa = Decimal::from_str_exact(mantissa).ok()?.normalize();
    let scale = i32::try_from(mantissa.scale()).ok()?.checked_sub(exponent.parse().ok()?)?;
    let factor = 10_i128.checked_pow(scale.min(0).unsigned_abs())?;
    let whole = mantissa.mantissa().checked_mul(factor)?;
    Some(Decimal::try_from_i128_with_scale(whole, scale.max(0).unsigned_abs()).ok()?.normalize())
}

/// Programs write 1e+05 for a round number. A spreadsheet writes 1.28E+05 for 128,450 as well.
fn unrounded(text: &str) -> Option<Decimal> {
    let text = text.replace(',', ".");
    if let Some((mantissa, exponent)) = text.split_once('E') {
        let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        exponent.parse().ok().filter(|exponent: &usize| *exponent <= decimals)?;
    }
    exact(&text)
}

/// Such as `1.23457E+11`.
pub fn is_scientific(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once(['E', 'e']) else { return false };
    let is_mantissa = mantissa.bytes().all(|b| b.is_ascii_digit() || b".,".contains(&b));
    is_mantissa && !mantissa.is_empty() && exponent.strip_prefix('+').is_some_and(is_digits)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

struct Written<'a> {
    negative: bool,
    /// The digits and their separators.
    body: &'a str,
    currency: Option<&'a str>,
}

impl<'a> Written<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let first = text.find(|c: char| c.is_ascii_digit())?;
        let (before, _) = text.split_at_checked(first)?;
        let before = before.strip_suffix(['.', ',']).unwrap_or(before);
        let (upto, after) = text.split_at_checked(text.rfind(|c: char| c.is_ascii_digit())? + 1)?;
        let body = upto.strip_prefix(before)?;
        // Prices in whole units are written 120,- in much of Europe.
        let after = after.strip_prefix(",-").or_else(|| after.strip_prefix(".-")).unwrap_or(after);

        let is_sign = |c| matches!(c, '-' | '+' | '(' | ')');
        let signs: String = before.chars().chain(after.chars()).filter(|c| is_sign(*c)).collect();
        let negative = match signs.as_str() {
            "" => false,
            "+" if before.contains('+') => false,
            "-" => true,
            "()" if before.contains('(') && after.contains(')') => true,
            _ => return None,
        };
        let mark = |side: &'a str| side.trim_matches(|c| c == ' ' || is_sign(c));
        let currency = match (mark(before), mark(after)) {
            ("", "") => None,
            (mark, "") | ("", mark) if currency::is_mark(mark) => Some(mark),
            // As in $120 CAD, where the code says which dollar it is.
            (symbol, code) if currency::resolve(symbol, code).is_ok_and(|c| c == code) => {
                Some(code)
            }
            _ => return None,
        };
        Some(Self { negative, body, currency })
    }

    /// In the order of [`DecimalMark`].
    fn readings(&self) -> Readings<Decimal, 2> {
        [self.with_mark('.', ','), self.with_mark(',', '.')]
    }

    fn with_mark(&self, decimal: char, other: char) -> Option<Decimal> {
        let (whole, fraction) = self.body.split_once(decimal).unwrap_or((self.body, "0"));
        let separator = whole.chars().find(|c| !c.is_ascii_digit());
        let is_whole = separator.is_none_or(|separator| {
            [other, ' ', '\'', '’'].contains(&separator) && is_grouped(whole, separator)
        });
        if !is_whole || !is_digits(fraction) {
            return None;
        }
        let mut plain = String::from(if self.negative { "-0" } else { "0" });
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        plain.extend([".", fraction]);
        Some(Decimal::from_str_exact(&plain).ok()?.normalize())
    }
}

/// In threes, or in the Indian way: 12,34,567.
fn is_grouped(whole: &str, separator: char) -> bool {
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return false };
    let fits = |size| first.len() <= size && middle.iter().all(|group| group.len() == size);
    groups.iter().all(|group| is_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (fits(3) || separator == ',' && fits(2))
}
