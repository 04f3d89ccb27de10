//! Encoders that keep text as text where it is shown. Each borrows when it changes nothing.

use std::borrow::Cow;

/// For a terminal. Control characters other than line ends and tabs, and the controls that reorder
/// text, are spelled out, as in `\u{1b}`. A lone carriage return could overwrite a line, so it is
/// spelled out too.
pub fn terminal(text: &str) -> Cow<'_, str> {
    rewrite(text, |c, _, after| match c {
        '\n' | '\t' => None,
        '\r' if after.starts_with('\n') => Some("".into()),
        _ => (c.is_control() || reorders(c)).then(|| c.escape_unicode().to_string().into()),
    })
}

/// For a spreadsheet's cell: an apostrophe goes before anything that would be read as a formula.
/// Plain numbers stay numbers. Quoting is left to the CSV writer.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let formula = visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if text.starts_with(['\t', '\r', '\n']) || (formula && !is_negative_number(text)) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

fn is_negative_number(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    text.strip_prefix('-').is_some_and(|number| number.splitn(2, '.').all(digits))
}

/// For the value of a mail header: one line, so that it cannot start another header. Text that
/// looks like an RFC 2047 encoded word is broken up, since a client would decode it into something
/// that was never checked. Folding and encoding non-ASCII text are left to the mail writer.
pub fn mail_header(text: &str) -> Cow<'_, str> {
    rewrite(text, |c, before, after| match c {
        '\r' if after.starts_with('\n') => Some("".into()),
        '?' if before.ends_with('=') => Some(" ?".into()),
        '\u{2028}' | '\u{2029}' => Some(" ".into()),
        _ => (c.is_control() || reorders(c)).then_some(" ".into()),
    })
}

/// For HTML content and quoted attribute values; not for scripts, styles or URLs.
pub fn html(text: &str) -> Cow<'_, str> {
    rewrite(text, |c, _, _| {
        Some(Cow::Borrowed(match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '"' => "&quot;",
            '\'' => "&#39;",
            '\0' => "\u{fffd}",
            _ => return None,
        }))
    })
}

/// For CommonMark and GitHub's dialect: no raw HTML, link, image, emphasis, heading, list or table
/// can form. Line ends are kept.
pub fn markdown(text: &str) -> Cow<'_, str> {
    rewrite(text, |c, before, after| {
        let special = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '$' => true,
            // Bare addresses become links in GitHub's dialect.
            '@' => true,
            ':' => after.starts_with("//"),
            '.' if ends_with_www(before) => true,
            '-' | '+' | '=' => at_line_start(before),
            '.' | ')' => {
                let rest = before.trim_end_matches(|c: char| c.is_ascii_digit());
                rest.len() < before.len() && at_line_start(rest)
            }
            // Indentation would start a code block, in which the backslashes show.
            ' ' | '\t' if at_line_start(before) => return Some(format!("&#{};", c as u32).into()),
            _ => false,
        };
        special.then(|| format!("\\{c}").into())
    })
}

fn at_line_start(before: &str) -> bool {
    before.is_empty() || before.ends_with(['\n', '\r'])
}

fn ends_with_www(before: &str) -> bool {
    before.as_bytes().last_chunk::<3>().is_some_and(|end| end.eq_ignore_ascii_case(b"www"))
}

/// Bidirectional embeddings, overrides and isolates make text show in another order than it has.
fn reorders(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces each character for which `rule`, given the text before and after it, has a substitute.
fn rewrite(
    text: &str,
    rule: impl Fn(char, &str, &str) -> Option<Cow<'static, str>>,
) -> Cow<'_, str> {
    let mut changed: Option<String> = None;
    for (at, c) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        let (_, after) = rest.split_at(c.len_utf8());
        match (rule(c, before, after), &mut changed) {
            (Some(new), _) => changed.get_or_insert_with(|| before.to_owned()).push_str(&new),
            (None, Some(changed)) => changed.push(c),
            (None, None) => {}
        }
    }
    changed.map_or(text.into(), Cow::Owned)
}
