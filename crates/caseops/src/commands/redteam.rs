use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use caseops_redteam::{Range, Suite};
use indicatif::ProgressBar;

use super::{Session, Usage, read_file, serve::interruption};
use crate::print::{Format, note, say};

#[derive(clap::Args)]
pub(crate) struct RedTeam {
    /// Play the cases in these files, in place of those that ship with CaseOps
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only the cases whose ids start with this
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Where red-team-report.json and .html go
    #[arg(long, value_name = "DIR", default_value = "artifacts/security")]
    output: PathBuf,
}

impl RedTeam {
    pub async fn run(self, session: &Session) -> Result<()> {
        let why = "the red team attacks only a stack that it has started, and takes no --url";
        ensure!(session.options.url.is_none(), Usage(why));
        let mut suite = Suite::shipped()?;
        if !self.files.is_empty() {
            suite = suite.without_cases();
        }
        for file in &self.files {
            let (name, bytes) = read_file(file, 4 << 20)?;
            suite = suite.with(&name, str::from_utf8(&bytes).context(name.clone())?)?;
        }
        let suite = suite.only(&self.only)?;
        let unwritable = || format!("cannot write in {}", self.output.display());
        fs::create_dir_all(&self.output).with_context(unwritable)?;

        let interrupted = interruption()?;
        let range = Range::start(&std::env::current_exe()?).await?;
        let progress = ProgressBar::new(suite.size() as u64);
        // Returning drops the range, which ends its stack and removes its folder.
        let report = tokio::select! {
            report = caseops_redteam::run(&range, &suite, || progress.inc(1)) => report?,
            () = interrupted => bail!("interrupted"),
        };
        progress.finish_and_clear();
        let json = serde_json::to_value(&report)?;
        for (kind, text) in [("json", format!("{json:#}\n")), ("html", report.page())] {
            let file = self.output.join("red-team-report").with_extension(kind);
            fs::write(file, text).with_context(unwritable)?;
        }
        match session.format() {
            Format::Table => say!("{report}")?,
            _ => session.show(&json)?,
        }
        report.failures.iter().for_each(|failure| note!("{failure:.600}"));
        ensure!(report.passed, "the red team has findings: see {}", self.output.display());
        Ok(())
    }
}
