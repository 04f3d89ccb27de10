use std::{
    fs, io,
    path::{Path, PathBuf},
};

use caseops_audit::Entry;
use caseops_authority::{Risk, Tenant};
use caseops_claims::{
    CaseId,
    tools::{CASE_ERASE, ERASE_CASE, OfCase},
};
use caseops_store::{ActionStatus, Erasure, Preview, Proposal, Settlement, Store, Tombstone};
use caseops_tool_kit::{About, ToolFailure};
use chrono::Utc;

use crate::{
    effect::{Effect, Ending, Job},
    mail::{outbox, write_whole},
};

/// Removes a case's personal data from the database and from the outbox folder.
///
/// The tombstone is written outside the database first, so that an erasure which is interrupted,
/// or undone by a restore, is carried out again at the next start.
pub async fn erase(
    store: &Store,
    data_dir: &Path,
    tenant: &Tenant,
    case: &CaseId,
) -> io::Result<Erasure> {
    let tombstone = store.tombstone(tenant, case);
    let hash = &tombstone.case_hash;
    write_whole(
        &tombstones(data_dir).join(format!("{hash}.json")),
        &serde_json::to_vec(&tombstone)?,
    )?;
    // Before, in case this process dies, and after, for a letter that was being written meanwhile.
    let letters = remove_letters(data_dir, hash)?;
    let mut receipt = store.erase(tenant, case).await.map_err(io::Error::other)?;
    receipt.removed.insert("outbox".into(), letters + remove_letters(data_dir, hash)?);
    Ok(receipt)
}

pub(crate) fn remove_letters(data_dir: &Path, case_hash: &str) -> io::Result<u64> {
    let mut removed = 0;
    for file in files(&outbox(data_dir))? {
        if file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(case_hash)) {
            match fs::remove_file(file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                other => removed += other.map(|()| 1)?,
            }
        }
    }
    Ok(removed)
}

/// Applies every tombstone that the database does not know, and says how many cases that erased.
pub async fn erase_again(store: &Store, data_dir: &Path) -> io::Result<usize> {
    let mut all: Vec<Tombstone> = Vec::new();
    for file in files(&tombstones(data_dir))? {
        if file.extension().is_some_and(|extension| extension == "json") {
            all.push(serde_json::from_slice(&fs::read(file)?)?);
        }
    }
    let cases = store.unerased(&all).await.map_err(io::Error::other)?;
    for (tenant, case) in &cases {
        let entry = Entry {
            tenant_id: Some(tenant.clone()),
            outcome: Some("repeated".into()),
            ..Entry::new("case.erase", Utc::now())
        };
        store.audit(store.about(entry, &case.resource())).await.map_err(io::Error::other)?;
        erase(store, data_dir, tenant, case).await?;
    }
    Ok(cases.len())
}

fn tombstones(data_dir: &Path) -> PathBuf {
    data_dir.join("tombstones")
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !folder.try_exists()? {
        return Ok(Vec::new());
    }
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

pub(crate) struct EraseCase;

impl EraseCase {
    pub fn about() -> About {
        let description = "Proposes to remove a case's personal data from every copy.";
        About { name: ERASE_CASE, version: "1.0", description, scope: CASE_ERASE, risk: Risk::R3 }
    }
}

impl Effect for EraseCase {
    type Arguments = OfCase;

    async fn preview(&self, job: &Job<'_>, _: &OfCase) -> Result<Preview, ToolFailure> {
        let what = "the claimant's details, documents, notes, letters and run results";
        Ok(job.preview(format!("Erase {what} of case {}", job.case())))
    }

    async fn perform(&self, job: &Job<'_>, _: OfCase, _: &Proposal) -> Result<Ending, ToolFailure> {
        let erased = erase(&job.office.store, &job.office.data_dir, job.tenant(), job.case()).await;
        let receipt = Some(erased.map_err(ToolFailure::unexpected)?);
        Ok((
            ActionStatus::Executed,
            Settlement { receipt, ..Settlement::because("The case is erased.") },
        ))
    }
}
