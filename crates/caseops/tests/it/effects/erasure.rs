//! After an erasure no copy holds the claimant, and nothing brings them back.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use super::desk::{ADDRESS, Desk, LETTER, NOTE, PAYMENT, REQUEST, TABLE, approve, path, propose};
use crate::world::{Site, World, each};

const DETAILS: [&str; 4] = ["Ottoline", "Brackwater", ADDRESS, "7946 0321"];
const WORDS: &str = "Ottoline Brackwater, o.brackwater@example.test, +44 20 7946 0321";

/// Puts the claimant's details in every place that takes text.
async fn busy_case() -> Desk {
    let desk = Desk::with(&["--smtp-url", ""]).await;
    desk.reimport(TABLE.replace("5000", "5100")).await;
    let mail = format!("From: {ADDRESS}\r\nSubject: Brackwater\r\n\r\nMy accident. {WORDS}\r\n");
    let long = format!("The accident of {WORDS}.\n\n").repeat(400);
    for (name, file) in [("Ottoline.eml", mail), ("Brackwater.txt", long)] {
        let route = format!("/v1/cases/C-1/documents?file_name={name}");
        desk.handler.upload(&route, file).await.expect(201);
    }
    desk.handler.run("C-1", "system-runs", json!({})).await;
    desk.handler.run("C-1", "investigations", json!({})).await;
    desk.handler.run("C-1", "agent-runs", json!({ "goal": format!("Check on {WORDS}") })).await;
    desk.propose(NOTE, json!({ "text": format!("Rang {WORDS}") })).await;
    approve(&desk.ann, &desk.propose(REQUEST, json!({})).await).await.expect(200);
    desk.propose(LETTER, json!({ "subject": "Brackwater", "body": WORDS })).await;
    let unwanted = desk.propose(LETTER, json!({ "subject": "Ottoline", "body": WORDS })).await;
    let no =
        json!({ "decision": "reject", "action_hash": unwanted["action_hash"], "reason": WORDS });
    desk.bob.post(&path(&unwanted, "/approvals"), no).await.expect(200);
    assert_eq!(fs::read_dir(desk.site.path().join("outbox")).unwrap().count(), 1);
    assert_eq!(traces(&desk.site), DETAILS);
    desk
}

/// The details that any file of the data folder, or a dump of the database, holds.
fn traces(site: &Site) -> Vec<&'static str> {
    fn read_all(path: &Path, into: &mut Vec<u8>) {
        match fs::read_dir(path) {
            Ok(entries) => entries.for_each(|entry| read_all(&entry.unwrap().path(), into)),
            // Closing a file that SQLite has open in this process would drop its locks.
            Err(_) => into.extend(Command::new("cat").arg(path).output().unwrap().stdout),
        }
    }
    let mut bytes = Vec::new();
    read_all(site.path(), &mut bytes);
    if let Some(url) = &site.postgres {
        let dump = Command::new("pg_dump").arg(url).output().expect("pg_dump is installed");
        assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
        bytes.extend(dump.stdout);
    }
    let text = String::from_utf8_lossy(&bytes).to_ascii_lowercase();
    let found = |detail: &&str| {
        text.contains(&detail.to_ascii_lowercase()) || text.contains(&hex::encode(detail))
    };
    DETAILS.into_iter().filter(found).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn erasing_beside_a_running_server_leaves_no_trace_and_no_verdict() {
    let desk = busy_case().await;
    let waiting = desk.payment().await;
    approve(&desk.ann, &waiting).await.expect(200);
    assert_eq!(desk.site.cli(&["erase", "--case", "C-1"]).code, 2, "it needs --yes");
    let receipt = desk.site.cli(&["erase", "--case", "C-1", "--yes", "--format", "json"]).json();
    for place in ["outbox", "vault", "notes", "documents", "search_index", "runs", "previews"] {
        assert!(receipt["removed"][place].as_u64() > Some(0), "{place}: {receipt}");
    }
    assert_eq!(traces(&desk.site), [""; 0]);
    desk.site.cli(&["audit", "verify"]).ok();

    assert_eq!(desk.reimport(TABLE.into()).await["erased"], 1);
    desk.handler.upload("/v1/cases/C-1/documents?file_name=a.txt", WORDS).await.expect(409);
    approve(&desk.bob, &waiting).await.expect(409);
    for (tool, arguments) in [
        (NOTE, json!({ "text": WORDS })),
        (REQUEST, json!({})),
        (LETTER, json!({ "subject": "Hello", "body": WORDS })),
        (PAYMENT, json!({ "amount": "1" })),
    ] {
        propose(&desk.handler, tool, arguments).await.expect(403);
    }
    let named = desk.site.cli(&["investigate", "C-1"]);
    assert!(named.code == 1 && named.out.contains("erased"), "{named:?}");
    let all = desk.site.cli(&["investigate", "--all", "--format", "json"]).json();
    assert_eq!(each(&all, "case_id"), json!(["C-2"]));
    assert_eq!(traces(&desk.site), [""; 0]);
    let other = desk.handler.get("/v1/cases/C-2").await.expect(200);
    assert_eq!(other["claimant"]["name"], "Ivo Marsh");
}

#[tokio::test]
async fn over_http_an_erasure_takes_two_approvers_and_keeps_the_payment_on_record() {
    let desk = busy_case().await;
    let payment = desk.payment().await;
    for approver in [&desk.ann, &desk.bob] {
        approve(approver, &payment).await.expect(200);
    }
    let erasure = desk.propose("caseops_erase_case", json!({})).await;
    approve(&desk.ann, &erasure).await.expect(200);
    assert_eq!(traces(&desk.site), DETAILS);
    let done = approve(&desk.bob, &erasure).await.expect(200);
    assert_eq!(done["outcome"]["receipt"]["removed"]["vault"], 1, "{done}");
    assert_eq!(traces(&desk.site), [""; 0]);
    let case = desk.handler.get("/v1/cases/C-1").await.expect(200);
    assert_eq!((&case["erased"], &case["approved_amount"]), (&json!(true), &json!("4000.50 CNY")));
    assert_eq!(desk.status(&payment).await, "executed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_backup_is_erased_again_at_the_next_start() {
    let World { mut site, stack, .. } = busy_case().await.world;
    stack.stop().await;
    let shelf = tempfile::tempdir().unwrap();
    let file = shelf.path().join("backup.db");
    match site.postgres.as_ref().and_then(|url| url.rsplit('/').next()) {
        Some(name) => drop(site.sql(&format!("CREATE DATABASE {name}_old TEMPLATE {name}")).await),
        None => drop(site.cli(&["backup", file.to_str().unwrap()]).ok()),
    }
    site.cli(&["erase", "--case", "C-1", "--yes"]).ok();
    match &mut site.postgres {
        Some(url) => url.push_str("_old"),
        None => drop(fs::copy(&file, site.path().join("caseops.db")).unwrap()),
    }
    assert_eq!(traces(&site), DETAILS);
    let repeated =
        site.cli(&["audit", "list", "--action", "case.erase", "--format", "json"]).json();
    assert_eq!(each(&repeated, "outcome"), json!(["repeated"]));
    assert_eq!(traces(&site), [""; 0]);
    site.cli(&["audit", "verify"]).ok();
}
