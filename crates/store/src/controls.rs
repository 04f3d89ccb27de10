//! Kill switches, revocations and policy versions.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use caseops_authority::{Tenant, User};
use caseops_guard::{Controls, Policy, Switch, Target};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    Error, Result, Store,
    sql::{self, damaged, json, sql},
};

/// How long a change made by another process can go unseen.
const MAX_AGE: Duration = Duration::from_millis(250);

pub(crate) struct Cached {
    halted: bool,
    /// When it was read, or `None` once this process has changed it.
    state: Mutex<(Option<Instant>, Option<Arc<Controls>>)>,
}

impl Cached {
    pub fn new(halted: bool) -> Self {
        Self { halted, state: Mutex::default() }
    }

    pub async fn expire(&self) {
        self.state.lock().await.0 = None;
    }
}

/// A policy that was published.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PolicyVersion {
    pub number: u32,
    /// The name that decisions carry.
    pub version: String,
    pub published_by: User,
    pub published_at: DateTime<Utc>,
    /// The number of the version that it brings back, where 0 is the built-in policy.
    pub restores: Option<u32>,
}

fn policy_name(number: u32) -> String {
    if number == 0 {
        Policy::DEFAULT_VERSION.into()
    } else {
        format!("caseops.tool-policy.{number}")
    }
}

impl Store {
    /// What is in force. Past its age the last reading is never used, so an outage denies.
    pub async fn current_controls(&self) -> Result<Arc<Controls>> {
        let asked = Instant::now();
        let mut state = self.0.controls.state.lock().await;
        if let (Some(read), Some(controls)) = &*state
            && asked.saturating_duration_since(*read) < MAX_AGE
        {
            return Ok(controls.clone());
        }
        // Callers queue here. In an outage, each must not go on to wait out its own time-out.
        if asked.elapsed() > Duration::from_secs(2) {
            return Err(sqlx::Error::PoolTimedOut.into());
        }
        let (read, now) = (Instant::now(), Utc::now());
        let live = sql!("SELECT body FROM switches WHERE expires_at = 0 OR expires_at > $1", now);
        let mut switches: Vec<Switch> = live.bodies(self.everyone()).await?;
        switches.extend(self.0.controls.halted.then(|| Switch {
            tenant: None,
            target: Target::Global,
            name: String::new(),
            reason: "CASEOPS_TOOL_GUARD_ENABLED is false".into(),
            owner: User::fixed("environment"),
            by_operator: true,
            since: now,
            expires_at: None,
        }));
        let number = self.policy_number().await?;
        let policy = match state.1.as_ref().map(|old| &old.policy) {
            Some(policy) if policy.version() == policy_name(number) => policy.clone(),
            _ => {
                let source = self.policy_source(number).await?.unwrap_or_default();
                Arc::new(Policy::load(policy_name(number), &source).map_err(damaged)?)
            }
        };
        let controls = Arc::new(Controls { switches: switches.into_iter().collect(), policy });
        *state = (Some(read), Some(controls.clone()));
        Ok(controls)
    }

    /// What is in force this instant, whichever process changed it.
    pub async fn fresh_controls(&self) -> Result<Arc<Controls>> {
        self.0.controls.expire().await;
        self.current_controls().await
    }

    pub async fn switch_on(&self, switch: &Switch) -> Result<()> {
        write_switch(switch, self.everyone()).await?;
        self.0.controls.expire().await;
        Ok(())
    }

    /// Whether the switch was on.
    pub async fn switch_off(
        &self,
        of: Option<&Tenant>,
        target: Target,
        name: &str,
    ) -> Result<bool> {
        let off = sql!(
            "DELETE FROM switches WHERE tenant_id = $1 AND target = $2 AND name = $3",
            of.map_or("", Tenant::as_str),
            target.to_string(),
            name
        );
        let was_on = off.run(self.everyone()).await? > 0;
        self.0.controls.expire().await;
        Ok(was_on)
    }

    pub async fn policy_number(&self) -> Result<u32> {
        let last =
            sql!("SELECT COALESCE(MAX(number), 0) FROM policies").number(self.everyone()).await?;
        last.try_into().map_err(damaged)
    }

    pub async fn policy_source(&self, number: u32) -> Result<Option<String>> {
        if number == 0 {
            return Ok(Some(Policy::DEFAULT.into()));
        }
        let row =
            sql!("SELECT source FROM policies WHERE number = $1", number).first(self.everyone());
        row.await?.map(|row| row.text(0)).transpose()
    }

    pub async fn policies(&self) -> Result<Vec<PolicyVersion>> {
        sql!("SELECT body FROM policies ORDER BY number").bodies(self.everyone()).await
    }

    /// Puts a policy in force under the next number. The caller has checked it.
    pub async fn publish_policy(
        &self,
        source: &str,
        by: &User,
        restores: Option<u32>,
    ) -> Result<PolicyVersion> {
        let number = self.policy_number().await? + 1;
        let (version, published_by, published_at) = (policy_name(number), by.clone(), Utc::now());
        let published = PolicyVersion { number, version, published_by, published_at, restores };
        let insert = sql!(
            "INSERT INTO policies VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            number,
            source,
            json(&published)?
        );
        if insert.run(self.everyone()).await? == 0 {
            return Err(Error::Conflict("another policy was published at the same moment".into()));
        }
        self.0.controls.expire().await;
        Ok(published)
    }
}

pub(crate) async fn write_switch(switch: &Switch, on: impl sql::Target) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO switches VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant_id, target, name)
         DO UPDATE SET body = excluded.body, expires_at = excluded.expires_at",
        switch.tenant.as_ref().map_or("", Tenant::as_str),
        switch.target.to_string(),
        &switch.name,
        json(switch)?,
        switch.expires_at.unwrap_or_default()
    );
    upsert.run(on).await.map(drop)
}
