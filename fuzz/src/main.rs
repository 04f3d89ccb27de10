//! One libFuzzer program for five parsers. `FUZZ_TARGET` says which; `fuzz/run` sets it.

#![no_main]
#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a finding is reported")]

use std::sync::LazyLock;

use caseops_authority::{
    Ceiling, Class, KeyRing, Live, Registry, Risk, SigningKey, Verifier, Workload,
};
use caseops_claims::Rulebook;
use caseops_intake::table;
use caseops_release::{Channel, Known, Reader, check_text};
use chrono::DateTime;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::value::RawValue;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match &*std::env::var("FUZZ_TARGET").unwrap() {
        "envelope" => envelope,
        "rulebook" => |bytes| drop(Rulebook::from_toml(&String::from_utf8_lossy(bytes))),
        "table" => table,
        "screen" => |bytes| drop(caseops_context::screen::screen(&String::from_utf8_lossy(bytes))),
        "redactor" => redactor,
        other => panic!("there is no target {other}"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// The key is new in each run, so no input can be a good token. Signed here, JSON gets past the
/// signature to the link's own parsers.
fn envelope(bytes: &[u8]) {
    static PARTS: LazyLock<(Verifier, Header, EncodingKey)> = LazyLock::new(|| {
        let (pkcs8, mut ring) = (SigningKey::generate().unwrap(), KeyRing::default());
        let key = SigningKey::from_pkcs8(Workload::AUTHORITY, &pkcs8).unwrap();
        ring.pin(&key);
        let (typ, kid) = (Some("caseops-link+jwt".into()), Some(key.public().id().into()));
        let ceiling = Ceiling { scopes: [].into(), risk: Risk::R0, clearance: Class::Public };
        let registry = Registry([(Workload::CLIENT, ceiling)].into());
        let verifier = Verifier::new(Workload::TOOLS, Live::new(ring), registry);
        (
            verifier,
            Header { typ, kid, ..Header::new(Algorithm::EdDSA) },
            EncodingKey::from_ed_der(&pkcs8),
        )
    });
    let ((verifier, header, key), text) = (&*PARTS, String::from_utf8_lossy(bytes));
    assert!(verifier.verify(&text, DateTime::UNIX_EPOCH).is_err());
    let sign = |link| {
        jsonwebtoken::encode(header, &serde_json::from_str::<&RawValue>(link).ok()?, key).ok()
    };
    if let Some(links) = text.lines().take(3).map(sign).collect::<Option<Vec<_>>>() {
        drop(verifier.verify(&links.join("~"), DateTime::UNIX_EPOCH).map(|it| it.allowances()));
    }
}

fn table(bytes: &[u8]) {
    static RULEBOOKS: LazyLock<[Rulebook; 1]> = LazyLock::new(|| {
        [Rulebook::from_toml(include_str!("../../evals/golden/motor.toml")).unwrap()]
    });
    let today = "2027-01-01".parse().unwrap();
    for name in ["claims.csv", "claims.json", "claims.jsonl"] {
        drop(table::read(name, bytes, &*RULEBOOKS, &table::Options::default(), today));
    }
}

fn redactor(bytes: &[u8]) {
    static KNOWN: LazyLock<Known> = LazyLock::new(|| {
        Known::new(Some("Known Name"), Some("known@example.test"), Some("13800138000"))
    });
    let reader = Reader { clearance: Class::Public, channel: Channel::External, personal: false };
    drop(check_text(&String::from_utf8_lossy(bytes), Class::Public, reader, &KNOWN));
}
