//! One request with one idempotency key happens once, however many copies arrive and whoever dies.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use caseops_store::{Lease, Opening, Records, Store};
use chrono::Utc;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, GRACE, Result};

/// What a request is to do.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Begun<T> {
    /// The work is this caller's.
    Mine(Hold),
    /// It has been done, with this result.
    Done(T),
}

/// A result, and whether this request is the one that started the work.
#[derive(Debug)]
pub struct Answer<T> {
    pub reply: T,
    pub created: bool,
}

impl<T> Answer<T> {
    pub fn replayed(reply: T) -> Self {
        Self { reply, created: false }
    }
}

/// Claims the key, writing `first` if it is new. While a live worker has it, waits for the result.
pub async fn begin<T: DeserializeOwned>(
    store: &Store,
    lease: Lease,
    first: Records,
) -> Result<Begun<T>> {
    let mut pause = Duration::from_millis(5);
    loop {
        match store.open_run(&lease, first.clone()).await? {
            Opening::Mine(lease) => {
                return Ok(Begun::Mine(Hold { store: store.clone(), lease, open: true }));
            }
            Opening::Finished(result) => return Ok(Begun::Done(serde_json::from_str(&result)?)),
            Opening::Cancelled => return Err(Error::Cancelled),
            Opening::Reused => return Err(Error::KeyReused),
            Opening::Busy if Utc::now() + GRACE >= lease.until => return Err(Error::StillRunning),
            Opening::Busy => tokio::time::sleep(pause).await,
        }
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

/// A run that this worker must finish. Dropped unfinished, it lets another resume it.
pub struct Hold {
    store: Store,
    pub lease: Lease,
    open: bool,
}

impl Hold {
    /// For a worker, which itself says what becomes of a run that it could not finish.
    pub(crate) fn lent(store: &Store, lease: Lease) -> Self {
        Self { store: store.clone(), lease, open: false }
    }

    /// Stores the reply together with its records.
    pub async fn finish<T: Serialize>(
        mut self,
        status: &str,
        reply: T,
        records: Records,
    ) -> Result<Answer<T>> {
        let result = serde_json::to_string(&reply)?;
        let landed = self.store.finish_run(&self.lease, status, result, records).await?;
        self.open = false;
        if landed {
            Ok(Answer { reply, created: !self.lease.is_resumed() })
        } else {
            Err(Error::StillRunning)
        }
    }

    /// Frees the key of a request that was refused, so that a corrected one can use it.
    pub async fn forget(mut self) -> Result<()> {
        self.store.forget_run(&self.lease).await?;
        self.open = false;
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let (true, Ok(runtime)) = (self.open, tokio::runtime::Handle::try_current()) {
            let (store, lease) = (self.store.clone(), self.lease.clone());
            // If the database stays down, the lease runs out by itself.
            runtime.spawn(async move {
                (|| store.abandon_run(&lease))
                    .retry(ConstantBuilder::new().with_max_times(30))
                    .await
            });
        }
    }
}
