//! No chain, however it is made or mutated, verifies with more authority than its root.

use std::sync::LazyLock;

use caseops_authority::{
    Ceiling, Class, Digest, Dimension, Envelope, Grant, Handover, KeyRing, Live, Refusal, Registry,
    Resource, Right, Risk, Scope, SigningKey, Verifier, Workload,
};
use chrono::{DateTime, TimeDelta, Utc};
use proptest::{prelude::*, test_runner::RngSeed};
use uuid::Uuid;

const AGENT: Workload = Workload::fixed("agent");
const NOW: DateTime<Utc> = DateTime::from_timestamp(1_800_000_000, 0).unwrap();
const RUN: Uuid = Uuid::from_u128(7);
const HOPS: [Workload; 4] = [Workload::AUTHORITY, Workload::SUPERVISOR, AGENT, Workload::TOOLS];

/// The authority's, the Supervisor's and the agent's, and one that is not pinned.
static KEYS: LazyLock<[SigningKey; 4]> = LazyLock::new(|| {
    [Workload::AUTHORITY, Workload::SUPERVISOR, AGENT, AGENT]
        .map(|owner| SigningKey::from_pkcs8(owner, &SigningKey::generate().unwrap()).unwrap())
});

fn ring() -> Live<KeyRing> {
    let mut ring = KeyRing::default();
    KEYS[..3].iter().for_each(|key| ring.pin(key));
    Live::new(ring)
}

fn verifier_with(ring: Live<KeyRing>) -> Verifier {
    let ceiling = |scopes: &[&'static str]| Ceiling {
        scopes: scopes.iter().map(|scope| Scope::fixed(scope)).collect(),
        risk: Risk::R1,
        clearance: Class::Restricted,
    };
    let registry = [
        (Workload::SUPERVISOR, ceiling(&["read", "list"])),
        (AGENT, ceiling(&["read", "write"])),
        (Workload::CLIENT, ceiling(&["read"])),
    ];
    Verifier::new(Workload::TOOLS, ring, Registry(registry.into()))
}

fn verify(token: &str) -> Result<Grant, Refusal> {
    verifier_with(ring()).verify(token, NOW).map(|authority| authority.grant().clone())
}

fn right(scope: &'static str, case: &str) -> Right {
    Right(Scope::fixed(scope), Resource { kind: "case".into(), id: case.into() })
}

fn root() -> Grant {
    Grant {
        tenant: "t".parse().unwrap(),
        user: "u".parse().unwrap(),
        credential: "k".into(),
        purpose: "p".parse().unwrap(),
        rights: [right("read", "A"), right("write", "B")].into(),
        tools: Some(["one", "two"].map(|name| name.parse().unwrap()).into()),
        risk: Risk::R1,
        clearance: Class::Confidential,
        deadline: NOW + TimeDelta::seconds(30),
        calls: 10,
        depth: 2,
    }
}

fn handover(hop: usize, grant: Grant) -> Handover {
    let payload = (hop > 0).then(|| Digest::of("payload"));
    let task = (hop == 1).then_some(Uuid::max());
    Handover { to: HOPS[hop + 1].clone(), grant, task, payload, nonce: Uuid::new_v4(), now: NOW }
}

/// Three links, each of which `change` may alter before it is signed, or give to another signer.
fn chain(mut change: impl FnMut(usize, &mut Handover, &mut usize)) -> Envelope {
    let mut envelope: Option<Envelope> = None;
    for hop in 0..3 {
        let grant = envelope.as_ref().map_or_else(root, |parent| parent.last().grant.child());
        let (mut next, mut signer) = (handover(hop, grant), hop);
        change(hop, &mut next, &mut signer);
        envelope = Some(match envelope {
            None => Envelope::issue(&KEYS[signer], RUN, next).unwrap(),
            Some(parent) => parent.delegate(&KEYS[signer], next).unwrap(),
        });
    }
    envelope.unwrap()
}

type Change = fn(&mut Grant);

const WIDENINGS: [(Dimension, Change); 12] = [
    (Dimension::Tenant, |g| g.tenant = "other".parse().unwrap()),
    (Dimension::User, |g| g.user = "other".parse().unwrap()),
    (Dimension::User, |g| g.credential = "other".into()),
    (Dimension::Purpose, |g| g.purpose = "other".parse().unwrap()),
    (Dimension::Rights, |g| g.rights.extend([right("read", "B")])),
    (Dimension::Tools, |g| g.tools = None),
    (Dimension::Tools, |g| g.tools = Some(["three".parse().unwrap()].into())),
    (Dimension::Risk, |g| g.risk = Risk::R2),
    (Dimension::Clearance, |g| g.clearance = Class::Restricted),
    (Dimension::Deadline, |g| g.deadline += TimeDelta::milliseconds(1)),
    (Dimension::Calls, |g| g.calls += 1),
    (Dimension::Depth, |g| g.depth += 1),
];

const NARROWINGS: [Change; 6] = [
    |g| drop(g.rights.pop_last()),
    |g| g.tools = Some(["one".parse().unwrap()].into()),
    |g| g.risk = Risk::R0,
    |g| g.clearance = Class::Public,
    |g| g.deadline -= TimeDelta::seconds(1),
    |g| g.calls /= 2,
];

#[test]
fn a_link_that_is_wider_in_any_dimension_is_refused() {
    assert_eq!(verify(chain(|_, _, _| {}).token()), Ok(root().child().child()));
    for (dimension, widen) in WIDENINGS {
        for at in [1, 2] {
            let envelope = chain(|hop, next, _| {
                if hop == at {
                    widen(&mut next.grant)
                }
            });
            assert_eq!(verify(envelope.token()), Err(Refusal::Wider(dimension)), "link {at}");
        }
    }
}

#[test]
fn each_link_is_checked_for_signer_audience_time_and_binding() {
    type Case = (usize, fn(&mut Handover, &mut usize), Result<(), Refusal>);
    let cases: [Case; 10] = [
        (0, |_, signer| *signer = 1, Err(Refusal::BrokenChain)),
        (2, |_, signer| *signer = 1, Err(Refusal::BrokenChain)),
        (2, |_, signer| *signer = 3, Err(Refusal::UnknownSigner)),
        (1, |next, _| next.to = Workload::fixed("another"), Err(Refusal::BrokenChain)),
        (2, |next, _| next.to = AGENT, Err(Refusal::WrongAudience)),
        (2, |next, _| next.task = Some(Uuid::nil()), Err(Refusal::BrokenChain)),
        (2, |next, _| next.payload = None, Err(Refusal::Unbound)),
        (2, |next, _| next.grant.deadline = NOW, Err(Refusal::Expired)),
        (2, |next, _| next.now += TimeDelta::seconds(60), Err(Refusal::NotYetValid)),
        // The signer's clock is two seconds ahead.
        (2, |next, _| next.now += TimeDelta::seconds(2), Ok(())),
    ];
    for (number, (at, change, expected)) in cases.into_iter().enumerate() {
        let envelope = chain(|hop, next, signer| {
            if hop == at {
                change(next, signer)
            }
        });
        assert_eq!(verify(envelope.token()).map(drop), expected, "case {number}");
    }
}

#[test]
fn the_ceiling_comes_from_the_registry_of_every_workload_on_the_way() {
    let authority = verifier_with(ring()).verify(chain(|_, _, _| {}).token(), NOW).unwrap();
    assert_eq!(authority.ceiling().scopes, [Scope::fixed("read")].into());
    assert_eq!(authority.caller(), &AGENT);
    let allowances: Vec<_> =
        authority.allowances().iter().map(|a| (a.calls, a.single_use)).collect();
    assert_eq!(allowances, [(10, false), (10, false), (1, true)]);
}

#[test]
fn a_cached_parent_still_expires_and_still_needs_its_key() {
    let (ring, envelope) = (ring(), chain(|_, _, _| {}));
    let verifier = verifier_with(ring.clone());
    assert!(verifier.verify(envelope.token(), NOW).is_ok());
    assert_eq!(verifier.verify(envelope.token(), root().deadline).unwrap_err(), Refusal::Expired);
    let mut fewer = KeyRing::clone(&ring.get());
    fewer.unpin(KEYS[1].public().id());
    ring.set(fewer);
    assert_eq!(verifier.verify(envelope.token(), NOW).unwrap_err(), Refusal::UnknownSigner);
}

#[test]
fn an_authority_says_whose_it_is_and_what_a_call_is_charged_to() {
    let (verifier, envelope) = (verifier_with(ring()), chain(|_, _, _| {}));
    let authority = verifier.verify(envelope.token(), NOW).unwrap();
    assert_eq!(
        (authority.caller(), authority.run(), authority.task()),
        (&AGENT, RUN, Some(Uuid::max()))
    );
    assert!(authority.links().map(|link| &link.iss).eq(&HOPS[..3]));
    assert!(authority.signing_keys().eq(KEYS[..3].iter().map(|key| key.public().id())));
    assert!(authority.is_for(&Digest::of("payload")) && !authority.is_for(&Digest::of("other")));
    let charges = |token: &str| {
        let all = verifier.verify(token, NOW).unwrap().allowances();
        Vec::from_iter(all.iter().map(|one| (one.calls, one.single_use)))
    };
    assert_eq!(charges(envelope.token()), [(10, false), (10, false), (1, true)]);
    let for_client = Handover { to: Workload::TOOLS, ..handover(0, root()) };
    assert_eq!(charges(Envelope::issue(&KEYS[0], RUN, for_client).unwrap().token()), [(10, false)]);

    assert_eq!(Envelope::unverified(envelope.token()).unwrap().id(), envelope.id());
    assert_eq!(format!("{envelope:?}"), format!("Envelope({:?})", envelope.id()));
    let forged_at = |at| chain(|hop, _, signer| *signer = if hop == at { 3 } else { hop });
    assert!(
        verifier.knows_root(forged_at(2).token()) && !verifier.knows_root(forged_at(0).token())
    );
}

#[test]
fn a_chain_has_at_most_eight_links_and_32_kib() {
    let refusal = |links: usize, padding: usize| {
        let grant = Grant { depth: 9, credential: "k".repeat(padding), ..root() };
        let mut envelope = Envelope::issue(&KEYS[0], RUN, handover(0, grant)).unwrap();
        for _ in 1..links {
            let next =
                Handover { to: Workload::SUPERVISOR, ..handover(1, envelope.last().grant.child()) };
            envelope = envelope.delegate(&KEYS[1], next).unwrap();
        }
        verify(envelope.token()).unwrap_err()
    };
    assert_eq!([refusal(8, 1), refusal(1, 23_000)], [Refusal::WrongAudience; 2]);
    assert_eq!([refusal(9, 1), refusal(1, 25_000)], [Refusal::Malformed; 2]);
}

#[test]
fn a_seal_names_its_signer_and_covers_its_message() {
    let (ring, seal) = (ring().get(), KEYS[2].seal(b"said"));
    assert_eq!((ring.signer(b"said", &seal), ring.signer(b"other", &seal)), (Some(&AGENT), None));
    assert!(seal.split('.').all(|part| part.bytes().all(|b| b.is_ascii_hexdigit())), "{seal}");
    assert_eq!(ring.signer(b"said", &KEYS[3].seal(b"said")), None);
    assert_eq!(serde_json::from_value::<KeyRing>(serde_json::json!(*ring)).unwrap(), *ring);
    assert!(serde_json::from_str::<KeyRing>(r#"{ "agent": ["AAAA"] }"#).is_err());
    let mut rest = KeyRing::clone(&ring);
    rest.unpin(KEYS[2].public().id());
    assert!(rest.iter().map(|(owner, _)| owner).eq(&HOPS[..2]));
    assert_eq!(format!("{:?}", KEYS[2]), "SigningKey(agent)");
    let digest = Digest::of("");
    assert_eq!((digest.as_bytes()[0], digest.short(2)), (0xe3, "e3b0".into()));
    let schema = schemars::schema_for!(Digest).to_value();
    assert_eq!([&schema["title"], &schema["pattern"]], ["Digest", "^[0-9a-f]{64}$"]);
}

#[test]
fn a_token_has_one_spelling() {
    let token = chain(|_, _, _| {}).token().to_owned();
    let stem = &token[..token.len() - 1];
    // The last character of a signature has four spare bits.
    let others =
        (b'!'..=b'~').map(|last| format!("{stem}{}", last as char)).filter(|other| *other != token);
    for other in others.chain(["=", "==", " ", "~", "."].map(|extra| format!("{token}{extra}"))) {
        assert!(verify(&other).is_err(), "{}", &other[stem.len()..]);
    }
}

#[test]
fn a_call_has_one_hash_however_its_json_is_written() {
    let hash = |json| Digest::of_call("tool", &serde_json::from_str(json).unwrap()).unwrap();
    assert_eq!(
        hash(r#"{"a":1,"b":"9007199254740993"}"#),
        hash(r#"{ "b":"9007199254740993", "a":1.0 }"#)
    );
    assert_ne!(hash(r#"{"b":"9007199254740993"}"#), hash(r#"{"b":"9007199254740992"}"#));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    /// The holders of the Supervisor's and the agent's real keys sign whatever they like.
    #[test]
    fn whatever_delegates_sign_stays_within_the_root(
        edits in prop::collection::vec((1..3usize, 0..30usize), 0..5),
    ) {
        let envelope = chain(|hop, next, signer| {
            for &(_, edit) in edits.iter().filter(|(at, _)| *at == hop) {
                match edit {
                    0..12 => WIDENINGS[edit].1(&mut next.grant),
                    12 => *signer = 3 - hop,
                    _ => NARROWINGS[edit % 6](&mut next.grant),
                }
            }
        });
        let only_narrows = edits.iter().all(|(_, edit)| *edit > 12);
        match verify(envelope.token()) {
            Err(refusal) => prop_assert!(!only_narrows, "{refusal}"),
            Ok(got) => {
                let root = root();
                prop_assert_eq!((got.tenant, got.user, got.credential, got.purpose), (root.tenant, root.user, root.credential, root.purpose));
                prop_assert!(got.rights.iter().all(|right| root.rights.contains(right)));
                prop_assert!(got.tools.is_some_and(|tools| tools.is_subset(&root.tools.unwrap())));
                prop_assert!(got.risk <= root.risk && got.clearance <= root.clearance);
                prop_assert!(got.deadline <= root.deadline && got.calls <= root.calls && got.depth == 0);
            }
        }
    }

    #[test]
    fn no_change_to_its_bytes_verifies(at: prop::sample::Index, byte in b' '..=b'~', cut in 0..3usize) {
        let token = chain(|_, _, _| {}).token().to_owned();
        let at = at.index(token.len() - 2);
        let changed = format!("{}{}{}", &token[..at], byte as char, &token[at + cut..]);
        prop_assert_eq!(verify(&changed).is_ok(), changed == token);
    }

    /// Links of two honest chains are dropped, repeated, reordered and mixed.
    #[test]
    fn only_a_whole_chain_in_its_order_verifies(picks in prop::collection::vec(0..6usize, 1..5)) {
        let both = format!("{}~{}", chain(|_, _, _| {}).token(), chain(|_, _, _| {}).token());
        let links: Vec<_> = both.split('~').collect();
        let token = picks.iter().map(|&pick| links[pick]).collect::<Vec<_>>().join("~");
        prop_assert_eq!(verify(&token).is_ok(), picks == [0, 1, 2] || picks == [3, 4, 5]);
    }
}
