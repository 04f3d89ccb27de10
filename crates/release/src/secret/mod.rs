//! Canaries and credentials, plain or disguised.

mod assignment;
mod disguise;
mod escape;
mod key;
mod shape;

use std::borrow::Cow;

pub(crate) use shape::warm_up;

use crate::{Reason, fold::fold};

/// How many layers of escapes, and how many of encodings, are undone. A bound keeps time linear.
const LAYERS: u8 = 3;

/// Looks for canaries and credentials. When a text holds both, the canary is reported.
pub fn find_secret(text: &str) -> Option<Reason> {
    search(text, LAYERS)
}

/// Serialising turns a line end into `\n`, whose letter would join the word after it.
pub(crate) fn find_secret_in_json(json: &str) -> Option<Reason> {
    find_secret(escape::undo_backslashes(json).as_deref().unwrap_or(json))
}

fn search(text: &str, layers: u8) -> Option<Reason> {
    let mut found = None;
    let mut note = |reason: Option<Reason>| found = found.into_iter().chain(reason).min();

    // Each stage is read as it stands, since `100%ca...` only looks like an escape.
    let mut text = Cow::Borrowed(text);
    for _ in 0..LAYERS {
        let Some(plainer) = escape::undo(&text) else { break };
        note(shape::find(&fold(&text)));
        text = plainer.into();
    }
    let text = fold(&text);
    note(shape::find(&text));

    if let Some(layers) = layers.checked_sub(1) {
        disguise::reveal(&text, &mut |hidden| note(search(hidden, layers)));
    }
    found
}
