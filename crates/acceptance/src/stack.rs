//! Where things are in the compose stack, and the requests that several chapters make.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use caseops_probe::{Api, DEMO_CASE, DEMO_KEY, Reply, fresh};
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use crate::expect::like;

pub const API: &str = "http://api-listener:8080";
pub const TOOLS: &str = "http://tools:8081";
pub const INVESTIGATORS: [(&str, &str); 3] = [
    ("coverage", "http://coverage:8082"),
    ("document", "http://document:8083"),
    ("risk", "http://risk:8084"),
];
pub const RECEIVER: &str = "http://receiver:4318";
pub const MAILBOX: &str = "http://mailbox:8025";
pub const KEYS: &str = "/var/lib/caseops/keys";
/// After everything that the demo's case holds had arrived.
pub const AS_OF: &str = "2026-07-23T12:00:00+08:00";

pub struct Stack {
    /// Acts as the demo's handler.
    pub api: Api,
}

impl Stack {
    pub fn new() -> Result<Self> {
        sqlx::any::install_default_drivers();
        Ok(Self { api: Api::new(API, DEMO_KEY)? })
    }

    /// A page that needs no key.
    pub async fn open(&self, base: &str, path: &str) -> Result<Value> {
        Reply::to(self.api.http.get(format!("{base}{path}"))).await?.with_status(200)
    }

    pub async fn read(&self, path: &str) -> Result<Value> {
        self.api.get(path).await?.with_status(200)
    }

    /// A new run on the demo's case.
    pub async fn run(&self, kind: &str, request: Value) -> Result<Value> {
        self.api.post(&run_path(kind), &request).await?.with_status(201)
    }

    /// A new run, which the same request must then replay unchanged.
    pub async fn run_twice(&self, kind: &str, request: Value) -> Result<Value> {
        let key = fresh("key");
        let send = || Reply::to(self.api.posting(&run_path(kind), &key).json(&request));
        let (first, mut again) = (send().await?.with_status(201)?, send().await?.with_status(200)?);
        like(&again, json!({ "replayed": true }))?;
        again.as_object_mut().context("not a run")?.insert("replayed".into(), false.into());
        ensure!(first == again, "the replay differs: {first} and then {again}");
        Ok(first)
    }

    /// Connects as `caseops_owner`, `caseops_api` or `caseops_tools`.
    pub async fn database(&self, role: &str) -> Result<AnyConnection> {
        Ok(AnyConnection::connect(&self.database_url(role)?).await?)
    }

    pub fn database_url(&self, role: &str) -> Result<String> {
        let password =
            std::fs::read_to_string(Path::new(KEYS).join(role).join("database.password"))?;
        Ok(format!("postgres://caseops_{role}:{password}@postgres/caseops"))
    }

    /// How many rows of a table have this value in a column.
    pub async fn rows(&self, table: &str, column: &str, value: &str) -> Result<i64> {
        let count = format!("SELECT COUNT(*) FROM {table} WHERE {column} = $1");
        let query = sqlx::query_scalar(AssertSqlSafe(count)).bind(value);
        Ok(query.fetch_one(&mut self.database("owner").await?).await?)
    }
}

pub fn run_path(kind: &str) -> String {
    format!("/v1/cases/{DEMO_CASE}/{kind}")
}
