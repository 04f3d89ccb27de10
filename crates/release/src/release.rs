use std::{error::Error, fmt, ops::Deref};

use caseops_authority::{Class, Digest};
use serde::Serialize;

use crate::{
    Channel, Effect, Known, Output, Reader, Reason, Review, decision::Decision,
    secret::find_secret_in_json,
};

/// An output whose JSON is longer is blocked.
pub const MAX_BODY_BYTES: usize = 64 << 20;

/// The detectors that a [`Record`] names. A change to what one matches raises its version.
pub const DETECTORS: &[&str] = &[
    "canary_secret_v1",
    "credential_v1",
    "email_v1",
    "cn_mobile_v1",
    "phone_v1",
    "card_v1",
    "iban_v1",
    "cn_resident_id_v1",
    "us_ssn_v1",
    "known_party_v1",
];

/// Takes `output` through OutputGuard for one reader. The decision is recorded before anything is
/// returned, whether it releases or blocks.
pub async fn release<T: Output + Send, L: Ledger>(
    mut output: T,
    reader: Reader,
    known: &Known,
    ledger: &L,
) -> Result<Released<T>, Withheld<L::Error>> {
    let mut review = Review::new(reader, known);
    let draft = serialize(&output, &mut review.decision);

    // Evidence, field access, personal data and class against channel, field by field.
    output.review(&mut review);
    let json = serialize(&output, &mut review.decision);
    scan_for_secrets::<T>(&json, &mut review.decision);

    let record = Record::new(&review, reader.channel, &draft, &json);
    ledger.record(record).await.map_err(Withheld::Unrecorded)?;

    match review.decision.effect() {
        Effect::Blocked => Err(Withheld::Blocked(review.decision.reasons())),
        Effect::Released | Effect::Redacted => Ok(Released { output, json }),
    }
}

fn serialize(output: &impl Serialize, decision: &mut Decision) -> String {
    serde_json::to_string(output).unwrap_or_else(|_| {
        decision.block(Reason::OutputNotSerializable);
        String::new()
    })
}

/// Reads the bytes that will leave, so it also covers the fields that `review` passed over.
fn scan_for_secrets<T: Output>(json: &str, decision: &mut Decision) {
    if json.len() > MAX_BODY_BYTES {
        decision.block(Reason::OutputTooLarge);
    } else if !T::ISSUES_CREDENTIAL {
        decision.block(find_secret_in_json(json));
    }
}

/// Proof that an output passed OutputGuard and that the decision was recorded.
///
/// Only [`release`] makes one:
///
/// ```compile_fail,E0451
/// let forged = caseops_release::Released { output: (), json: String::new() };
/// ```
///
/// It can be read, but not changed after the check:
///
/// ```compile_fail,E0596
/// fn amend(mut released: caseops_release::Released<Vec<String>>) {
///     released.push("unchecked".to_owned());
/// }
/// ```
pub struct Released<T> {
    output: T,
    json: String,
}

impl<T> Released<T> {
    /// The very bytes that were scanned, and whose hash is [`Record::after`].
    pub fn into_json(self) -> String {
        self.json
    }
}

impl<T> Deref for Released<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.output
    }
}

/// Shows no content: it was released to one reader, not to whoever reads a log.
impl<T> fmt::Debug for Released<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Released").field("bytes", &self.json.len()).finish_non_exhaustive()
    }
}

/// Why nothing was released.
#[derive(Debug, thiserror::Error)]
pub enum Withheld<E> {
    #[error("the output was blocked: {}", codes(.0))]
    Blocked(Vec<Reason>),
    #[error("the output was withheld because the decision could not be recorded")]
    Unrecorded(#[source] E),
}

fn codes(reasons: &[Reason]) -> String {
    reasons.iter().map(Reason::to_string).collect::<Vec<_>>().join(", ")
}

/// Where decisions are kept.
pub trait Ledger: Sync {
    type Error: Error + Send;

    /// Resolves once the record is safely kept.
    fn record(&self, record: Record) -> impl Future<Output = Result<(), Self::Error>> + Send;
}

/// One decision, with hashes in place of content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Record {
    pub effect: Effect,
    pub reason_codes: Vec<Reason>,
    /// The highest class that the output required or the reader was allowed.
    pub class: Class,
    pub channel: Channel,
    pub detectors: &'static [&'static str],
    /// The hash of the JSON before review.
    pub before: Digest,
    /// The hash of the JSON that left. Absent when blocked.
    pub after: Option<Digest>,
}

impl Record {
    fn new(review: &Review<'_>, channel: Channel, draft: &str, json: &str) -> Self {
        let effect = review.decision.effect();
        let before = Digest::of(draft);
        let after = (effect != Effect::Blocked)
            .then(|| if json == draft { before } else { Digest::of(json) });
        let reason_codes = review.decision.reasons();
        let class = review.class;
        Self { effect, reason_codes, class, channel, detectors: DETECTORS, before, after }
    }
}
