//! Connections and the schema: with the search queries, all that knows the dialect.

use std::{path::Path, time::Duration};

use caseops_authority::Tenant;
use caseops_migrations::Dialect;
use sqlx::{
    Any, AnyConnection, AnyPool, ConnectOptions, Connection, Executor, Transaction,
    any::{AnyConnectOptions, AnyPoolOptions},
};
use url::Url;

use crate::{Error, Result, sql::sql};

/// A pool of connections to SQLite or PostgreSQL.
#[derive(Clone)]
pub struct Database {
    pub(crate) pool: AnyPool,
    pub(crate) dialect: Dialect,
}

/// Demo data and real data never share a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Demo,
    Real,
}

/// Each commit is flushed, and what is deleted is overwritten.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";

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
        // One connection made by hand reports the real cause, where the pool would only time out.
        let mut first = options.connect().await?;
        dialect_setup(dialect, &mut first).await?;
        first.close().await?;
        let pool = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(Duration::from_secs(3))
            .test_before_acquire(false)
            .after_connect(move |connection, _| Box::pin(dialect_setup(dialect, connection)))
            // The server may have restarted under a connection that has lain idle.
            .before_acquire(|connection, age| {
                Box::pin(async move {
                    Ok(age.idle_for < Duration::from_millis(500) || connection.ping().await.is_ok())
                })
            })
            .connect_lazy_with(options);
        Ok(Self { pool, dialect })
    }

    /// Brings the schema up to date. One that is current needs no right to change it.
    pub async fn migrate(&self) -> Result<()> {
        let migrator = caseops_migrations::migrator(self.dialect);
        let known = migrator.iter().map(|migration| migration.version).max().unwrap_or_default();
        match self.revision().await {
            Ok(found) if found > known => Err(Error::Conflict(format!(
                "the database has schema revision {found}, and this program knows only {known}: upgrade it"
            ))),
            Ok(found) if found == known => Ok(()),
            _ => Ok(migrator.run(&self.pool).await.map_err(sqlx::Error::from)?),
        }
    }

    pub async fn revision(&self) -> Result<i64> {
        sql!("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations").number(&self.pool).await
    }

    /// Records a setting unless it is already there, and gives the value that stands.
    async fn settle(&self, name: &str, value: &str) -> Result<String> {
        let read = || sql!("SELECT value FROM settings WHERE name = $1", name).first(&self.pool);
        if let Some(row) = read().await? {
            return row.text(0);
        }
        sql!("INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING", name, value)
            .run(&self.pool)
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
        for (login, password) in [("caseops_api", api_password), ("caseops_tools", tools_password)]
        {
            // A utility statement takes no parameters, so the server quotes the values.
            let statement = sql!(
                "SELECT format('%s ROLE %I LOGIN PASSWORD %L', CASE WHEN EXISTS
                    (SELECT 1 FROM pg_roles WHERE rolname = $1) THEN 'ALTER' ELSE 'CREATE' END, $1, $2)",
                login,
                password
            );
            for row in statement.all(&self.pool).await? {
                self.pool.execute(sqlx::raw_sql(sqlx::AssertSqlSafe(row.text(0)?))).await?;
            }
        }
        self.pool.execute(sqlx::raw_sql(caseops_migrations::GRANTS)).await?;
        Ok(())
    }

    pub fn is_postgres(&self) -> bool {
        self.dialect == Dialect::Postgres
    }

    pub(crate) fn system(&self) -> &'static str {
        if self.is_postgres() { "postgresql" } else { "sqlite" }
    }

    /// SQLite must take its write lock at once: a reader that later writes cannot wait for it.
    pub(crate) fn begin_statement(&self) -> &'static str {
        if self.is_postgres() { "BEGIN" } else { "BEGIN IMMEDIATE" }
    }

    /// A transaction that no other change to this tenant's cases runs beside.
    pub(crate) async fn lock(&self, tenant: &Tenant) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.pool.begin_with(self.begin_statement()).await?;
        sql!(
            "INSERT INTO tenants VALUES ($1, 0)
             ON CONFLICT (tenant_id) DO UPDATE SET knowledge_issued = tenants.knowledge_issued",
            tenant
        )
        .run(&mut *transaction)
        .await?;
        Ok(transaction)
    }

    /// A connection outside the pool, so that readers cannot starve the journal.
    pub(crate) async fn dedicated(&self) -> Result<AnyConnection> {
        let mut connection = self.pool.connect_options().connect().await?;
        dialect_setup(self.dialect, &mut connection).await?;
        Ok(connection)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

async fn dialect_setup(dialect: Dialect, connection: &mut AnyConnection) -> sqlx::Result<()> {
    let setup = match dialect {
        Dialect::Sqlite => SQLITE_SETUP,
        // Every query is written for an index. A plan that was cached while its table was still
        // small would otherwise scan it for the life of the connection.
        Dialect::Postgres => "SET enable_seqscan = off; SET jit = off",
    };
    connection.execute(setup).await.map(drop)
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
