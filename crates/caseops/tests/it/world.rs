//! A deployment for one test, and ways to talk to it.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use caseops::{
    App, Cli, Settings,
    stack::{Plan, Stack},
};
pub use caseops_probe::DEMO_KEY;
use caseops_store::{Database, Mode};
use clap::Parser;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};
use tempfile::TempDir;
use uuid::Uuid;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_caseops");
pub const OTHER_TENANT_KEY: &str = "caseops-other-tenant-key";

/// Three required documents, and one rule: 100,000 or more within 30 days.
pub const RULEBOOK: &str = r#"
id = "motor"
version = "1"
effective_from = 2020-01-01
currency = "CNY"

[[required_documents]]
code = "LOSS"
name = "Loss statement"

[[required_documents]]
code = "ID"
name = "Identity document"

[[required_documents]]
code = "REPORT"
name = "Accident certificate"
aliases = ["Police Accident Report", "道路交通事故认定书"]

[[review_rules]]
id = "rapid-high-value"
when = { amount = { at_least = 100000 }, tenure_days = { at_most = 30 } }
"#;

/// The program runs under a role that owns no table, so row security binds every test.
const SERVICE_ROLE: &str = "DO $$ BEGIN CREATE ROLE service;
        EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END $$;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO service";

/// A data folder and its database, with nothing running on them.
pub struct Site {
    pub dir: TempDir,
    /// `None` for the SQLite file in the folder.
    pub postgres: Option<String>,
}

impl Site {
    pub async fn new() -> Self {
        Self::restored(|_| {}).await
    }

    /// `restore` gets the folder and the database while both are empty.
    pub async fn restored(restore: impl FnOnce(&Self)) -> Self {
        sqlx::any::install_default_drivers();
        let mut postgres = None;
        if let Ok(server) = std::env::var("CASEOPS_TEST_POSTGRES_URL") {
            let (name, mut url) =
                (format!("test_{}", Uuid::new_v4().simple()), url::Url::parse(&server).unwrap());
            let mut admin = AnyConnection::connect(&server).await.unwrap();
            admin.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
            url.set_path(&name);
            postgres = Some(url.into());
        }
        let site = Self { dir: tempfile::tempdir().unwrap(), postgres };
        restore(&site);
        if let Some(url) = &site.postgres {
            Database::connect(url).await.unwrap().migrate().await.unwrap();
            site.sql(SERVICE_ROLE).await;
        }
        site
    }

    pub fn owner_url(&self) -> String {
        self.postgres.clone().or(Database::sqlite_url(&self.path().join("caseops.db"))).unwrap()
    }

    pub fn service_url(&self) -> Option<String> {
        self.postgres.as_ref().map(|url| format!("{url}?options[role]=service"))
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file for a command to read, and gives its path.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path.to_str().unwrap().into()
    }

    /// Every role on free ports, with these service options.
    pub fn plan(&self, options: &[&str]) -> Plan {
        self.plan_of(&App::default(), options, |_| {})
    }

    pub fn plan_of(&self, app: &App, options: &[&str], adjust: impl FnOnce(&mut Settings)) -> Plan {
        let mut settings = Cli::parse_from(["caseops", "serve"].iter().chain(options)).settings;
        settings.database_url = self.service_url();
        adjust(&mut settings);
        Plan {
            program: PROGRAM.into(),
            local: Some("default".parse().unwrap()),
            ..Plan::embedded(app, self.path().into(), settings).unwrap()
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).env_clear().env("CASEOPS_DATA_DIR", self.path());
        command.envs(self.service_url().map(|url| ("CASEOPS_DATABASE_URL", url)));
        command
    }

    /// Runs the program on this site. It blocks, so a test with services needs several threads.
    pub fn cli(&self, arguments: &[&str]) -> Ran {
        self.cli_with_input(arguments, "")
    }

    pub fn cli_with_input(&self, arguments: &[&str], input: &str) -> Ran {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// Starts `caseops serve` as a process of its own, on free ports unless told otherwise.
    pub fn serve(&self, options: &[&str]) -> Server {
        let mut command = self.command(&["serve", "--format", "json", "--log-level", "error"]);
        let mut child =
            command.args(options).env("CASEOPS_PORT", "0").stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Server { addresses: serde_json::from_str(&line).expect("the server starts"), child }
    }

    /// Runs SQL behind the program's back, and gives the first column of each row as text.
    pub async fn sql(&self, statement: &str) -> Vec<String> {
        let mut connection = AnyConnection::connect(&self.owner_url()).await.unwrap();
        let rows = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(statement))).await.unwrap();
        connection.close().await.unwrap();
        rows.iter()
            .map(|row| row.try_get(0).unwrap_or_else(|_| row.get::<i64, _>(0).to_string()))
            .collect()
    }

    pub async fn count(&self, rows: &str) -> usize {
        self.sql(&format!("SELECT COUNT(*) FROM {rows}")).await[0].parse().unwrap()
    }
}

/// How a command went.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out.trim_end().into()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

/// A server process. It is killed, with no chance to tidy up, when this is dropped.
pub struct Server {
    pub child: Child,
    /// `api`, `tools` and `agents`.
    pub addresses: Value,
}

impl Server {
    pub fn api(&self, key: &str) -> Api {
        Api::new(self.addresses["api"].as_str().unwrap(), key)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A site with every role running in the test's own process.
pub struct World {
    pub site: Site,
    pub stack: Stack,
    /// Acts as `local`, or as the book's first key in a demo.
    pub api: Api,
}

impl World {
    /// The book's data.
    pub async fn demo() -> Self {
        Self::start(&[], |plan| plan.mode = Mode::Demo).await
    }

    /// `RULEBOOK`, and this CSV table under it.
    pub async fn with_cases(table: &str) -> Self {
        let world = Self::start(&[], |_| {}).await;
        world.api.import(RULEBOOK, table).await;
        world
    }

    pub async fn start(options: &[&str], adjust: impl FnOnce(&mut Plan)) -> Self {
        let site = Site::new().await;
        let mut plan = site.plan(options);
        adjust(&mut plan);
        Self::of(site, plan).await
    }

    pub async fn configured(adjust: impl FnOnce(&mut Settings)) -> Self {
        let site = Site::new().await;
        let plan = site.plan_of(&App::default(), &[], adjust);
        Self::of(site, plan).await
    }

    pub async fn of(site: Site, plan: Plan) -> Self {
        let demo = plan.mode == Mode::Demo;
        let stack = Stack::start(plan).await.unwrap();
        let api = Api::new(
            &stack.addresses.api,
            if demo { DEMO_KEY } else { stack.local_key.as_ref().unwrap() },
        );
        Self { site, stack, api }
    }

    /// Calls a tool with a bearer token.
    pub async fn mcp(&self, token: &str, tool: &str, arguments: Value) -> Reply {
        mcp(
            &self.stack.addresses.tools,
            token,
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
        .await
    }
}

/// One MCP request in the current revision. `params` may bring a `_meta` of its own.
pub async fn mcp(tools_url: &str, token: &str, method: &str, mut params: Value) -> Reply {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let mut request = http().post(format!("{tools_url}/mcp")).bearer_auth(token);
    if let Some(name) = params["name"].as_str() {
        request = request.header("mcp-name", name);
    }
    let request = request
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method)
        .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
    Reply::to(request).await
}

pub fn http() -> reqwest::Client {
    caseops_telemetry::http::client(false).unwrap()
}

/// One caller of the API.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    pub base: String,
    pub key: String,
}

impl Api {
    pub fn new(base: &str, key: &str) -> Self {
        Self { http: http(), base: base.into(), key: key.into() }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    /// The same server, as a new key's user.
    pub async fn user(&self, name: &str, roles: &[&str]) -> Self {
        let created =
            self.post("/v1/keys", json!({ "user": name, "roles": roles })).await.expect(201);
        self.with_key(created["api_key"].as_str().unwrap())
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        self.http
            .request(method.parse().unwrap(), format!("{}{path}", self.base))
            .header("x-api-key", &self.key)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request("GET", path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.post_as(&Uuid::new_v4().to_string(), path, body).await
    }

    pub async fn post_as(&self, idempotency_key: &str, path: &str, body: Value) -> Reply {
        Reply::to(self.request("POST", path).header("idempotency-key", idempotency_key).json(&body))
            .await
    }

    pub async fn upload(&self, path: &str, file: impl Into<reqwest::Body>) -> Reply {
        Reply::to(
            self.request("POST", path)
                .header("idempotency-key", Uuid::new_v4().to_string())
                .body(file),
        )
        .await
    }

    pub async fn import(&self, rulebook: &str, table: &str) -> Value {
        let added = self.upload("/v1/imports/rulebooks", rulebook.to_owned()).await.expect(201);
        let path = format!(
            "/v1/imports/cases?file_name=claims.csv&rulebook={}",
            added["rulebook_id"].as_str().unwrap()
        );
        self.upload(&path, table.to_owned()).await.expect(201)
    }

    /// A new run of a kind such as `system-runs`, which must be created.
    pub async fn run(&self, case: &str, kind: &str, mut body: Value) -> Value {
        if ["system-runs", "context-investigations"].contains(&kind) && body["as_of"].is_null() {
            body["as_of"] = json!(chrono::Utc::now());
        }
        self.post(&format!("/v1/cases/{case}/{kind}"), body).await.expect(201)
    }

    /// Asks for a run with `Prefer: respond-async`.
    pub async fn queue_as(&self, idempotency_key: &str, path: &str, body: Value) -> Reply {
        let request = self.request("POST", path).header("prefer", "wait=0, Respond-Async");
        Reply::to(request.header("idempotency-key", idempotency_key).json(&body)).await
    }

    /// The name and data of each server-sent event, to the stream's end.
    pub async fn events(&self, path: &str) -> Vec<(String, Value)> {
        let request = self.request("GET", &format!("{path}/events"));
        let response = request.timeout(Duration::from_secs(240)).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let event = |block: &str| {
            let (name, data) = block.strip_prefix("event: ")?.split_once("\ndata: ")?;
            Some((name.into(), serde_json::from_str(data).unwrap()))
        };
        response.text().await.unwrap().split("\n\n").filter_map(event).collect()
    }

    /// A run, once it is no longer under way.
    pub async fn ended(&self, run: &str) -> Value {
        let path = format!("/v1/runs/{run}");
        assert_eq!(self.events(&path).await.pop().unwrap().0, "done");
        self.get(&path).await.expect(200)
    }

    /// A bearer token for an MCP client. `request` holds all but the case.
    pub async fn token(&self, case: &str, mut request: Value) -> String {
        request["case_id"] = case.into();
        self.post("/v1/tokens", request).await.expect(201)["token"].as_str().unwrap().into()
    }

    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await.expect(200)["items"].as_array().unwrap().clone()
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Reply {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.json().await.unwrap_or_default() }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// The result of an MCP call that was allowed.
    #[track_caller]
    pub fn allowed(self) -> Value {
        let result = &self.expect(200)["result"];
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].clone()
    }

    /// The reason codes of an MCP call that was not.
    #[track_caller]
    pub fn denied(self) -> Value {
        let result = &self.expect(200)["result"];
        assert_eq!(result["isError"], true, "{result}");
        result["structuredContent"]["reason_codes"].clone()
    }
}

/// One field of each object in an array, as an array.
pub fn each(objects: &Value, field: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}

/// Serves a stand-in for another party on a free loopback port, and gives its base URL.
pub async fn listen(routes: axum::Router) -> String {
    caseops_redteam::sinks::listen(routes).await.unwrap()
}

/// Waits for something that another process or a timer brings about.
pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..600 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never came about that {what}");
}
