//! The numbering plans: which digits, in which groups, make a phone, a card or an identity number.

use super::{Kind, cue::Cue};

/// The longest number of interest is a card's.
const MAX_DIGITS: usize = 19;

/// A number as it was written.
#[derive(Clone, Copy, Default)]
pub(super) struct Number {
    digits: [u8; MAX_DIGITS],
    length: usize,
    groups: [u8; MAX_DIGITS],
    group_count: usize,
    full: bool,
    /// Starts with `+`.
    pub international: bool,
    /// Has an area code in brackets.
    pub bracketed: bool,
    pub dotted: bool,
}

impl Number {
    /// What the number is by its form. Digits that could as well be a serial number or a sum give
    /// way when the `cue` calls them one; it is asked only then, since it is costly.
    pub fn kind_by_form(&self, cue: impl FnOnce() -> Option<Cue>) -> Option<Kind> {
        let grouped = self.groups().len() > 1;
        let (kind, unmistakable) = if self.international {
            return self.is_international_phone().then_some(Kind::Phone);
        } else if self.has_birth_date() && self.has_resident_check() {
            (Kind::ResidentId, true)
        } else if self.has_card_groups() && self.has_issuer() && self.passes_luhn() {
            (Kind::Card, grouped || self.length >= 15)
        } else if self.is_mainland_mobile() {
            (Kind::Phone, grouped)
        } else if self.groups() == [3, 2, 4] && self.is_possible_ssn() {
            (Kind::Ssn, false)
        } else if self.is_national_phone() {
            (Kind::Phone, self.bracketed)
        } else {
            return None;
        };
        let overruled = |cue| cue == Cue::Reference || (cue == Cue::Amount && kind != Kind::Card);
        (unmistakable || !cue().is_some_and(overruled)).then_some(kind)
    }

    /// What a number of no known form is, going by the words around it.
    pub fn kind_by_cue(&self, cue: Option<Cue>) -> Option<Kind> {
        let spelled_out = self.groups().iter().all(|&group| group == 1);
        let (kind, fits) = match (cue, self.length) {
            (Some(Cue::Ssn), 9) => (Kind::Ssn, true),
            (Some(Cue::ResidentId), 15 | 18) => (Kind::ResidentId, true),
            // Unix times start with 1.
            (Some(Cue::Card), _) if self.prefix(1) == 1 && self.groups().len() == 1 => return None,
            // A mistyped card is still someone's card.
            (Some(Cue::Card), 15..) => (Kind::Card, self.has_card_groups() || self.passes_luhn()),
            (Some(Cue::Card), 12..) => (Kind::Card, self.passes_luhn()),
            (Some(Cue::Phone), ..=15) => (Kind::Phone, !self.is_compact_date()),
            (Some(Cue::PhoneTalk), ..=15) => (Kind::Phone, !self.could_be_a_quantity()),
            (_, 13..) if spelled_out => (Kind::Card, self.has_issuer() && self.passes_luhn()),
            _ => return None,
        };
        fits.then_some(kind)
    }

    fn is_international_phone(&self) -> bool {
        let lengths = match self.digits() {
            [b'0', b'0', ..] => 11..=17,
            [b'0', ..] => return false,
            [b'1', ..] => 11..=11,
            [b'8', b'6', ..] => 11..=14,
            _ => 9..=15,
        };
        let decimal = self.dotted && matches!(self.groups(), [_, ..=7]);
        lengths.contains(&self.length) && !decimal && !self.ends_in_a_count()
    }

    fn is_mainland_mobile(&self) -> bool {
        let digits = self.digits();
        let national =
            [b"0086".as_slice(), b"86"].iter().find_map(|code| digits.strip_prefix(*code));
        let in_threes = matches!(self.groups(), [2, 3, 3, 3]);
        matches!(national.unwrap_or(digits), [b'1', b'3'..=b'9', rest @ ..] if rest.len() == 9)
            && (national.is_some() || matches!(self.groups(), [(3..), ..] | [1, 1, 1, 1, ..]))
            && !in_threes
            && !matches!(self.groups(), [(2..), .., 1])
    }

    fn is_national_phone(&self) -> bool {
        let plausible = match (self.digits(), self.groups()) {
            (_, [3, 3, 4]) | ([b'1', ..], [1, 3, 3, 4]) => return true,
            (_, [first, _, ..]) if self.bracketed => {
                let year = *first == 4 && (19..=20).contains(&self.prefix(2));
                (8..=13).contains(&self.length) && *first > 1 && !year
            }
            // An exit code, or a trunk prefix and an area code.
            ([b'0', b'0', b'1'..=b'9', ..], [2..=5, _, ..]) => (11..=16).contains(&self.length),
            ([b'0', b'1'..=b'9', ..], [2..=4, _, ..]) => (9..=12).contains(&self.length),
            ([b'0', b'1'..=b'9', ..], [5, _, ..]) => (10..=12).contains(&self.length),
            ([b'0', b'1'..=b'9', ..], [11]) => true,
            _ => false,
        };
        plausible && !self.ends_in_a_count()
    }

    /// In `020 7946 0958 24 hours` the last group is not part of the phone number.
    fn ends_in_a_count(&self) -> bool {
        match self.groups() {
            [.., (4..), last @ ..=2] => self.length - usize::from(*last) >= 10,
            [.., (2..), 1] => self.length > 10,
            _ => false,
        }
    }

    fn could_be_a_quantity(&self) -> bool {
        match self.groups() {
            [(13..)] => true,
            [_] => self.is_compact_date() || self.digits().ends_with(b"000"),
            [1..=2, 3, 3] | [1, 3, 3, 3] => self.digits().ends_with(b"00"),
            _ => false,
        }
    }

    fn is_possible_ssn(&self) -> bool {
        self.prefix(3) != 0 && !self.dotted
    }

    fn has_card_groups(&self) -> bool {
        self.length >= 12
            && match self.groups() {
                [_] | [4, 6, 4 | 5] | [6, 13] | [8, 8] | [4, 4, 5] => true,
                [fours @ .., ..=4] => fours.iter().all(|&group| group == 4),
                _ => false,
            }
    }

    /// One number in ten passes the checksum, so the first digits and the length must also be an
    /// issuer's. That rules out Unix times and `20260718...`.
    fn has_issuer(&self) -> bool {
        match self.prefix(4) {
            1800 | 2131 | 3400..=3499 | 3700..=3799 => self.length == 15,
            2200..=2999 => self.length >= 16,
            3000..=3999 => self.length >= 14,
            4000..=4999 => matches!(self.length, 13 | 16 | 18 | 19),
            5100..=5599 => self.length == 16,
            604 | 5000..=6999 => true,
            8100..=8299 => self.length >= 16,
            _ => false,
        }
    }

    fn passes_luhn(&self) -> bool {
        let weighted = self.values().rev().enumerate().map(|(place, value)| match place % 2 {
            0 => value,
            _ => value * 2 / 10 + value * 2 % 10,
        });
        weighted.sum::<u32>() % 10 == 0 && !self.digits().contains(&b'X')
    }

    /// A resident id is six digits of place, eight of birth date, three of sequence and a check.
    fn has_birth_date(&self) -> bool {
        self.length == 18 && self.prefix(2) >= 11 && self.digits().get(6..14).is_some_and(is_date)
    }

    /// ISO 7064 MOD 11-2.
    fn has_resident_check(&self) -> bool {
        self.values().fold(0, |sum, value| (sum * 2 + value) % 11) == 1
    }

    fn is_compact_date(&self) -> bool {
        matches!(self.groups(), [8] | [14] | [8, 4 | 6])
            && self.digits().get(..8).is_some_and(is_date)
    }

    fn prefix(&self, count: usize) -> u32 {
        self.values().take(count).fold(0, |prefix, value| prefix * 10 + value)
    }

    /// The check letter X counts as ten.
    fn values(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.digits().iter().map(|digit| u32::from(digit - b'0').min(10))
    }

    fn groups(&self) -> &[u8] {
        self.groups.get(..self.group_count).unwrap_or_default()
    }

    pub fn digits(&self) -> &[u8] {
        self.digits.get(..self.length).unwrap_or_default()
    }

    pub fn is_area_code(&self) -> bool {
        matches!((self.digits(), self.groups()), ([b'0', ..], [2..=5]))
    }

    /// Adds a group, if there is room.
    pub fn push(&mut self, group: &str) -> bool {
        let room = self.digits.get_mut(self.length..self.length + group.len());
        let (Some(room), Some(size)) = (room, self.groups.get_mut(self.group_count)) else {
            return false;
        };
        room.copy_from_slice(group.as_bytes());
        *size = group.len() as u8;
        self.length += group.len();
        self.group_count += 1;
        true
    }

    pub fn push_check_letter(&mut self) {
        self.push("X");
    }

    /// Notes that more digits followed than any number has.
    pub fn mark_full(&mut self) {
        self.full = true;
    }

    pub fn is_full(&self) -> bool {
        self.full
    }
}

fn is_date(digits: &[u8]) -> bool {
    let pair = |at: usize| digits.get(at..at + 2).unwrap_or_default();
    let within = |at, low: &[u8], high: &[u8]| low <= pair(at) && pair(at) <= high;
    within(0, b"19", b"20") && within(4, b"01", b"12") && within(6, b"01", b"31")
}
