//! Starts roles. One process or five, they talk over the same HTTP hops and make the same checks.

mod catalogue;
mod plan;
mod roles;
pub(crate) mod seed;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::{Router, serve::ListenerExt};
use caseops_authority::Workload;
use caseops_relay::Relay;
use caseops_store::{Mode, Store};
use caseops_supervisor::Supervisor;
pub(crate) use catalogue::Catalogue;
use chrono::{TimeDelta, Utc};
use futures::FutureExt;
pub(crate) use plan::with_password;
pub use plan::{Plan, Role};
use serde::Serialize;
use tls_listener::TlsListener;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::keys::Keys;

/// How often a process looks for rotated keys.
pub(crate) const KEY_POLL: Duration = Duration::from_millis(500);
const SWEEP: Duration = Duration::from_secs(60);
/// Longer than a request's default deadline.
const DRAIN: Duration = Duration::from_secs(33);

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
    servers: Vec<Running>,
    upkeep: JoinHandle<()>,
}

/// A service, and how to ask it to end.
type Running = (CancellationToken, JoinHandle<std::io::Result<()>>);

impl Stack {
    pub async fn start(plan: Plan) -> Result<Self> {
        std::thread::spawn(|| (caseops_release::warm_up(), caseops_context::screen::warm_up()));
        let (catalogue, mut keys) = (Catalogue::of(&plan)?, plan.keys()?);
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
        let mut wiring = roles::Wiring::new(&plan, catalogue, &mut keys, &addresses)?;
        let serve = |listener, routes, stop| serve(listener, plan.tls.clone(), routes, stop);
        let mut servers = Vec::new();
        let mut tool_server = None;
        if let Some(store) = &store {
            if let Some(listener) = tools {
                caseops_actions::erase_again(store, &plan.data_dir)
                    .await
                    .context("cannot apply the tombstones")?;
                tool_server = Some(serve(listener, wiring.tools(store)?, CancellationToken::new()));
            }
            if let Some(listener) = api {
                if plan.mode == Mode::Demo {
                    seed::load(store).await?;
                }
                let (supervisor, stop) =
                    (Arc::new(wiring.supervisor(store)?), CancellationToken::new());
                let (broker, local) =
                    (plan.jetstream().await?, local_key.clone().zip(plan.local.clone()));
                let routes = wiring.api(supervisor.clone(), broker.clone(), local, stop.clone())?;
                servers.push(serve(listener, routes, stop.clone()));
                if plan.works {
                    let relay =
                        Relay { store: store.clone(), broker, workers: plan.settings.workers() };
                    servers.push(work(relay, supervisor, stop));
                }
            }
        }
        for (listener, agent) in agents {
            servers.push(serve(listener, wiring.agent(agent)?, CancellationToken::new()));
        }
        servers.extend(tool_server);
        // Only a server applies retention: a command may not have been given the server's setting.
        let retention = plan.settings.retention();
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
        let drained = tokio::time::Instant::now() + DRAIN;
        for (stop, server) in self.servers {
            stop.cancel();
            if tokio::time::timeout_at(drained, server).await.is_err() {
                tracing::warn!("requests were still running at shutdown");
            }
        }
        if let Some(store) = self.store {
            store.close().await;
        }
    }
}

fn work(relay: Relay, supervisor: Arc<Supervisor>, stop: CancellationToken) -> Running {
    let work = move |ticket| {
        let supervisor = supervisor.clone();
        async move { supervisor.work_on(ticket).await }
    };
    (stop.clone(), tokio::spawn(relay.run(work, stop).map(Ok)))
}

fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
    stop: CancellationToken,
) -> Running {
    let stopped = stop.clone().cancelled_owned();
    // Served as it is, a router would copy its table for each connection.
    let routes = routes.into_make_service();
    // Without `nodelay` a small reply can wait 40 ms for an acknowledgement; if it fails, that is all.
    let server = match tls {
        Some(tls) => {
            let listener =
                TlsListener::new(tls, listener).tap_io(|io| drop(io.get_ref().0.set_nodelay(true)));
            tokio::spawn(
                axum::serve(listener, routes).with_graceful_shutdown(stopped).into_future(),
            )
        }
        None => {
            let listener = listener.tap_io(|io| drop(io.set_nodelay(true)));
            tokio::spawn(
                axum::serve(listener, routes).with_graceful_shutdown(stopped).into_future(),
            )
        }
    };
    (stop, server)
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
