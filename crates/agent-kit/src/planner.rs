use caseops_authority::ToolName;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Task, ToolError};

/// Proposes the next step from the task and from what has been seen so far.
#[async_trait::async_trait]
pub trait Planner: Send + Sync {
    type Answer: Send;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Self::Answer>, Stop>;
}

#[derive(Debug)]
pub enum Step<A> {
    /// Makes these calls side by side.
    Call(Vec<ToolCall>),
    Finish(A),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Value,
}

impl ToolCall {
    pub fn new(name: &ToolName, arguments: Value) -> Self {
        Self { name: name.to_string(), arguments }
    }

    /// A call whose only argument is the task's case.
    pub fn on_case(name: &ToolName, task: &Task) -> Self {
        Self::new(name, serde_json::json!({ "case_id": task.case_id }))
    }
}

/// A call and how it went.
#[derive(Clone, Debug)]
pub struct Observation {
    pub call: ToolCall,
    pub result: Result<Value, ToolError>,
}

/// Every call so far, in order.
#[derive(Clone, Debug, Default)]
pub struct Observations(pub Vec<Observation>);

impl Observations {
    /// The typed results of one tool. A call of it that failed stops the run.
    pub fn all<T: DeserializeOwned>(&self, tool: &ToolName) -> Result<Vec<T>, Stop> {
        let read = |seen: &Observation| {
            let result = seen.result.as_ref().map_err(|error| Stop::Tool(error.clone()))?;
            T::deserialize(result).map_err(|_| Stop::Tool(ToolError::OutputContract))
        };
        self.0.iter().filter(|seen| seen.call.name == tool.as_str()).map(read).collect()
    }

    /// How this very call went, or `None` if it has not been made.
    pub fn of(&self, call: &ToolCall) -> Option<&Result<Value, ToolError>> {
        self.0.iter().rfind(|seen| seen.call == *call).map(|seen| &seen.result)
    }

    /// The latest result of one tool, or `None` if it has not been called.
    pub fn last<T: DeserializeOwned>(&self, tool: &ToolName) -> Result<Option<T>, Stop> {
        Ok(self.all(tool)?.pop())
    }
}

/// Why a run ended without an answer. Each prints as a stable code.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Stop {
    #[error("STEP_BUDGET_EXHAUSTED")]
    Steps,
    #[error("REPEATED_ACTION_FINGERPRINT")]
    Repeats,
    #[error("REQUEST_DEADLINE_EXCEEDED")]
    Deadline,
    #[error("PLANNER_CONTRACT_VIOLATION")]
    Contract,
    #[error("PLANNER_ERROR:{0}")]
    Planner(&'static str),
    #[error(transparent)]
    Tool(ToolError),
}

impl Stop {
    /// For a refused call, the guard's own reason, which says more than that a tool failed.
    pub fn code(&self) -> String {
        match self {
            Self::Tool(error) => error.code(),
            other => other.to_string(),
        }
    }

    /// Whether the same work might succeed later: after an outage, or once a kill switch is lifted.
    pub fn may_pass(code: &str) -> bool {
        Self::is_outage(code) || ["TOOL_DISABLED", "AUTHORITY_REVOKED"].contains(&code)
    }

    /// Whether a code means that a service was down or slow, and not that it said no.
    pub fn is_outage(code: &str) -> bool {
        [
            "MCP_TRANSPORT_ERROR",
            "GUARD_UNAVAILABLE",
            "TOOL_TIMEOUT",
            "TOOL_UNEXPECTED_ERROR",
            "REQUEST_DEADLINE_EXCEEDED",
        ]
        .contains(&code)
    }
}
