//! Policy versions, and the tools against their manifests.

use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::{Class, Digest, Risk, Scope, ToolName};
use caseops_guard::{Definition, Policy};
use caseops_store::{AuditFilter, PolicyVersion};
use caseops_supervisor::Text;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::framework::{Body, Cx, Page, Plain, Problem, Reply, Result};

/// The last is in force. With none, the built-in policy is.
pub(super) async fn policies(cx: Cx, (): ()) -> Result<Reply<Plain<Page<PolicyVersion>>>> {
    Ok(Reply::ok(Plain(Page::whole(cx.store().policies().await?))))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyFile {
    /// The TOML file, with its `cedar` and its `tests`.
    source: Text<1, { Policy::MAX_BYTES }>,
}

pub(super) async fn publish(
    cx: Cx,
    Body(file): Body<PolicyFile>,
) -> Result<Reply<Plain<PolicyVersion>>> {
    put_in_force(&cx, &file.source, None).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    /// The version to bring back, where 0 is the built-in one. By default, the one before.
    number: Option<u32>,
}

/// A rollback is a new version, so that every decision's version names one period.
pub(super) async fn roll_back(
    cx: Cx,
    Body(rollback): Body<Rollback>,
) -> Result<Reply<Plain<PolicyVersion>>> {
    let all = cx.store().policies().await?;
    // Going back past a rollback must not land on the version that it withdrew.
    let origin = |number| {
        all.iter().find(|one| one.number == number).and_then(|one| one.restores).unwrap_or(number)
    };
    let current = all.last().map_or(0, |last| origin(last.number));
    let missing = || Problem::conflict("POLICY_NOT_FOUND", "there is no such earlier policy");
    let number = origin(rollback.number.or(current.checked_sub(1)).ok_or_else(missing)?);
    put_in_force(&cx, &cx.store().policy_source(number).await?.ok_or_else(missing)?, Some(number))
        .await
}

async fn put_in_force(
    cx: &Cx,
    source: &str,
    restores: Option<u32>,
) -> Result<Reply<Plain<PolicyVersion>>> {
    Policy::load(String::new(), source).map_err(|why| Problem::invalid("source", why))?;
    let published = cx.store().publish_policy(source, &cx.who.user, restores).await?;
    let subject = published.version.clone();
    Ok(Reply::created(Plain(published)).about(subject))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ToolLine {
    name: ToolName,
    version: String,
    scope: Option<Scope>,
    risk: Option<Risk>,
    class: Option<Class>,
    /// The hash of its definition: as it is now, or for a third party's tool as it was reviewed.
    digest: Option<Digest>,
    /// Whether that is the hash in its manifest. If not, every call is denied.
    pinned: bool,
    /// When a call of this tenant last found it changed, among the latest 1,000 security events.
    drifted_at: Option<DateTime<Utc>>,
}

pub(super) async fn tools(cx: Cx, (): ()) -> Result<Reply<Plain<Page<ToolLine>>>> {
    let recent = AuditFilter {
        security_only: true,
        newest_first: true,
        limit: 1000,
        ..AuditFilter::default()
    };
    let events = cx.store().audit_records(Some(cx.tenant()), recent).await?;
    let drifts = events
        .iter()
        .filter(|it| it.security_event == <&str>::from(SecurityEvent::DefinitionDrift));
    let drifts: Vec<Entry> = drifts.filter_map(|it| serde_json::from_str(&it.entry).ok()).collect();
    let line = |tool: &Definition| {
        let drift = drifts.iter().find(|it| it.tool_name.as_deref() == Some(tool.name.as_str()));
        let (manifest, digest) = (cx.api.manifest(&tool.name), tool.digest().ok());
        ToolLine {
            name: tool.name.clone(),
            version: tool.version.clone(),
            scope: manifest.map(|manifest| manifest.scope.clone()),
            risk: manifest.map(|manifest| manifest.risk),
            class: manifest.map(|manifest| manifest.class),
            pinned: manifest.is_some_and(|manifest| Some(manifest.digest) == digest),
            digest,
            drifted_at: drift.map(|entry| entry.at),
        }
    };
    Ok(Reply::ok(Plain(Page::whole(cx.api.definitions.iter().map(line).collect()))))
}
