use std::fmt;

use memchr::memmem;

use super::{Kind, Span, name::Name};
use crate::{
    fold::{Folded, fold},
    scan::{self, is_word_char},
};

/// The name and contacts that a case itself holds. They are redacted even where no general
/// detector could tell them from other words and numbers. Building one compiles nothing.
#[derive(Clone, Default)]
pub struct Known {
    name: Option<Name>,
    /// Folded and in lower case.
    email: Option<String>,
    /// The digits, without leading zeros.
    phone: Option<Vec<u8>>,
}

/// Fewer digits than this match other numbers by chance.
const SHORTEST_PHONE: usize = 7;

impl Known {
    pub fn new(name: Option<&str>, email: Option<&str>, phone: Option<&str>) -> Self {
        let plain = |text: &str| fold(text).trim().to_ascii_lowercase();
        Self {
            name: name.and_then(|name| Name::new(&plain(name))),
            email: email.map(plain).filter(|email| email.rfind('@').is_some_and(|at| at > 0)),
            phone: phone.map(|phone| digits(&plain(phone))).filter(|d| d.len() >= SHORTEST_PHONE),
        }
    }

    pub(super) fn find(&self, folded: &Folded<'_>, spans: &mut Vec<Span>) {
        if self.name.is_none() && self.email.is_none() {
            return;
        }
        let lower = folded.text.to_ascii_lowercase();
        if let Some(name) = &self.name {
            name.find(&lower, folded, spans);
        }
        if let Some(email) = &self.email {
            let local = email.rfind('@').unwrap_or(email.len());
            let starts = memmem::find_iter(lower.as_bytes(), email);
            let whole = starts.filter(|&at| !scan::before(&lower, at).ends_with(is_word_char));
            spans.extend(whole.map(|at| Span { range: at..at + local, kind: Kind::Email }));
        }
    }

    /// Either number may have a country or an area code that the other lacks.
    pub(super) fn has_phone(&self, digits: &[u8]) -> bool {
        let Some(phone) = &self.phone else { return false };
        let digits = without_leading_zeros(digits);
        digits.len() >= SHORTEST_PHONE
            && (phone.ends_with(digits)
                || digits.strip_suffix(&**phone).is_some_and(|code| code.len() <= 4))
    }
}

/// The digits of a phone number, up to its extension and without the `(0)` of a trunk prefix.
fn digits(phone: &str) -> Vec<u8> {
    let phone = phone.replace("(0)", "");
    let number =
        phone.bytes().skip_while(|b| !b.is_ascii_digit()).take_while(|b| !b.is_ascii_alphabetic());
    without_leading_zeros(&number.filter(u8::is_ascii_digit).collect::<Vec<_>>()).to_vec()
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    digits.split_at(digits.iter().take_while(|&&digit| digit == b'0').count()).1
}

/// Shows nothing, since all that it holds is personal.
impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Known").finish_non_exhaustive()
    }
}
