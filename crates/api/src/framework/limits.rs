//! How much callers get: a rate across all replicas, and places within this one.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::http::StatusCode;
use caseops_authority::{Tenant, User};
use caseops_store::Store;
use caseops_supervisor::Principal;
use chrono::{DateTime, Utc};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Problem, Result};

/// A replica takes a second's requests from the database in this many shares.
const SHARES: u32 = 50;
/// The longest that a run waits for a place.
const PATIENCE: Duration = Duration::from_secs(3);

/// A tenant as a whole gets twice the requests that one of its users does.
pub struct Limits {
    per_second: u32,
    at_once: u32,
    capacity: usize,
    runs: Arc<Semaphore>,
    /// One for each user and tenant that holds a key, which bounds their number.
    accounts: Mutex<HashMap<Holder, Arc<Account>>>,
}

type Holder = (Tenant, Option<User>);

struct Account {
    name: String,
    per_second: u32,
    stock: tokio::sync::Mutex<Stock>,
    requests: Arc<Semaphore>,
    /// Three quarters of all places, so that a flood always leaves some for the other tenants.
    runs: Arc<Semaphore>,
}

/// The requests that this replica may still admit in one second.
#[derive(Default)]
struct Stock {
    second: i64,
    left: u32,
    sold_out: bool,
}

/// Places that are given back when this is dropped.
pub(super) type Admission = [OwnedSemaphorePermit; 2];

impl Limits {
    /// `capacity` is how many runs with a waiting caller are worked on at once.
    pub fn new(per_second: u32, at_once: u32, capacity: usize) -> Self {
        let runs = Arc::new(Semaphore::new(capacity));
        Self { per_second, at_once, capacity, runs, accounts: Mutex::default() }
    }

    pub(super) async fn admit(&self, store: &Store, who: &Principal) -> Result<Admission> {
        // Both count it in one second, and the tenant's place is the first to be given back.
        // Otherwise one user could take both of the tenant's.
        let second = Utc::now().timestamp();
        let user = self.account(&who.tenant, Some(&who.user)).admit(store, second).await?;
        Ok([self.account(&who.tenant, None).admit(store, second).await?, user])
    }

    /// Waits its turn among the runs. Work that could not be done in time is refused before it starts.
    pub(super) async fn place(
        &self,
        tenant: &Tenant,
        deadline: DateTime<Utc>,
    ) -> Result<Admission> {
        let own = self.account(tenant, None).runs.clone();
        let both = async {
            Some([own.acquire_owned().await.ok()?, self.runs.clone().acquire_owned().await.ok()?])
        };
        let left = (deadline - Utc::now()).to_std().unwrap_or_default();
        let placed = tokio::time::timeout(PATIENCE.min(left / 2), both).await;
        placed.ok().flatten().ok_or_else(|| {
            Problem::unavailable(
                "OVERLOADED",
                "too many runs are under way; send it again, or with Prefer: respond-async",
            )
        })
    }

    fn account(&self, tenant: &Tenant, user: Option<&User>) -> Arc<Account> {
        let times = if user.is_some() { 1 } else { 2 };
        let open = || Account {
            // A process with another limit takes shares of another size, so it counts apart.
            name: format!("{tenant}\0{}\0{}", user.map_or("", User::as_str), self.per_second),
            per_second: self.per_second.saturating_mul(times),
            stock: Default::default(),
            requests: Arc::new(Semaphore::new(self.at_once.saturating_mul(times) as usize)),
            runs: Arc::new(Semaphore::new(self.capacity - self.capacity / 4)),
        };
        let mut accounts = self.accounts.lock().unwrap_or_else(PoisonError::into_inner);
        accounts.entry((tenant.clone(), user.cloned())).or_insert_with(|| open().into()).clone()
    }
}

impl Account {
    async fn admit(&self, store: &Store, second: i64) -> Result<OwnedSemaphorePermit> {
        let refuse =
            || Problem::new(StatusCode::TOO_MANY_REQUESTS, "RATE_LIMITED", "too many requests");
        let place = self.requests.clone().try_acquire_owned().map_err(|_| refuse())?;
        let mut stock = self.stock.lock().await;
        let share = (self.per_second / SHARES).max(1);
        if stock.second != second {
            *stock = Stock { second, ..Stock::default() };
        }
        if stock.left == 0 && !stock.sold_out {
            stock.sold_out = !store.take_share(&self.name, second, self.per_second / share).await?;
            stock.left = if stock.sold_out { 0 } else { share };
        }
        stock.left = stock.left.checked_sub(1).ok_or_else(refuse)?;
        Ok(place)
    }
}
