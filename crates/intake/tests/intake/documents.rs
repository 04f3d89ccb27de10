use caseops_intake::document::{self, Feature, Kind, Parsed};

use crate::fixtures::{PNG, docx, pdf, pdf_of, zip};

/// The text, with its hidden ranges between ⟦ and ⟧.
pub fn marked(parsed: &Parsed) -> String {
    let mut text = parsed.text.clone();
    for range in parsed.hidden.iter().rev() {
        text.insert(range.end, '⟧');
        text.insert(range.start, '⟦');
    }
    text
}

/// Compares the marked text, or a part of the error.
#[track_caller]
pub fn check(name: &str, file: impl AsRef<[u8]>, expected: Result<&str, &str>) {
    let shown = String::from_utf8_lossy(&file.as_ref()[..file.as_ref().len().min(700)]);
    match (document::parse(name, file.as_ref()).map_err(|error| error.to_string()), expected) {
        (Ok(found), Ok(expected)) => assert_eq!(marked(&found), expected, "{shown}"),
        (Err(found), Err(expected)) if found.starts_with(name) && found.contains(expected) => {}
        (found, _) => panic!("{shown}\ngave {found:?}\nnot {expected:?}"),
    }
}

#[test]
fn content_outranks_the_name() {
    for (name, file, kind) in [
        ("a.txt", pdf("", "", ""), Kind::Pdf),
        ("a.pdf", PNG.into(), Kind::Image),
        ("a", docx("", &[]), Kind::Docx),
        ("a", b"From: a@example.com\nTo: b@example.com\nSubject: s\n\nHi".into(), Kind::Email),
        ("a", b"<!DOCTYPE html>".into(), Kind::Html),
        ("a", b"BMW 320i, rear bumper".into(), Kind::Text),
        ("A.MD", b"# a".into(), Kind::Markdown),
    ] {
        assert_eq!(document::parse(name, &file).unwrap().kind, kind, "{name}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    check("a.txt", "", Err("is empty"));
    check("a.txt", b"M\xFCller", Err("save it as UTF-8"));
    check("a.txt", vec![b'a'; document::MAX_BYTES + 1], Err("larger than 50 MiB"));
    check("a.txt", vec![b'a'; document::MAX_TEXT_BYTES + 1], Err("more than 32 MiB of text"));
    check("a.png", "text", Err("is not one"));
    check("a.zip", zip(&[("a", "a")]), Err("not of a kind that is read"));
    check("a.pdf", "%PDF-1.7 and no more", Err("is damaged"));
    let garbled = b"<</Length 3/Filter/ASCIIHexDecode>>\nstream\nxyz\nendstream";
    check("a.pdf", pdf_of(garbled, "", ""), Err("the content of a page is missing"));
    check("a.pdf", pdf_of(garbled, "/Contents[4 0 R]", ""), Err("the content of a page"));
    check("a.docx", zip(&[("a", "a")]), Err("not a Word document"));
    check("a.docx", zip(&[("word/document.xml", "<w:body><w:p>")]), Err("cut short"));
    check("a.docx", docx("<w:t>&own;</w:t>", &[]), Err("an XML entity of its own"));
    check("a.docx", docx(&" ".repeat(33 << 20), &[]), Err("expands to more than"));
}

#[test]
fn text_and_images() {
    check("a.txt", "\u{FEFF}one\r\n  two\0\rthree\n", Ok("one\n  two\nthree"));
    check("a.png", PNG, Ok(""));
}

#[test]
fn html_keeps_its_layout() {
    check("a.html", "<h1>A &amp; B</h1>c<b>d</b>\n e<br>f<br><br>g", Ok("A & B\n\ncd e\nf\n\ng"));
    check("a.html", "<table><tr><td>a<td>b<tr><td>c<td>d</table>", Ok("a\tb\nc\td"));
    check("a.html", "<pre>a  b</pre><script>c</script><style>d{}</style>", Ok("a  b"));
    check("a.html", b"<meta charset='gbk'>\xC0\xED\xC5\xE2", Ok("理赔"));
    check("a.html", format!("{}deep", "<span>".repeat(20_000)), Ok("deep"));
}

#[test]
fn html_hides_text_in_many_ways() {
    for attribute in [
        "hidden",
        "style='DISPLAY : /* */ None !important; display: block'",
        "style='visibility:hidden'",
        "style='opacity:0.01'",
        "style='font-size:0'",
        "style='font: bold 1px/1 serif'",
        "style='color:#FEFEFE'",
        "style='color:rgb(100% 100% 100%)'",
        "style='color:rgba(0,0,0,0)'",
        "style='color:#00f;background:blue'",
        "style='max-height:0;overflow:hidden'",
        "style='position:absolute;left:-9999px'",
        "color=white",
        "class='x note'",
        "id=wide",
    ] {
        let css = "p > .note, .y { display: none } .x { display: inline } \
                   @media screen { #wide { color: white } }";
        let page = format!("<style>{css}</style><p>a <font {attribute}>理 <b>赔</b></font> b");
        check("a.html", page, Ok("a ⟦理 赔⟧ b"));
    }
    check("a.html", "pa<!-- note -->y <img alt=logo>now<p>b", Ok("pay now\n⟦note\nlogo⟧\n\nb"));
    check("a.html", "<title>a</title>b <input type=hidden value=c>", Ok("⟦a⟧\n\nb ⟦c⟧"));
}

#[test]
fn html_that_only_looks_hidden_is_not() {
    for page in [
        "<div style='font-size:0'><span style='font-size:14px'>a</span></div>",
        "<div style='visibility:hidden'><span style='visibility:visible'>a</span></div>",
        "<div style='color:white'><span style='color:#333'>a</span></div>",
        "<div style='height:0;background-color:white'>a</div>",
        "<style>@media print { p { display: none } }</style><p>a",
        "<style>p { display: none }</style><p style='display:block'>a",
    ] {
        check("a.html", page, Ok("a"));
    }
}

#[test]
fn markdown_stays_as_written() {
    for expected in [
        "# A\n\n`<b>` and\n\n```\n<!-- code -->\n```\n\n> - [x](y)\n\n| a |\n|---|\n| b |",
        "a ⟦<!-- b -->⟧ c",
        "a ⟦<span hidden>b</span>⟧ c ⟦<b>⟧d⟦</b>⟧",
        "⟦<div style='display:none'>\n\nb\n\n</div>⟧\n\nc",
        "a\n\n⟦[//]: # (b)\n\n[//]: # (c)⟧\n\nd",
        "![⟦a⟧](b.png) [c](d \"⟦e⟧\")",
    ] {
        check("a.md", expected.replace(['⟦', '⟧'], ""), Ok(expected));
    }
}

fn run(format: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{format}</w:rPr><w:t>{text}</w:t></w:r>")
}

fn paragraph(text: &str) -> String {
    format!("<w:p>{}</w:p>", run("", text))
}

#[test]
fn docx_is_read_with_its_tables_and_margins() {
    let cell = |text| format!("<w:tc>{}</w:tc>", paragraph(text));
    let row = format!("<w:tr>{}{}</w:tr>", cell("a"), cell("&lt;&#x7406;"));
    let gapped = format!("<w:tr>{}{}</w:tr>", cell(""), cell("b"));
    let body = format!("{}<w:tbl>{row}{gapped}</w:tbl>", paragraph("body"));
    let parts = ["footer", "comments", "footnotes", "header"].map(|kind| (kind, paragraph(kind)));
    check(
        "a.docx",
        docx(&body, &parts.each_ref().map(|(kind, xml)| (*kind, xml.as_str()))),
        Ok("header\n\nbody\n\na\t<理\n\tb\n\nfootnotes\n\ncomments\n\nfooter"),
    );
}

#[test]
fn docx_hides_runs_directly_and_through_styles() {
    let styles = r#"<w:style w:styleId="Base"><w:rPr><w:vanish/></w:rPr></w:style>
        <w:style w:styleId="Quiet"><w:basedOn w:val="Base"/></w:style>
        <w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>"#;
    for (middle, expected) in [
        (run("<w:vanish/>", "b"), "a⟦b⟧c"),
        (run(r#"<w:color w:val="FFFFFF"/>"#, "b"), "a⟦b⟧c"),
        (run(r#"<w:sz w:val="2"/>"#, "b"), "a⟦b⟧c"),
        (run(r#"<w:color w:val="FF0000"/><w:shd w:fill="FF0000"/>"#, "b"), "a⟦b⟧c"),
        (run(r#"<w:rStyle w:val="Quiet"/>"#, "b"), "a⟦b⟧c"),
        ("<w:del><w:r><w:delText>b</w:delText></w:r></w:del>".into(), "a⟦b⟧c"),
        (r#"<w:r><wp:docPr descr="b"/></w:r>"#.into(), "ac\n⟦b⟧"),
        (run(r#"<w:rStyle w:val="Quiet"/><w:vanish w:val="0"/>"#, "b"), "abc"),
        (
            run(r#"<w:rStyle w:val="Loop"/><w:color w:val="auto"/><w:shd w:fill="000000"/>"#, "b"),
            "abc",
        ),
        (run("<w:rPrChange><w:rPr><w:vanish/></w:rPr></w:rPrChange>", "b"), "abc"),
    ] {
        // The paragraph's own mark vanishes, which says nothing of its runs.
        let mark = "<w:pPr><w:tabs><w:tab/></w:tabs><w:rPr><w:vanish/></w:rPr></w:pPr>";
        let body = format!("<w:p>{mark}{}{middle}{}</w:p>", run("", "a"), run("", "c"));
        check("a.docx", docx(&body, &[("styles", styles)]), Ok(expected));
    }
}

#[test]
fn pdf_glyphs_become_words_and_lines() {
    for (text, expected) in [
        ("[(Re)20(pair)-300(cost)]TJ 0 -14 Td (next)Tj 200 0 Td (5)Tj", "Repair cost\nnext\t5"),
        ("(body)Tj 0 90 Td (letterhead)Tj", "letterhead\n\nbody"),
        ("(a)Tj 0 -14 Td (b)Tj 300 14 Td (c)Tj 0 -14 Td (d)Tj", "a\nb\nc\nd"),
        ("/C 12 Tf <74068D54>Tj", "理赔"),
        ("2 Tr (bold)Tj 0.3 0 Td (bold)Tj", "bold"),
        ("", ""),
    ] {
        check("a.pdf", pdf(&format!("BT /F 12 Tf 50 600 Td {text} ET"), "", ""), Ok(expected));
    }
}

#[test]
fn pdf_hides_text_in_many_ways() {
    for (before, after) in [
        ("3 Tr", ""),
        ("0.97 g", ""),
        ("0 0 0 0 k", ""),
        ("/F 1 Tf", ""),
        ("/F 0 Tf", ""),
        ("/Clear gs", ""),
        ("1 0 0 1 900 0 cm", ""),
        ("0 0 1 1 re W n", ""),
        ("0 0 600 100 re f", ""),
        ("/OC /L BDC", "EMC"),
    ] {
        let content = format!(
            "/F 12 Tf BT 50 700 Td (seen)Tj ET {before} BT 50 50 Td (not at all)Tj ET {after}"
        );
        let layers = "/OCProperties<</OCGs[7 0 R]/D<</OFF[7 0 R]>>>>";
        check("a.pdf", pdf(&content, "", layers), Ok("seen\n\n⟦not at all⟧"));
    }
}

#[test]
fn pdf_notes_and_form_values_are_text() {
    let annotations = "/Annots[<</Subtype/Text/Contents<FEFF74068D54>>>\
        <</Subtype/Widget/Parent<</T(Amount)/V(\\2405)>>>><</Subtype/Widget/T(Box)/V/Off>>\
        <</Subtype/Text/F 2/Contents(unseen)>>]";
    let form = "/AcroForm<</Fields[<</T(Loose)/V(value)>>]>>";
    check("a.pdf", pdf("", annotations, form), Ok("理赔\nAmount: €5\n⟦unseen\nLoose: value⟧"));
}

#[test]
fn active_content_is_recorded() {
    use Feature::{EmbeddedFile, Macro, RemoteReference, Script};
    let remote = "https://example.com/a";
    let cases: [(_, Vec<u8>, &[_]); 10] = [
        ("a.html", format!("<a href={remote}>a</a><img src=cid:1>").into(), &[]),
        ("a.html", format!("<img src={remote} onload=f()>").into(), &[Script, RemoteReference]),
        ("a.html", format!("<p style='background:url({remote})'>").into(), &[RemoteReference]),
        ("a.md", format!("![a]({remote}) [b](javascript:f)").into(), &[Script, RemoteReference]),
        ("a.docx", docx("", &[("hyperlink", remote)]), &[]),
        ("a.docx", docx("", &[("vbaProject", ""), ("image", remote)]), &[Macro, RemoteReference]),
        ("a.docx", docx(r#"<w:fldSimple w:instr=" DDEAUTO a"/>"#, &[]), &[Macro]),
        ("a.pdf", pdf("", "", ""), &[]),
        ("a.pdf", pdf("", "", "/OpenAction<</S/JavaScript/JS(f)>>"), &[Script]),
        ("a.pdf", pdf("", "", "/AF[<</EF<<>>>>]"), &[EmbeddedFile]),
    ];
    for (at, (name, file, features)) in cases.into_iter().enumerate() {
        assert_eq!(document::parse(name, &file).unwrap().features, features, "case {at}");
    }
}
