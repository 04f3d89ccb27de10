//! CaseOps, with a tool that finds invoices which were also handed in for another claim, and an
//! investigator that sends such a claim to a person. See docs/extending.md.

mod investigator;
#[cfg(test)]
mod tests;
mod tool;

fn main() -> std::process::ExitCode {
    caseops::App::default()
        .tool(tool::FindDuplicates, include_str!("../manifest.toml"))
        .investigator(investigator::agent())
        .main()
}
