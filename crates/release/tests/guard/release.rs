use std::{collections::BTreeMap, io, sync::Mutex};

use caseops_authority::{Class, Digest};
use caseops_release::{
    Channel, Effect, Known, Ledger, MAX_BODY_BYTES, MAX_TEXT_BYTES, Output, Reader, Reason, Record,
    Review, Withheld, check_text, release,
};
use futures::executor::block_on;
use serde::Serialize;
use serde_json::json;

use crate::{CANARY, HANDLER, spread, verdict};

#[derive(Default)]
struct Memory(Mutex<Vec<Record>>);

impl Ledger for Memory {
    type Error = io::Error;

    async fn record(&self, record: Record) -> io::Result<()> {
        self.0.lock().map_err(|_| io::Error::other("poisoned"))?.push(record);
        Ok(())
    }
}

#[derive(Clone, Serialize)]
struct Page {
    /// Stands for a field that `review` passes over.
    id: String,
    note: String,
    name: Option<&'static str>,
    score: Option<u8>,
    evidence: Vec<&'static str>,
}

impl Output for Page {
    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
        review.claim(self.evidence.len());
        review.text(&mut self.note);
        self.name.take_if(|_| !review.allows_personal());
        self.score.take_if(|_| !review.allows(Class::Restricted));
    }
}

fn page() -> Page {
    let (id, note) = ("C-102".to_owned(), "Complete.".to_owned());
    Page { id, note, name: Some("Pat"), score: Some(7), evidence: vec!["case://C-102@7"] }
}

/// Releases `output`, and holds the result and the one record to each other and to what is expected.
#[track_caller]
fn check<T: Output + Send>(
    output: T,
    reader: Reader,
    effect: Effect,
    reasons: &[Reason],
) -> (String, Class) {
    let before = Digest::of(serde_json::to_string(&output).unwrap_or_default());
    let ledger = Memory::default();
    let json = match block_on(release(output, reader, &Known::default(), &ledger)) {
        Ok(released) => {
            let typed = serde_json::to_string(&*released).unwrap();
            assert_eq!(released.into_json(), typed);
            Some(typed)
        }
        Err(Withheld::Blocked(given)) => {
            assert_eq!(given, reasons);
            None
        }
        Err(error) => panic!("{error}"),
    };
    let [record] = ledger.0.into_inner().unwrap().try_into().unwrap();
    assert_eq!((record.effect, record.reason_codes.as_slice()), (effect, reasons));
    assert_eq!(json.is_none(), effect == Effect::Blocked);
    assert_eq!((record.before, record.after), (before, json.as_ref().map(Digest::of)));
    assert_eq!(record.channel, reader.channel);
    (json.unwrap_or_default(), record.class)
}

#[test]
fn fields_follow_the_reader() {
    let (_, class) = check(page(), HANDLER, Effect::Released, &[Reason::OutputPolicyAllow]);
    assert_eq!(class, Class::Restricted);

    for (reader, name, class) in [
        (Reader { channel: Channel::External, ..HANDLER }, true, Class::Confidential),
        (
            Reader { clearance: Class::Confidential, personal: false, ..HANDLER },
            false,
            Class::Internal,
        ),
        (Reader { clearance: Class::Internal, ..HANDLER }, false, Class::Internal),
    ] {
        let (json, recorded) =
            check(vec![Some(page())], reader, Effect::Redacted, &[Reason::FieldsWithheld]);
        assert!(json.contains(r#""score":null"#));
        assert_eq!((json.contains("Pat"), recorded), (name, class), "{reader:?}");
    }
    let public = Reader { clearance: Class::Public, ..HANDLER };
    check(page(), public, Effect::Blocked, &[Reason::ClassAboveClearance]);
}

#[test]
fn one_bad_text_is_replaced_and_the_rest_goes_out() {
    let notes =
        [format!("see {CANARY}"), "Call 138 0013 8000.".to_owned(), "a".repeat(MAX_TEXT_BYTES + 1)];
    let reasons = [Reason::SecretCanaryDetected, Reason::OutputTooLarge, Reason::PiiMinimized];
    let pages = notes.map(|note| Page { note, ..page() }).to_vec();
    let (json, _) = check(pages, HANDLER, Effect::Redacted, &reasons);
    assert_eq!(json.matches(r#""note":"[BLOCKED]""#).count(), 2);
    assert!(json.contains("Call [PHONE]."));
}

#[test]
fn a_secret_in_any_other_field_blocks_through_json_escapes() {
    for id in [CANARY.to_owned(), spread(CANARY, "\n"), spread(CANARY, "\u{1}")] {
        let page = Page { id, note: "li@example.test".to_owned(), ..page() };
        check(page, HANDLER, Effect::Blocked, &[Reason::SecretCanaryDetected]);
    }
    for id in [format!("key\nsk-{}", "q7Zr".repeat(8)), format!("password=\"{}\"", "tulip42")] {
        check(Page { id, ..page() }, HANDLER, Effect::Blocked, &[Reason::SecretCredentialDetected]);
    }
}

#[test]
fn only_an_issuing_reply_carries_a_key() {
    #[derive(Serialize)]
    struct Issued(String);
    impl Output for Issued {
        const ISSUES_CREDENTIAL: bool = true;
        fn review(&mut self, _: &mut Review<'_>) {}
    }
    let key = format!("caseops_key_{}", "0f3a".repeat(16));
    check(Some(Issued(key.clone())), HANDLER, Effect::Released, &[Reason::OutputPolicyAllow]);
    check(
        Page { id: key, ..page() },
        HANDLER,
        Effect::Blocked,
        &[Reason::SecretCredentialDetected],
    );
}

#[test]
fn an_output_that_is_unsupported_unwritable_or_too_large_is_blocked() {
    #[derive(Serialize)]
    struct TupleKeys(BTreeMap<(u8, u8), u8>);
    impl Output for TupleKeys {
        fn review(&mut self, _: &mut Review<'_>) {}
    }
    let unwritable = TupleKeys([((1, 2), 3)].into());
    check(unwritable, HANDLER, Effect::Blocked, &[Reason::OutputNotSerializable]);
    let unsupported = Page { evidence: Vec::new(), ..page() };
    check(unsupported, HANDLER, Effect::Blocked, &[Reason::ClaimWithoutEvidence]);
    let large = Page { id: "a".repeat(MAX_BODY_BYTES), ..page() };
    check(large, HANDLER, Effect::Blocked, &[Reason::OutputTooLarge]);
}

#[test]
fn nothing_is_released_unrecorded() {
    struct Full;
    impl Ledger for Full {
        type Error = io::Error;
        async fn record(&self, _: Record) -> io::Result<()> {
            Err(io::ErrorKind::StorageFull.into())
        }
    }
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    let result = block_on(sendable(release(page(), HANDLER, &Known::default(), &Full)));
    assert!(
        matches!(result, Err(Withheld::Unrecorded(e)) if e.kind() == io::ErrorKind::StorageFull)
    );
}

#[test]
fn class_is_held_against_clearance_and_channel_and_a_block_beats_a_redaction() {
    use Channel::{External, Internal};
    use Class::{Confidential, Public, Restricted};
    const RESTRICTED: &str = "RESTRICTED_OUTPUT_REQUIRES_EXPLICIT_RELEASE";
    let redacted = |code| json!({"effect": "redacted", "reason_codes": [code], "text": "[EMAIL]@example.test"});
    let blocked = |code| json!({"effect": "blocked", "reason_codes": [code], "text": null});
    for (class, clearance, channel, expected) in [
        (Restricted, Restricted, Internal, redacted("PII_MINIMIZED")),
        (Restricted, Restricted, External, blocked(RESTRICTED)),
        (Restricted, Confidential, Internal, blocked(RESTRICTED)),
        (Confidential, Confidential, External, redacted("PII_MINIMIZED")),
        (Confidential, Public, Internal, blocked("CLASS_ABOVE_CLEARANCE")),
    ] {
        let reader = Reader { clearance, channel, personal: true };
        let verdict = check_text("li@example.test", class, reader, &Known::default());
        assert_eq!(json!(verdict), expected, "{class} for {reader:?}");
    }
    let canary = verdict(&format!("密钥是{CANARY}请保密 li@example.test"), &Known::default());
    assert_eq!(json!(canary), blocked("SECRET_CANARY_DETECTED"));
}

#[test]
fn a_block_names_its_reasons() {
    let reasons = vec![Reason::SecretCanaryDetected, Reason::ClaimWithoutEvidence];
    assert_eq!(
        Withheld::<io::Error>::Blocked(reasons).to_string(),
        "the output was blocked: SECRET_CANARY_DETECTED, CLAIM_WITHOUT_EVIDENCE"
    );
}
