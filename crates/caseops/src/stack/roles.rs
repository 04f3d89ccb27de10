//! Builds each role's routes from the keys and the settings that it is given.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use caseops_actions::Office;
use caseops_agent_kit::{
    Agent, Profile, ToolClient,
    a2a::{self, AgentClient, AgentService},
};
use caseops_api::{Api, IdentityProvider, Limits};
use caseops_authority::{Live, SigningKey, Tenant, Verifier, Workload};
use caseops_console::Console;
use caseops_guard::ToolGuard;
use caseops_intake::document::Sandbox;
use caseops_model::Gateway;
use caseops_relay::JetStream;
use caseops_store::Store;
use caseops_supervisor::{Issuer, Member, Supervisor};
use caseops_telemetry::{Hosts, http};
use caseops_tool_kit::{Broker, ToolServer, Toolbox};
use caseops_upstream::Upstream;
use tokio_util::sync::CancellationToken;

use super::{Addresses, Catalogue, Plan};
use crate::{config::Service, keys::Keys};

pub(super) struct Wiring<'a> {
    plan: &'a Plan,
    catalogue: Catalogue,
    keys: &'a mut Keys,
    addresses: &'a Addresses,
    hosts: Hosts,
    /// For the hops between roles.
    http: reqwest::Client,
    /// The tool server's.
    verifier: Verifier,
}

impl<'a> Wiring<'a> {
    pub fn new(
        plan: &'a Plan,
        catalogue: Catalogue,
        keys: &'a mut Keys,
        addresses: &'a Addresses,
    ) -> Result<Self> {
        let settings = &plan.settings;
        let services = settings.peer_url.iter().chain(&settings.public_url);
        let named = services.filter_map(|service| service.url.host_str().map(String::from));
        let hosts = Hosts::new(named.chain(settings.allow_host.clone()));
        let tls =
            plan.tls.is_some() || settings.peer_url.iter().any(|it| it.url.scheme() == "https");
        let http = http::builder(settings.trust_within(tls)?).build()?;
        let verifier =
            Verifier::new(Workload::TOOLS, keys.ring.clone(), catalogue.registry.clone());
        Ok(Self { plan, catalogue, keys, addresses, hosts, http, verifier })
    }

    pub fn supervisor(&mut self, store: &Store) -> Result<Supervisor> {
        let member = |profile: &Profile| {
            let (id, ring) = (profile.id.clone(), self.keys.ring.clone());
            let client =
                AgentClient::new(self.http.clone(), id, &self.peer_url(profile.id.as_str()), ring);
            Member { client, profile: profile.clone() }
        };
        let roster = self.plan.profiles().map(member).collect();
        let key = self.keys.signing(Workload::SUPERVISOR)?;
        let (issuer, tools) =
            (Issuer(self.keys.signing(Workload::AUTHORITY)?), self.tool_client(&key)?);
        Ok(Supervisor { store: store.clone(), issuer, tools, key, roster })
    }

    pub fn api(
        &self,
        supervisor: Arc<Supervisor>,
        broker: Option<JetStream>,
        local: Option<(String, Tenant)>,
        stopping: CancellationToken,
    ) -> Result<Router> {
        let (settings, store) = (&self.plan.settings, &supervisor.store.clone());
        let outside = http::builder(settings.trust_outside()?).build()?;
        let identity = settings
            .oidc
            .clone()
            .map(|oidc| Arc::new(IdentityProvider::new(oidc, outside.clone())));
        let api = Api {
            supervisor,
            broker,
            stopping,
            hosts: self.hosts.clone(),
            http: self.http.clone(),
            tools_url: self.peer_url("tools"),
            tools_public_url: self.public_url("tools"),
            public_url: self.public_url("api"),
            environment: settings.environment.clone(),
            identity: identity.clone(),
            lock: self.catalogue.lock.clone(),
            // This role only describes the tools, so it is given no way out and no secret.
            definitions: self.toolbox(store, Broker::default())?.definitions().into(),
            sandbox: Sandbox::new(self.plan.program.clone(), vec!["parse-document".into()]),
            limits: Limits::new(
                settings.rate_limit,
                settings.concurrency_limit,
                settings.capacity.get().into(),
            ),
            local,
        };
        let (routes, api) = api.router();
        let (hosts, public_url) = (self.hosts.clone(), self.public_url("api"));
        let client_secret = self.plan.client_secret()?;
        Ok(routes.merge(
            Console { api, hosts, public_url, identity, client_secret, http: outside }.router(),
        ))
    }

    pub fn tools(&self, store: &Store) -> Result<Router> {
        let tools = self.toolbox(store, self.plan.broker()?)?;
        let (environment, ring) = (self.plan.settings.environment.clone(), self.keys.ring.clone());
        let guard =
            ToolGuard::new(tools.definitions().to_vec(), &self.catalogue.lock, environment, ring)?;
        let verifier = self.verifier.clone();
        let server = ToolServer { verifier, guard, tools, ledger: store.clone() };
        let (own_url, issuer) = (self.public_url("tools"), self.public_url("api"));
        Ok(caseops_tool_kit::router(server, self.hosts.clone(), &own_url, &issuer))
    }

    pub fn agent(&mut self, agent: Agent) -> Result<Router> {
        let id = agent.profile.id.clone();
        let (key, url) = (self.keys.signing(id.clone())?, self.public_url(id.as_str()));
        let service = AgentService::new(
            agent,
            key.clone(),
            self.verifier.for_receiver(id),
            self.tool_client(&key)?,
            url,
        );
        Ok(a2a::router(service, self.hosts.clone()))
    }

    fn toolbox(&self, store: &Store, broker: Broker) -> Result<Toolbox> {
        let (settings, around) = (&self.plan.settings, self.plan.surroundings(Arc::new(broker))?);
        let office = Arc::new(Office {
            store: store.clone(),
            broker: around.broker.clone(),
            data_dir: self.plan.data_dir.clone(),
            sender: settings.sender()?,
            contacts: settings.own_contact.clone(),
            approval_life: settings.approval_life()?,
            note_life: settings.retention(),
        });
        let mut tools = caseops_cases::add_to(Toolbox::default(), store.clone());
        tools = caseops_actions::add_to(tools, &office);
        tools = self.plan.app.tools.iter().fold(tools, |tools, it| (it.add)(tools, store.clone()));
        if let Some(provider) = settings.model.clone() {
            let (broker, http) = (around.broker.clone(), around.http.clone());
            tools = tools.with(Gateway { provider, store: store.clone(), broker, http });
        }
        for ((publisher, server), pins) in
            settings.upstreams.iter().zip(self.catalogue.pins.values())
        {
            let upstream = Upstream::new(publisher.clone(), server.clone(), around.clone());
            tools = caseops_upstream::add_to(tools, upstream, pins, &office)?;
        }
        Ok(tools)
    }

    fn tool_client(&self, key: &Live<SigningKey>) -> Result<ToolClient> {
        let url = format!("{}/mcp", self.peer_url("tools")).parse()?;
        Ok(ToolClient::new(self.http.clone(), url, key.clone()))
    }

    /// How the other roles reach a service.
    fn peer_url(&self, name: &str) -> String {
        Service::find(&self.plan.settings.peer_url, name).unwrap_or_else(|| {
            let Addresses { api, tools, agents } = self.addresses;
            let agent = agents.iter().find(|(id, _)| id.as_str() == name).map(|(_, url)| url);
            agent.unwrap_or(if name == "api" { api } else { tools }).clone()
        })
    }

    /// How outside clients do, which behind a proxy is another address.
    fn public_url(&self, name: &str) -> String {
        Service::find(&self.plan.settings.public_url, name).unwrap_or_else(|| self.peer_url(name))
    }
}
