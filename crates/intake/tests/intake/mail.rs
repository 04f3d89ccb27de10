use caseops_intake::document::{self, Kind};

use crate::{
    documents::{check, marked},
    fixtures::{PNG, attached, multipart, pdf, zip},
};

#[test]
fn headers_and_body_are_read_in_their_declared_charset() {
    check(
        "a.eml",
        b"From: =?gb2312?B?wO7A1w==?= <li@example.com>\r\nTo: a@example.com, b@example.com\r\n\
          Subject: =?utf-8?Q?one=0AFrom:_forged?=\r\nDate: Sat, 31 Jan 2026 14:05:00 +0800\r\n\
          Content-Type: text/plain; charset=gbk\r\n\r\n\xC0\xED\xC5\xE2\r\n",
        Ok("Subject: one From: forged\nFrom: 李雷 <li@example.com>\n\
            To: a@example.com, b@example.com\nDate: 2026-01-31T14:05:00+08:00\n\n理赔"),
    );
    let unencoded = b"Subject: T\xFCr\nContent-Type: text/plain; charset=latin1\n\nT\xFCr";
    check("a.eml", unencoded, Ok("Subject: Tür\n\nTür"));
    check("a.eml", "\u{FEFF}\nSubject: a\n\nb", Ok("Subject: a\n\nb"));
    check("a.eml", "Subject: a\r\rb", Ok("Subject: a\n\nb"));
    check("a.eml", "Dear team: no headers here\n\nb", Err("is not a mail message"));
}

#[test]
fn what_only_the_unseen_alternative_says_is_hidden() {
    for (plain, html, expected) in [
        ("Pay *the*\ngarage.", "<p>Pay <b>the</b> garage.", "Pay the garage."),
        ("Thanks.\n\nPay 900.", "<p>Thanks.<p>Pay 9.00.", "Thanks.\n\nPay 9.00.\n\n⟦Pay 900.⟧"),
        ("Only here.", "<img src=cid:1>", "⟦Only here.⟧"),
        ("a", "a <i hidden>b</i>", "a ⟦b⟧"),
    ] {
        let (plain, html) = (format!("\n{plain}"), format!("Content-Type: text/html\n\n{html}"));
        let calendar = b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR";
        let mail = multipart("alternative", &[plain.as_bytes(), html.as_bytes(), calendar]);
        check("a.eml", mail, Ok(expected));
    }
}

#[test]
fn a_mail_that_is_cut_short_gives_what_it_has() {
    let mail = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\none\n--b\n\
                Content-Transfer-Encoding: base64\n\ndHdv\n";
    check("a.eml", mail, Ok("one\n\ntwo"));
}

#[test]
fn attachments_are_flattened_and_fail_alone() {
    let estimate = pdf("BT /F 12 Tf 50 50 Td (Estimate)Tj ET", "", "");
    let inner = multipart("mixed", &[b"\ninner", &attached("..\\\\a/estimate.pdf", &estimate)]);
    let mail = multipart(
        "mixed",
        &[
            b"\nouter",
            &[b"Content-Type: message/rfc822\n\n", &*inner].concat(),
            b"Content-Type: text/plain; charset=gbk; name=note.txt\n\n\xC0\xED",
            &attached("photo", PNG),
            &attached("bad.pdf", b"none"),
            &attached("all.zip", &zip(&[("a", "a")])),
        ],
    );
    let parsed = document::parse("a.eml", &mail).unwrap();
    assert_eq!(parsed.text, "outer");
    let found = parsed.attachments.iter().map(|file| &file.parsed);
    let found: Vec<_> =
        found.map(|p| (&*p.name, p.kind, marked(p), p.unreadable.is_some())).collect();
    assert_eq!(
        found,
        [
            ("attachment-1.eml", Kind::Email, "inner".into(), false),
            ("estimate.pdf", Kind::Pdf, "Estimate".into(), false),
            ("note.txt", Kind::Text, "理".into(), false),
            ("photo", Kind::Image, "".into(), false),
            ("bad.pdf", Kind::Pdf, "".into(), true),
            ("all.zip", Kind::Other, "".into(), true),
        ]
    );
    assert_eq!(parsed.attachments[1].bytes, estimate);
    assert_eq!(parsed.attachments[2].bytes, b"\xC0\xED");
}

#[test]
fn nesting_and_the_number_of_attachments_are_bounded() {
    let nested = "Content-Type: message/rfc822\n\n".repeat(40) + "Subject: a\n\nb";
    let last = document::parse("a.eml", nested.as_bytes()).unwrap().attachments.pop().unwrap();
    assert_eq!(last.parsed.unreadable.as_deref(), Some("is nested too deeply"));

    let file = attached("a.txt", b"a");
    check("a.eml", multipart("mixed", &[&*file; 501]), Err("more than 500 attachments"));
}
