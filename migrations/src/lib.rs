//! The CaseOps database schema, embedded so that a packaged build carries it.
//!
//! Tables are written once, in types that both databases share. Only the search index, the
//! triggers, row security and the grants know the dialect.

use sqlx::{
    SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// Gives PostgreSQL's `caseops_api` and `caseops_tools` logins the least that each needs.
pub const GRANTS: &str = include_str!("../postgres/grants.sql");

pub fn migrator(dialect: Dialect) -> Migrator {
    let engine = match dialect {
        Dialect::Sqlite => include_str!("../sqlite/0002_engine.sql"),
        Dialect::Postgres => include_str!("../postgres/0002_engine.sql"),
    };
    let steps = [("tables", include_str!("../portable/0001_tables.sql")), ("engine", engine)];
    let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(steps).map(migration).collect())
}
