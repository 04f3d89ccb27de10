use chrono::{TimeDelta, Utc};
use serde_json::Value;
use uuid::Uuid;

use crate::{Agent, Report, Run, Task, ToolCall, ToolError, drive};

impl Agent {
    /// For its author's tests: runs one task through the real loop, with `tools` answering each
    /// call in the tool server's place.
    pub async fn rehearse(
        &self,
        case: &str,
        tools: impl Fn(&ToolCall) -> Result<Value, ToolError>,
    ) -> Run<Report> {
        let deadline = Utc::now() + TimeDelta::seconds(self.profile.seconds.into());
        let task = Task::new(&self.profile, Uuid::nil(), Uuid::nil(), case, "Rehearse.", deadline);
        drive(&*self.planner, &task, |call| std::future::ready(tools(&call)), self.limits).await
    }
}
