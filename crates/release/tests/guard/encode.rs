use std::borrow::Cow;

use caseops_release::encode;

#[track_caller]
fn check(encoder: fn(&str) -> Cow<'_, str>, rows: &[(&str, &str)]) {
    for &(text, expected) in rows {
        let encoded = encoder(text);
        assert_eq!(encoded, expected);
        assert_eq!(matches!(encoded, Cow::Borrowed(_)), text == expected, "{text:?}");
    }
}

#[test]
fn a_terminal_gets_no_controls() {
    check(
        encode::terminal,
        &[
            ("理赔\tdone\n", "理赔\tdone\n"),
            ("\u{1b}[2Jok\u{9b}", r"\u{1b}[2Jok\u{9b}"),
            ("denied\rpaid\r\n", "denied\\u{d}paid\n"),
            ("a\u{202e}b", r"a\u{202e}b"),
        ],
    );
}

#[test]
fn a_cell_is_never_a_formula() {
    check(
        encode::csv_cell,
        &[
            ("=A1+1", "'=A1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("＋1", "'＋1"),
            ("\tx", "'\tx"),
            ("-1-2", "'-1-2"),
            ("-128.50", "-128.50"),
            ("a=b", "a=b"),
        ],
    );
}

#[test]
fn a_header_stays_one_header() {
    check(
        encode::mail_header,
        &[
            ("理赔 C-102?", "理赔 C-102?"),
            ("Hi\r\nBcc: x@example.test", "Hi Bcc: x@example.test"),
            ("=?utf-8?q?x?=", "= ?utf-8?q?x?="),
        ],
    );
}

#[test]
fn markup_stays_text() {
    check(
        encode::html,
        &[
            ("plain", "plain"),
            (r#"<b a="1" c='2'>&"#, "&lt;b a=&quot;1&quot; c=&#39;2&#39;&gt;&amp;"),
        ],
    );
    check(
        encode::markdown,
        &[
            ("Claim C-102: 128,000.00 (paid).", "Claim C-102: 128,000.00 (paid)."),
            ("![x](https://example.test/x)", r"!\[x\](https\://example.test/x)"),
            ("<b> www.example.test", r"\<b\> www\.example.test"),
            ("1. a\n- b\n    c", "1\\. a\n\\- b\n&#32;   c"),
        ],
    );
}
