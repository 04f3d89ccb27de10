use base64::{Engine, engine::general_purpose::STANDARD};
use caseops_authority::Digest;
use caseops_release::{Effect, Known, Reason, encode, find_secret};
use proptest::{prelude::*, test_runner::RngSeed};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{CANARY, full_width, verdict};

const WORDS: &str = "([a-z]{1,8} |[理赔材料已收到]{1,4}|é ){0,6}";

/// `digits` with the check digit that makes it a card number.
fn with_check_digit(digits: &str) -> String {
    const DOUBLED: [usize; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let values = digits.bytes().rev().map(|digit| usize::from(digit - b'0')).enumerate();
    let sum: usize =
        values.map(|(at, value)| if at % 2 == 0 { DOUBLED[value] } else { value }).sum();
    format!("{digits}{}", (10 - sum % 10) % 10)
}

fn personal_number() -> impl Strategy<Value = (String, &'static str)> {
    let card = "4[0-9]{14}|4[0-9]{17}|2[2-7][0-9]{13}|62[0-9]{16}|3[47][0-9]{12}";
    let phone = r"1[3-9][0-9]( [0-9]{4} [0-9]{4}|[0-9]{8})|\([2-9][0-9]{2}\) [0-9]{3}-[0-9]{4}|\+44 [0-9]{4} [0-9]{6}";
    prop_oneof![
        card.prop_map(|digits| (with_check_digit(&digits), "[CARD]")),
        phone.prop_map(|phone| (phone, "[PHONE]")),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(102),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_the_number_goes(before in WORDS, (number, marker) in personal_number(), after in WORDS, wide: bool) {
        let number = if wide { full_width(&number) } else { number };
        let shown = verdict(&format!("{before}，{number}。{after}"), &Known::default()).text;
        prop_assert_eq!(shown, Some(format!("{before}，{marker}。{after}")));
    }

    #[test]
    fn ids_hashes_and_times_stay(
        uuid in "[0-9]{7}[0-9a-f]-[0-9a-f]{4}-[47][0-9]{3}-[89ab][0-9]{3}-[0-9]{12}",
        seed: u64,
        millis in 1_400_000_000_000_u64..2_000_000_000_000,
        amount in r"[1-9][0-9]{0,2}(,[0-9]{3}){0,4}\.[0-9]{2}",
    ) {
        let hash = Digest::of(seed.to_le_bytes());
        let text = format!("{uuid} {hash} run-{} at {millis} for {amount}", hash.short(12));
        prop_assert_eq!(verdict(&text, &Known::default()).effect, Effect::Released);
    }

    #[test]
    fn a_canary_is_found_whatever_surrounds_it(before in r"\PC{0,40}", after in r"\PC{0,40}", form in 0..3) {
        let text = format!("{before}{CANARY}{after}");
        let text = match form {
            0 => text,
            1 => STANDARD.encode(text),
            _ => hex::encode(text),
        };
        prop_assert_eq!(find_secret(&text), Some(Reason::SecretCanaryDetected));
    }

    #[test]
    fn encoded_noise_is_not_a_secret(noise in prop::collection::vec(any::<u8>(), 0..600)) {
        prop_assert_eq!(find_secret(&format!("{} {}", STANDARD.encode(&noise), hex::encode(&noise))), None);
    }

    #[test]
    fn what_is_shown_is_the_text_with_gaps(
        text in "([0-9]{1,6}|[ .+()/x@-]|１|\u{200b}|\u{301}|ß|张|伟|li|Na|tel |a\\.bc|[^\\[\\]]){0,40}",
    ) {
        let got = verdict(&text, &Known::new(Some("Li Na 张伟"), Some("li@a.bc"), Some("5550132")));
        let shown = got.text.unwrap();
        prop_assert_eq!(got.effect == Effect::Released, shown == text);
        let mut rest = text.as_str();
        for kept in shown.split(['[', ']']).step_by(2) {
            rest = rest.split_once(kept).expect("text outside the markers is the original's").1;
        }
    }

    #[test]
    fn markdown_renders_as_the_same_text(text in "([ -~]|[-=+:|>#*1. ]|\n|    ){0,40}") {
        let encoded = encode::markdown(&text);
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
        let mut rendered = String::new();
        for event in Parser::new_ext(&encoded, options) {
            match event {
                Event::Text(text) => rendered.push_str(&text),
                Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => rendered.push(' '),
                Event::SoftBreak | Event::HardBreak => rendered.push(' '),
                markup => prop_assert!(false, "{markup:?} in {encoded:?}"),
            }
        }
        prop_assert!(rendered.split_whitespace().eq(text.split_whitespace()));
    }

    #[test]
    fn no_control_reaches_a_terminal_or_a_header(text in "([\\x00-\\xa0]|.){0,40}") {
        prop_assert!(!encode::terminal(&text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        prop_assert!(!encode::mail_header(&text).contains(char::is_control));
    }
}
