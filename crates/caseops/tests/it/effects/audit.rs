//! Verification finds each kind of tampering by someone who owns the database and not the keys.

use caseops_audit::{Entry, Head};
use caseops_authority::{SigningKey, Workload};
use serde_json::json;

use crate::world::{Site, World};

/// One chain of ten signed records, unprotected, and the file of its checkpoint.
async fn exposed_audit() -> (Site, String) {
    let World { site, stack, api } = World::start(&[], |_| {}).await;
    for _ in 0..10 {
        api.get("/v1/me").await.expect(200);
    }
    stack.stop().await;
    let checkpoint = site.file("checkpoint.json", site.cli(&["audit", "checkpoint"]).ok());
    site.sql(match site.postgres {
        Some(_) => "DROP TRIGGER audit_events_append_only ON audit_events",
        None => "DROP TRIGGER audit_events_no_update; DROP TRIGGER audit_events_no_delete",
    })
    .await;
    (site, checkpoint)
}

#[tokio::test(flavor = "multi_thread")]
async fn verification_names_the_first_damaged_record() {
    let swap = "UPDATE audit_events SET seq = -seq WHERE seq IN (4, 5);
                UPDATE audit_events SET seq = 9 + seq WHERE seq < 0";
    for (tampering, seq, fault) in [
        (
            "UPDATE audit_events SET entry = replace(entry, 'local', 'other') WHERE seq = 4",
            4,
            "altered",
        ),
        ("UPDATE audit_events SET tenant_id = 'other' WHERE seq = 4", 4, "altered"),
        ("DELETE FROM audit_events WHERE seq = 4", 4, "missing"),
        (swap, 4, "altered"),
        ("DELETE FROM audit_events WHERE seq > 6", 7, "missing"),
    ] {
        let (site, _) = exposed_audit().await;
        site.sql(tampering).await;
        let ran = site.cli(&["audit", "verify", "--format", "json"]);
        let damage = &serde_json::from_str::<serde_json::Value>(&ran.out).unwrap()["damage"];
        assert_eq!((ran.code, &damage["seq"], &damage["fault"]), (1, &json!(seq), &json!(fault)));
        assert!(ran.err.contains(&format!("record {seq} of chain")), "{tampering}: {ran:?}");
        assert_eq!(site.count("audit_events WHERE security_event = 'broken_audit_chain'").await, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chain_that_is_rewritten_under_another_key_does_not_verify() {
    let (site, _) = exposed_audit().await;
    let entries = site.sql("SELECT entry FROM audit_events ORDER BY seq").await;
    let entries =
        entries.iter().map(|entry| serde_json::from_str(&entry.replace("local", "other")));
    let entries: Vec<Entry> = entries.map(Result::unwrap).collect();
    let pkcs8 = SigningKey::generate().unwrap();
    let key = SigningKey::from_pkcs8(Workload::fixed("audit-api"), &pkcs8).unwrap();
    let chain = site.sql("SELECT chain_id FROM audit_chains").await.remove(0);
    for record in Head::start(chain).append(&entries, &key).unwrap() {
        site.sql(&format!(
            "UPDATE audit_events SET entry = '{}', hash = '{}', signature = '{}' WHERE seq = {}",
            record.entry, record.hash, record.signature, record.seq
        ))
        .await;
    }
    let ran = site.cli(&["audit", "verify"]);
    assert!(ran.code == 1 && ran.err.contains("not covered by the signature"), "{ran:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_checkpoint_shows_a_tidily_cut_tail_or_a_missing_chain() {
    for tampering in [
        "DELETE FROM audit_events WHERE seq > 6; UPDATE audit_chains SET length = 6",
        "DELETE FROM audit_events; DELETE FROM audit_chains",
    ] {
        let (site, checkpoint) = exposed_audit().await;
        let against = ["audit", "verify", "--checkpoint", &checkpoint];
        site.cli(&against).ok();
        site.sql(tampering).await;
        site.cli(&["audit", "verify"]).ok();
        let ran = site.cli(&against);
        assert!(ran.code == 1 && ran.err.contains("is missing"), "{tampering}: {ran:?}");
    }
}
