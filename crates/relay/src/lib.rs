//! Hands queued runs to workers, and events to NATS JetStream.
//!
//! The database holds all work, so a broker that is down or has lost its data only delays it. The
//! broker delivers and redelivers tickets, and each run's row decides who may work on it. Without
//! NATS a channel carries the tickets, and events wait in the outbox.

mod events;
mod jetstream;
mod runs;

use std::time::Duration;

use caseops_store::{Store, Ticket};
pub use jetstream::JetStream;
use tokio_util::sync::CancellationToken;

/// The background work of one replica of the API.
pub struct Relay {
    pub store: Store,
    pub broker: Option<JetStream>,
    /// How many runs it works on at once.
    pub workers: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] caseops_store::Error),
    #[error("the broker is unavailable: {0}")]
    Broker(async_nats::Error),
}

/// How long anything that has failed waits before it is tried again.
const PAUSE: Duration = Duration::from_secs(1);

impl Relay {
    /// Works until `stop`, and then finishes the runs that it has begun. `work` says whether a
    /// ticket is used up; one that is not comes again.
    pub async fn run<F: Future<Output = bool> + Send + 'static>(
        self,
        work: impl Fn(Ticket) -> F,
        stop: CancellationToken,
    ) {
        let (line, deliveries) = runs::line(self.broker.clone(), self.workers);
        let upkeep = async {
            tokio::join!(
                runs::offer(&self.store, &line),
                runs::recover(&self.store),
                events::deliver(&self.store, self.broker.as_ref()),
            )
        };
        tokio::join!(
            stop.run_until_cancelled(upkeep),
            runs::consume(deliveries, self.workers, work, &stop)
        );
    }
}

impl Error {
    fn broker(cause: impl Into<async_nats::Error>) -> Self {
        Self::Broker(cause.into())
    }

    async fn outlast(self, what: &str) {
        tracing::warn!(error = %self, "{what}");
        tokio::time::sleep(PAUSE).await;
    }
}
