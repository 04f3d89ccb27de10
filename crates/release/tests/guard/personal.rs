use std::time::{Duration, Instant};

use caseops_release::{Effect, Known};

use crate::verdict;

/// Each row is `text => what is shown`, or only a text that must not change.
#[track_caller]
fn check(known: &Known, rows: &[&str]) {
    let wrong = rows.iter().filter_map(|row| {
        let (text, expected) = row.split_once(" => ").unwrap_or((row, row));
        let effect = if text == expected { Effect::Released } else { Effect::Redacted };
        let got = verdict(text, known);
        (got.effect != effect || got.text.as_deref() != Some(expected))
            .then(|| format!("{row}\n    got {:?}", got.text))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn addresses_lose_only_their_local_part() {
    check(
        &Known::default(),
        &[
            "请联系zhang@example.test办理 => 请联系[EMAIL]@example.test办理",
            "Write to <pat.o'neil+car@mail.example.test>. => Write to <[EMAIL]@mail.example.test>.",
            "'søren@example.test', well...bo@example.test => '[EMAIL]@example.test', well...[EMAIL]@example.test",
            "ｌｉ＠ｅｘａｍｐｌｅ．ｔｅｓｔ => [EMAIL]＠ｅｘａｍｐｌｅ．ｔｅｓｔ",
            "li\u{200b}na@example.test => [EMAIL]@example.test",
            "13800138000@163.example => [EMAIL]@163.example",
            "https://example.test/u/li@example.test => https://example.test/u/[EMAIL]@example.test",
            "case://C-102@7 risk-signal://C-102/claim-amount@1 policy://motor-claim-standard@2026.1",
            "policy://motor@2026.draft, logo@2x.png, 3 @ 4.50, @handler",
        ],
    );
}

#[test]
fn phones_are_known_by_their_form() {
    check(
        &Known::default(),
        &[
            "138 0013 8000 => [PHONE]",
            "请拨１３８００１３８０００，谢谢 => 请拨[PHONE]，谢谢",
            "13800138000，13900139000/13700137000 => [PHONE]，[PHONE]/[PHONE]",
            "①13800138000 13900139000 => ①[PHONE] [PHONE]",
            "+86 138-0013-8000 10点以后 => [PHONE] 10点以后",
            "8613800138000, tel13800138000, 1 3 8 0 0 1 3 8 0 0 0 => [PHONE], tel[PHONE], [PHONE]",
            "010-62345678转802 或（021）6234 5678 => [PHONE] 或[PHONE]",
            "(415) 555-0132, 415.555.0132 ext. 12, 1-415-555-0132x7 => [PHONE], [PHONE], [PHONE]",
            "Anna (415-555-0132) or 1 (415) 555 0132 => Anna ([PHONE]) or [PHONE]",
            "+44 (0)20 7946 0958 24 hours a day => [PHONE] 24 hours a day",
            "(+49) 30 901820; 0049 30 901820; 030/9018201 => [PHONE]; [PHONE]; [PHONE]",
            "06.39.98.12.34 and 07700 900123-Mobile => [PHONE] and [PHONE]-Mobile",
            "2026-07-18 06 39 98 12 34 09:30 => 2026-07-18 [PHONE] 09:30",
            "Phone updated: 415-555-0132 Ms Yuan => Phone updated: [PHONE] Ms Yuan",
            "415\u{2011}555\u{2011}0132 and ١٣٨٠٠١٣٨٠٠٠ => [PHONE] and [PHONE]",
        ],
    );
}

#[test]
fn other_phones_are_known_by_the_words_around_them() {
    check(
        &Known::default(),
        &[
            "Tel.: 555 0132 => Tel.: [PHONE]",
            "Mobile:\n61 23 45 67 => Mobile:\n[PHONE]",
            "Ring me about the claim on 4155550132. => Ring me about the claim on [PHONE].",
            "My number is 612 345 678 => My number is [PHONE]",
            "5550 1234 (home) => [PHONE] (home)",
            "座机号码是62345678 => 座机号码是[PHONE]",
            "Lot 555 0132 was sold",
            "I called. The meter read 5550132",
            "I called about invoice 5550132, and called on 20260718",
            "We called to offer 1250000",
        ],
    );
}

#[test]
fn cards_accounts_and_identity_numbers_go() {
    check(
        &Known::default(),
        &[
            "4111 1111 1111 1111 12/27 => [CARD] 12/27",
            "4111-1111-1111-1111 123 => [CARD] 123",
            "3782 822463 10005, 30569309025904 => [CARD], [CARD]",
            "2223003122003222 USD 20 => [CARD] USD 20",
            "卡号6205500000000000004已停用 => 卡号[CARD]已停用",
            "6205 5000 0000 0000 004 => [CARD]",
            "675900000000 => [CARD]",
            "my card is 4111 1111 1111 1112 => my card is [CARD]",
            "4111111111111112",
            "GB82 WEST 1234 5698 7654 32 today => [IBAN] today",
            "to de89370400440532013000. => to [IBAN].",
            "BE68 5390 0754 7034 from May => [IBAN] from May",
            "IBAN: GB83 WEST 1234 5698 7654 32 today => IBAN: [IBAN] today",
            "GB83WEST12345698765432",
            "本人11010519491231002X已签字 => 本人[RESIDENT_ID]已签字",
            "110105 19491231 002x => [RESIDENT_ID]",
            "身份证号：110105491231002 => 身份证号：[RESIDENT_ID]",
            "110105194912310021",
            "219-09-9999, SSN 219099999 => [SSN], SSN [SSN]",
        ],
    );
}

#[test]
fn business_figures_stay() {
    check(
        &Known::default(),
        &[
            "created 1767312000121",
            "The card was issued at 1767312000121, or 1767312000121000007",
            "ref 51836042-7715-4933-a1c2-0d9e5b7f3a64",
            "call 51836042-7715-4933-8112-013800138000 or abcdefab-0415-4555-8132-013800138000",
            "13800138000f4111111111111111e9c2 4111111111111111ab",
            "C-102, DOC-C102-003, CLM-2026-0001234, POL-13800138000, run_4155550132",
            "Policy number 415-555-0132; claim no. 4111111111111112; 保单号：13800138000",
            "claim no. 4111111111111111 => claim no. [CARD]",
            "Call about 128,000.00, 1.280.000,00, $13800138000, 13800138000元 or 1 280 500 EUR",
            "The balance moved by +12800000.50 to 0.13800138000",
            "Called 2026-07-18, 18.07.2026, 07/18/2026 09:30 and 01.02.26-05.02.26",
            "Phone 09.00-17.30, 2019-2024",
            "2026-07-18T09:30:00.123456789+08:00 20260718093000",
            "Contact 192.168.100.200 or 10.0.0.1:8080",
            "2026-07-18T09:30:00-05:00 20260718093000",
            "2026年7月18日，赔付128000元",
            "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20",
        ],
    );
}

#[test]
fn a_long_series_of_numbers_is_read_once() {
    let text = "1 2 3 4 5 6 7 8 9 1 2 3 4 5 6 7 8 9 1 2 13800138000 ".repeat(20_000);
    let started = Instant::now();
    let shown = verdict(&text, &Known::default()).text.unwrap();
    assert_eq!(shown.matches("[PHONE]").count(), 20_000);
    // Reading the rest of the series again after each number would take minutes.
    assert!(started.elapsed() < Duration::from_secs(20));
}

#[test]
fn a_known_name_goes_in_any_case_and_order() {
    check(
        &Known::new(Some("José Field"), None, None),
        &[
            "José Field, JOSÉ FIELD and jose field => [NAME] and [NAME]",
            "Claimant: field, jose\u{301}. => Claimant: [NAME].",
            "José R. Field's car => [NAME]'s car",
            "Dear José, ask mr. field or Field => Dear [NAME], ask mr. [NAME] or [NAME]",
            "申请人José Field已签字 => 申请人[NAME]已签字",
            "Josephine left Sheffield and Fielding in a field",
        ],
    );
    check(
        &Known::new(Some("Will May"), None, None),
        &["WILL MAY and Ms May => [NAME] and Ms [NAME]", "Will it be paid in May 2026?"],
    );
    check(&Known::new(Some("Иван Strauß"), None, None), &["ИВАН STRAUSS. => [NAME]."]);
    check(
        &Known::new(Some("张伟"), None, None),
        &["请张伟签字，张 伟，张先生 => 请[NAME]签字，[NAME]，[NAME]先生", "三张照片"],
    );
}

#[test]
fn known_contacts_need_no_cue() {
    check(
        &Known::new(None, Some("张伟@example.test"), Some("+45 20 12 34 56 x9")),
        &[
            "请发到张伟@Example.test => 请发到[EMAIL]@Example.test",
            "Try 20123456 or 2012-3456 => Try [PHONE] or [PHONE]",
            "Try 20123457 or 920123456",
        ],
    );
    check(&Known::new(Some(" "), Some("@"), Some("12")), &["Nothing @ all, 12 times"]);
}
