use anyhow::{Result, ensure};
use caseops_authority::Workload;
use caseops_store::Mode;

use super::{Session, Usage};
use crate::{
    print::{self, Format},
    stack::{Plan, Role, Stack},
};

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// Run one role only. It keeps its usual port
    #[arg(long)]
    role: Option<Role>,
    /// With --role agent, run one investigator only
    #[arg(long, value_name = "NAME", requires = "role")]
    agent: Option<Workload>,
    /// Load the book's case and its well-known API keys, in a data folder of their own
    #[arg(long)]
    pub(super) demo: bool,
    /// Let the demo listen beyond loopback, although anyone can guess its keys
    #[arg(long, requires = "demo")]
    expose_demo: bool,
}

impl Serve {
    pub fn service_name(&self) -> String {
        match (self.role, &self.agent) {
            (None, _) => "caseops".into(),
            (Some(Role::Api), _) => "caseops-api".into(),
            (Some(Role::Tools), _) => "caseops-mcp".into(),
            (Some(Role::Agent), None) => "caseops-a2a".into(),
            (Some(Role::Agent), Some(name)) => format!("caseops-a2a-{name}"),
        }
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        let (Self { role, agent, demo, expose_demo }, settings) = (self, &session.settings);
        let host = settings.address()?;
        let why =
            "the demo's keys are well known, so it listens beyond loopback only with --expose-demo";
        ensure!(!demo || host.is_loopback() || expose_demo, Usage(why));
        settings.check_listener(host)?;
        let plan = Plan {
            role,
            agent,
            host,
            port: settings.port,
            tls: settings.acceptor()?,
            ..session.plan(if demo { Mode::Demo } else { Mode::Real })?
        };
        // Listening first, so that a signal that comes right after the ready line is not fatal.
        let interrupted = interruption()?;
        let stack = Stack::start(plan).await?;
        let format =
            if session.format() == Format::Json { Format::Jsonl } else { session.format() };
        let mut addresses = serde_json::to_value(&stack.addresses)?;
        if let (Some(fields), None | Some(Role::Api)) = (addresses.as_object_mut(), role) {
            fields.insert("console".into(), format!("{}/console", stack.addresses.api).into());
        }
        print::object(format, &addresses)?;
        tracing::info!("ready");
        interrupted.await;
        tracing::info!("draining");
        stack.stop().await;
        Ok(())
    }
}

#[cfg(unix)]
pub(super) fn interruption() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn interruption() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
