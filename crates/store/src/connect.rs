//! A database, its schema and its logins.

use std::{collections::HashMap, path::Path, sync::Arc};

use caseops_authority::Tenant;
use caseops_migrations::Dialect;
use sqlx::{ConnectOptions, Connection, Executor, any::AnyConnectOptions};
use tokio::sync::Mutex;
use url::Url;

use crate::{
    Error, Result,
    pool::{Connector, EVERY_TENANT, Pool, Scope, Transaction},
    sql::sql,
};

/// Connections to SQLite or PostgreSQL.
#[derive(Clone)]
pub struct Database {
    pub(crate) connector: Connector,
    tenants: Pool,
    /// Apart, so that a connection that may see every tenant never runs one tenant's query.
    deployment: Pool,
    /// A tenant's writers wait here, and not on connections that the other tenants need.
    turns: Arc<Mutex<HashMap<Tenant, Arc<Mutex<()>>>>>,
}

/// Demo data and real data never share a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Demo,
    Real,
}

impl Database {
    /// The URL of the embedded database at an absolute path.
    pub fn sqlite_url(file: &Path) -> Option<String> {
        Url::from_file_path(file).ok().map(|url| format!("sqlite://{}", url.path()))
    }

    /// Takes a `sqlite:` or `postgres:` URL.
    pub async fn connect(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let wrong = || Error::Conflict("a database URL starts with postgres:// or sqlite:".into());
        let mut url = Url::parse(url).map_err(|_| wrong())?;
        let (dialect, (option, value), connections) = match url.scheme() {
            "sqlite" => (Dialect::Sqlite, ("mode", "rwc"), 4),
            "postgres" | "postgresql" => {
                (Dialect::Postgres, ("statement-cache-capacity", "400"), 8)
            }
            _ => return Err(wrong()),
        };
        url.query_pairs_mut().append_pair(option, value);
        let options = AnyConnectOptions::from_url(&url)?.disable_statement_logging();
        let connector = Connector { options, dialect };
        // Here and not at first use, so that a wrong address or login is reported as such.
        connector.dedicated().await?.close().await?;
        let pool = |size| Pool::new(connector.clone(), size);
        Ok(Self {
            tenants: pool(connections)?,
            deployment: pool(4)?,
            turns: Arc::default(),
            connector,
        })
    }

    /// Brings the schema up to date. One that is current needs no right to change it.
    pub async fn migrate(&self) -> Result<()> {
        let migrator = caseops_migrations::migrator(self.connector.dialect);
        let applied = sql!("SELECT version, checksum FROM _sqlx_migrations ORDER BY version DESC");
        let applied = applied.all(self.everyone()).await.unwrap_or_default();
        for row in &applied {
            let (found, checksum) = (row.int(0)?, row.bytes(1)?);
            let why = match migrator.iter().find(|known| known.version == found) {
                Some(known) if *known.checksum == checksum => continue,
                Some(_) => "which was made by a build that was never released",
                None => "which is newer than this program: upgrade it",
            };
            return Err(Error::Conflict(format!(
                "the database has schema revision {found}, {why}"
            )));
        }
        if applied.len() < migrator.iter().count() {
            let mut connection = self.connector.dedicated().await?;
            migrator.run_direct(None, &mut connection, false).await.map_err(sqlx::Error::from)?;
            connection.close().await?;
        }
        Ok(())
    }

    pub async fn revision(&self) -> Result<i64> {
        sql!("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations").number(self.everyone()).await
    }

    /// Records a setting unless it is already there, and gives the value that stands.
    async fn settle(&self, name: &str, value: &str) -> Result<String> {
        let read =
            || sql!("SELECT value FROM settings WHERE name = $1", name).first(self.everyone());
        if let Some(row) = read().await? {
            return row.text(0);
        }
        sql!("INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING", name, value)
            .run(self.everyone())
            .await?;
        read().await?.ok_or(sqlx::Error::RowNotFound)?.text(0)
    }

    /// Marks a new database as one mode's, and refuses one that is the other's.
    pub async fn claim(&self, mode: Mode) -> Result<()> {
        if self.settle("mode", &mode.to_string()).await? == mode.to_string() {
            return Ok(());
        }
        Err(Error::Conflict(String::from(match mode {
            Mode::Demo => {
                "this database holds real data, which the demo's well-known keys must never open"
            }
            Mode::Real => {
                "this database holds the demo, whose keys are well known, so real data must stay out of it; to use the demo, run `caseops serve --demo` and pass --url and --api-key"
            }
        })))
    }

    /// Refuses keys other than those that the database was first used with, under which its vault,
    /// search index and tombstones would read as empty.
    pub async fn match_keys(&self, fingerprint: &str) -> Result<()> {
        if self.settle("keys", fingerprint).await? == fingerprint {
            return Ok(());
        }
        let why = "this database belongs to another key folder; pass that folder's --data-dir";
        Err(Error::Conflict(why.into()))
    }

    /// Gives PostgreSQL's two service logins their passwords and their rights.
    pub async fn grant_logins(&self, api_password: &str, tools_password: &str) -> Result<()> {
        let mut connection = self.connector.dedicated().await?;
        for (login, password) in [("caseops_api", api_password), ("caseops_tools", tools_password)]
        {
            // A utility statement takes no parameters, so the server quotes the values.
            let statement = sql!(
                "SELECT format('%s ROLE %I LOGIN PASSWORD %L', CASE WHEN EXISTS
                    (SELECT 1 FROM pg_roles WHERE rolname = $1) THEN 'ALTER' ELSE 'CREATE' END, $1, $2)",
                login,
                password
            );
            for row in statement.all(&mut connection).await? {
                connection.execute(sqlx::raw_sql(sqlx::AssertSqlSafe(row.text(0)?))).await?;
            }
        }
        connection.execute(sqlx::raw_sql(caseops_migrations::GRANTS)).await?;
        Ok(connection.close().await?)
    }

    pub fn is_postgres(&self) -> bool {
        self.connector.dialect == Dialect::Postgres
    }

    pub(crate) fn system(&self) -> &'static str {
        if self.is_postgres() { "postgresql" } else { "sqlite" }
    }

    pub(crate) fn of<'a>(&'a self, tenant: &'a Tenant) -> Scope<'a> {
        self.tenants.of(tenant.as_str())
    }

    /// For what belongs to no tenant, finds the tenant, or is upkeep across all of them.
    pub(crate) fn everyone(&self) -> Scope<'_> {
        self.deployment.of(EVERY_TENANT)
    }

    /// A transaction that no other change to this tenant's cases runs beside.
    pub(crate) async fn lock(&self, tenant: &Tenant) -> Result<Transaction> {
        let turn = self.turns.lock().await.entry(tenant.clone()).or_default().clone();
        let mut transaction = self.of(tenant).begin(Some(turn.lock_owned().await)).await?;
        sql!(
            "INSERT INTO tenants VALUES ($1, 0)
             ON CONFLICT (tenant_id) DO UPDATE SET knowledge_issued = tenants.knowledge_issued",
            tenant
        )
        .run(&mut *transaction)
        .await?;
        Ok(transaction)
    }

    pub async fn close(&self) {
        self.tenants.close().await;
        self.deployment.close().await;
    }
}

/// A span for one operation on the database, named as OpenTelemetry's conventions ask.
macro_rules! db_span {
    ($store:expr, $summary:literal) => {
        tracing::info_span!(
            $summary,
            otel.kind = "client",
            db.system.name = $store.0.database.system()
        )
    };
}
pub(crate) use db_span;
