//! The configuration file, and TLS between the roles.

use serde_json::json;

use crate::world::{DEMO_KEY, Site};

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let site = Site::new().await;
    site.file(
        "caseops.toml",
        "mail_from = 'not an address'\n[model]\nurl = 'http://127.0.0.1:9/v1'\nname = 'filed'",
    );
    let check = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = site.command(&["config", "check", "--format", "jsonl"]);
        let output = command.args(flags).envs(variables.iter().copied()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let (good, bad) =
        ([("CASEOPS_MAIL_FROM", "a@example.test")], [("CASEOPS_MAIL_FROM", "nor this")]);
    assert!(check(&[], &[]).contains("error: mail_from"));
    assert!(check(&[], &good).contains(r#""model":"filed""#));
    assert!(check(&["--mail-from", "a@example.test"], &bad).contains("valid"));
    assert!(
        check(&[], &[good[0], ("CASEOPS_MODEL__NAME", "varied")]).contains(r#""model":"varied""#)
    );
}

#[tokio::test]
async fn a_fault_in_the_file_is_named_and_no_password_is_repeated() {
    let site = Site::new().await;
    let remote = "peer_url = ['ID=http://127.0.0.1:9']\n[[investigators]]\nid = 'ID'\ndescription = ''\nclaim = 'c'\nscopes = []\nevidence_kinds = []";
    for (text, why) in [
        ("rate_limt = 5", "unknown field `rate_limt`"),
        ("[model]\nurl = 'http://127.0.0.1:9'", "missing field `name`"),
        ("[model]\nurl = 'http://192.0.2.1/v1'\nname = 'm'", "without TLS"),
        (
            "[model]\nurl = 'http://127.0.0.1:9'\nname = 'm'\napi_key.env = 'ABSENT'",
            "the variable ABSENT",
        ),
        ("host = '0.0.0.0'", "needs a certificate"),
        ("port = 1\nsmtp_url = 'smtp://a:hunter2@host", "line 2"),
        ("smtp_url = 'http://a:hunter2@host'", "smtp_url"),
        (&remote.replace("ID", "risk"), "already a workload named risk"),
        (&(remote.replace("ID", "own") + "\ntools = ['absent']"), "has no manifest"),
    ] {
        site.file("caseops.toml", text);
        let ran = site.cli(&["config", "check"]);
        assert!(
            ran.code == 1 && ran.err.contains(why) && !ran.err.contains("hunter2"),
            "{text}: {ran:?}"
        );
    }
}

#[tokio::test]
async fn the_published_schema_is_the_programs() {
    let published: serde_json::Value =
        serde_json::from_str(include_str!("../../../../docs/caseops.schema.json")).unwrap();
    let own = Site::new().await.cli(&["config", "schema"]).json();
    assert!(own == published, "run: caseops config schema > docs/caseops.schema.json");
}

#[tokio::test]
async fn every_hop_runs_over_tls_and_another_authority_is_not_believed() {
    let site = Site::new().await;
    for name in ["own", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        site.file(&format!("{name}.pem"), made.cert.pem());
        site.file(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    site.file(
        "caseops.toml",
        "[tls]\ncertificate = 'own.pem'\nkey = 'own.key'\nauthority = 'own.pem'",
    );
    let server = site.serve(&["--demo"]);
    assert!(!server.addresses.to_string().contains("http:"), "{}", server.addresses);
    let url = server.addresses["api"].as_str().unwrap();
    let investigate = || {
        site.cli(&["investigate", "C-102", "--url", url, "--api-key", DEMO_KEY, "--format", "json"])
    };
    let line = &investigate().json()[0];
    assert_eq!(line["review_reasons"], json!(["rapid-high-value-claim"]));
    assert!(!line["summary"].as_str().unwrap().contains("lost"), "{line}");

    site.file("caseops.toml", "tls.authority = 'other.pem'");
    assert!(investigate().err.contains("certificate"));
}
