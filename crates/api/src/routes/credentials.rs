//! API keys, sessions, and tokens for ordinary MCP clients.

use std::collections::BTreeSet;

use caseops_authority::{Class, Grant, Risk, Tenant, ToolName, User, Workload};
use caseops_claims::CaseId;
use caseops_release::{Output, Review};
use caseops_store::{ApiKey, Role};
use caseops_supervisor::Number;
use caseops_supervisor::Principal;
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::framework::{Body, Cx, Page, Paging, Params, Plain, Problem, Reply, Result};

/// A reply that hands over a new secret. It is never stored.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Secret<T>(T);

impl<T: Serialize> Output for Secret<T> {
    const ISSUES_CREDENTIAL: bool = true;

    fn review(&mut self, review: &mut Review<'_>) {
        review.require(Class::Internal);
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    tenant: Tenant,
    user: User,
    actor_id: String,
    roles: BTreeSet<Role>,
    now: DateTime<Utc>,
}

pub(super) async fn me(cx: Cx, (): ()) -> Result<Reply<Plain<Me>>> {
    let (who, roles) = (cx.who.clone(), cx.roles.clone());
    Ok(Reply::ok(Plain(Me {
        tenant: who.tenant,
        user: who.user,
        actor_id: who.credential,
        roles,
        now: Utc::now(),
    })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenRequest {
    case_id: CaseId,
    tools: BTreeSet<ToolName>,
    /// 600 unless given.
    ttl_seconds: Option<Number<1, 3600>>,
    /// 100 unless given.
    max_calls: Option<Number<1, 1_000_000>>,
    /// `confidential` unless given. Risk signals need `restricted`.
    clearance: Option<Class>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Token {
    token: String,
    expires_at: DateTime<Utc>,
    mcp_url: String,
    /// Names the token's calls in the audit, and revokes it as a run.
    run_id: Uuid,
    /// The tools asked for whose data is above the token's clearance. They will be denied.
    above_clearance: Vec<ToolName>,
}

pub(super) async fn issue_token(
    cx: Cx,
    Body(request): Body<TokenRequest>,
) -> Result<Reply<Secret<Token>>> {
    let TokenRequest { case_id: case, tools, ttl_seconds, max_calls, clearance } = request;
    cx.dossier(&case).await?;
    let offered = |name| {
        let manifest =
            cx.api.manifest(name).filter(|manifest| manifest.callers.contains(&Workload::CLIENT));
        manifest.ok_or_else(|| {
            Problem::invalid("tools", format!("there is no tool {name} for MCP clients"))
        })
    };
    let manifests = tools.iter().map(offered).collect::<Result<Vec<_>>>()?;
    let risk: Option<Risk> = manifests.iter().map(|manifest| manifest.risk).max();
    let life = TimeDelta::seconds(ttl_seconds.map_or(600, |ttl| ttl.0).into());
    let (run_id, expires_at) = (Uuid::now_v7(), expiry(&cx, life));
    let clearance = clearance.unwrap_or(Class::Confidential);
    let above = manifests.iter().filter(|manifest| manifest.class > clearance);
    let above_clearance = above.map(|manifest| manifest.id.clone()).collect();
    let grant = Grant {
        risk: risk.ok_or_else(|| Problem::invalid("tools", "name at least one"))?,
        clearance,
        calls: max_calls.map_or(100, |calls| calls.0),
        tools: Some(tools.clone()),
        ..cx.who.grant(&case, manifests.iter().map(|manifest| manifest.scope.clone()), expires_at)
    };
    let envelope = cx
        .api
        .supervisor
        .issuer
        .issue(run_id, Workload::TOOLS, grant, None)
        .map_err(Problem::internal)?;
    let mcp_url = format!("{}/mcp", cx.api.tools_public_url);
    let token =
        Token { token: envelope.token().into(), expires_at, mcp_url, run_id, above_clearance };
    Ok(Reply { case: Some(case), run: Some(run_id), ..Reply::created(Secret(token)) })
}

/// Nothing outlives the credential that it was given for.
fn expiry(cx: &Cx, life: TimeDelta) -> DateTime<Utc> {
    let wanted = Utc::now() + life;
    cx.signed_in_until.map_or(wanted, |until| until.min(wanted)).trunc_subsecs(3)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Session {
    /// Sent like an API key.
    session: String,
    expires_at: DateTime<Utc>,
}

/// Lets a browser hold something that is worth less than the key.
pub(super) async fn start_session(cx: Cx, (): ()) -> Result<Reply<Secret<Session>>> {
    let session = new_secret()?.replacen(ApiKey::PREFIX, ApiKey::SESSION, 1);
    let expires_at = expiry(&cx, TimeDelta::hours(10));
    cx.store().start_session(&session, cx.tenant(), &cx.who.credential, expires_at).await?;
    Ok(Reply::created(Secret(Session { session, expires_at })))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct SessionsEnded {
    ended: u64,
}

pub(super) async fn end_sessions(cx: Cx, (): ()) -> Result<Reply<Plain<SessionsEnded>>> {
    let ended = cx.store().end_sessions(cx.tenant(), &cx.who.credential).await?;
    Ok(Reply::ok(Plain(SessionsEnded { ended })))
}

fn new_secret() -> Result<String> {
    ApiKey::generate().ok_or_else(|| Problem::internal("the system has no randomness"))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyRequest {
    user: User,
    roles: BTreeSet<Role>,
    /// Another tenant than the caller's, for operators.
    tenant: Option<Tenant>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct NewKey {
    api_key: String,
    #[serde(flatten)]
    key: ApiKey,
}

pub(super) async fn create_key(
    cx: Cx,
    Body(request): Body<KeyRequest>,
) -> Result<Reply<Secret<NewKey>>> {
    let KeyRequest { user, roles, tenant } = request;
    let tenant = tenant.unwrap_or_else(|| cx.tenant().clone());
    if roles.is_empty() {
        return Err(Problem::invalid("roles", "name at least one"));
    }
    let above_admin = roles.contains(&Role::Approver)
        || roles.contains(&Role::Operator)
        || tenant != *cx.tenant();
    if above_admin && !cx.has(Role::Operator) {
        return Err(Problem::forbidden(
            "only an operator makes approvers, operators and other tenants' keys",
        ));
    }
    if user.as_str() == Principal::LOCAL {
        return Err(Problem::invalid("user", "this name stands for commands on the data folder"));
    }
    if !cx.has(Role::Operator) && user != cx.who.user {
        let held = cx.store().roles_of(&tenant, user.as_str()).await?;
        if held.contains(&Role::Approver) || held.contains(&Role::Operator) {
            return Err(Problem::forbidden(
                "only an operator makes a key in an approver's or an operator's name",
            ));
        }
    }
    let own = cx.store().key(cx.tenant(), &cx.who.credential).await?;
    let issuers = own.into_iter().flat_map(|key| key.issued_by).chain([cx.who.user.clone()]);
    let api_key = new_secret()?;
    let key = ApiKey { issued_by: issuers.collect(), ..ApiKey::new(&api_key, tenant, user, roles) };
    cx.store().add_key(&api_key, &key).await?;
    let roles: Vec<_> = key.roles.iter().map(Role::to_string).collect();
    let subject =
        format!("{} of {} in {} as {}", key.key_id, key.user, key.tenant, roles.join(","));
    Ok(Reply::created(Secret(NewKey { api_key, key })).about(subject))
}

pub(super) async fn list_keys(
    cx: Cx,
    Params(paging): Params<Paging>,
) -> Result<Reply<Plain<Page<ApiKey>>>> {
    let keys = cx.store().keys(cx.tenant(), &paging.cursor, paging.limit()).await?;
    Ok(Reply::ok(Plain(Page::new(keys, paging.limit(), |key| key.key_id.clone()))))
}

pub(super) async fn revoke_key(cx: Cx, (): ()) -> Result<Reply<Plain<ApiKey>>> {
    let missing = || Problem::not_found("KEY_NOT_FOUND", "key");
    let id = cx.param::<String>("key_id").filter(|id| !id.contains('\0')).ok_or_else(missing)?;
    let key = cx.store().key(cx.tenant(), &id).await?.ok_or_else(missing)?;
    if key.roles.contains(&Role::Operator) && !cx.has(Role::Operator) {
        return Err(Problem::forbidden("only an operator revokes an operator's key"));
    }
    if id.starts_with(ApiKey::OIDC) {
        let why = "this person signs in at the identity provider; stop them with a user switch";
        return Err(Problem::conflict("NOT_AN_API_KEY", why));
    }
    cx.store().revoke_key(&key, &cx.who.user).await?;
    Ok(Reply::ok(Plain(cx.store().key(cx.tenant(), &id).await?.ok_or_else(missing)?)).about(id))
}
