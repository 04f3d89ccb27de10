use caseops_intake::document::{self, Parsed};
use chrono::{Days, NaiveDate};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use rust_decimal::Decimal;

use crate::{
    fixtures::{attached, docx, multipart, pdf, xlsx},
    tables::read,
    workbooks::row,
};

/// Edits that keep a text close enough to its format to get past the first check.
fn damage(text: &'static str) -> impl Strategy<Value = String> {
    let marks = select("\"',;:.-/\\<>(){}[]&#=!%09eE \n\r\t\0é理１€".chars().collect::<Vec<_>>());
    vec((any::<Index>(), proptest::option::of(marks)), 0..6).prop_map(|edits| {
        let mut letters: Vec<_> = text.chars().collect();
        for (at, mark) in edits {
            let at = at.index(letters.len());
            letters.splice(at..at + usize::from(mark.is_none()), mark);
        }
        letters.into_iter().collect()
    })
}

fn table() -> impl Strategy<Value = Vec<u8>> {
    let cells = r#"<c r="A2"><v>7</v></c><c s="2"><v>1.5e3</v></c><c s="1"><v>46053.5</v></c>"#;
    prop_oneof![
        damage(
            "case_id,amount,submitted_at\nA,\"€1,200.50\",31/01/2026 14:05:00+08:00\nB,1e+3,46053"
        )
        .prop_map(String::into_bytes),
        damage(r#"[{"case_id":1,"amount":1.5e3,"documents":["a"],"policy_end":"20260131"}]"#)
            .prop_map(String::into_bytes),
        damage(cells).prop_map(|cells| {
            xlsx(&[("S", &(row(1, &["case_id", "amount", "policy_end"]) + &row(2, &[&cells])))])
        }),
    ]
}

fn file() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let html = "<style>.a{color:#fff;font:1px/2 a}</style><p class=a> 理 <!-- b --></p>c<pre hidden> d\n</pre>";
    let word = "<w:tbl><w:tr><w:tc><w:p><w:r><w:rPr><w:vanish/></w:rPr><w:t>理 </w:t></w:r></w:p></w:tc></w:tr></w:tbl>";
    prop_oneof![
        damage(html).prop_map(|text| ("a.html", text.into())),
        damage("# 理 <i hidden>a</i>\n\n[b]: c\n![d](e \"f\")")
            .prop_map(|text| ("a.md", text.into())),
        damage(word).prop_map(|body| ("a.docx", docx(&body, &[]))),
        damage("BT /F 12 Tf 9 9 Td [(a)-300(b)]TJ 3 Tr /C 9 Tf <7406>Tj ET")
            .prop_map(|content| ("a.pdf", pdf(&content, "", ""))),
        damage("Content-Type: text/html; charset=gbk\n\n<p hidden>a</p>").prop_map(|part| {
            (
                "a.eml",
                multipart(
                    "alternative",
                    &[b"\nb", part.as_bytes(), &attached("a.eml", part.as_bytes())],
                ),
            )
        }),
    ]
}

fn keeps_its_promises(parsed: &Parsed) -> bool {
    !parsed.text.contains('\0')
        && parsed.hidden.iter().all(|at| parsed.text.get(at.clone()).is_some_and(|t| !t.is_empty()))
        && parsed.hidden.is_sorted_by(|a, b| a.end <= b.start)
        && parsed.attachments.iter().all(|file| keeps_its_promises(&file.parsed))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_table_is_read_or_refused_by_name(bytes in table()) {
        match read(&bytes, "") {
            Ok(table) => for facts in table.records.iter().map(|record| &record.facts) {
                prop_assert!(facts.currency.is_some() && facts.amount.unwrap_or_default() >= Decimal::ZERO);
            },
            Err(error) => prop_assert!(error.to_string().starts_with("claims")),
        }
    }

    #[test]
    fn a_damaged_document_is_read_or_refused_without_a_panic((name, bytes) in file()) {
        match document::parse(name, &bytes) {
            Ok(parsed) => prop_assert!(keeps_its_promises(&parsed), "{parsed:?}"),
            Err(error) => prop_assert!(!error.to_string().contains("its parser failed"), "{error}"),
        }
    }

    #[test]
    fn a_column_is_read_rightly_or_not_at_all(
        rows in vec((0..2_000_000_i64, 0..4_u32, 0..12_000_u64), 1..4),
        (group, point) in select(&[(",", "."), (".", ","), (" ", ","), ("", "."), ("", ",")][..]),
        format in select(&["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%-m/%-d/%y", "%e %b %Y"][..]),
    ) {
        let first = NaiveDate::from_ymd_opt(1995, 1, 1).unwrap();
        let rows = rows.iter().map(|&(n, scale, days)| (Decimal::new(n, scale), first + Days::new(days)));
        let mut file = "case_id;amount;incident_date\n".to_owned();
        for (id, (amount, day)) in rows.clone().enumerate() {
            let grouped = caseops_claims::Value::Number(amount).to_string().replace(',', "_");
            let amount = grouped.replace('.', point).replace('_', group);
            file += &format!("{id};{amount};{}\n", day.format(format));
        }
        match read(file.as_bytes(), "") {
            Ok(table) => {
                let found = table.records.iter().map(|r| (r.facts.amount, r.facts.incident_date));
                prop_assert!(found.eq(rows.map(|(amount, day)| (Some(amount), Some(day)))), "{file}");
            }
            Err(error) => prop_assert!(error.to_string().lines().all(|line| line.contains(" --"))),
        }
    }
}
