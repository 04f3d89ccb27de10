//! Builds each role's routes from the keys and the settings that it is given.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use caseops_actions::{MAIL_CHANNEL, Office};
use caseops_agent_kit::{
    Agent, ToolClient,
    a2a::{self, AgentClient, AgentService},
};
use caseops_api::{Api, Limits};
use caseops_authority::{
    Ceiling, Class, Live, Registry, Risk, SigningKey, Tenant, Verifier, Workload,
};
use caseops_guard::{Lock, ToolGuard};
use caseops_intake::document::Sandbox;
use caseops_store::Store;
use caseops_supervisor::{Issuer, Member, Supervisor};
use caseops_telemetry::{Hosts, http};
use caseops_tool_kit::{Broker, ToolServer, Toolbox};
use chrono::TimeDelta;

use super::{Addresses, Plan};
use crate::{cli::Service, keys::Keys};

pub(super) struct Wiring<'a> {
    plan: &'a Plan,
    keys: &'a mut Keys,
    addresses: &'a Addresses,
    lock: Lock,
    registry: Registry,
    hosts: Hosts,
    http: reqwest::Client,
}

impl<'a> Wiring<'a> {
    pub fn new(plan: &'a Plan, keys: &'a mut Keys, addresses: &'a Addresses) -> Result<Self> {
        let lock = Lock::parse(caseops_cases::LOCK)?.merge(Lock::parse(caseops_actions::LOCK)?)?;
        let registry = registry(&plan.roster, &lock);
        lock.check_registry(&registry)?;
        let settings = &plan.settings;
        for Service { name, .. } in settings.peer_url.iter().chain(&settings.public_url) {
            let known =
                ["api", "tools"].contains(&name.as_str()) || addresses.agents.contains_key(name);
            anyhow::ensure!(
                known,
                "a URL is given for {name}, which is not api, tools or an investigator"
            );
        }
        let urls =
            || settings.peer_url.iter().chain(&settings.public_url).map(|service| &service.url);
        let named = urls().filter_map(|url| url.host_str().map(String::from));
        let hosts = Hosts::new(named.chain(settings.allow_host.clone()));
        let http = http::client(urls().any(|url| url.scheme() == "https"))?;
        Ok(Self { plan, keys, addresses, lock, registry, hosts, http })
    }

    pub fn api(&mut self, store: &Store, local: Option<(String, Tenant)>) -> Result<Router> {
        let member = |Agent { profile, .. }: &Agent| Member {
            client: AgentClient::new(
                self.http.clone(),
                profile.id.clone(),
                &self.peer_url(profile.id.as_str()),
                self.keys.ring.clone(),
            ),
            profile: profile.clone(),
        };
        let roster = self.plan.roster.iter().map(member).collect();
        let (key, issuer) = (
            self.keys.signing(Workload::SUPERVISOR)?,
            Issuer(self.keys.signing(Workload::AUTHORITY)?),
        );
        let settings = &self.plan.settings;
        let api = Api {
            supervisor: Supervisor {
                store: store.clone(),
                issuer,
                tools: self.tool_client(&key)?,
                key,
                roster,
            },
            hosts: self.hosts.clone(),
            http: self.http.clone(),
            tools_url: self.peer_url("tools"),
            tools_public_url: self.public_url("tools"),
            lock: self.lock.clone(),
            // This role only describes the tools, so it is given no mail server.
            definitions: self.toolbox(store, Broker::default()).definitions().into(),
            sandbox: Sandbox::new(self.plan.program.clone(), vec!["parse-document".into()]),
            limits: Limits::new(settings.rate_limit, settings.concurrency_limit),
            local,
        };
        Ok(api.router())
    }

    pub fn tools(&self, store: &Store) -> Result<Router> {
        let smtp = self.plan.settings.smtp()?;
        let tools = self.toolbox(
            store,
            smtp.into_iter().fold(Broker::default(), |all, url| all.with(MAIL_CHANNEL, url)),
        );
        let environment = self.plan.settings.environment.clone();
        let server = ToolServer {
            verifier: self.verifier(Workload::TOOLS),
            guard: ToolGuard::new(
                tools.definitions().to_vec(),
                &self.lock,
                environment,
                self.keys.ring.clone(),
            )?,
            tools,
            ledger: store.clone(),
        };
        Ok(caseops_tool_kit::router(
            server,
            self.hosts.clone(),
            &self.public_url("tools"),
            &self.public_url("api"),
        ))
    }

    pub fn agent(&mut self, agent: Agent) -> Result<Router> {
        let id = agent.profile.id.clone();
        let (key, url) = (self.keys.signing(id.clone())?, self.public_url(id.as_str()));
        let service =
            AgentService::new(agent, key.clone(), self.verifier(id), self.tool_client(&key)?, url);
        Ok(a2a::router(service, self.hosts.clone()))
    }

    fn toolbox(&self, store: &Store, broker: Broker) -> Toolbox {
        let settings = &self.plan.settings;
        let office = Office {
            store: store.clone(),
            broker,
            data_dir: self.plan.data_dir.clone(),
            sender: settings.mail_from.clone(),
            approval_life: settings.approval_ttl,
            note_life: TimeDelta::days(settings.retention_days.into()),
        };
        caseops_actions::add_to(
            caseops_cases::add_to(Toolbox::default(), store.clone()),
            Arc::new(office),
        )
    }

    fn verifier(&self, receiver: Workload) -> Verifier {
        Verifier::new(receiver, self.keys.ring.clone(), self.registry.clone())
    }

    fn tool_client(&self, key: &Live<SigningKey>) -> Result<ToolClient> {
        Ok(ToolClient::new(
            self.http.clone(),
            format!("{}/mcp", self.peer_url("tools")).parse()?,
            key.clone(),
        ))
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

/// Each workload's ceiling. The Supervisor's is what its investigators need, and never a write.
fn registry(roster: &[Agent], lock: &Lock) -> Registry {
    let profiles = || roster.iter().map(|agent| &agent.profile);
    let scopes = profiles().flat_map(|profile| profile.scopes.clone()).collect();
    let supervisor = Ceiling { scopes, risk: Risk::R0, clearance: Class::Restricted };
    let scopes = lock.0.values().map(|manifest| manifest.scope.clone()).collect();
    let person = Ceiling { scopes, risk: Risk::R3, clearance: Class::Restricted };
    let fixed = [
        (Workload::SUPERVISOR, supervisor),
        (Workload::CLIENT, person.clone()),
        (Workload::PERSON, person),
    ];
    Registry(
        profiles().map(|profile| (profile.id.clone(), profile.ceiling())).chain(fixed).collect(),
    )
}
