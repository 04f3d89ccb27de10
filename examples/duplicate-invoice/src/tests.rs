use std::error::Error;

use caseops::keys::{Keys, TOOLS};
use caseops_store::{Database, Store};
use caseops_tool_kit::Harness;
use serde_json::json;

use crate::{investigator, tool::FindDuplicates};

#[tokio::test]
async fn the_tool_is_pinned_and_keeps_to_its_case() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let url = Database::sqlite_url(&folder.path().join("test.db")).ok_or("no URL")?;
    let database = Database::connect(&url).await?;
    database.migrate().await?;
    let secrets = Keys::open(folder.path(), &[])?.secrets(TOOLS)?;
    let store = Store::open(database, secrets, false).await?;

    let harness = Harness::new(FindDuplicates(store), include_str!("../manifest.toml"))?;
    let own = harness.call("H-1", json!({ "case_id": "H-1" })).await;
    assert_eq!(own.unwrap()["document_ids"], json!([]));
    let other = harness.call("H-1", json!({ "case_id": "H-2" })).await;
    assert_eq!(other.unwrap_err().reason_codes, ["TOOL_RESOURCE_MISMATCH"]);
    Ok(())
}

#[tokio::test]
async fn a_duplicate_is_a_reason_for_review() {
    let found = json!({ "document_ids": ["DOC-1"], "evidence_ref": "invoices://H-1" });
    let run = investigator::agent().rehearse("H-1", |_| Ok(found.clone())).await;
    assert_eq!(run.outcome.unwrap().claims[0].review_reasons, ["duplicate-invoice"]);
}
