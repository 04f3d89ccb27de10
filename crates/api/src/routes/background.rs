//! Following, cancelling and retrying work that nobody waits for.

use caseops_authority::Workload;
use caseops_store::{Backlog, RunLine};
use caseops_supervisor::collaboration::{TaskRecord, TaskStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::framework::{Cx, Plain, Problem, Progress, Reply, Result};

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(super) struct RunProgress {
    #[serde(flatten)]
    run: RunLine,
    tasks: Vec<TaskProgress>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
struct TaskProgress {
    specialist_id: Workload,
    status: TaskStatus,
}

impl Progress for Plain<RunProgress> {
    fn has_ended(&self) -> bool {
        !self.0.run.is_under_way()
    }
}

pub(super) async fn progress(cx: Cx, (): ()) -> Result<Reply<Plain<RunProgress>>> {
    let run = find(&cx).await?;
    let mut tasks: Vec<TaskRecord> = cx.store().tasks_under(cx.tenant(), run.run_id).await?;
    tasks.sort_by(|a, b| a.specialist_id.cmp(&b.specialist_id));
    let brief =
        |task: TaskRecord| TaskProgress { specialist_id: task.specialist_id, status: task.status };
    let tasks = tasks.into_iter().map(brief).collect();
    Ok(about(&run, RunProgress { run: run.clone(), tasks }))
}

pub(super) async fn cancel(cx: Cx, (): ()) -> Result<Reply<Plain<RunLine>>> {
    cx.api.supervisor.cancel(&cx.who, find(&cx).await?.run_id).await?;
    match find(&cx).await? {
        run if run.status == "cancelled" => Ok(about(&run, run.clone())),
        run => Err(wrong_status(&run)),
    }
}

pub(super) async fn retry(cx: Cx, (): ()) -> Result<Reply<Plain<RunLine>>> {
    let queued = cx.store().retry_runs(cx.tenant(), Some(find(&cx).await?.run_id)).await?;
    let run = find(&cx).await?;
    if queued == 0 { Err(wrong_status(&run)) } else { Ok(about(&run, run.clone())) }
}

pub(super) async fn backlog(cx: Cx, (): ()) -> Result<Reply<Plain<Backlog>>> {
    Ok(Reply::ok(Plain(cx.store().backlog(Some(cx.tenant())).await?)))
}

/// How many were taken out of what had been set aside.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Retried {
    runs: u64,
    events: u64,
}

pub(super) async fn retry_all(cx: Cx, (): ()) -> Result<Reply<Plain<Retried>>> {
    let runs = cx.store().retry_runs(cx.tenant(), None).await?;
    Ok(Reply::ok(Plain(Retried { runs, events: cx.store().retry_events(cx.tenant()).await? })))
}

async fn find(cx: &Cx) -> Result<RunLine> {
    let id: Uuid = cx.param("run_id").ok_or_else(Problem::no_run)?;
    Ok(cx.store().run(cx.tenant(), id).await?.ok_or_else(Problem::no_run)?.line)
}

fn about<T>(run: &RunLine, value: T) -> Reply<Plain<T>> {
    Reply { case: Some(run.case_id.clone()), run: Some(run.run_id), ..Reply::ok(Plain(value)) }
}

fn wrong_status(run: &RunLine) -> Problem {
    Problem::conflict("RUN_STATUS_CONFLICT", format!("the run's status is {}", run.status))
}
