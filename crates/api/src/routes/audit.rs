use caseops_audit::{Entry, Head, Record, SecurityEvent};
use caseops_authority::Tenant;
use caseops_store::{AuditFilter, Role, Verification};
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use crate::framework::{Body, Cx, Page, Paging, Params, Plain, Problem, Reply, Result};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    run_id: Option<Uuid>,
    action: Option<String>,
    /// Only security events.
    #[serde(default)]
    security: bool,
    #[serde(default)]
    newest_first: bool,
    /// The records that belong to no tenant, such as refused envelopes. For operators.
    #[serde(default)]
    deployment: bool,
}

type Query = (Params<Paging>, Params<Filter>);

pub(super) async fn list(cx: Cx, query: Query) -> Result<Reply<Plain<Page<Entry>>>> {
    Ok(Reply::ok(Plain(entries(export(cx, query).await?.value.0)?)))
}

pub(super) async fn export(
    cx: Cx,
    (Params(paging), Params(filter)): Query,
) -> Result<Reply<Plain<Page<Record>>>> {
    let Filter { run_id: run, action, security: security_only, newest_first, deployment } = filter;
    if deployment && !cx.has(Role::Operator) {
        return Err(Problem::forbidden("the deployment's own records need the role operator"));
    }
    let filter = AuditFilter { run, action, security_only, newest_first, ..AuditFilter::default() };
    Ok(Reply::ok(Plain(page(&cx, (!deployment).then(|| cx.tenant()), &paging, filter).await?)))
}

pub(super) async fn page(
    cx: &Cx,
    of: Option<&Tenant>,
    paging: &Paging,
    filter: AuditFilter,
) -> Result<Page<Record>> {
    let after = paging.read(|cursor| {
        let mut parts = cursor.split('_');
        Some((parts.next()?.parse().ok()?, parts.next()?.into(), parts.next()?.parse().ok()?))
    })?;
    let records = cx
        .store()
        .audit_records(of, AuditFilter { after, limit: paging.limit(), ..filter })
        .await?;
    Ok(Page::new(records, paging.limit(), |last| {
        format!("{}_{}_{}", last.at, last.chain_id, last.seq)
    }))
}

pub(super) fn entries(Page { items, next_cursor }: Page<Record>) -> Result<Page<Entry>> {
    let items = items
        .iter()
        .map(|record| serde_json::from_str(&record.entry))
        .collect::<serde_json::Result<_>>();
    Ok(Page { items: items.map_err(caseops_store::Error::from)?, next_cursor })
}

pub(super) async fn chains(cx: Cx, (): ()) -> Result<Reply<Plain<Page<Head>>>> {
    Ok(Reply::ok(Plain(Page::whole(cx.store().database().audit_chains().await?))))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Against {
    /// From an earlier verification.
    #[serde(default)]
    checkpoint: Vec<Head>,
}

/// The chains hold every tenant's records, so all are read. None is shown.
pub(super) async fn verify(
    cx: Cx,
    Body(against): Body<Against>,
) -> Result<Reply<Plain<Verification>>> {
    let verification = cx.store().verify_audit(against.checkpoint).await?;
    if verification.damage.is_some() {
        let alarm = Entry {
            security_event: Some(SecurityEvent::BrokenAuditChain),
            ..cx.who.entry("audit.verify")
        };
        cx.store().audit(alarm).await?;
    }
    Ok(Reply::ok(Plain(verification)))
}
