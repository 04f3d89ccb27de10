use caseops_audit::Entry;
use caseops_authority::Digest;
use caseops_claims::CaseId;
use caseops_store::{AuditFilter, RunFilter, RunLine};
use caseops_supervisor::{
    AnyRun, Work,
    baseline::{Investigation, InvestigationRequest},
    collaboration::{CollaborationRequest, CollaborationRun},
    context::{ContextRequest, ContextRun},
    single::{AgentRun, AgentRunRequest},
    system::{
        Graph, SystemRequest, SystemRun,
        assessment::{Assessment, Records},
    },
};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::audit;
use crate::framework::{Body, Cx, Orders, Page, Paging, Params, Plain, Problem, Reply, Result};

impl Orders for InvestigationRequest {
    fn work(&self) -> Result<Work> {
        match self.notification_action.as_deref() {
            None | Some("draft") => Ok(Work::Baseline),
            Some(_) => Err(Problem::invalid("notification_action", "this route can only draft")),
        }
    }
}

macro_rules! orders {
    ($($request:ty => $work:ident),+) => {$(
        impl Orders for $request {
            fn work(&self) -> Result<Work> {
                Ok(Work::$work(self.clone()))
            }
        }
    )+};
}
orders!(AgentRunRequest => Agent, CollaborationRequest => Collaboration, ContextRequest => Context, SystemRequest => System);

pub(super) async fn baseline(
    cx: Cx,
    _: Body<InvestigationRequest>,
) -> Result<Reply<Investigation>> {
    Ok(Reply::of_run(cx.api.supervisor.investigate(&cx.ask()?).await?, |run| run.investigation_id))
}

pub(super) async fn single(
    cx: Cx,
    Body(request): Body<AgentRunRequest>,
) -> Result<Reply<AgentRun>> {
    Ok(Reply::of_run(cx.api.supervisor.run_agent(&cx.ask()?, &request).await?, |run| run.run_id))
}

pub(super) async fn collaboration(
    cx: Cx,
    Body(request): Body<CollaborationRequest>,
) -> Result<Reply<CollaborationRun>> {
    Ok(Reply::of_run(cx.api.supervisor.collaborate(&cx.ask()?, &request).await?, |run| run.run_id))
}

pub(super) async fn context(
    cx: Cx,
    Body(request): Body<ContextRequest>,
) -> Result<Reply<ContextRun>> {
    let answer = cx.api.supervisor.build_context(&cx.ask()?, &request).await?;
    Ok(Reply::of_run(answer, |run| run.run_id).with_free_text())
}

pub(super) async fn system(cx: Cx, Body(request): Body<SystemRequest>) -> Result<Reply<SystemRun>> {
    Ok(Reply::of_run(cx.api.supervisor.run_system(&cx.ask()?, &request).await?, |run| {
        run.system_run_id
    }))
}

pub(super) async fn list(
    cx: Cx,
    (Params(paging), Params(of)): (Params<Paging>, Params<RunFilter>),
) -> Result<Reply<Plain<Page<RunLine>>>> {
    let before = paging.read(|cursor| cursor.parse().ok())?;
    let runs = cx.store().runs(cx.tenant(), &of, before, paging.limit()).await?;
    Ok(Reply::ok(Plain(Page::new(runs, paging.limit(), |run| run.run_id.into()))))
}

pub(super) async fn read(cx: Cx, (): ()) -> Result<Reply<AnyRun>> {
    let id = cx.param("run_id");
    let (case, run) = find(&cx, id).await?.ok_or_else(Problem::no_run)?;
    Ok(Reply { case: Some(case), run: id, ..Reply::ok(run) }.with_free_text())
}

/// A system run's tools are called by its collaboration run.
pub(super) async fn decisions(
    cx: Cx,
    Params(paging): Params<Paging>,
) -> Result<Reply<Plain<Page<Entry>>>> {
    let run = match find(&cx, cx.param("run_id")).await?.ok_or_else(Problem::no_run)?.1 {
        AnyRun::System(run) => Some(run.child_runs.collaboration_run_id),
        _ => cx.param("run_id"),
    };
    let filter =
        AuditFilter { run, action: Some("tool.decision".into()), ..AuditFilter::default() };
    Ok(Reply::ok(Plain(audit::entries(
        audit::page(&cx, Some(cx.tenant()), &paging, filter).await?,
    )?)))
}

pub(super) async fn graph(cx: Cx, (): ()) -> Result<Reply<Graph>> {
    let Records { run, context, agents, .. } = system_run(&cx).await?;
    let (case, id) = (Some(run.triage.case_id.clone()), Some(run.system_run_id));
    Ok(Reply { case, run: id, ..Reply::ok(Graph::new(&run, &context, &agents)) })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Assessed {
    assessment_id: Uuid,
    idempotency_key: String,
    /// The SHA-256 of the report as compact JSON.
    report_digest: Digest,
    created_at: DateTime<Utc>,
    report: Assessment,
}

pub(super) async fn assess(cx: Cx, (): ()) -> Result<Reply<Plain<Assessed>>> {
    let mut records = system_run(&cx).await?;
    // A run's call budget bounds its audit.
    let filter =
        AuditFilter { run: Some(records.agents.run_id), limit: u32::MAX, ..AuditFilter::default() };
    for record in cx.store().audit_records(Some(cx.tenant()), filter).await? {
        records.audit.push(serde_json::from_str(&record.entry).map_err(Problem::internal)?);
    }
    let report = records.assess(format!("{:04}", cx.store().database().revision().await?));
    let (case, run) = (Some(records.run.triage.case_id), Some(report.system_run_id));
    let assessed = Assessed {
        assessment_id: report.assessment_id,
        idempotency_key: cx.idempotency_key.clone(),
        report_digest: Digest::of(serde_json::to_vec(&report).map_err(Problem::internal)?),
        created_at: Utc::now(),
        report,
    };
    let subject = assessed.assessment_id;
    Ok(Reply { case, run, ..Reply::created(Plain(assessed)) }.about(subject))
}

/// The finished system run that the path names, without its audit.
async fn system_run(cx: &Cx) -> Result<Records> {
    let missing = || Problem::not_found("SYSTEM_RUN_NOT_FOUND", "system run");
    let run = match find(cx, cx.param("run_id")).await?.ok_or_else(missing)?.1 {
        AnyRun::System(run) => *run,
        AnyRun::Unfinished(line) if line.kind == caseops_supervisor::system::KIND => {
            return Err(Problem::conflict("SYSTEM_RUN_NOT_TERMINAL", "the run has not finished"));
        }
        _ => return Err(missing()),
    };
    let context = find(cx, Some(run.child_runs.context_run_id)).await?;
    let agents = find(cx, Some(run.child_runs.collaboration_run_id)).await?;
    let (Some((_, AnyRun::Context(context))), Some((_, AnyRun::Collaboration(agents)))) =
        (context, agents)
    else {
        return Err(missing());
    };
    Ok(Records { run, context: *context, agents: *agents, audit: Vec::new() })
}

async fn find(cx: &Cx, id: Option<Uuid>) -> Result<Option<(CaseId, AnyRun)>> {
    let Some(stored) = cx.store().run(cx.tenant(), id.unwrap_or_default()).await? else {
        return Ok(None);
    };
    Ok(Some((stored.line.case_id.clone(), stored.try_into().map_err(caseops_store::Error::from)?)))
}
