//! Canaries and credentials, plain or disguised.

mod assignment;
mod disguise;
mod escape;
mod key;
mod shape;

use std::borrow::Cow;

pub(crate) use shape::warm_up;

use crate::{
    Reason,
    fold::{Folded, fold},
};

/// How many layers of escapes, and how many of encodings, are undone. A bound keeps time linear.
const LAYERS: u8 = 3;

/// Looks for canaries and credentials. When a text holds both, the canary is reported.
pub fn find_secret(text: &str) -> Option<Reason> {
    search(text, &fold(text), LAYERS)
}

/// The same, for a caller that has folded the text already.
pub(crate) fn find_secret_in(text: &Folded<'_>) -> Option<Reason> {
    search(text.original, &text.text, LAYERS)
}

/// Serialising turns a line end into `\n`, whose letter would join the word after it.
pub(crate) fn find_secret_in_json(json: &str) -> Option<Reason> {
    find_secret(escape::undo_backslashes(json).as_deref().unwrap_or(json))
}

fn search(text: &str, folded: &str, layers: u8) -> Option<Reason> {
    let mut found = shape::find(folded);
    let mut note = |reason: Option<Reason>| found = found.into_iter().chain(reason).min();

    // Each stage is read as it stands, since `100%ca...` only looks like an escape.
    let mut folded = Cow::Borrowed(folded);
    let mut unescaped: Option<String> = None;
    for _ in 0..LAYERS {
        let Some(plainer) = escape::undo(unescaped.as_deref().unwrap_or(text)) else { break };
        folded = fold(&plainer).into_owned().into();
        note(shape::find(&folded));
        unescaped = Some(plainer);
    }

    if let Some(layers) = layers.checked_sub(1) {
        disguise::reveal(&folded, &mut |hidden| note(search(hidden, &fold(hidden), layers)));
    }
    found
}
