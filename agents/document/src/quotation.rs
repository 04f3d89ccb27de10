//! What code can check of a model's finding: that its quotation is there, and says something else.

use caseops_claims::tools::ClaimFacts;
use chrono::{Datelike, NaiveDate};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

/// The pages of one document that were served, with white space evened out.
pub(crate) struct Source(Vec<String>);

impl Source {
    pub fn new(pages: impl Iterator<Item = String>) -> Self {
        Self(pages.map(|page| even(&page)).collect())
    }

    pub fn find(&self, quote: &str) -> Option<String> {
        let quote = even(quote);
        // Cut from the middle of a number, the document's own words could say anything.
        let whole = |page: &String| {
            page.match_indices(&quote).any(|(at, _)| {
                let (before, after) = (page.split_at(at).0, page.split_at(at + quote.len()).1);
                !splits_number(before, &quote) && !splits_number(&quote, after)
            })
        };
        ((2..=300).contains(&quote.chars().count()) && self.0.iter().any(whole)).then_some(quote)
    }
}

fn even(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn splits_number(left: &str, right: &str) -> bool {
    let marks = [',', '.', '\''];
    left.trim_end_matches(marks).ends_with(|c: char| c.is_ascii_digit())
        && right.trim_start_matches(marks).starts_with(|c: char| c.is_ascii_digit())
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Field {
    Amount,
    Date,
    Party,
}

impl Field {
    pub const ALL: [Self; 3] = [Self::Amount, Self::Date, Self::Party];

    /// Whether the quotation holds a value of this kind, and not the claim's. Nothing differs from
    /// a fact that is unknown.
    pub fn differs(self, quote: &str, facts: &ClaimFacts) -> bool {
        let has_digit = quote.contains(|c: char| c.is_ascii_digit());
        match self {
            Self::Amount => facts.amount.is_some_and(|it| has_digit && !states_amount(quote, it)),
            Self::Date => facts.incident_date.is_some_and(|it| has_digit && !states_day(quote, it)),
            Self::Party => facts.claimant.as_ref().is_some_and(|mark| !quote.contains(mark)),
        }
    }
}

/// In either decimal convention, with any grouping.
fn states_amount(quote: &str, amount: Decimal) -> bool {
    let in_number = |c: char| c.is_ascii_digit() || ",.'".contains(c);
    let joined = quote.replace(' ', "");
    let figures = quote.split(|c| !in_number(c)).chain(joined.split(|c| !in_number(c)));
    figures.map(|figure| figure.trim_matches([',', '.'])).any(|figure| {
        let point = figure.replace([',', '\''], "");
        let comma = figure.replace(['.', '\''], "").replace(',', ".");
        [point, comma].iter().any(|reading| reading.parse() == Ok(amount))
    })
}

/// In any order, with the month as a number or an English name, and with or without the year.
fn states_day(quote: &str, day: NaiveDate) -> bool {
    let mut numbers: Vec<u32> =
        quote.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect();
    let year = day.year().unsigned_abs();
    let mut years = numbers.iter().filter(|n| (1900..2100).contains(*n)).peekable();
    let in_year = years.peek().is_none() || years.any(|n| *n == year);
    let mut take = |wanted| numbers.iter().position(|n| *n == wanted).map(|at| numbers.remove(at));
    let named = quote.to_lowercase().contains(&day.format("%b").to_string().to_lowercase());
    in_year && take(day.day()).is_some() && (named || take(day.month()).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_differs_only_if_it_holds_another_value() {
        let facts = ClaimFacts {
            amount: Some(Decimal::from(128_000)),
            currency: None,
            incident_date: NaiveDate::from_ymd_opt(2026, 7, 5),
            claimant: Some("[NAME]".into()),
        };
        for (field, quote, differs) in [
            (Field::Amount, "Total: 128,000.00 CNY", false),
            (Field::Amount, "Summe 128.000,00", false),
            (Field::Amount, "合计128 000元", false),
            (Field::Amount, "the total", false),
            (Field::Amount, "Total: 12,800", true),
            (Field::Date, "on 5 July 2026", false),
            (Field::Date, "2026年7月5日", false),
            (Field::Date, "07/05/26", false),
            (Field::Date, "on 5 July 2025", true),
            (Field::Date, "2026-06-05", true),
            (Field::Party, "Customer: [NAME]", false),
            (Field::Party, "Customer: Example Haulage Ltd", true),
        ] {
            assert_eq!(field.differs(quote, &facts), differs, "{quote}");
        }
    }

    #[test]
    fn a_quotation_must_be_in_the_source_and_cut_no_number() {
        let source = Source::new(["Total:\n  128,000 CNY".to_owned()].into_iter());
        assert_eq!(source.find("Total: 128,000").as_deref(), Some("Total: 128,000"));
        for quote in ["Total: 128", "28,000 CNY", "Total: 99", ""] {
            assert_eq!(source.find(quote), None, "{quote}");
        }
    }
}
