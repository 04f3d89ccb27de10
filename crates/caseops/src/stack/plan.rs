use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use caseops_actions::MAIL_CHANNEL;
use caseops_agent_kit::{Agent, Profile};
use caseops_authority::{Digest, Tenant, Workload};
use caseops_relay::JetStream;
use caseops_store::{Database, Mode, Store};
use caseops_telemetry::http;
use caseops_tool_kit::{Broker, SecretSource, Way};
use caseops_upstream::Surroundings;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::{
    App, Settings,
    keys::{self, Keys},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    Api,
    Agent,
    Tools,
}

/// What to start, and where.
pub struct Plan {
    pub data_dir: PathBuf,
    pub mode: Mode,
    pub settings: Settings,
    pub app: App,
    /// The investigators that this program can run itself.
    pub roster: Vec<Agent>,
    /// One role, or all.
    pub role: Option<Role>,
    /// One investigator, or all.
    pub agent: Option<Workload>,
    pub host: IpAddr,
    /// The API's. The tool server and the investigators take the next ones. 0 picks free ports.
    pub port: u16,
    pub tls: Option<TlsAcceptor>,
    /// Lets this process's own command act as the user `local` of this tenant.
    pub local: Option<Tenant>,
    /// Whether the API takes up queued runs, and those that another process has lost.
    pub works: bool,
    /// The `caseops` program, which parses documents as a child process.
    pub program: PathBuf,
}

impl Plan {
    /// Every role, on free loopback ports.
    pub fn embedded(app: &App, data_dir: PathBuf, settings: Settings) -> Result<Self> {
        Ok(Self {
            data_dir,
            mode: Mode::Real,
            app: app.clone(),
            roster: app.roster(&settings),
            settings,
            role: None,
            agent: None,
            host: Ipv4Addr::LOCALHOST.into(),
            port: 0,
            tls: None,
            local: None,
            works: true,
            program: std::env::current_exe()?,
        })
    }

    /// Every investigator: this program's, and then those that run elsewhere.
    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.roster.iter().map(|agent| &agent.profile).chain(&self.settings.investigators)
    }

    pub fn keys(&self) -> Result<Keys> {
        Keys::open(&self.data_dir, &Vec::from_iter(self.profiles().map(|it| it.id.clone())))
    }

    /// Reads the secrets that only the tool server holds.
    pub(crate) fn broker(&self) -> Result<Broker> {
        let (settings, mut broker) = (&self.settings, Broker::default());
        if let Some(url) = settings.smtp()? {
            broker = broker.with(MAIL_CHANNEL, Way { url: Some(url), secret: None });
        }
        if let Some(model) = &settings.model {
            let secret = secret(model.api_key.as_ref()).context("model.api_key")?;
            broker =
                broker.with(caseops_model::CHANNEL, Way { url: Some(model.url.clone()), secret });
        }
        for (publisher, server) in &settings.upstreams {
            broker = broker.with(&publisher.channel(), server.way()?);
        }
        Ok(broker)
    }

    pub(crate) fn client_secret(&self) -> Result<Option<String>> {
        let source = self.settings.oidc.as_ref().and_then(|oidc| oidc.client_secret.as_ref());
        secret(source).context("oidc.client_secret")
    }

    pub(crate) fn surroundings(&self, broker: Arc<Broker>) -> Result<Surroundings> {
        let settings = &self.settings;
        let database = settings.database_url.iter().filter_map(|url| url.strip_prefix("sqlite://"));
        let mut private = vec![self.data_dir.clone(), settings.manifests.clone()];
        private.extend(database.map(PathBuf::from).chain(settings.file.clone()));
        private.extend(settings.secret_files());
        Ok(Surroundings {
            broker,
            http: Broker::client(http::builder(settings.trust_outside()?))?,
            private,
        })
    }

    /// A PostgreSQL URL that names one of our logins without a password gets the generated one.
    pub async fn database(&self, keys: &Keys) -> Result<Database> {
        let Some(given) = &self.settings.database_url else {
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

    pub(super) async fn jetstream(&self) -> Result<Option<JetStream>> {
        let Some(url) = self.settings.nats()?.filter(|_| self.works) else { return Ok(None) };
        Ok(Some(JetStream::connect(&url, self.settings.nats_replicas.get().into()).await?))
    }

    pub(super) fn runs(&self, role: Role) -> bool {
        self.role.is_none_or(|only| only == role)
    }

    /// Listens at the port `offset` after the API's, if the service runs here, and gives its URL.
    pub(super) async fn place(
        &self,
        offset: u16,
        here: bool,
    ) -> Result<(Option<TcpListener>, String)> {
        let port = if self.port == 0 { Some(0) } else { self.port.checked_add(offset) };
        let mut address = SocketAddr::new(
            self.host,
            port.context("--port leaves no room for the ports after it")?,
        );
        let mut listener = None;
        if here {
            let bound = TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}, as --host and --port ask"))?;
            (address, listener) = (bound.local_addr()?, Some(bound));
        }
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok((listener, format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })))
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

fn secret(source: Option<&SecretSource>) -> Result<Option<String>> {
    source.map(SecretSource::read).transpose().map_err(|why| anyhow!(why))
}
