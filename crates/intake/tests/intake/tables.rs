use caseops_claims::{CaseRecord, Rulebook};
use caseops_intake::table::{self, DateOrder, DecimalMark, Options, Table, TableError};
use chrono::NaiveDate;

const RULEBOOKS: [&str; 2] = [
    r#"id = "motor"
       version = "old"
       effective_from = 2000-01-01
       currency = "EUR"
       review_rules = [{ id = "graded", when = { grade = { at_least = 3 } } }]"#,
    r#"id = "motor"
       version = "new"
       effective_from = 2020-01-01
       currency = "USD"
       [[review_rules]]
       id = "large"
       when = { amount = { above = 9 }, witnesses = { at_most = 0 }, grade = { one_of = ["A"] } }"#,
];

/// `options` are words: `dmy`, `comma`, `FIELD=COLUMN` or `@SHEET`.
pub fn read(bytes: &[u8], options: &str) -> Result<Table, TableError> {
    let words = || options.split(' ');
    let pairs = words().filter_map(|word| word.split_once('='));
    let options = Options {
        map: pairs.map(|(field, column)| (field.into(), column.into())).collect(),
        date_order: words().find_map(|word| word.parse().ok()),
        decimal_mark: words().find_map(|word| word.parse().ok()),
        sheet: words().find_map(|word| word.strip_prefix('@')).map(Into::into),
    };
    let rulebooks = RULEBOOKS.map(|text| Rulebook::from_toml(text).unwrap());
    table::read("claims", bytes, &rulebooks, &options, NaiveDate::from_ymd_opt(2026, 6, 1).unwrap())
}

/// Compares the records, as their known values with ` / ` between rows, or a part of the error.
#[track_caller]
pub fn check(file: impl AsRef<[u8]>, options: &str, expected: Result<&str, &str>) {
    let shown = String::from_utf8_lossy(&file.as_ref()[..file.as_ref().len().min(300)]);
    let outcome = read(file.as_ref(), options).map_err(|error| error.to_string());
    let outcome = outcome.map(|t| t.records.iter().map(values).collect::<Vec<_>>().join(" / "));
    match (outcome, expected) {
        (Ok(found), Ok(expected)) => assert_eq!(found, expected, "{shown}"),
        (Err(found), Err(expected)) if found.contains(expected) => {}
        (found, _) => panic!("{shown}\ngave {found:?}\nnot {expected:?}"),
    }
}

fn values(CaseRecord { id, submitted_at, facts, documents, claimant }: &CaseRecord) -> String {
    let mut values = vec![id.to_string()];
    values.extend(facts.amount.map(|amount| amount.to_string()));
    values.extend(facts.currency.clone().filter(|currency| currency != "USD"));
    let days = [facts.policy_start, facts.policy_end, facts.incident_date];
    values.extend(days.iter().flatten().map(NaiveDate::to_string));
    values.extend(facts.tenure_days.map(|days| format!("{days}d")));
    values.extend(submitted_at.map(|moment| moment.to_rfc3339()));
    values.extend(documents.iter().map(|label| format!("[{label}]")));
    values
        .extend([&claimant.name, &claimant.email, &claimant.phone].into_iter().flatten().cloned());
    values.extend(facts.other.iter().map(|(name, value)| format!("{name}={value:?}")));
    values.join(" ")
}

/// A table of the cases 1, 2 and so on, with one more column.
fn column(header: &str, cells: &[&str]) -> String {
    let rows = cells.iter().zip(1..).map(|(cell, id)| format!("{id},\"{cell}\"\n"));
    format!("case_id,{header}\n{}", rows.collect::<String>())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    for file in [
        "case_id,amount\nC-1,1200.5\nC-2,7",
        "\u{FEFF}Case ID;AMOUNT\r\nC-1;1.200,50\r\nC-2;7,0\r\n",
        "caseId\tamount\rC-1\t1,200.50\rC-2\t7\r",
        "sep=:\ncase-id:amount\nC-1:1200.5\nC-2:7",
        "[Export] Claims, June\n\n,,\n,case_id,,amount\n,C-1,,1200.5\n,,,\n,C-2,,7\n\n",
        " case_id | amount \n \"C-1\" | 1 200,5\u{A0}\n=\"C-2\"|7",
        "ｃａｓｅ＿ｉｄ,amount\nＣ－１,１２００．５\nC-2,７",
        "case_id,amount\nC-1,1200.5,\nC-2,7,",
        "case_id,amount\nC-1,1200.5\ncase_id,amount\nC-2,7",
        "case_id,age,note,amount\nC-1,\0,\"two\n\"\"lines\"\"\",1200.5\nC-2,40,5\" dent,7",
        r#"[{"case_id": "C-1", "amount": 1200.50, "x": {}}, {"Amount": 0.7e1, "Case ID": "C-2"}]"#,
        "{\"case_id\": \"C-1\", \"amount\": \"1,200.5\"}\n\n{\"case_id\": \"C-2\", \"amount\": 7.0}",
    ] {
        check(file, "", Ok("C-1 1200.5 / C-2 7"));
    }
    let utf_16 = "\u{FEFF}case_id\n李-1".encode_utf16().flat_map(u16::to_le_bytes);
    check(utf_16.collect::<Vec<_>>(), "", Ok("李-1"));
}

#[test]
fn a_file_that_could_be_misread_is_refused() {
    for (file, cause) in [
        ("", "claims is empty"),
        ("id,amount\n1,2", r#"--map case_id=COLUMN. Its columns are "id", "amount""#),
        ("case_id,Amount,amount\n1,2,3", r#"the columns "Amount" and "amount""#),
        ("case_id,amount\n1,1,200", "row 2: has 3 cells, but the header has 2"),
        ("case_id,amount,note\n1,5,\n2,1,200,", "row 3: has 4 cells"),
        ("case_id,note\n1,\"open\n2,lost\n", "row 2: a quotation mark is not closed"),
        ("case_id,note\n1,\"a\n2,\"b\n3,c", "row 2: a quotation mark is not closed"),
        ("case_id,amount\n1,5\nTotal,5", "marks a row of totals"),
        ("case_id,amount\n1,5\nPrinted on Monday", "row 3: \"Printed on Monday\" has no separator"),
        ("case_id,amount\n,5", "row 2, column \"case_id\": the case id is missing"),
        ("case_id\nA\nB\nA", "row 4, column \"case_id\": \"A\" is also the case id of row 2"),
        ("case_id\n1.23457E+11", "scientific notation"),
        ("case_id,claimant_name\n1,a\0b", "\"a\\0b\" holds a NUL"),
        (r#"[{"case_id": 1, "amount": 1, "amount": 2}]"#, "record 1: gives one field twice"),
        (r#"[{"case_id": 1, "amount": [1]}]"#, "is a list"),
        (
            "{\"case_id\": 1}\n\n{\"case_id\": {}}",
            "line 3, column \"case_id\": \"{}\" is an object",
        ),
        (r#"[{"case_id": 1}"#, "is not JSON"),
    ] {
        check(file, "", Err(cause));
    }
    check(b"case_id\nM\xFCller", "", Err("save it as UTF-8"));
    check(b"\xD0\xCF\x11\xE0", "", Err("save it as a plain .xlsx"));
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them() {
    for end in ["\n", "\r\n", "\r"] {
        let file =
            "sep=,\nTitle\n\ncase_id,amount,note\n1,1,\"a\nb\"\n\n\n2,lots,".replace('\n', end);
        check(file, "", Err("claims, row 7, column \"amount\": \"lots\" is not a number"));
    }
}

#[test]
fn twenty_faults_are_shown_and_the_rest_counted() {
    let error = read(column("amount", &["x"; 25]).as_bytes(), "").unwrap_err().to_string();
    assert_eq!((error.lines().count(), error.lines().last()), (21, Some("and 5 more")));
}

#[test]
fn amounts() {
    let cases: &[(&[&str], _, _)] = &[
        (&["71610.0", "-0.00", "?", "N/A", "null", "-"], "", Ok("1 71610 / 2 0 / 3 / 4 / 5 / 6")),
        (&["1'234.5", "12,34,567", ".5"], "", Ok("1 1234.5 / 2 1234567 / 3 0.5")),
        (&["1.234", "0,5", "120,-"], "", Ok("1 1234 / 2 0.5 / 3 120")),
        (&["1,234", "1,234,567"], "", Ok("1 1234 / 2 1234567")),
        (&["0.125", "1e+05", "1.2345E+03"], "", Ok("1 0.125 / 2 100000 / 3 1234.5")),
        (&["1,234"], "", Err("--decimal-mark point or --decimal-mark comma")),
        (&["1,234"], "point", Ok("1 1234")),
        (&["1,234"], "comma", Ok("1 1.234")),
        (&["1,5"], "point", Err("that --decimal-mark gives")),
        (&["1,5", "2.5"], "", Err("\"2.5\" has another decimal mark than row 2")),
        (&["1.28E+05"], "", Err("scientific notation")),
        (
            &["$5", "5 usd", "€5", "RMB 5", "$5 CAD"],
            "",
            Ok("1 5 / 2 5 / 3 5 EUR / 4 5 CNY / 5 5 CAD"),
        ),
        (&["¥5"], "", Err("stands for several currencies")),
    ];
    for (cells, options, expected) in cases {
        check(column("amount", cells), options, *expected);
    }
    for negative in ["-5", "(5.00)", "5-", "−$5"] {
        check(column("amount", &[negative]), "", Err("is negative"));
    }
    for other in ["1,2,3", "12 34", "5k", "5 mio", "5万", "5%", "100²", "5-7", "€5 USD"] {
        check(column("amount", &[other]), "", Err("is not a number"));
    }
}

#[test]
fn the_currency_comes_from_the_row_the_header_or_the_version_in_force() {
    check("case_id,amount,currency\n1,¥5,cny\n2,5,€", "", Ok("1 5 CNY / 2 5 EUR"));
    check(
        "case_id,amount,currency\n1,€5,USD",
        "",
        Err("is in EUR, but its row or header says USD"),
    );
    check("case_id,Paid(GBP)\n1,5", "amount=paid(gbp)", Ok("1 5 GBP"));
    check("case_id,witnesses\n1,€5", "", Err("the rulebook compares it in USD"));
    check(
        "case_id,submitted_at,grade\n1,2019-12-31,4.0\n2,1999-01-01,4.0",
        "",
        Ok("1 EUR 2019-12-31T00:00:00+00:00 grade=Number(4) / \
            2 1999-01-01T00:00:00+00:00 grade=Text(\"4.0\")"),
    );
}

#[test]
fn dates() {
    #[rustfmt::skip]
    let spellings = [
        "2026-01-31", "2026/1/31", "20260131", "2026年1月31日", "31.01.2026", "1/31/26", "31-Jan-26",
        "Saturday, January 31st, 2026", "2026-01-31T23:30:00-05:00", "1/31/2026 2:05 PM", "46053",
    ];
    for spelling in spellings {
        check(column("incident_date", &[spelling]), "", Ok("1 2026-01-31"));
    }
    let cases: &[(&[&str], _, _)] = &[
        (&["01/02/2026"], "", Err("give --date-order dmy or --date-order mdy")),
        (&["01/02/2026"], "mdy", Ok("1 2026-01-02")),
        (&["02/02/2026"], "", Ok("1 2026-02-02")),
        (&["01/02/2026", "13/02/2026"], "", Ok("1 2026-02-01 / 2 2026-02-13")),
        (&["13/02/2026", "02/13/2026"], "", Err("another order than row 2")),
        (&["13/02/2026"], "mdy", Err("the order that --date-order gives")),
        (&["26/01/15"], "", Err("could be more than one date")),
        (&["26/01/15", "26/01/99"], "dmy", Ok("1 2015-01-26 / 2 1999-01-26")),
    ];
    for (cells, options, expected) in cases {
        check(column("incident_date", cells), options, *expected);
    }
    for other in ["2026-02-30", "2026", "March 2026", "0001-01-01", "1767225600", "14:30"] {
        check(column("incident_date", &[other]), "", Err("is not a date"));
    }
}

#[test]
fn times_keep_their_zone_or_are_utc() {
    for (written, expected) in [
        ("2026-01-31 14:05", Ok("1 2026-01-31T14:05:00+00:00")),
        ("2026-01-31 12:05:09 am", Ok("1 2026-01-31T00:05:09+00:00")),
        ("2026-01-31T14:05:00.250Z", Ok("1 2026-01-31T14:05:00.250+00:00")),
        ("2026-01-31 14:05:00+08", Ok("1 2026-01-31T14:05:00+08:00")),
        ("Sat, 31 Jan 2026 14:05:00 -0330", Ok("1 2026-01-31T14:05:00-03:30")),
        ("2026-01-31 14:05 CST", Err("does not end in a time")),
    ] {
        check(column("submitted_at", &[written]), "", expected);
    }
}

#[test]
fn the_other_fields() {
    check(column("tenure_days", &["12.0"]), "", Ok("1 12d"));
    check(column("tenure_days", &["-1"]), "", Err("is not a whole number of days"));
    check(column("tenure_days", &["1.5"]), "", Err("is not a whole number of days"));
    check(
        "case_id,policy_start,incident_date\n1,2026-02-01,2026-01-01",
        "",
        Ok("1 2026-02-01 2026-01-01"),
    );
    check(column("documents", &["a; b, c|事故；;"]), "", Ok("1 [a] [b, c] [事故]"));
    check(column("documents", &[&"a;".repeat(1001)]), "", Err("more than 1000 documents"));
    check(column("claimant_name", &[&"a".repeat(1001)]), "", Err("longer than 1000"));
    check(column("grade", &["NA"]), "", Ok("1 grade=Text(\"NA\")"));
    check("case_id\n（2026）粤1\n007", "", Ok("（2026）粤1 / 007"));
    check(
        r#"[{"case_id": 123456789012345678901234567890123, "amount": 0.1234567890123456789,
             "documents": ["a;b", "c"], "grade": true, "claimant_phone": 13800138000}]"#,
        "",
        Ok("123456789012345678901234567890123 0.1234567890123456789 [a;b] [c] 13800138000 \
            grade=Text(\"true\")"),
    );
}

#[test]
fn a_map_names_the_column_of_any_field() {
    let file = "Policy No,amount,Paid,Seen By,sex\n9,1,2,3,F";
    let map = "case_id=policy-no amount=paid witnesses=seen_by";
    check(file, map, Ok("9 2 witnesses=Number(3)"));
    check(file, "case_id=policy_no sex=sex", Err("\"sex\" is not a field"));
    check(file, "case_id=policy_no amount=cost", Err("no column \"cost\", which --map gives"));
    check(file, "amount=paid amount=sex", Err("two columns for amount"));

    let table = read(file.as_bytes(), map).unwrap();
    assert_eq!(table.columns[1], ("amount".into(), "Paid".into()));
    assert!(matches!(&table.warnings[..], [only] if only.ends_with("--map grade=COLUMN")));
}

#[test]
fn a_doubtful_reading_comes_with_a_warning() {
    for (file, warning) in [
        ("case_id,policy_end\n1,46053", "46053 is read as 2026-01-31"),
        ("case_id,amount,note\n1,5", "row 2 is the first with fewer cells"),
        ("case_id,amount\n1,5\nSource: ledger,", "row 3 is the first that has nothing but"),
        ("case_id", "no cases"),
    ] {
        let warnings = read(file.as_bytes(), "").unwrap().warnings;
        assert!(warnings.iter().any(|found| found.contains(warning)), "{warnings:?}");
    }
}

#[test]
fn size_is_bounded() {
    check(format!("case_id{}", ",x".repeat(16_384)), "", Err("more than 16384 columns"));
    let rows = "1\n".repeat(table::MAX_ROWS + 1);
    check(format!("case_id\n{rows}"), "", Err("more than 1000000 rows"));
}

#[test]
fn options_have_one_spelling_on_the_command_line_and_in_json() {
    let json = serde_json::to_string(&(DateOrder::Dmy, DecimalMark::Comma)).unwrap();
    assert_eq!(json, format!(r#"["{}","{}"]"#, DateOrder::Dmy, DecimalMark::Comma));
    assert_eq!("ymd".parse::<DateOrder>().unwrap_err(), "\"ymd\" is neither dmy nor mdy");
}
