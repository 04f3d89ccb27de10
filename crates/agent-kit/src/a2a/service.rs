//! The A2A operations. Each takes the caller's [`Authority`], and sees only that caller's tasks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use a2a::{
    A2AError, Artifact, ListTasksRequest, ListTasksResponse, Part, SendMessageRequest,
    SendMessageResponse, TaskState,
};
use caseops_authority::{Authority, Digest, Live, SigningKey, Verifier};
use chrono::Utc;
use tracing::Instrument;

use super::tasks::{Admission, Owner, Slot, Tasks, end, ended};
use crate::{Agent, ReportStatus, SpecialistResult, Task, ToolClient, drive};

/// One agent, ready to be served.
pub struct AgentService {
    pub(super) agent: Agent,
    pub(super) key: Live<SigningKey>,
    pub(super) verifier: Verifier,
    pub(super) public_url: String,
    tools: ToolClient,
    tasks: Mutex<Tasks>,
}

/// A request that A2A has no error code for, and that gets a plain HTTP status.
pub(super) enum Rejection {
    Protocol(A2AError),
    Forbidden(&'static str),
    Busy,
}

impl From<A2AError> for Rejection {
    fn from(error: A2AError) -> Self {
        Self::Protocol(error)
    }
}

impl AgentService {
    pub fn new(
        agent: Agent,
        key: Live<SigningKey>,
        verifier: Verifier,
        tools: ToolClient,
        public_url: String,
    ) -> Self {
        Self { agent, key, verifier, public_url, tools, tasks: Mutex::default() }
    }

    pub(super) async fn send(
        self: &Arc<Self>,
        authority: Authority,
        request: SendMessageRequest,
    ) -> Result<SendMessageResponse, Rejection> {
        let slot = self.start(authority, &request)?;
        if request.configuration.and_then(|wish| wish.return_immediately) != Some(true) {
            ended(&slot).await;
        }
        Ok(SendMessageResponse::Task(slot.borrow().clone()))
    }

    /// The message's task, which begins unless it already has.
    pub(super) fn start(
        self: &Arc<Self>,
        authority: Authority,
        request: &SendMessageRequest,
    ) -> Result<Slot, Rejection> {
        let (task, message) = self.read_task(&authority, request)?;
        let admission = self.tasks().admit(&authority, message, Utc::now());
        match admission {
            Admission::New(slot) => {
                let span = tracing::info_span!(
                    "invoke_agent",
                    otel.name = format!("invoke_agent {}", task.specialist_id),
                    gen_ai.operation.name = "invoke_agent",
                    gen_ai.agent.name = task.specialist_id.as_str(),
                    gen_ai.conversation.id = %task.parent_run_id,
                );
                // Spawned, so that a caller who dies and asks again finds the same task.
                let work = self.clone().work(task, authority, message, slot.clone());
                tokio::spawn(work.instrument(span));
                Ok(slot)
            }
            Admission::Repeated(slot) => Ok(slot),
            Admission::Forgotten => Err(Rejection::Forbidden("this envelope has been used")),
            Admission::Full => Err(Rejection::Busy),
        }
    }

    /// The task in a message, if the envelope was signed for exactly that text.
    fn read_task(
        &self,
        authority: &Authority,
        SendMessageRequest { message, configuration, .. }: &SendMessageRequest,
    ) -> Result<(Task, Digest), Rejection> {
        if configuration.as_ref().is_some_and(|c| c.task_push_notification_config.is_some()) {
            return Err(A2AError::push_notification_not_supported().into());
        }
        if let Some(id) = message.task_id.as_ref().filter(|id| !id.is_empty()) {
            self.get(authority, id)?;
            return Err(A2AError::unsupported_operation("a task takes one message").into());
        }
        let text = match message.parts.as_slice() {
            [part] => part.as_text().ok_or_else(A2AError::content_type_not_supported)?,
            _ => return Err(A2AError::invalid_params("send the task as one text part").into()),
        };
        let hash = Digest::of(text);
        if !authority.is_for(&hash) {
            return Err(Rejection::Forbidden("the envelope was signed for another message"));
        }
        let task: Task = serde_json::from_str(text)
            .map_err(|_| A2AError::invalid_params(format!("the text is not a {}", Task::SCHEMA)))?;
        let context = message.context_id.as_ref().filter(|id| !id.is_empty());
        let agrees = Some(task.task_id) == authority.task()
            && task.parent_run_id == authority.run()
            && task.specialist_id == self.agent.profile.id
            && context.is_none_or(|id| *id == authority.run().to_string());
        if !agrees {
            return Err(A2AError::invalid_params("the ids disagree with the envelope's").into());
        }
        Ok((Task { deadline_at: task.deadline_at.min(authority.grant().deadline), ..task }, hash))
    }

    async fn work(self: Arc<Self>, task: Task, authority: Authority, message: Digest, slot: Slot) {
        let call = |call| self.tools.call(authority.envelope(), call);
        let run = drive(&*self.agent.planner, &task, call, self.agent.limits);
        // A planner's panic must still end the task and free its place.
        let run = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(run));
        tokio::select! {
            run = run => {
                let outcome = run.map_or(Err(crate::Stop::Planner("panic")), |run| run.outcome);
                let result = SpecialistResult::new(&task, outcome);
                let failed = result.status == ReportStatus::Failed;
                end(&slot, if failed { TaskState::Failed } else { TaskState::Completed }, artifact(&result));
            }
            () = ended(&slot) => {}
        }
        self.tasks().retire(Owner::of(&authority), message);
    }

    pub(super) fn get(&self, authority: &Authority, id: &str) -> Result<Slot, A2AError> {
        let tasks = self.tasks();
        let found = tasks.of(Owner::of(authority)).find(|slot| slot.borrow().id == id);
        found.cloned().ok_or_else(|| A2AError::task_not_found(id))
    }

    pub(super) fn subscribe(&self, authority: &Authority, id: &str) -> Result<Slot, A2AError> {
        let slot = self.get(authority, id)?;
        let over = slot.borrow().status.state.is_terminal();
        if over { Err(A2AError::unsupported_operation("the task has ended")) } else { Ok(slot) }
    }

    pub(super) fn cancel(&self, authority: &Authority, id: &str) -> Result<Slot, A2AError> {
        let slot = self.get(authority, id)?;
        if end(&slot, TaskState::Canceled, None) {
            Ok(slot)
        } else {
            Err(A2AError::task_not_cancelable(id))
        }
    }

    pub(super) fn list(
        &self,
        authority: &Authority,
        request: ListTasksRequest,
    ) -> Result<ListTasksResponse, A2AError> {
        let page_size = request.page_size.unwrap_or(50);
        let token = request.page_token.filter(|token| !token.is_empty());
        let (Ok(skip), Ok(take @ 1..=100)) =
            (token.map_or(Ok(0), |token| token.parse::<usize>()), usize::try_from(page_size))
        else {
            return Err(A2AError::invalid_params(
                "pageSize is 1 to 100, and pageToken is a reply's",
            ));
        };
        let mut tasks: Vec<_> =
            self.tasks().of(Owner::of(authority)).map(|s| s.borrow().clone()).collect();
        tasks.retain(|task| {
            request.context_id.as_ref().is_none_or(|id| id.is_empty() || *id == task.context_id)
                && request.status.as_ref().is_none_or(|state| *state == task.status.state)
                && request.status_timestamp_after <= task.status.timestamp
        });
        tasks.sort_by_key(|task| std::cmp::Reverse(task.status.timestamp));
        let (total, next) = (tasks.len(), skip.saturating_add(take));
        let with_artifacts = request.include_artifacts == Some(true);
        let shown = |task: a2a::Task| a2a::Task {
            artifacts: task.artifacts.filter(|_| with_artifacts),
            ..task
        };
        Ok(ListTasksResponse {
            tasks: tasks.into_iter().skip(skip).take(take).map(shown).collect(),
            next_page_token: if next < total { next.to_string() } else { String::new() },
            page_size,
            total_size: total.try_into().unwrap_or(i32::MAX),
        })
    }

    fn tasks(&self) -> MutexGuard<'_, Tasks> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The report is text, so that no peer's JSON library can change a number in it.
fn artifact(result: &SpecialistResult) -> Option<Artifact> {
    Some(Artifact {
        artifact_id: a2a::new_artifact_id(),
        name: Some("caseops-specialist-result".into()),
        description: None,
        parts: vec![Part::text(serde_json::to_string(result).ok()?)],
        metadata: None,
        extensions: None,
    })
}
