use crate::{
    fixtures::{xlsx, zip},
    tables::check,
};

/// A cell is XML, or else a text.
pub fn row(number: u32, cells: &[&str]) -> String {
    let cell = |cell: &&str| match cell.starts_with('<') {
        true => (*cell).to_owned(),
        false => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    format!(r#"<row r="{number}">{}</row>"#, cells.iter().map(cell).collect::<String>())
}

#[test]
fn a_cell_is_read_as_the_sheet_shows_it() {
    for (header, cell, expected) in [
        ("amount", "<c><v>71610.0</v></c>", Ok("A 71610")),
        ("amount", "<c><v>1.234</v></c>", Ok("A 1.234")),
        ("amount", "<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>", Ok("A 0.3")),
        ("amount", r#"<c s="2"><v>5</v></c>"#, Ok("A 5 EUR")),
        ("amount", r#"<c s="4"><v>5</v></c>"#, Ok("A 5")),
        ("amount", r#"<c t="e"><v>#N/A</v></c>"#, Ok("A")),
        ("amount", r#"<c t="e"><v>#REF!</v></c>"#, Err("row 4, column \"amount\": \"#REF!\"")),
        ("amount", r#"<c s="1"><v>46053</v></c>"#, Err("\"2026-01-31\" is not a number")),
        ("policy_end", r#"<c s="1"><v>46053</v></c>"#, Ok("A 2026-01-31")),
        ("policy_end", r#"<c s="1"><v>0.5</v></c>"#, Err("is no date")),
        ("submitted_at", r#"<c s="1"><v>46053.75</v></c>"#, Ok("A 2026-01-31T18:00:00+00:00")),
        ("claimant_phone", r#"<c s="3"><v>42</v></c>"#, Ok("A 000042")),
        ("claimant_phone", "<c><v>1.10101199003077E+17</v></c>", Err("more than the 15 digits")),
    ] {
        let rows = row(1, &["Claims"]) + &row(3, &["Case ID", header]) + &row(4, &["A", cell]);
        check(xlsx(&[("June", &rows)]), "", expected);
    }
}

#[test]
fn the_sheet_is_the_one_with_cases_or_the_one_named() {
    let cases = |id| row(1, &["case_id"]) + &row(2, &[id]);
    check(xlsx(&[("Notes", &row(1, &["Read me"])), ("May", &cases("A"))]), "", Ok("A"));
    let both = xlsx(&[("May", &cases("A")), ("June", &cases("B"))]);
    check(&both, "", Err("\"May\", \"June\"; choose one with --sheet"));
    check(&both, "@june", Ok("B"));
    check(&both, "@July", Err("has no sheet \"July\""));
    check("case_id\nA", "@May", Err("--sheet does not apply"));
}

#[test]
fn a_far_away_cell_costs_nothing() {
    let far = row(1_048_576, &["B", r#"<c r="XFD1048576"><v>1</v></c>"#]);
    check(xlsx(&[("S", &(row(1, &["case_id"]) + &row(2, &["A"]) + &far))]), "", Ok("A / B"));
}

#[test]
fn a_damaged_or_inflated_workbook_is_refused() {
    let whole = xlsx(&[("S", &row(1, &["case_id"]))]);
    check(&whole[..whole.len() / 2], "", Err("claims is damaged"));
    check(zip(&[("a.txt", "a")]), "", Err("is not an xlsx workbook"));
    check(xlsx(&[("S", &" ".repeat(33 << 20))]), "", Err("expands to more than 32 MiB"));
}
