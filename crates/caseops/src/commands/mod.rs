//! The commands. Results go to standard output, and messages to standard error.

pub(crate) mod actions;
pub(crate) mod audit;
pub(crate) mod background;
pub(crate) mod bench;
pub(crate) mod browse;
pub(crate) mod config;
mod demo;
pub(crate) mod erase;
pub(crate) mod eval;
pub(crate) mod governance;
pub(crate) mod health;
pub(crate) mod import;
pub(crate) mod investigate;
pub(crate) mod keys;
pub(crate) mod kill;
pub(crate) mod redteam;
pub(crate) mod serve;
pub(crate) mod setup;
pub(crate) mod text;
pub(crate) mod tools;

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use caseops_authority::Tenant;
use caseops_store::Mode;
use caseops_telemetry::Telemetry;
use clap::{CommandFactory, FromArgMatches};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::Value;
use tokio::sync::OnceCell;
use tracing::Level;

use crate::{
    App, Cli, Settings,
    cli::{Command, Options},
    client::{Client, Route, route, text},
    print::{self, Format, Rows, note},
    stack::{Plan, Stack},
};

pub(crate) fn main(app: App) -> ExitCode {
    let given = Cli::command().get_matches();
    let Cli { command, options, settings } =
        Cli::from_arg_matches(&given).unwrap_or_else(|e| e.exit());
    let result = match command {
        Command::ParseDocument => return caseops_intake::document::serve_child(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "caseops", &mut script);
            io::Write::write_all(&mut io::stdout(), &script).map_err(Into::into)
        }
        Command::Health(health) => health.run(),
        Command::Screen(input) => input.screen(),
        Command::Release(release) => release.run(),
        command => {
            let mode = command.mode();
            let beside = || data_dir(&options, mode).unwrap_or_default().join("caseops.toml");
            let file = options.config.clone().unwrap_or_else(beside);
            settings.load(&given, &file, options.config.is_some()).and_then(|mut settings| {
                let mut works = false;
                if let Command::Investigate(it) = &command {
                    (works, settings.workers) = (it.is_batch(), it.jobs.or(settings.workers));
                }
                with_services(
                    command,
                    Session { app, options, settings, works, connection: OnceCell::new() },
                )
            })
        }
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // As with `caseops … | head`.
    if error
        .downcast_ref()
        .is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    note!("error: {error:#}");
    let usual = if error.is::<Usage>() { 2 } else { 1 };
    ExitCode::from(error.downcast_ref().map_or(usual, |Exit(code, _)| *code))
}

impl Command {
    fn mode(&self) -> Mode {
        match self {
            Self::Demo | Self::Serve(serve::Serve { demo: true, .. }) => Mode::Demo,
            _ => Mode::Real,
        }
    }
}

fn data_dir(options: &Options, mode: Mode) -> Option<PathBuf> {
    let name = if mode == Mode::Demo { "caseops-demo" } else { "caseops" };
    options.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join(name)))
}

fn with_services(command: Command, session: Session) -> Result<()> {
    let serving =
        if let Command::Serve(serve) = &command { Some(serve.service_name()) } else { None };
    let usual_level = if serving.is_some() { Level::INFO } else { Level::WARN };
    let _telemetry = Telemetry::start(caseops_telemetry::Options {
        otlp_endpoint: session.settings.otlp_endpoint.clone().filter(|url| !url.is_empty()),
        level: session.settings.log_level.map_or(usual_level, Level::from),
        json_logs: serving.is_some(),
        service: serving.unwrap_or("caseops".into()),
    })?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let result = run(command, &session).await;
        if let Some((_, Some(stack))) = session.connection.into_inner() {
            stack.stop().await;
        }
        result
    })
}

async fn run(command: Command, session: &Session) -> Result<()> {
    match command {
        Command::Demo => demo::run(session).await,
        Command::Serve(it) => it.run(session).await,
        Command::Import(it) => it.run(session).await,
        Command::Investigate(it) => it.run(session).await,
        Command::Cases(it) => it.run(session).await,
        Command::Documents(it) => it.run(session).await,
        Command::Runs(it) => it.run(session).await,
        Command::Batches(it) => it.run(session).await,
        Command::Backlog(it) => it.run(session).await,
        Command::Actions(it) => it.run(session).await,
        Command::Key(it) => it.run(session).await,
        Command::Token(it) => it.run(session).await,
        Command::Kill(it) => it.run(session).await,
        Command::Audit(it) => it.run(session).await,
        Command::Erase(it) => it.run(session).await,
        Command::Policy(it) => it.run(session).await,
        Command::Tools(it) => it.run(session).await,
        Command::Config(it) => it.run(session),
        Command::Bench(it) => it.run(session).await,
        Command::Redteam(it) => it.run(session).await,
        Command::Eval(it) => it.run(session).await,
        Command::Setup(it) => it.run(session).await,
        Command::Backup(it) => it.run(session).await,
        Command::RestoreDrill(it) => it.run(session).await,
        Command::Completions { .. }
        | Command::Health(_)
        | Command::Screen(_)
        | Command::Release(_)
        | Command::ParseDocument => Ok(()),
    }
}

/// Options that do not go together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(&'static str);

/// A failure with an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Exit(u8, &'static str);

/// One run of a command: its options, and its way to the API once it needs one.
pub(crate) struct Session {
    app: App,
    options: Options,
    settings: Settings,
    /// Whether its own services take up queued runs. A short command must not start long work.
    works: bool,
    connection: OnceCell<(Client, Option<Stack>)>,
}

impl Session {
    /// An API key selects its own tenant, so a `--tenant` that differs must not be passed over.
    async fn client(&self) -> Result<&Client> {
        let is_first = !self.connection.initialized();
        let client = self.connect().await?;
        if let (true, Some(_), Some(asked)) =
            (is_first, &self.options.api_key, &self.options.tenant)
        {
            let me = client.get(route!["me"]).await?;
            let own = text(&me, "/tenant");
            ensure!(
                own == asked.as_str(),
                "this API key belongs to the tenant {own}, not to {asked}"
            );
        }
        Ok(client)
    }

    /// A client of `--url`, or else of services started here over the data folder.
    async fn connect(&self) -> Result<&Client> {
        let connect = async || {
            let Options { url, api_key, .. } = &self.options;
            let (mut client, stack) = match url {
                Some(url) => (
                    Client::new(
                        url.clone(),
                        api_key.clone().ok_or(Usage("--url needs --api-key"))?,
                        self.settings.trust_within(url.scheme() == "https")?,
                    )?,
                    None,
                ),
                None => {
                    let mut plan = Plan {
                        local: Some(self.tenant()),
                        works: self.works,
                        ..self.plan(Mode::Real)?
                    };
                    // These describe a server, and the services of this command are its own.
                    let Settings { peer_url, investigators, .. } = &mut plan.settings;
                    peer_url.retain(|peer| investigators.iter().any(|other| other.id == peer.name));
                    let stack = Stack::start(plan).await?;
                    let key = api_key.clone().or(stack.local_key.clone()).unwrap_or_default();
                    (Client::of(&stack, key)?, Some(stack))
                }
            };
            client.language = self.options.language;
            anyhow::Ok((client, stack))
        };
        Ok(&self.connection.get_or_try_init(connect).await?.0)
    }

    /// The services over the data folder. Only someone who can read its keys gets this far.
    fn plan(&self, mode: Mode) -> Result<Plan> {
        ensure!(
            self.options.url.is_none(),
            Usage("this command works on the data folder, and takes no --url")
        );
        let data_dir = data_dir(&self.options, mode).ok_or(Usage("pass --data-dir"))?;
        Ok(Plan { mode, ..Plan::embedded(&self.app, data_dir, self.settings.clone())? })
    }

    fn tenant(&self) -> Tenant {
        self.options.tenant.clone().unwrap_or(Tenant::fixed("default"))
    }

    fn format(&self) -> Format {
        self.options.format.unwrap_or_default()
    }

    fn show(&self, value: &Value) -> Result<()> {
        print::object(self.format(), value)
    }

    async fn get(&self, route: Route) -> Result<()> {
        self.show(&self.client().await?.get(route).await?)
    }

    async fn post(&self, route: Route, body: Value) -> Result<()> {
        self.show(&self.client().await?.post(route, body).await?)
    }

    async fn list(
        &self,
        route: Route,
        most: Option<usize>,
        columns: &[&'static str],
    ) -> Result<()> {
        let client = self.client().await?;
        let mut rows = Rows::new(self.format(), columns)?;
        client.each(route, most, |item| rows.add(&item)).await?;
        rows.finish()
    }
}

/// Reads one of a type's names. Its error lists them all.
fn choice<T: DeserializeOwned>(name: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(name.into_deserializer())
}

/// A file's name and bytes. One that is over the limit is refused before it is read.
pub(crate) fn read_file(path: &Path, limit: usize) -> Result<(String, Vec<u8>)> {
    let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
    ensure!(
        size <= limit as u64,
        "{} is larger than the limit of {} KiB",
        path.display(),
        limit >> 10
    );
    Ok((path.file_name().unwrap_or_default().to_string_lossy().into(), crate::keys::read(path)?))
}
