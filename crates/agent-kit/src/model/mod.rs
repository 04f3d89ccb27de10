//! Lets a model propose an agent's steps.
//!
//! Asking the model is itself a guarded tool call, so the agent holds no provider's address or key.
//! What the model proposes goes through the same loop and the same guard as any planner's calls.

mod gateway;

use caseops_context::{Instruction, Segment, Untrusted};
pub use gateway::{
    ASK_MODEL, Completion, Ending, Function, FunctionCall, MODEL_USE, Message, Prompt,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{Observations, Step, Stop, Task, ToolCall, ToolError};

/// One job for a model: an instruction, the tools that it is told of, and the form of its answer.
pub struct ModelPlanner {
    pub instruction: Segment<Instruction>,
    /// `case_id` is filled in where the model leaves it out.
    pub tools: Vec<Function>,
    /// The function by which it answers.
    pub answer: Function,
    /// How often it is asked. Each turn takes up to two of the agent's steps.
    pub turns: u32,
}

impl ModelPlanner {
    /// Further calls of one reply are dropped.
    pub const CALLS_PER_TURN: usize = 3;

    /// The next calls of the conversation about `data`, or its answer. The conversation is replayed
    /// from what has been seen, so several can go on side by side in one task.
    pub fn plan<A: DeserializeOwned>(
        &self,
        task: &Task,
        data: &Segment<Untrusted>,
        seen: &Observations,
    ) -> Result<Step<A>, Stop> {
        let mut prompt = Prompt {
            case_id: task.case_id.clone(),
            messages: vec![
                Message::System { content: self.instruction.text().into() },
                Message::User { content: fenced(data) },
            ],
            functions: self.tools.iter().chain([&self.answer]).cloned().collect(),
        };
        for turn in 1..=self.turns {
            let ask = ToolCall::new(&ASK_MODEL, json!(prompt));
            let Some(reply) = seen.of(&ask) else { return Ok(Step::Call(vec![ask])) };
            let Completion { content, mut calls, .. } = usable(reply)?;
            calls.truncate(Self::CALLS_PER_TURN);
            let mut answers = calls.iter().filter(|call| call.name == self.answer.name);
            if let Some(answer) = answers.find_map(|one| serde_json::from_str(&one.arguments).ok())
            {
                return Ok(Step::Finish(answer));
            }
            if turn == self.turns {
                break;
            }
            let wanted = calls.iter().filter_map(|call| self.tool_call(task, call));
            let open: Vec<_> = wanted.filter(|call| seen.of(call).is_none()).collect();
            if !open.is_empty() {
                return Ok(Step::Call(open));
            }
            let replies = self.replies(task, &calls, seen);
            prompt.messages.push(Message::Assistant { content, calls });
            prompt.messages.extend(replies);
        }
        Err(Stop::Planner("no_answer"))
    }

    /// Any name will do: which tools exist and which may be called is for the guard to say.
    fn tool_call(&self, task: &Task, call: &FunctionCall) -> Option<ToolCall> {
        let mut arguments: Map<_, _> = serde_json::from_str(&call.arguments).ok()?;
        arguments.entry("case_id").or_insert(task.case_id.as_str().into());
        let is_tool = call.name != self.answer.name;
        is_tool.then(|| ToolCall { name: call.name.clone(), arguments: arguments.into() })
    }

    fn replies(&self, task: &Task, calls: &[FunctionCall], seen: &Observations) -> Vec<Message> {
        if calls.is_empty() {
            return vec![Message::User { content: format!("Call {} now.", self.answer.name) }];
        }
        let reply = |call: &FunctionCall| {
            let content = match self.tool_call(task, call).and_then(|call| seen.of(&call)) {
                None => "Error: the arguments do not fit the function's schema.".into(),
                Some(Ok(result)) => fenced(&Segment::untrusted(result.to_string())),
                Some(Err(error)) => format!("Error: {}", error.codes()),
            };
            Message::Tool { content, call_id: call.id.clone() }
        };
        calls.iter().map(reply).collect()
    }
}

/// Half an answer is no answer, and a refusal is not argued with.
fn usable(reply: &Result<Value, ToolError>) -> Result<Completion, Stop> {
    let reply = reply.as_ref().map_err(|error| Stop::Tool(error.clone()))?;
    let completion =
        Completion::deserialize(reply).map_err(|_| Stop::Tool(ToolError::OutputContract))?;
    match completion.ending {
        Ending::Complete => Ok(completion),
        Ending::Truncated => Err(Stop::Planner("truncated")),
        Ending::Refused => Err(Stop::Planner("refused")),
    }
}

/// The fence holds the text's own hash, so the text cannot close it.
fn fenced(data: &Segment<Untrusted>) -> String {
    let mark = data.hash().short(8);
    format!("<data-{mark}>\n{}\n</data-{mark}>", data.text())
}
