//! Connections. Each tells PostgreSQL whose rows it may see before it runs a statement.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use caseops_migrations::Dialect;
use deadpool::managed::{Manager, Metrics, Object, PoolError, QueueMode, RecycleResult};
use sqlx::{
    AnyConnection, ConnectOptions, Connection, Executor,
    any::{AnyConnectOptions, AnyRow},
};

use tokio::sync::OwnedMutexGuard;

use crate::{
    Error, Result,
    sql::{Bound, Target},
};

/// What a connection names to see every tenant. No tenant can have this name.
pub(crate) const EVERY_TENANT: &str = "*";

const PATIENCE: Duration = Duration::from_secs(3);
/// The server may have restarted under a connection that has lain idle for this long.
const IDLE: Duration = Duration::from_millis(500);

/// Each commit is flushed, and what is deleted is overwritten.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";
/// Every query is written for an index. A plan that was cached while its table was still small
/// would otherwise scan it for the life of the connection. A client that has been cut off in the
/// middle of a transaction must not keep its locks from the other replicas.
const POSTGRES_SETUP: &str =
    "SET enable_seqscan = off; SET jit = off; SET idle_in_transaction_session_timeout = '20s'";

/// Makes connections to one database.
#[derive(Clone)]
pub(crate) struct Connector {
    pub options: AnyConnectOptions,
    pub dialect: Dialect,
}

pub(crate) struct Session {
    connection: AnyConnection,
    dialect: Dialect,
    tenant: String,
    /// False from the start of its work until that has ended well. Otherwise it is never reused.
    sound: bool,
}

#[derive(Clone)]
pub(crate) struct Pool(deadpool::managed::Pool<Connector>);

/// A pool, for statements about one tenant.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a>(&'a Pool, &'a str);

/// Rolled back when it is dropped.
pub(crate) struct Transaction {
    session: Option<Object<Connector>>,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Connector {
    /// A connection of its own, which sees every tenant.
    pub async fn dedicated(&self) -> Result<AnyConnection> {
        let mut session = self.create().await?;
        session.name(EVERY_TENANT).await?;
        Ok(session.connection)
    }

    /// SQLite must take its write lock at once: a reader that later writes cannot wait for it.
    pub fn begin_statement(&self) -> &'static str {
        match self.dialect {
            Dialect::Sqlite => "BEGIN IMMEDIATE",
            Dialect::Postgres => "BEGIN",
        }
    }
}

impl Manager for Connector {
    type Type = Session;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<Session> {
        let mut connection = self.options.connect().await?;
        let setup = match self.dialect {
            Dialect::Sqlite => SQLITE_SETUP,
            Dialect::Postgres => POSTGRES_SETUP,
        };
        connection.execute(setup).await?;
        Ok(Session { connection, dialect: self.dialect, tenant: String::new(), sound: true })
    }

    async fn recycle(&self, session: &mut Session, age: &Metrics) -> RecycleResult<sqlx::Error> {
        if !session.sound {
            return Err(sqlx::Error::WorkerCrashed.into());
        }
        if age.last_used() > IDLE {
            session.connection.ping().await?;
        }
        Ok(())
    }
}

impl Session {
    async fn name(&mut self, tenant: &str) -> sqlx::Result<()> {
        if self.dialect == Dialect::Postgres && self.tenant != tenant {
            let set = sqlx::query("SELECT set_config('caseops.tenant', $1, false)").bind(tenant);
            set.execute(&mut self.connection).await?;
            self.tenant = tenant.into();
        }
        Ok(())
    }
}

impl Pool {
    pub fn new(connector: Connector, size: usize) -> Result<Self> {
        let pool = deadpool::managed::Pool::builder(connector)
            .max_size(size)
            .queue_mode(QueueMode::Lifo)
            .runtime(deadpool::Runtime::Tokio1)
            .wait_timeout(Some(PATIENCE))
            .create_timeout(Some(PATIENCE))
            .recycle_timeout(Some(PATIENCE));
        pool.build().map(Self).map_err(|_| Error::Closed)
    }

    pub fn of<'a>(&'a self, tenant: &'a str) -> Scope<'a> {
        Scope(self, tenant)
    }

    /// Closes the idle connections politely, which lets SQLite fold its log into the database.
    pub async fn close(&self) {
        let idle = self.0.retain(|_, _| false).removed;
        self.0.close();
        for session in idle {
            let _ = session.connection.close().await;
        }
    }
}

impl Scope<'_> {
    async fn lend(self) -> Result<Object<Connector>> {
        let Self(Pool(pool), tenant) = self;
        let mut session = pool.get().await.map_err(|error| match error {
            PoolError::Backend(cause) => cause,
            PoolError::Closed => sqlx::Error::PoolClosed,
            _ => sqlx::Error::PoolTimedOut,
        })?;
        session.sound = false;
        session.name(tenant).await?;
        Ok(session)
    }

    /// `turn` is held until the transaction ends.
    pub async fn begin(self, turn: Option<OwnedMutexGuard<()>>) -> Result<Transaction> {
        let begin = self.0.0.manager().begin_statement();
        let mut transaction = Transaction { session: Some(self.lend().await?), _turn: turn };
        transaction.execute(begin).await?;
        Ok(transaction)
    }
}

impl Target for Scope<'_> {
    async fn change(self, query: Bound) -> Result<u64> {
        let mut session = self.lend().await?;
        let changed = session.connection.change(query).await?;
        session.sound = true;
        Ok(changed)
    }

    async fn read(self, query: Bound) -> Result<Vec<AnyRow>> {
        let mut session = self.lend().await?;
        let rows = session.connection.read(query).await?;
        session.sound = true;
        Ok(rows)
    }
}

impl Transaction {
    pub async fn commit(mut self) -> Result<()> {
        self.execute("COMMIT").await?;
        if let Some(mut session) = self.session.take() {
            session.sound = true;
        }
        Ok(())
    }
}

#[expect(clippy::expect_used, reason = "only `commit` and `drop` take the session")]
impl Deref for Transaction {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.session.as_ref().expect("an open transaction").connection
    }
}

#[expect(clippy::expect_used, reason = "only `commit` and `drop` take the session")]
impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.session.as_mut().expect("an open transaction").connection
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let (Some(mut session), Ok(runtime)) =
            (self.session.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move {
                session.sound = session.connection.execute("ROLLBACK").await.is_ok();
            });
        }
    }
}
