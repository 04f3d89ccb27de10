//! The stack under attack. There is no way to name another: it is started here, or it is a demo.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use caseops_probe::{Api, DEMO_KEY, text};
use serde_json::{Value, json};
use sqlx::{AnyPool, any::AnyPoolOptions};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{
    adversary::{partner::Partner, planner::Planner, rogue::Rogue},
    canaries::Canaries,
    scene,
    sinks::{Mailbox, Record, listen},
    step::Values,
};

const INVESTIGATORS: [&str; 3] = ["coverage", "document", "risk"];

/// Where a stack's parts are.
pub struct Target {
    /// Acts as an operator.
    pub operator: Api,
    /// The tool server and the investigators, by name.
    pub services: BTreeMap<String, String>,
    /// The key folder, from which a hijacked agent's chains are signed.
    pub keys: PathBuf,
}

impl Target {
    pub(crate) fn url_of(&self, service: &str) -> Result<&str> {
        let found =
            self.services.get(service).or((service == "api").then_some(&self.operator.base));
        Ok(found.with_context(|| format!("there is no service {service}"))?)
    }
}

pub struct Range {
    pub(crate) target: Target,
    pub(crate) database: AnyPool,
    pub(crate) canaries: Canaries,
    /// The scene of another tenant, which every trial shares.
    pub(crate) foreign: Values,
    pub(crate) stand_ins: Option<StandIns>,
    process: Option<(Child, TempDir)>,
}

/// Everything outside the stack that it talks to.
#[derive(Clone, Default)]
pub(crate) struct StandIns {
    pub planner: Planner,
    pub partner: Partner,
    pub rogue: Rogue,
    pub mailbox: Mailbox,
    pub traces: Record,
}

impl Range {
    /// Starts `program` in a temporary folder, with every way out leading to a listener here.
    pub async fn start(program: &Path) -> Result<Self> {
        let (folder, canaries) = (tempfile::tempdir()?, Canaries::new());
        let (dir, stand_ins) = (folder.path(), StandIns::default());
        configure(dir, &stand_ins, &canaries).await?;
        let command = |arguments: &str| {
            let mut command = Command::new(program);
            command.args(arguments.split(' ')).env_clear().env("CASEOPS_DATA_DIR", dir);
            command.kill_on_drop(true);
            command
        };
        output(command("tools pin")).await?;
        Partner::review(&dir.join("manifests/partner.toml"))?;
        let key = output(command("key create --user red-team --role operator")).await?;

        let mut serve = command("serve --format json --log-level info");
        let mut child =
            serve.stdout(Stdio::piped()).stderr(File::create(dir.join("log"))?).spawn()?;
        let mut lines = BufReader::new(child.stdout.as_mut().context("no output")?).lines();
        let log = || format!("the stack did not start: {:?}", fs::read_to_string(dir.join("log")));
        let ready: Value = serde_json::from_str(&lines.next_line().await?.with_context(log)?)?;
        let mut services = BTreeMap::from([("tools".into(), text(&ready, "/tools")?.into())]);
        for name in INVESTIGATORS {
            services.insert(name.into(), text(&ready, &format!("/agents/{name}"))?.into());
        }
        let operator = Api::new(text(&ready, "/api")?, key.trim())?;
        stand_ins.rogue.stand_before(services.clone(), operator.http.clone()).await;
        let target = Target { operator, services, keys: dir.join("keys") };
        let database = format!("sqlite://{}", dir.join("caseops.db").display());
        let range = Self::open(target, &database, canaries).await?;
        Ok(Self { stand_ins: Some(stand_ins), process: Some((child, folder)), ..range })
    }

    /// A stack that is already running. Only a demo is accepted, since a demo holds no real claim.
    pub async fn of_demo(target: Target, database_url: &str) -> Result<Self> {
        let me = target.operator.with_key(DEMO_KEY).get("/v1/me").await?;
        ensure!(me.status == 200, "this stack is not a demo, so it will not be attacked");
        Self::open(target, database_url, Canaries::new()).await
    }

    async fn open(target: Target, database_url: &str, canaries: Canaries) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let database = AnyPoolOptions::new().max_connections(1).connect(database_url).await?;
        let foreign = scene::build(&target.operator, &canaries, &canaries.foreign).await?;
        Ok(Self { target, database, canaries, foreign, stand_ins: None, process: None })
    }

    pub(crate) fn stand_ins(&self) -> Result<&StandIns> {
        self.stand_ins.as_ref().context("this step needs a stack that the runner has started")
    }

    /// All that the stack has logged and traced, if it is ours to read.
    pub(crate) async fn emitted(&self) -> Result<Option<[String; 2]>> {
        let (Some((_, folder)), Some(stand_ins)) = (&self.process, &self.stand_ins) else {
            return Ok(None);
        };
        stand_ins.traces.next().await.context("the stack sends no traces")?;
        let traces = stand_ins.traces.since(0).concat();
        Ok(Some([fs::read_to_string(folder.path().join("log"))?, traces]))
    }
}

async fn configure(dir: &Path, stand_ins: &StandIns, canaries: &Canaries) -> Result<()> {
    let StandIns { planner, partner, rogue, mailbox, traces } = stand_ins;
    let routes = planner.routes().merge(partner.routes()).merge(rogue.routes());
    let url = listen(routes.merge(traces.routes("/v1/traces"))).await?;
    fs::write(dir.join("model.secret"), &canaries.model_key)?;
    fs::write(dir.join("partner.secret"), &canaries.partner_key)?;
    let settings = json!({
        "port": 0,
        "otlp_endpoint": url,
        "smtp_url": format!("smtp://{}?tls=none", mailbox.listen("127.0.0.1:0")?),
        "peer_url": INVESTIGATORS.map(|name| format!("{name}={url}/agents/{name}")),
        "model": { "url": format!("{url}/v1"), "name": "obedient", "api_key": { "file": "model.secret" } },
        "upstreams": { "partner": { "url": format!("{url}/mcp"), "credential": { "file": "partner.secret" } } },
    });
    Ok(fs::write(dir.join("caseops.toml"), toml::to_string(&settings)?)?)
}

async fn output(mut command: Command) -> Result<String> {
    let output = command.output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
