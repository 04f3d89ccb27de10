//! The command line. Each command's own options stand beside its code.

use std::path::PathBuf;

use caseops_authority::Tenant;

use crate::{
    Settings,
    commands::{
        actions, audit, background, bench, browse, config, erase, eval, governance, health, import,
        investigate, keys, kill, redteam, serve, setup, text, tools,
    },
    print::Format,
};

const EXAMPLES: &str = "Examples:
  caseops demo
  caseops import rulebook motor.toml
  caseops import cases claims.xlsx --rulebook motor --map case_id=\"Claim No\"
  caseops investigate --all --format csv > triage.csv";

/// Investigates insurance claims with agents that stay safe after the model is fooled.
#[derive(clap::Parser)]
#[command(name = "caseops", version, after_help = EXAMPLES)]
#[command(mut_args = brief)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Options {
    /// Holds the keys and caseops.db [default: the platform's data folder]
    #[arg(long, global = true, env = "CASEOPS_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The configuration file [default: caseops.toml in the data folder]
    #[arg(long, global = true, env = "CASEOPS_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The tenant to act in. An API key has its own [default: default]
    #[arg(long, global = true, env = "CASEOPS_TENANT")]
    pub tenant: Option<Tenant>,
    /// Be a client of this deployment, instead of using the data folder
    #[arg(long, global = true, env = "CASEOPS_URL")]
    pub url: Option<url::Url>,
    /// Act as this key's user, instead of as `local`
    #[arg(
        long,
        global = true,
        env = "CASEOPS_API_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    pub api_key: Option<String>,
    /// The language of summaries and of proposed letters: en or zh-CN
    #[arg(
        long,
        global = true,
        env = "CASEOPS_LANGUAGE",
        default_value = "en",
        hide_default_value = true,
        value_parser = |tag: &str| tag.parse::<caseops_words::Language>().or(Err("use en or zh-CN"))
    )]
    pub language: caseops_words::Language,
    /// How results are printed [default: table]
    #[arg(long, global = true)]
    pub format: Option<Format>,
}

#[derive(clap::Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub(crate) enum Command {
    /// Investigate a claim, then watch a fooled agent get nowhere
    Demo,
    /// Run the API, the tool server and the investigators
    Serve(serve::Serve),
    /// Bring in rulebooks, claims tables, documents and runbooks
    #[command(subcommand)]
    Import(import::Import),
    /// Triage cases: one line each
    #[command(after_help = "Examples:
  caseops investigate H-1 H-2
  caseops investigate --all --format csv > triage.csv")]
    Investigate(investigate::Investigate),
    /// List and read cases
    #[command(subcommand)]
    Cases(browse::Cases),
    /// Read, release, quarantine and label documents
    #[command(subcommand)]
    Documents(browse::Documents),
    /// List, read, cancel and retry runs
    #[command(subcommand)]
    Runs(browse::Runs),
    /// List, read, cancel and retry batches
    #[command(subcommand)]
    Batches(background::Batches),
    /// Count and retry the work that waits or was set aside
    #[command(subcommand)]
    Backlog(background::Backlog),
    /// Propose, approve and reject writes
    #[command(subcommand)]
    Actions(actions::Actions),
    /// Manage API keys and signing keys
    #[command(subcommand)]
    Key(keys::Key),
    /// Issue bearer tokens for MCP clients
    #[command(subcommand)]
    Token(keys::Token),
    /// Turn kill switches on and off
    #[command(subcommand)]
    Kill(kill::Kill),
    /// Read and verify the audit
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Remove a case's personal data from every copy
    Erase(erase::Erase),
    /// Check, publish and roll back ToolGuard's policy
    #[command(subcommand)]
    Policy(governance::Policy),
    /// List the tools, and pin and compare those of third parties
    #[command(subcommand)]
    Tools(tools::Tools),
    /// Check the configuration, or print its schema
    #[command(subcommand)]
    Config(config::Config),
    /// Say whether text holds instructions to the system
    Screen(text::Input),
    /// Pass text through OutputGuard
    Release(text::Release),
    /// Measure correct runs a second
    Bench(bench::Bench),
    /// Run the golden cases, and compare with a baseline
    Eval(eval::Eval),
    /// Attack a throwaway stack, and write the security acceptance report
    Redteam(redteam::RedTeam),
    /// Exit with 0 if a health route answers 200, as a container's check
    Health(health::Health),
    /// Prepare keys and a database ahead of the first start
    #[command(subcommand)]
    Setup(setup::Setup),
    /// Copy the embedded database, also while it is in use
    Backup(setup::Backup),
    /// Compare a restored database with the live one, and verify its audit
    RestoreDrill(setup::Drill),
    /// Print the script that completes commands and options in a shell
    #[command(after_help = "Example:
  caseops completions bash > ~/.local/share/bash-completion/completions/caseops")]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ParseDocument,
}

/// Settings are many, and are left to the long help.
fn brief(arg: clap::Arg) -> clap::Arg {
    let is_setting = arg.get_help_heading().is_some_and(|heading| heading.starts_with("Settings"));
    arg.hide_short_help(is_setting)
}
