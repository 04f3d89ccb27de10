//! Starts roles. One process or five, they talk over the same HTTP hops and make the same checks.

mod roles;
pub(crate) mod seed;

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::{Router, serve::ListenerExt};
use caseops_agent_kit::Agent;
use caseops_authority::{Digest, Tenant, Workload};
use caseops_store::{Database, Mode, Store};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{
    Settings,
    keys::{self, Keys},
};

/// How often a process looks for rotated keys.
pub(crate) const KEY_POLL: Duration = Duration::from_millis(500);
const SWEEP: Duration = Duration::from_secs(60);
/// Longer than a request's default deadline.
const DRAIN: Duration = Duration::from_secs(33);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    Api,
    Agent,
    Tools,
}

/// What to start, and where.
pub struct Plan {
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub mode: Mode,
    pub settings: Settings,
    pub roster: Vec<Agent>,
    /// One role, or all.
    pub role: Option<Role>,
    /// One investigator, or all.
    pub agent: Option<Workload>,
    pub host: IpAddr,
    /// The API's. The tool server and the investigators take the next ones. 0 picks free ports.
    pub port: u16,
    /// Lets this process's own command act as the user `local` of this tenant.
    pub local: Option<Tenant>,
    /// The `caseops` program, which parses documents as a child process.
    pub program: PathBuf,
}

/// The base URL of each service.
#[derive(Clone, Debug, Serialize)]
pub struct Addresses {
    pub api: String,
    pub tools: String,
    pub agents: BTreeMap<Workload, String>,
}

/// Running services.
pub struct Stack {
    pub addresses: Addresses,
    /// The API key of the user `local`.
    pub local_key: Option<String>,
    pub store: Option<Store>,
    /// In the order in which they are stopped: callers before those that they call.
    servers: Vec<(CancellationToken, JoinHandle<std::io::Result<()>>)>,
    upkeep: JoinHandle<()>,
}

impl Plan {
    /// Every role, on free loopback ports.
    pub fn embedded(data_dir: PathBuf, settings: Settings) -> Result<Self> {
        Ok(Self {
            data_dir,
            database_url: None,
            mode: Mode::Real,
            settings,
            roster: crate::roster(),
            role: None,
            agent: None,
            host: Ipv4Addr::LOCALHOST.into(),
            port: 0,
            local: None,
            program: std::env::current_exe()?,
        })
    }

    pub fn keys(&self) -> Result<Keys> {
        let agents: Vec<_> = self.roster.iter().map(|agent| agent.profile.id.clone()).collect();
        Keys::open(&self.data_dir, &agents)
    }

    /// A PostgreSQL URL that names one of our logins without a password gets the generated one.
    pub async fn database(&self, keys: &Keys) -> Result<Database> {
        let Some(given) = &self.database_url else {
            let file = std::path::absolute(self.data_dir.join("caseops.db"))?;
            let _alone = keys::lock(&self.data_dir)?;
            let database = Database::connect(
                &Database::sqlite_url(&file).context("the data folder has no URL")?,
            )
            .await?;
            database.migrate().await?;
            return Ok(database);
        };
        let database = Database::connect(&with_password(given, keys)?).await?;
        database.migrate().await?;
        Ok(database)
    }

    pub async fn store(&self, keys: &mut Keys) -> Result<Store> {
        let database = self.database(keys).await?;
        let secrets = keys.secrets(if self.runs(Role::Api) { keys::API } else { keys::TOOLS })?;
        if self.runs(Role::Api) {
            database.claim(self.mode).await?;
        }
        database.match_keys(&Digest::of(&secrets.pseudonym_key).short(16)).await?;
        Ok(Store::open(database, secrets, !self.settings.tool_guard_enabled).await?)
    }

    fn runs(&self, role: Role) -> bool {
        self.role.is_none_or(|only| only == role)
    }

    /// Listens at the port `offset` after the API's, if the service runs here, and gives its URL.
    async fn place(&self, offset: u16, here: bool) -> Result<(Option<TcpListener>, String)> {
        let port = if self.port == 0 { Some(0) } else { self.port.checked_add(offset) };
        let mut address = SocketAddr::new(
            self.host,
            port.context("--port leaves no room for the ports after it")?,
        );
        let mut listener = None;
        if here {
            let bound = TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))?;
            (address, listener) = (bound.local_addr()?, Some(bound));
        }
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok((listener, format!("http://{address}")))
    }
}

pub(crate) fn with_password(given: &str, keys: &Keys) -> Result<String> {
    let mut url = url::Url::parse(given).context("--database-url is not a URL")?;
    let login = url.username().strip_prefix("caseops_").filter(|_| url.password().is_none());
    if let Some(role @ (keys::API | keys::TOOLS | keys::OWNER)) = login {
        let password = keys.database_password(role)?;
        ensure!(url.set_password(Some(&password)).is_ok(), "--database-url has no host");
    }
    Ok(url.into())
}

impl Stack {
    pub async fn start(plan: Plan) -> Result<Self> {
        std::thread::spawn(|| (caseops_release::warm_up(), caseops_context::screen::warm_up()));
        let mut keys = plan.keys()?;
        let (api, api_url) = plan.place(0, plan.runs(Role::Api)).await?;
        let (tools, tools_url) = plan.place(1, plan.runs(Role::Tools)).await?;
        let mut addresses = Addresses { api: api_url, tools: tools_url, agents: BTreeMap::new() };
        let mut agents = Vec::new();
        for (offset, agent) in (2..).zip(&plan.roster) {
            let id = &agent.profile.id;
            let here = plan.runs(Role::Agent) && plan.agent.as_ref().is_none_or(|only| only == id);
            let (listener, url) = plan.place(offset, here).await?;
            addresses.agents.insert(id.clone(), url);
            agents.extend(listener.map(|listener| (listener, agent.clone())));
        }
        ensure!(
            plan.role != Some(Role::Agent) || !agents.is_empty(),
            "there is no such investigator"
        );

        let store = match plan.role {
            Some(Role::Agent) => None,
            _ => Some(plan.store(&mut keys).await?),
        };
        let local_key = plan.local.as_ref().and_then(|_| caseops_store::ApiKey::generate());
        let mut wiring = roles::Wiring::new(&plan, &mut keys, &addresses)?;
        let mut servers = Vec::new();
        let mut tool_server = None;
        if let Some(store) = &store {
            if let Some(listener) = tools {
                caseops_actions::erase_again(store, &plan.data_dir)
                    .await
                    .context("cannot apply the tombstones")?;
                tool_server = Some(serve(listener, wiring.tools(store)?));
            }
            if let Some(listener) = api {
                if plan.mode == Mode::Demo {
                    seed::load(store).await?;
                }
                servers.push(serve(
                    listener,
                    wiring.api(store, local_key.clone().zip(plan.local.clone()))?,
                ));
            }
        }
        for (listener, agent) in agents {
            servers.push(serve(listener, wiring.agent(agent)?));
        }
        servers.extend(tool_server);
        // Only a server applies retention: a command may not have been given the server's setting.
        let retention = TimeDelta::days(plan.settings.retention_days.into());
        let retention = if plan.local.is_none() {
            retention
        } else {
            Utc::now() - chrono::DateTime::UNIX_EPOCH
        };
        let upkeep =
            tokio::spawn(upkeep(keys, store.clone().filter(|_| plan.runs(Role::Api)), retention));
        Ok(Self { addresses, local_key, store, servers, upkeep })
    }

    /// Stops accepting, lets what is under way finish, and commits what is waiting.
    pub async fn stop(self) {
        self.upkeep.abort();
        for (stop, server) in self.servers {
            stop.cancel();
            if tokio::time::timeout(DRAIN, server).await.is_err() {
                tracing::warn!("requests were still running at shutdown");
            }
        }
        if let Some(store) = self.store {
            store.close().await;
        }
    }
}

fn serve(
    listener: TcpListener,
    routes: Router,
) -> (CancellationToken, JoinHandle<std::io::Result<()>>) {
    let stop = CancellationToken::new();
    // Without this a small reply can wait 40 ms for an acknowledgement; if it fails, that is all.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server =
        axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
    (stop, tokio::spawn(server.into_future()))
}

async fn upkeep(keys: Keys, store: Option<Store>, retention: TimeDelta) {
    let rotate = async {
        loop {
            tokio::time::sleep(KEY_POLL).await;
            if let Err(error) = keys.reload() {
                tracing::warn!(%error, "the keys could not be read again");
            }
        }
    };
    let sweep = async {
        let Some(store) = store else { return };
        tokio::time::sleep(Duration::from_secs(1)).await;
        loop {
            if let Err(error) = store.sweep(Utc::now(), retention).await {
                tracing::warn!(%error, "retention could not be applied");
            }
            tokio::time::sleep(SWEEP).await;
        }
    };
    tokio::join!(rotate, sweep);
}
