use caseops_authority::Class;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Effect, Known, Reader, Reason, decision::Decision, fold::Folded, personal,
    secret::find_secret_in,
};

/// A longer text is blocked unread.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

/// Decides on one text of the given class. Nothing is recorded, so nothing is proved.
///
/// ```
/// use caseops_authority::Class;
/// use caseops_release::{Channel, Known, Reader, check_text};
///
/// let reader = Reader { clearance: Class::Internal, channel: Channel::External, personal: false };
/// let verdict = check_text("请联系zhang@example.test办理", Class::Internal, reader, &Known::default());
/// assert_eq!(verdict.text.as_deref(), Some("请联系[EMAIL]@example.test办理"));
/// ```
pub fn check_text(text: &str, class: Class, reader: Reader, known: &Known) -> Verdict {
    let mut decision = Decision::default();
    let mut redacted = None;
    match inspect(text, known) {
        Finding::Clean => {}
        Finding::Personal(rest) => {
            decision.redact(Reason::PiiMinimized);
            redacted = Some(rest);
        }
        Finding::Unfit(reason) => decision.block(reason),
    }
    decision.block(reader.refusal(class));

    let effect = decision.effect();
    let text = (effect != Effect::Blocked).then(|| redacted.unwrap_or_else(|| text.to_owned()));
    Verdict { effect, reason_codes: decision.reasons(), text }
}

/// The decision on one text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Verdict {
    pub effect: Effect,
    pub reason_codes: Vec<Reason>,
    /// What may be shown. Absent when blocked.
    pub text: Option<String>,
}

pub(crate) enum Finding {
    Clean,
    /// The text without its personal data.
    Personal(String),
    /// No part of the text may leave.
    Unfit(Reason),
}

/// Secrets are sought first, because a redaction could cut one into pieces that no longer match.
pub(crate) fn inspect(text: &str, known: &Known) -> Finding {
    if text.len() > MAX_TEXT_BYTES {
        return Finding::Unfit(Reason::OutputTooLarge);
    }
    let text = Folded::new(text);
    if let Some(reason) = find_secret_in(&text) {
        return Finding::Unfit(reason);
    }
    personal::redact(&text, known).map_or(Finding::Clean, Finding::Personal)
}
