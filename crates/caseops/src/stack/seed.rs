//! The book's data, through the same readers, screen and store as anyone's.

use anyhow::{Context, Result};
use caseops_authority::{Tenant, User};
use caseops_claims::{CaseId, Rulebook};
use caseops_intake::{document, table};
use caseops_store::{ApiKey, Role, Store};
use chrono::Utc;

pub(crate) const TENANT: Tenant = Tenant::fixed("tenant-demo");
pub(crate) const CASE: CaseId = CaseId::fixed("C-102");
pub(crate) const KEY: &str = "caseops-local-dev-key";
pub(crate) const OTHER_KEY: &str = "caseops-other-tenant-key";
const STAFF: &[Role] = &[Role::Handler, Role::Auditor, Role::Admin];
const KEYS: [(&str, Tenant, &str, &[Role]); 4] = [
    (OTHER_KEY, Tenant::fixed("tenant-other"), "other-handler", STAFF),
    ("caseops-demo-approver-1", TENANT, "demo-approver-1", &[Role::Approver]),
    ("caseops-demo-approver-2", TENANT, "demo-approver-2", &[Role::Approver]),
    (KEY, TENANT, "demo-handler", STAFF),
];
const RULEBOOKS: [&str; 2] = [
    include_str!("../../demo/rulebook-2025.4.toml"),
    include_str!("../../demo/rulebook-2026.1.toml"),
];
/// Each row is the case at one of its versions. The mail then makes the seventh.
const HISTORY: &str = include_str!("../../demo/history.csv");
const MAIL: &[u8] = include_bytes!("../../demo/follow-up.eml");

/// Loads it once, and leaves alone whatever has been done to it since.
pub(crate) async fn load(store: &Store) -> Result<()> {
    if store.key(&TENANT, &ApiKey::id_of(KEY)).await?.is_some() {
        return Ok(());
    }
    let rulebooks =
        RULEBOOKS.into_iter().map(Rulebook::from_toml).collect::<Result<Vec<_>, _>>()?;
    for rulebook in &rulebooks {
        store.add_rulebook(&TENANT, rulebook).await?;
    }
    let id = &rulebooks.last().context("the demo has no rulebook")?.id;
    let (header, rows) = HISTORY.split_once('\n').context("the demo's table is empty")?;
    let loaded = store.dossier(&TENANT, &CASE).await?.map_or(0, |dossier| dossier.version);
    for row in rows.lines().skip(loaded as usize) {
        let (file, options) = (format!("{header}\n{row}\n"), table::Options::default());
        let table = table::read(
            "history.csv",
            file.as_bytes(),
            &rulebooks,
            &options,
            Utc::now().date_naive(),
        )?;
        store.import_cases(&TENANT, id, &table.records).await?;
    }
    let mail =
        caseops_api::prepare_documents(document::parse("follow-up.eml", MAIL)?, MAIL.into(), None);
    store.add_documents(&TENANT, Some(&CASE), mail, "2026-07-20T02:00:00Z".parse()?).await?;
    for (secret, tenant, user, roles) in KEYS {
        let key = ApiKey::new(secret, tenant, User::fixed(user), roles.iter().copied().collect());
        store.add_key(secret, &key).await?;
    }
    Ok(())
}
