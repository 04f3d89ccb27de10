//! Dates and times as people and spreadsheets write them.

use chrono::{
    DateTime, Datelike, Days, FixedOffset, Month, NaiveDate, NaiveTime, Offset, TimeDelta, Utc,
    Weekday,
};

use super::{
    DateOrder,
    cell::{Cell, narrow},
    convention::{Convention, Doubt, Readings},
    number::is_digits,
};

/// A two-digit year is at most this far ahead, which leaves room for a policy's end.
const YEARS_AHEAD: i32 = 20;
/// Excel's day numbers for 1927 to 2099. Any other number is more likely a mistake.
const SERIALS: std::ops::Range<f64> = 10_000.0..73_051.0;

/// Whether a column puts the day, the month or a two-digit year first.
#[derive(Clone, Copy, Debug)]
pub struct Dates {
    convention: Convention<3>,
    today: NaiveDate,
}

impl Dates {
    pub fn settle<'a>(
        chosen: Option<DateOrder>,
        today: NaiveDate,
        cells: impl Iterator<Item = (usize, &'a Cell<'a>)>,
    ) -> Self {
        let mut convention = Convention::new(chosen.map(|order| order as usize));
        for (row, cell) in cells {
            if convention.is_settled() {
                break;
            }
            if let Cell::Text(text) = cell {
                convention.observe(row, &readings(split_time(&narrow(text)).0, today));
            }
        }
        Self { convention, today }
    }

    /// Midnight and UTC stand in for a time and a zone that are not given.
    pub fn read(&self, cell: &Cell, unit: &str) -> Result<DateTime<FixedOffset>, String> {
        let text = match cell {
            Cell::Moment(moment) => return Ok(moment.and_utc().fixed_offset()),
            Cell::Text(text) => narrow(text),
            Cell::Number { digits, .. } => digits.into(),
            _ => return Err(NOT_A_DATE.into()),
        };
        if let Some(moment) = serial(&text) {
            return Ok(moment);
        }
        let (day, time) = split_time(&text);
        let day =
            self.convention.choose(readings(day, self.today)).map_err(|doubt| match doubt {
                Doubt::Unreadable => NOT_A_DATE.into(),
                Doubt::Ambiguous => "could be more than one date; \
                give --date-order dmy or --date-order mdy, or write it as 2026-01-31"
                    .into(),
                Doubt::AgainstOption => "is not a date in the order that --date-order gives".into(),
                Doubt::AgainstRow(row) => format!(
                    "has its day and month in another order than {unit} {row}; \
                 write the column in one way"
                ),
            })?;
        let moment = clock(time)
            .and_then(|(time, zone)| day.and_time(time).and_local_timezone(zone).single());
        moment.ok_or_else(|| "does not end in a time such as 14:30 or 14:30:00+08:00".into())
    }
}

const NOT_A_DATE: &str = "is not a date such as 2026-01-31; leave the cell empty if it is unknown";

/// A date that has lost its format, and shows as the number that Excel keeps for it.
pub fn serial(text: &str) -> Option<DateTime<FixedOffset>> {
    if !is_digits(text.split(['.', ',']).next()?) {
        return None;
    }
    let days = text.replace(',', ".").parse().ok().filter(|days| SERIALS.contains(days))?;
    let day = NaiveDate::from_ymd_opt(1899, 12, 30)?.checked_add_days(Days::new(days as u64))?;
    let time = TimeDelta::try_seconds((f64::fract(days) * 86_400.0).round() as i64)?;
    Some(day.and_time(NaiveTime::MIN).checked_add_signed(time)?.and_utc().fixed_offset())
}

/// The date, and whatever starts at the hour.
fn split_time(text: &str) -> (&str, &str) {
    let Some((before, _)) = text.split_once(':') else { return (text, "") };
    let day = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let time = text.strip_prefix(day).unwrap_or_default();
    let day = day.strip_suffix(['T', 't']).or_else(|| day.strip_suffix(" at ")).unwrap_or(day);
    (day, time)
}

/// Day first, month first (the order of [`DateOrder`]), and year first.
///
/// A two-digit year in front is never chosen. It is only a reason for doubt: 26/01/15 is in 2026
/// to a Chinese reader and in 2015 to a British one.
fn readings(text: &str, today: NaiveDate) -> Readings<NaiveDate, 3> {
    let date = |y: &str, m: &str, d: &str| {
        let is_short = |part: &str| is_digits(part) && part.len() <= 2;
        let month = if is_short(m) { m.parse().ok()? } else { month_named(m)? };
        let day = Some(without_ordinal(d)).filter(|d| is_short(d))?.parse().ok()?;
        NaiveDate::from_ymd_opt(year(y, today)?, month, day)
    };
    let parts = text.split([' ', '-', '/', '.', ',', '–', '年', '月', '日']);
    let parts = parts.filter(|part| !part.is_empty() && part.parse::<Weekday>().is_err());
    match *parts.take(4).collect::<Vec<_>>() {
        [compact] if compact.len() == 8 && is_digits(compact) => {
            let part = |range| compact.get(range).unwrap_or_default();
            [date(part(0..4), part(4..6), part(6..8)); 3]
        }
        [y, m, d] if (y.len() == 4 && is_digits(y)) || text.contains('年') => [date(y, m, d); 3],
        [m, d, y] if month_named(m).is_some() => [date(y, m, d); 3],
        [d, m, y] if month_named(m).is_some() => [date(y, m, d); 3],
        [a, b, c] => match (date(c, b, a), date(c, a, b)) {
            (None, None) => [None; 3],
            (dmy, mdy) => [dmy, mdy, date(a, b, c)],
        },
        _ => [None; 3],
    }
}

fn year(text: &str, today: NaiveDate) -> Option<i32> {
    let number: i32 = Some(text).filter(|text| is_digits(text))?.parse().ok()?;
    let latest = today.year() + YEARS_AHEAD;
    match text.len() {
        2 => Some(latest - (latest - number).rem_euclid(100)),
        4 if number >= 1900 => Some(number),
        _ => None,
    }
}

fn month_named(name: &str) -> Option<u32> {
    let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
    name.parse::<Month>().ok().map(|month| month.number_from_month())
}

fn without_ordinal(day: &str) -> &str {
    let endings = ["st", "nd", "rd", "th", "ST", "ND", "RD", "TH"];
    endings.iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day)
}

fn clock(text: &str) -> Option<(NaiveTime, FixedOffset)> {
    if text.is_empty() {
        return Some((NaiveTime::MIN, Utc.fix()));
    }
    let formats = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let (time, zone) = formats.iter().find_map(|f| NaiveTime::parse_and_remainder(text, f).ok())?;
    let zone = zone.trim().to_ascii_uppercase();
    let offset = ["UTC", "GMT", "Z"].iter().find_map(|utc| zone.strip_prefix(utc)).unwrap_or(&zone);
    let (sign, digits) = match offset.split_at_checked(1) {
        None => return offset.is_empty().then_some((time, Utc.fix())),
        Some(("+", digits)) => (1, digits),
        Some(("-", digits)) => (-1, digits),
        // A name such as CST stands for several zones.
        Some(_) => return None,
    };
    let compact = || digits.split_at_checked(2).filter(|_| digits.len() == 4);
    let (hours, minutes) = digits.split_once(':').or_else(compact).unwrap_or((digits, "0"));
    let part = |text: &str| text.parse::<u8>().ok().filter(|n| *n < 60).map(i32::from);
    Some((time, FixedOffset::east_opt(sign * (part(hours)? * 3600 + part(minutes)? * 60))?))
}
