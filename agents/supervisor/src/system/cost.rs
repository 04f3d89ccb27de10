//! What a run used, and whether it was worth it. A cost that is not known is null, and never 0.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assessment::Records;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub attribution_basis: String,
    /// `model_only` if the run asked a model whose prices are configured, and else `not_configured`.
    pub pricing_status: String,
    pub currency: Option<String>,
    pub monetary_cost_microunits: Option<u64>,
    pub successful_goal_count: u8,
    pub measures: Vec<Measure>,
    pub limitation: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Measure {
    pub resource_type: String,
    pub quantity: u64,
    pub unit: String,
    /// `productive`, `wasted` if the run failed, or `protective` for the guard's work.
    pub attribution: String,
    /// Null if the run failed.
    pub per_successful_goal: Option<u64>,
    pub monetary_cost_microunits: Option<u64>,
}

impl Cost {
    pub(super) fn of(records: &Records) -> Self {
        let succeeded = records.succeeded();
        let measure = |resource: &str, unit: &str, quantity| Measure {
            resource_type: resource.into(),
            quantity,
            unit: unit.into(),
            attribution: if succeeded { "productive" } else { "wasted" }.into(),
            per_successful_goal: succeeded.then_some(quantity),
            monetary_cost_microunits: None,
        };
        let steps = records.run.steps.iter().map(|step| u64::from(step.attempt_count));
        let tasks = records.agents.tasks.iter().map(|task| u64::from(task.attempt_count));
        let decisions =
            measure("security_decision", "decision", records.decisions().count() as u64);
        let mut measures = vec![
            measure("system_step_attempt", "attempt", steps.sum()),
            measure("context_run", "run", 1),
            measure("delegated_task_attempt", "attempt", tasks.sum()),
            Measure { attribution: "protective".into(), ..decisions },
        ];

        let usage: Vec<_> = records.audit.iter().filter_map(|entry| entry.usage.as_ref()).collect();
        let (money, currency) = total(usage.iter().map(|used| used.cost.as_deref())).unzip();
        if !usage.is_empty() {
            let tokens =
                usage.iter().map(|it| u64::from(it.input_tokens) + u64::from(it.output_tokens));
            let tokens = measure("model_token", "token", tokens.sum());
            measures.push(Measure { monetary_cost_microunits: money, ..tokens });
        }
        Self {
            attribution_basis: "durable-resource-counts".into(),
            pricing_status: if money.is_some() { "model_only" } else { "not_configured" }.into(),
            currency,
            monetary_cost_microunits: money,
            successful_goal_count: succeeded.into(),
            measures,
            limitation: "Only a model's tokens can be priced. Machines and people's time are not."
                .into(),
        }
    }
}

/// Millionths and their currency, if every call has a price and all are in the same one.
fn total<'a>(costs: impl Iterator<Item = Option<&'a str>>) -> Option<(u64, String)> {
    let (mut sum, mut currency) = (Decimal::ZERO, None);
    for cost in costs {
        let (amount, unit) = cost?.split_once(' ')?;
        (*currency.get_or_insert(unit) == unit).then_some(())?;
        sum += amount.parse::<Decimal>().ok()?;
    }
    Some(((sum * Decimal::from(1_000_000)).ceil().try_into().ok()?, currency?.into()))
}
