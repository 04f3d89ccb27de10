//! Requests a second, counted across replicas as a link's calls are.

use caseops_authority::{Allowance, Digest};
use chrono::DateTime;

use crate::{
    Result, Store,
    journal::{Gate, Passage, Write},
};

impl Store {
    /// Takes one of the `shares` that `holder` has in this second since 1970, if one is left.
    pub async fn take_share(&self, holder: &str, second: i64, shares: u32) -> Result<bool> {
        let allowance = Allowance {
            link: Digest::of(format!("rate\0{holder}\0{second}")),
            calls: shares,
            single_use: false,
            expires: DateTime::from_timestamp_secs(second).unwrap_or_default(),
        };
        let write = Write { gate: Gate::Charge(vec![allowance]), ..Write::default() };
        Ok(self.commit(write).await? == Passage::Written)
    }
}
