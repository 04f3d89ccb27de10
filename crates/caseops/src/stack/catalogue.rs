//! Every tool's manifest and every workload's ceiling. Each role works these out for itself.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use caseops_authority::{Ceiling, Class, Registry, Risk, Workload};
use caseops_guard::Lock;
use caseops_upstream::{Pins, Publisher};

use super::Plan;
use crate::config::Service;

pub(crate) struct Catalogue {
    pub lock: Lock,
    pub registry: Registry,
    pub pins: BTreeMap<Publisher, Pins>,
}

impl Catalogue {
    pub fn of(plan: &Plan) -> Result<Self> {
        let (settings, mut lock, mut pins) = (&plan.settings, Lock::default(), BTreeMap::new());
        let added = plan.app.tools.iter().map(|tool| tool.manifests);
        for manifests in [caseops_cases::LOCK, caseops_actions::LOCK].into_iter().chain(added) {
            lock = lock.merge(Lock::parse(manifests)?)?;
        }
        if let Some(provider) = &settings.model {
            lock = lock.merge(caseops_model::lock(provider)?)?;
        }
        for publisher in settings.upstreams.keys() {
            let own = Pins::read(&settings.manifests, publisher)?;
            lock = lock.merge(own.lock.clone())?;
            pins.insert(publisher.clone(), own);
        }
        for profile in plan.profiles() {
            for tool in &profile.tools {
                let unknown =
                    || format!("{} is given the tool {tool}, which has no manifest", profile.id);
                lock.0.get_mut(tool).with_context(unknown)?.callers.insert(profile.id.clone());
            }
        }
        let registry = registry(plan, &lock)?;
        lock.check_registry(&registry)?;
        for Service { name, .. } in settings.peer_url.iter().chain(&settings.public_url) {
            let known = ["api", "tools"].contains(&name.as_str())
                || plan.profiles().any(|it| it.id == *name);
            ensure!(known, "a URL is given for {name}, which is not api, tools or an investigator");
        }
        Ok(Self { lock, registry, pins })
    }
}

/// The Supervisor's ceiling is what its investigators need, and never a write.
fn registry(plan: &Plan, lock: &Lock) -> Result<Registry> {
    let scopes = plan.profiles().flat_map(|profile| profile.scopes.clone()).collect();
    let supervisor = Ceiling { scopes, risk: Risk::R0, clearance: Class::Restricted };
    let scopes = lock.0.values().map(|manifest| manifest.scope.clone()).collect();
    let person = Ceiling { scopes, risk: Risk::R3, clearance: Class::Restricted };
    let mut ceilings = BTreeMap::from([
        (Workload::SUPERVISOR, supervisor),
        (Workload::CLIENT, person.clone()),
        (Workload::PERSON, person),
    ]);
    for profile in plan.profiles() {
        let is_new = ceilings.insert(profile.id.clone(), profile.ceiling()).is_none();
        ensure!(is_new, "there is already a workload named {}", profile.id);
    }
    Ok(Registry(ceilings))
}
