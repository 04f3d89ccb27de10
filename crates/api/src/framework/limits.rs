//! Rate and concurrency for each user and each tenant, within one process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use axum::http::StatusCode;
use caseops_authority::{Tenant, User};
use caseops_supervisor::Principal;

use super::{Problem, Result};

/// A tenant as a whole gets twice what one of its users does.
pub struct Limits {
    per_second: u32,
    at_once: u32,
    started: Instant,
    accounts: Accounts,
}

/// One for each user and tenant that holds a key, which bounds their number.
type Accounts = Arc<Mutex<HashMap<Holder, Account>>>;
type Holder = (Tenant, Option<User>);

#[derive(Default)]
struct Account {
    second: u64,
    requests: u32,
    running: u32,
}

/// A place among the running requests, given back when it is dropped.
pub(super) struct Admission(Accounts, [Holder; 2]);

impl Limits {
    pub fn new(per_second: u32, at_once: u32) -> Self {
        Self { per_second, at_once, started: Instant::now(), accounts: Accounts::default() }
    }

    pub(super) fn admit(&self, who: &Principal) -> Result<Admission> {
        let holders = [(who.tenant.clone(), Some(who.user.clone())), (who.tenant.clone(), None)];
        let second = self.started.elapsed().as_secs();
        let mut accounts = self.accounts.lock().unwrap_or_else(PoisonError::into_inner);
        for (share, holder) in (1..).zip(&holders) {
            let account = accounts.entry(holder.clone()).or_default();
            if account.second != second {
                (account.second, account.requests) = (second, 0);
            }
            if account.requests / share >= self.per_second
                || account.running / share >= self.at_once
            {
                return Err(Problem::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "RATE_LIMITED",
                    "too many requests",
                ));
            }
        }
        for holder in &holders {
            let account = accounts.entry(holder.clone()).or_default();
            (account.requests, account.running) = (account.requests + 1, account.running + 1);
        }
        Ok(Admission(self.accounts.clone(), holders))
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let mut accounts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for holder in &self.1 {
            if let Some(account) = accounts.get_mut(holder) {
                account.running -= 1;
            }
        }
    }
}
