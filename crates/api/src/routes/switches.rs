//! Kill switches. An admin's apply to their own tenant; an operator's to the whole deployment.

use caseops_authority::{Class, Risk, Tenant, Workload};
use caseops_guard::{Switch, Target};
use caseops_store::Role;
use caseops_supervisor::{Number, Text};
use chrono::{TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::framework::{Body, Cx, Page, Plain, Problem, Reply, Result};

pub(super) async fn list(cx: Cx, (): ()) -> Result<Reply<Plain<Page<Switch>>>> {
    let controls = cx.store().current_controls().await?;
    let shown =
        |switch: &&Switch| cx.has(Role::Operator) || switch.applies(cx.tenant(), Utc::now());
    let mut switches: Vec<_> = controls.switches.all().filter(shown).cloned().collect();
    switches.sort_by_key(|switch| switch.since);
    Ok(Reply::ok(Plain(Page::whole(switches))))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SwitchRequest {
    on: bool,
    target: Target,
    /// Which tool, agent and so on. The global switch has none.
    name: Option<Text<1, 200>>,
    reason: Text<1, 500>,
    /// Turns it off by itself after this long.
    expires_in_seconds: Option<Number<1, 31_536_000>>,
    /// Keeps an operator's switch to their own tenant.
    #[serde(default)]
    this_tenant: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Switched {
    on: bool,
    #[serde(flatten)]
    switch: Switch,
}

pub(super) async fn set(
    cx: Cx,
    Body(request): Body<SwitchRequest>,
) -> Result<Reply<Plain<Switched>>> {
    let SwitchRequest { on, target, name, reason, expires_in_seconds, this_tenant } = request;
    let (name, now) = (spelling(&cx, target, name.as_deref().unwrap_or_default())?, Utc::now());
    let switch = Switch {
        tenant: reach(&cx, target, &name, this_tenant)?,
        target,
        name,
        reason: cx.minimised(&reason),
        owner: cx.who.user.clone(),
        by_operator: cx.has(Role::Operator),
        since: now,
        expires_at: expires_in_seconds.map(|seconds| now + TimeDelta::seconds(seconds.0.into())),
    };
    check_standing(&cx, &switch).await?;
    if on {
        check_exists(&cx, target, &switch.name).await?;
        cx.store().switch_on(&switch).await?;
    } else if !turn_off(&cx, &switch).await? {
        return Err(Problem::not_found(
            "SWITCH_NOT_FOUND",
            "switch among those that you may turn off",
        ));
    }
    let subject = format!("{} {target} {}", if on { "on" } else { "off" }, switch.name);
    Ok(Reply::ok(Plain(Switched { on, switch })).about(subject))
}

/// Setting a switch again replaces its expiry, so on and off need the same standing.
async fn check_standing(cx: &Cx, switch: &Switch) -> Result<()> {
    let (store, Switch { target, name, .. }) = (cx.store(), switch);
    let key = match target {
        Target::ApiKey => store.key(cx.tenant(), name).await?,
        _ => None,
    };
    if key.as_ref().is_some_and(|key| key.revoked_at.is_some()) {
        return Err(Problem::conflict("KEY_REVOKED", "a revoked key stays revoked"));
    }
    if cx.has(Role::Operator) {
        return Ok(());
    }
    let stopped = match target {
        Target::User => store.roles_of(cx.tenant(), name).await?,
        _ => key.map(|key| key.roles).unwrap_or_default(),
    };
    if stopped.contains(&Role::Operator) {
        return Err(Problem::forbidden("only an operator stops an operator"));
    }
    let same =
        |old: &Switch| (&old.tenant, old.target, &old.name) == (&switch.tenant, *target, name);
    if store.fresh_controls().await?.switches.all().any(|old| old.by_operator && same(old)) {
        return Err(Problem::forbidden("only an operator changes a switch that an operator set"));
    }
    Ok(())
}

/// An operator's "off" also lifts the same switch where it was set for their own tenant only.
async fn turn_off(cx: &Cx, Switch { tenant, target, name, .. }: &Switch) -> Result<bool> {
    let wide = tenant.is_none() && cx.store().switch_off(None, *target, name).await?;
    let own = tenant.clone().or_else(|| name.parse().ok().filter(|_| *target == Target::Tenant));
    Ok(cx.store().switch_off(own.as_ref().or(Some(cx.tenant())), *target, name).await? || wide)
}

/// The tenant that a switch is kept to, if any.
fn reach(cx: &Cx, target: Target, name: &str, this_tenant: bool) -> Result<Option<Tenant>> {
    let above_a_tenant =
        matches!(target, Target::Global | Target::Environment | Target::SigningKey)
            || (target == Target::Tenant && name != cx.tenant().as_str());
    match (cx.has(Role::Operator), above_a_tenant) {
        (false, true) => {
            Err(Problem::forbidden("a switch above one tenant needs the role operator"))
        }
        (true, true) => Ok(None),
        // A user's name means nothing outside their tenant.
        (true, false) if !this_tenant && target != Target::User => Ok(None),
        (_, false) => Ok(Some(cx.tenant().clone())),
    }
}

/// A misspelt name would stop nothing while it seemed to, so one that can be checked is.
fn spelling(cx: &Cx, target: Target, name: &str) -> Result<String> {
    let manifests = || cx.api.lock.0.values();
    let exact = |known: bool| known.then(|| name.to_owned());
    let spelt = match target {
        Target::Global => exact(name.is_empty()),
        Target::Tool => exact(manifests().any(|manifest| manifest.id.as_str() == name)),
        Target::Publisher => exact(manifests().any(|manifest| manifest.publisher == name)),
        Target::Channel => {
            exact(manifests().flat_map(|m| &m.destination).any(|to| to.channel == name))
        }
        Target::Agent => {
            exact(manifests().flat_map(|m| &m.callers).map(Workload::as_str).any(|id| id == name))
        }
        Target::Risk => name.to_uppercase().parse::<Risk>().ok().map(|risk| risk.to_string()),
        Target::Class => name.to_lowercase().parse::<Class>().ok().map(|class| class.to_string()),
        Target::Run => name.parse::<Uuid>().ok().map(String::from),
        Target::ApiKey => exact(name.starts_with("api-key:")),
        Target::Environment | Target::Tenant | Target::User | Target::SigningKey => {
            exact(!name.is_empty())
        }
    };
    spelt.ok_or_else(|| unknown(target, name))
}

/// The same for the names that only the deployment knows.
async fn check_exists(cx: &Cx, target: Target, name: &str) -> Result<()> {
    let (store, tenant) = (cx.store(), cx.tenant());
    let exists = match target {
        Target::Environment => name == cx.api.environment,
        Target::Tenant => name == tenant.as_str() || store.has_tenant(name).await?,
        // Someone whom the identity provider knows may not have been here yet.
        Target::User
            if cx.api.identity.is_some() || name == caseops_supervisor::Principal::LOCAL =>
        {
            true
        }
        Target::User => !store.roles_of(tenant, name).await?.is_empty(),
        Target::SigningKey => store.pins(name),
        Target::ApiKey => cx.has(Role::Operator) || store.key(tenant, name).await?.is_some(),
        _ => true,
    };
    exists.then_some(()).ok_or_else(|| unknown(target, name))
}

fn unknown(target: Target, name: &str) -> Problem {
    Problem::invalid("name", format!("there is no {target} {name:?}"))
}
