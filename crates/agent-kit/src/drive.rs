use std::{collections::HashMap, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use caseops_authority::Digest;
use chrono::Utc;
use futures::future::join_all;
use serde_json::Value;

use crate::{Observation, Observations, Planner, Step, Stop, Task, ToolCall, ToolError};

/// What a planner cannot talk its way past.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub steps: u32,
    /// How often the same call, with the same arguments, may be proposed.
    pub repeats: u32,
    pub calls_per_step: usize,
    /// Tries of a call that got no decision, with a growing pause. Each draws on the task's call budget.
    pub attempts: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 8, repeats: 2, calls_per_step: 64, attempts: 2 }
    }
}

/// A finished loop.
#[derive(Debug)]
pub struct Run<A> {
    pub outcome: Result<A, Stop>,
    pub steps: u32,
    pub seen: Observations,
}

/// Asks the planner for steps and carries them out with `call`, until it answers or meets a limit.
pub async fn drive<A: Send, F: Future<Output = Result<Value, ToolError>>>(
    planner: &(impl Planner<Answer = A> + ?Sized),
    task: &Task,
    call: impl Fn(ToolCall) -> F,
    limits: Limits,
) -> Run<A> {
    let (mut steps, mut seen) = (0, Observations::default());
    let mut proposed: HashMap<Digest, u32> = HashMap::new();
    let work = async {
        loop {
            let calls = match planner.plan(task, &seen).await? {
                Step::Finish(answer) => return Ok(answer),
                Step::Call(calls) => calls,
            };
            if calls.is_empty() || calls.len() > limits.calls_per_step {
                return Err(Stop::Contract);
            }
            if steps == limits.steps {
                return Err(Stop::Steps);
            }
            for call in &calls {
                let fingerprint = Digest::of_call(&call.name, &call.arguments);
                let times = proposed.entry(fingerprint.map_err(|_| Stop::Contract)?).or_default();
                *times += 1;
                if *times > limits.repeats {
                    return Err(Stop::Repeats);
                }
            }
            steps += 1;
            let observe = |proposed| observe(proposed, &call, limits.attempts);
            seen.0.extend(join_all(calls.into_iter().map(observe)).await);
        }
    };
    let left = (task.deadline_at - Utc::now()).to_std().unwrap_or_default();
    let outcome = tokio::time::timeout(left, work).await.unwrap_or(Err(Stop::Deadline));
    Run { outcome, steps, seen }
}

async fn observe<F: Future<Output = Result<Value, ToolError>>>(
    call: ToolCall,
    make: &impl Fn(ToolCall) -> F,
    attempts: u32,
) -> Observation {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_jitter()
        .with_max_times(attempts.saturating_sub(1) as usize);
    let undecided =
        |error: &ToolError| *error == ToolError::Transport || error.code() == "GUARD_UNAVAILABLE";
    let result = (|| make(call.clone())).retry(pauses).when(undecided).await;
    Observation { call, result }
}
