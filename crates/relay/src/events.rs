//! From the outbox to the broker, at least once. Replicas may send the same event, and JetStream
//! drops the copies by their id.

use std::time::Duration;

use caseops_store::Store;
use futures::future::join_all;

use crate::{Error, JetStream, PAUSE, jetstream::Answer};

const AT_ONCE: u32 = 512;
const POLL: Duration = Duration::from_millis(250);

pub(crate) async fn deliver(store: &Store, broker: Option<&JetStream>) {
    let Some(broker) = broker else { return };
    loop {
        match deliver_oldest(store, broker).await {
            Ok(pause) => tokio::time::sleep(pause).await,
            Err(error) => error.outlast("events are waiting in the outbox").await,
        }
    }
}

/// Says how long to wait before the next round. Only a refusal counts against an event: an outage
/// does not.
async fn deliver_oldest(store: &Store, broker: &JetStream) -> Result<Duration, Error> {
    broker.check()?;
    let events = store.undelivered(AT_ONCE).await?;
    let answers = join_all(events.iter().map(|(id, body)| broker.announce(*id, body))).await;
    let (mut stored, mut refused, mut outage) = (Vec::new(), Vec::new(), None);
    for (&(id, _), answer) in events.iter().zip(answers) {
        match answer {
            Ok(Answer::Stored) => stored.push(id),
            Ok(Answer::Refused) => refused.push(id),
            Err(error) => outage = Some(error),
        }
    }
    store.note_delivered(&stored).await?;
    store.note_refused(&refused).await?;
    match outage {
        Some(error) => Err(error),
        None if !refused.is_empty() => Ok(PAUSE),
        None if events.len() < AT_ONCE as usize => Ok(POLL),
        None => Ok(Duration::ZERO),
    }
}
