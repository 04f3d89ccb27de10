use std::{
    fs, io,
    path::{Path, PathBuf},
};

use caseops_authority::{Risk, Tenant};
use caseops_claims::{
    CaseId,
    tools::{CASE_ERASE, ERASE_CASE, OfCase},
};
use caseops_store::{ActionStatus, Erasure, Preview, Proposal, Settlement, Store, Tombstone};
use caseops_tool_kit::{About, ToolFailure};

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
    let mut letters = 0;
    for file in files(&outbox(data_dir))? {
        if file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(hash)) {
            fs::remove_file(file)?;
            letters += 1;
        }
    }
    let mut receipt = store.erase(tenant, case).await.map_err(io::Error::other)?;
    receipt.removed.insert("outbox".into(), letters);
    Ok(receipt)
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

impl Effect for EraseCase {
    type Arguments = OfCase;

    fn about() -> About {
        let description = "Proposes to remove a case's personal data from every copy.";
        About { name: ERASE_CASE, version: "1.0", description, scope: CASE_ERASE, risk: Risk::R3 }
    }

    async fn preview(job: &Job<'_>, _: &OfCase) -> Result<Preview, ToolFailure> {
        let what = "the claimant's details, documents, notes, letters and run results";
        Ok(job.preview(format!("Erase {what} of case {}", job.case())))
    }

    async fn perform(job: &Job<'_>, _: OfCase, _: &Proposal) -> Result<Ending, ToolFailure> {
        let erased = erase(&job.office.store, &job.office.data_dir, job.tenant(), job.case()).await;
        let receipt = Some(erased.map_err(ToolFailure::unexpected)?);
        Ok((
            ActionStatus::Executed,
            Settlement { receipt, ..Settlement::because("The case is erased.") },
        ))
    }
}
