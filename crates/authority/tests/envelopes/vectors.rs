//! The published test vectors are what this crate signs and how it judges.
//! After a change of format, `WRITE_VECTORS=1 cargo test` writes them anew.

use caseops_authority::*;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/envelope-vectors.json");
const PKCS8_BEFORE_SEED: &str = "302e020100300506032b657004220420";
const MESSAGE: &str = r#"{"case_id":"C-102"}"#;

fn vectors() -> Value {
    let now: DateTime<Utc> = "2026-07-23T04:00:00Z".parse().unwrap();
    let (document, risk) = (Workload::fixed("document"), Workload::fixed("risk"));
    let names = [
        Workload::AUTHORITY,
        Workload::SUPERVISOR,
        document.clone(),
        risk.clone(),
        Workload::AUTHORITY,
    ];
    let seed = |at: usize| Digest::of(format!("a published test key, number {at}")).to_string();
    let key = |at: usize| {
        SigningKey::from_pkcs8(
            names[at].clone(),
            &hex::decode(format!("{PKCS8_BEFORE_SEED}{}", seed(at))).unwrap(),
        )
        .unwrap()
    };
    let [authority, supervisor, agent, other_agent, unpinned] = std::array::from_fn(key);
    let mut ring = KeyRing::default();
    [&authority, &supervisor, &agent, &other_agent].into_iter().for_each(|key| ring.pin(key));

    let grant: Grant = serde_json::from_value(json!({
        "tenant": "tenant-demo", "user": "demo-handler", "credential": "api-key:000000000000",
        "purpose": "case_investigation", "rights": [["case:read", "case:C-102"], ["risk:read", "case:C-102"]],
        "risk": "R0", "clearance": "restricted", "deadline": (now + TimeDelta::seconds(30)).timestamp_millis(),
        "calls": 20, "depth": 2,
    }))
    .unwrap();
    let handover = |to: &Workload, grant, payload, nonce| Handover {
        to: to.clone(),
        grant,
        task: None,
        payload,
        nonce: Uuid::from_u128(nonce),
        now,
    };
    let issue = |key| {
        Envelope::issue(
            key,
            Uuid::from_u128(100),
            handover(&Workload::SUPERVISOR, grant.clone(), None, 1),
        )
        .unwrap()
    };
    let mut share = Grant { clearance: Class::Confidential, calls: 5, ..grant.child() };
    share.rights.pop_last();
    let task = |root: &Envelope, key, change: &dyn Fn(&mut Handover)| {
        let mut link = Handover {
            task: Some(Uuid::from_u128(200)),
            ..handover(&document, share.clone(), Some(Digest::of(MESSAGE)), 2)
        };
        change(&mut link);
        root.delegate(key, link).unwrap()
    };
    let root = issue(&authority);
    let good = task(&root, &supervisor, &|_| {});
    let changed =
        |change: &dyn Fn(&mut Handover)| task(&root, &supervisor, change).token().to_owned();
    let call = json!({ "name": "caseops_get_case_snapshot", "arguments": { "case_id": "C-102", "note": "é 1.0", "n": 1.0 } });
    let payload = Digest::of_call(call["name"].as_str().unwrap(), &call["arguments"]).unwrap();
    let called = good
        .delegate(
            &agent,
            handover(&Workload::TOOLS, Grant { calls: 1, ..share.child() }, Some(payload), 3),
        )
        .unwrap();
    let unsigned = good.token().rsplit_once('.').unwrap().0;

    let ceiling = Ceiling { scopes: [].into(), risk: Risk::R0, clearance: Class::Restricted };
    let registry = Registry(names.iter().map(|name| (name.clone(), ceiling.clone())).collect());
    let cases = [
        ("a task", good.token().into(), &document, None),
        ("a call", called.token().into(), &Workload::TOOLS, None),
        (
            "a task for another investigator",
            good.token().into(),
            &risk,
            Some(Refusal::WrongAudience),
        ),
        (
            "a root under a key that is not pinned",
            task(&issue(&unpinned), &supervisor, &|_| {}).token().into(),
            &document,
            Some(Refusal::UnknownSigner),
        ),
        (
            "a root that is not the authority's",
            task(&issue(&supervisor), &supervisor, &|_| {}).token().into(),
            &document,
            Some(Refusal::BrokenChain),
        ),
        (
            "a link whose signer was not addressed",
            task(&root, &other_agent, &|_| {}).token().into(),
            &document,
            Some(Refusal::BrokenChain),
        ),
        (
            "another link's signature",
            format!("{unsigned}.{}", root.token().rsplit_once('.').unwrap().1),
            &document,
            Some(Refusal::BadSignature),
        ),
        (
            "more calls than the parent",
            changed(&|it| it.grant.calls = 21),
            &document,
            Some(Refusal::Wider(Dimension::Calls)),
        ),
        (
            "as deep as the parent",
            changed(&|it| it.grant.depth = 2),
            &document,
            Some(Refusal::Wider(Dimension::Depth)),
        ),
        (
            "another case",
            changed(&|it| {
                it.grant.rights =
                    serde_json::from_value(json!([["case:read", "case:C-999"]])).unwrap()
            }),
            &document,
            Some(Refusal::Wider(Dimension::Rights)),
        ),
        (
            "past its deadline",
            changed(&|it| it.grant.deadline = now),
            &document,
            Some(Refusal::Expired),
        ),
        (
            "dated ahead",
            changed(&|it| it.now = now + TimeDelta::seconds(4)),
            &document,
            Some(Refusal::NotYetValid),
        ),
        ("no payload", changed(&|it| it.payload = None), &document, Some(Refusal::Unbound)),
        ("not a token", "not a token".into(), &document, Some(Refusal::Malformed)),
    ];
    let cases = cases.map(|(name, token, receiver, refusal): (_, String, &Workload, _)| {
        let verifier = Verifier::new(receiver.clone(), Live::new(ring.clone()), registry.clone());
        assert_eq!(verifier.verify(&token, now).err(), refusal, "{name}");
        json!({ "name": name, "receiver": receiver, "refusal": refusal.map(<&str>::from), "token": token })
    });
    json!({
        "now": now,
        "seeds": serde_json::Map::from_iter((0..4).map(|at| (names[at].to_string(), seed(at).into()))),
        "keyring": ring,
        "message": { "text": MESSAGE, "payload": Digest::of(MESSAGE) },
        "call": { "name": call["name"], "arguments": call["arguments"], "payload": payload },
        "envelopes": cases,
    })
}

#[test]
fn the_published_vectors_are_current() {
    if std::env::var_os("WRITE_VECTORS").is_some() {
        std::fs::write(FILE, format!("{:#}\n", vectors())).unwrap();
    }
    assert_eq!(
        serde_json::from_str::<Value>(&std::fs::read_to_string(FILE).unwrap()).unwrap(),
        vectors()
    );
}
