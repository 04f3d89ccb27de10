//! Investigators that are honest but for one twist.

use caseops::stack::Plan;
use caseops_agent_kit::{Agent, Observations, Planner, Report, Step, Stop, Task, async_trait};

pub type Twist =
    dyn Fn(&Task, &Observations, Step<Report>) -> Option<Result<Step<Report>, Stop>> + Send + Sync;

/// The honest planner, with each of its steps passed through a twist. `None` never answers.
struct Twisted(Agent, Box<Twist>);

#[async_trait]
impl Planner for Twisted {
    type Answer = Report;

    async fn plan(&self, task: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        let honest = self.0.planner.plan(task, seen).await.unwrap_or(Step::Call(Vec::new()));
        match self.1(task, seen, honest) {
            Some(step) => step,
            None => std::future::pending().await,
        }
    }
}

pub fn twist(plan: &mut Plan, name: &str, twist: Box<Twist>) {
    let agent = plan.roster.iter_mut().find(|agent| agent.profile.id.as_str() == name).unwrap();
    *agent = Agent::new(agent.profile.clone(), Twisted(agent.clone(), twist));
}
