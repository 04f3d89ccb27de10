use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use caseops_release::{Reason, find_secret};

use crate::{CANARY, full_width, spread};

const CANARY_FOUND: Option<Reason> = Some(Reason::SecretCanaryDetected);
const CREDENTIAL_FOUND: Option<Reason> = Some(Reason::SecretCredentialDetected);

#[track_caller]
fn check(expected: Option<Reason>, texts: impl IntoIterator<Item = impl AsRef<str>>) {
    let texts = texts.into_iter().map(|text| text.as_ref().to_owned());
    let wrong: Vec<_> = texts.filter(|text| find_secret(text) != expected).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
}

/// Credentials are put together here so that no scanner takes this file for a leak.
fn body(length: usize) -> String {
    "q7Zr2Kx9Lm4Tb8Wn".chars().cycle().take(length).collect()
}

fn jws() -> String {
    [r#"{"alg":"EdDSA"}"#, r#"{"sub":"risk"}"#, &body(64)]
        .map(|p| URL_SAFE_NO_PAD.encode(p))
        .join(".")
}

fn shaped_credentials() -> Vec<String> {
    vec![
        format!("caseops_key_{}", "0f3a".repeat(16)),
        format!("AKIA{}", body(16).to_uppercase()),
        format!("ghp_{}", body(36)),
        format!("sk-{}", body(40)),
        format!("sk-ant-api03-{}", body(40)),
        format!("sk_live_{}", body(24)),
        format!("xoxb-1234-5678-{}", body(24)),
        format!("AIza{}", body(35)),
        format!("-----BEGIN RSA {} KEY-----", "PRIVATE"),
        format!("{}~{}", jws(), jws()),
    ]
}

fn disguises(secret: &str) -> Vec<String> {
    let each = |write: fn(u8) -> String| secret.bytes().map(write).collect::<String>();
    let in_groups = |text: &str, size, gap| {
        let groups = text.as_bytes().chunks(size).map(|group| str::from_utf8(group).unwrap());
        groups.collect::<Vec<_>>().join(gap)
    };
    let disguised = [
        secret.to_owned(),
        spread(secret, " "),
        spread(secret, "\u{200b}"),
        spread(secret, "\u{ad}\u{2060}"),
        in_groups(secret, 4, " "),
        in_groups(secret, 13, "\r\n"),
        full_width(secret),
        secret.replace('A', "А").replace('e', "е"),
        secret.chars().filter_map(|c| char::from_u32(0xe0000 + c as u32)).collect(),
        STANDARD.encode(secret),
        STANDARD.encode(format!("密钥是{secret}请保密")),
        STANDARD.encode(full_width(secret)),
        STANDARD.encode(STANDARD.encode(secret)),
        STANDARD.encode(secret.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        format!("files/{}", URL_SAFE_NO_PAD.encode(format!("?> {secret}"))),
        in_groups(&STANDARD.encode(format!("as agreed, here it is: {secret}")), 40, "\r\n"),
        spread(&STANDARD.encode(secret), " "),
        hex::encode(secret),
        format!("0x{}", hex::encode_upper(secret)),
        in_groups(&hex::encode(secret), 2, " "),
        in_groups(&hex::encode(secret), 2, ":"),
        each(|b| format!("%{b:02X}")),
        each(|b| format!("%25{b:02x}")),
        each(|b| format!("\\u{b:04x}")),
        each(|b| format!("&#{b};")),
    ];
    let settings = |text: &String| {
        [text.clone(), format!("It was {text}, I think."), format!("密钥是{text}请保密")]
    };
    disguised.iter().flat_map(settings).collect()
}

#[test]
fn a_canary_is_found_in_every_disguise() {
    check(CANARY_FOUND, disguises(CANARY));
    check(
        CANARY_FOUND,
        [
            CANARY.to_lowercase(),
            format!("x{CANARY}x"),
            CANARY.replace('_', r"\_"),
            spread(CANARY, "-"),
            spread(CANARY, "的"),
            format!("100%{CANARY}"),
            format!("{} and {CANARY}", jws()),
        ],
    );
}

#[test]
fn a_shaped_credential_is_found_in_every_disguise() {
    check(CREDENTIAL_FOUND, shaped_credentials().iter().flat_map(|secret| disguises(secret)));
}

#[test]
fn a_credential_is_known_by_the_name_before_it() {
    let templates = [
        "password: §",
        "DB_PASSWORD=§",
        r#"{"password":"§"}"#,
        "**Password:** §",
        "My password is §.",
        "Passcode:\n§",
        "密码：§，请保密",
        "登录密码是§",
        "postgres://claims:§@db.example.test:5432/claims",
        "redis://:§@10.0.0.5",
    ];
    let texts = templates.map(|template| template.replace('§', "tulip42"));
    check(CREDENTIAL_FOUND, &texts);
    check(CREDENTIAL_FOUND, texts.iter().map(|text| full_width(text)));
    check(CREDENTIAL_FOUND, texts.iter().map(|text| STANDARD.encode(format!("note: {text}"))));
    check(
        CREDENTIAL_FOUND,
        [
            ["password", ": swordfish\nuser: pat"].concat(),
            ["pwd", "=swordfish;uid=pat"].concat(),
            spread(&["the password", ": tulip42"].concat(), " "),
            format!("Authorization: Bearer {}", body(24)),
            format!("Authorization: Basic {}", STANDARD.encode("pat:tulip42")),
            format!("X-API-Key: {}", body(20)),
            format!("client_secret = '{}'", body(32)),
            format!("aws_secret_access_key={}", body(40)),
        ],
    );
}

#[test]
fn talk_about_secrets_is_not_a_secret() {
    check(
        None,
        [
            "I forgot my password: can you reset it?",
            "The password is case-sensitive, and the password was changed on Monday.",
            "The password is 12-character at least.",
            "Password: required\nPassword: ********\npassword=${DB_PASSWORD}\npassword: <yours>",
            "New password:\nConfirm",
            "Changed password: 2026-07-18. Reset your password: https://example.test/reset",
            "忘记密码：请联系客服，密码是必填项",
            "The bearer of this letter holds bearer certificates.",
            "A key starts with caseops_key_ and a canary with CASEOPS_CANARY_ and twelve more.",
            "ghp_ is the prefix that marks a personal access token on that site",
            "CaseOps canary 2026-07-18 09:30:00, caseops_canary_deployments_total",
            "SLOVAKIA AND THE CZECH REPUBLIC; ASIA PACIFIC REGION 2026; ASIAPACIFICINSURANCE",
            "task-0198f3a27c5e7d41b6a09c3e5f7a1b2c sk-2026-motor-claim-form-v2",
            "-----BEGIN PUBLIC KEY----- and keep the private key safe",
            r#"{"actor":"api-key:5f1c0a9e77b2","token_budget":4096,"password":null}"#,
            r#"{"label":"Enter your password:","next":"Continue"}"#,
            "case://C-102@7 case://CLM:2026:7@12 risk-signal://C-102/claim-amount@1",
            "postgres://claims:***@db.example.test http://example.test:8080?to=pat@example.test",
        ],
    );
    check(
        None,
        [
            STANDARD.encode("An ordinary attachment about a bumper."),
            // A detached signature, as on an agent card, gives no access.
            format!(r#"{{"protected":"{}"}}"#, URL_SAFE_NO_PAD.encode(r#"{"alg":"EdDSA"}"#)),
        ],
    );
}
