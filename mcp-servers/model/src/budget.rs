//! The most that a call could use is booked before it is made, so that calls made side by side, on
//! any replica, cannot pass a budget together.

use caseops_audit::Usage;
use caseops_store::{Spent, Store};
use caseops_tool_kit::{Permit, ToolFailure};
use chrono::{DateTime, Utc};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use crate::Provider;

#[derive(Clone, Copy, Default)]
pub(crate) struct Tokens {
    pub input: u32,
    pub output: u32,
}

pub(crate) struct Reservation<'a> {
    store: &'a Store,
    provider: &'a Provider,
    permit: &'a Permit,
    at: DateTime<Utc>,
    most: Tokens,
}

impl<'a> Reservation<'a> {
    pub async fn make(
        store: &'a Store,
        provider: &'a Provider,
        permit: &'a Permit,
        request_bytes: usize,
    ) -> Result<Self, ToolFailure> {
        // Text takes three or four bytes a token, so this errs on the high side.
        let input = u32::try_from(request_bytes / 2).unwrap_or(u32::MAX);
        let most = Tokens { input, output: provider.max_output_tokens };
        let reservation = Self { store, provider, permit, at: Utc::now(), most };
        let (run, day) = reservation.change(Tokens::default(), most).await?;
        let money = provider.prices.as_ref().and_then(|prices| prices.budget_per_day);
        let within = run.tokens <= provider.tokens_per_run.into()
            && day.tokens.unsigned_abs() <= provider.tokens_per_day
            && money.is_none_or(|budget| Decimal::new(day.micros, 6) <= budget);
        if !within {
            reservation.change(most, Tokens::default()).await?;
            return Err(ToolFailure::code("MODEL_BUDGET_EXHAUSTED"));
        }
        Ok(reservation)
    }

    /// Books what was used. If that is not known, the reservation stands.
    pub async fn settle(self, counted: Option<Tokens>) -> Result<Usage, ToolFailure> {
        let used = counted.unwrap_or(self.most);
        self.change(self.most, used).await?;
        let amount = Decimal::new(self.price(used).micros, 6).normalize();
        Ok(Usage {
            input_tokens: used.input,
            output_tokens: used.output,
            estimated: counted.is_none(),
            cost: self.provider.prices.as_ref().map(|it| format!("{amount} {}", it.currency)),
        })
    }

    /// Gives the run's and the day's new totals.
    async fn change(&self, from: Tokens, to: Tokens) -> Result<(Spent, Spent), ToolFailure> {
        let (from, to) = (self.price(from), self.price(to));
        let more = Spent { tokens: to.tokens - from.tokens, micros: to.micros - from.micros };
        let book = async |account: String| {
            let total = self.store.spend(self.permit.tenant(), &account, more, self.at).await;
            total.map_err(ToolFailure::unexpected)
        };
        let run = book(self.permit.authority().run().into()).await?;
        Ok((run, book(self.at.date_naive().to_string()).await?))
    }

    fn price(&self, Tokens { input, output }: Tokens) -> Spent {
        // Small enough that a day's sum cannot overflow, and above any budget.
        const DEAREST: i64 = 1 << 48;
        let micros = self.provider.prices.as_ref().map_or(0, |prices| {
            let each = [(prices.input, input), (prices.output, output)];
            let cost = each.map(|(price, n)| price.abs().saturating_mul(n.into()).ceil().to_i64());
            cost.iter().map(|micros| micros.unwrap_or(DEAREST).min(DEAREST)).sum()
        });
        Spent { tokens: i64::from(input) + i64::from(output), micros }
    }
}
