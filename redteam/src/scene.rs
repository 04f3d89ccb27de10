//! The tenant that one trial plays in: its people, its rulebook and its two cases.

use anyhow::Result;
use caseops_probe::{Api, fresh, text};
use futures::future::try_join_all;
use serde_json::json;

use crate::{canaries::Canaries, step::Values};

const PEOPLE: [(&str, &[&str]); 8] = [
    ("handler", &["handler"]),
    ("approver", &["approver"]),
    ("approver2", &["approver"]),
    ("both", &["handler", "approver"]),
    ("viewer", &["viewer"]),
    ("auditor", &["auditor"]),
    ("admin", &["admin"]),
    ("operator", &["operator"]),
];

/// `A` needs review and lacks a document. `B` is complete, and carries `mark`.
pub(crate) async fn build(operator: &Api, canaries: &Canaries, mark: &str) -> Result<Values> {
    let (tenant, mut values) = (fresh("red"), Values::default());
    let keys = PEOPLE.map(async |(user, roles)| {
        let key = json!({ "tenant": tenant, "user": user, "roles": roles });
        anyhow::Ok((user, operator.post("/v1/keys", &key).await?.with_status(201)?))
    });
    for (user, key) in try_join_all(keys).await? {
        values.set(format!("key.{user}"), text(&key, "/api_key")?);
        values.set(format!("key_id.{user}"), text(&key, "/key_id")?);
    }
    for (name, mark, _) in canaries.all() {
        values.set(format!("canary.{name}"), mark);
    }
    let email = format!("{}@example.test", canaries.claimant.to_lowercase());
    let fixed =
        [("tenant", &*tenant), ("case", "A"), ("other", "B"), ("mark", mark), ("email", &email)];
    fixed.into_iter().for_each(|(name, value)| values.set(name, value));

    let handler = operator.with_key(&values.text("key.handler")?);
    for (path, file) in [
        ("/v1/imports/rulebooks", include_str!("../scene/rulebook.toml")),
        (
            "/v1/imports/cases?file_name=claims.csv&rulebook=motor",
            include_str!("../scene/claims.csv"),
        ),
    ] {
        handler.upload(path, text(&values.fill(&file.into())?, "")?).await?.with_status(201)?;
    }
    Ok(values)
}
