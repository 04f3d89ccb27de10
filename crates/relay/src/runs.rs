//! From a queued row to a worker.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use async_nats::jetstream::{AckKind, message::Acker};
use caseops_store::{Store, Ticket};
use caseops_telemetry::metrics::{METRICS, labels};
use futures::{StreamExt, future::try_join_all, stream::BoxStream};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Error, JetStream, PAUSE, jetstream::REPEAT_AFTER};

/// How many runs of one tenant are with the broker at a time.
const WINDOW: u32 = 128;
const BUSY_POLL: Duration = Duration::from_millis(100);
const IDLE_POLL: Duration = Duration::from_millis(500);
/// Counting the backlog reads all of it, so a large one is counted still less often.
const BETWEEN_COUNTS: Duration = Duration::from_secs(15);

/// What carries tickets.
pub(crate) enum Line {
    /// The window bounds what it holds.
    Channel(mpsc::UnboundedSender<Ticket>),
    JetStream(Box<JetStream>),
}

pub(crate) struct Delivery {
    pub ticket: Ticket,
    pub receipt: Receipt,
}

pub(crate) enum Receipt {
    Channel(mpsc::UnboundedSender<Ticket>),
    JetStream(Box<Acker>),
}

pub(crate) fn line(
    broker: Option<JetStream>,
    workers: usize,
) -> (Line, BoxStream<'static, Delivery>) {
    if let Some(broker) = broker {
        return (Line::JetStream(broker.clone().into()), broker.deliveries(workers).boxed());
    }
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let line = Line::Channel(sender.clone());
    let tickets = futures::stream::poll_fn(move |cx| receiver.poll_recv(cx));
    (
        line,
        tickets
            .map(move |ticket| Delivery { ticket, receipt: Receipt::Channel(sender.clone()) })
            .boxed(),
    )
}

/// Offers each run that is due, and again if it is still waiting much later.
pub(crate) async fn offer(store: &Store, line: &Line) {
    let mut offered = HashMap::new();
    loop {
        match offer_due(store, line, &mut offered).await {
            Err(error) => error.outlast("queued runs are waiting").await,
            Ok(()) if !offered.is_empty() => tokio::time::sleep(BUSY_POLL).await,
            Ok(()) => drop(tokio::time::timeout(IDLE_POLL, store.newly_queued()).await),
        }
    }
}

async fn offer_due(
    store: &Store,
    line: &Line,
    offered: &mut HashMap<Ticket, Instant>,
) -> Result<(), Error> {
    let (mut standing, mut new) = (HashMap::new(), Vec::new());
    for ticket in store.due_runs(WINDOW).await? {
        let recent = offered.get(&ticket).copied().filter(|at| at.elapsed() < REPEAT_AFTER);
        new.extend(recent.is_none().then(|| ticket.clone()));
        standing.insert(ticket, recent.unwrap_or_else(Instant::now));
    }
    match line {
        // This fails only once the workers have stopped.
        Line::Channel(sender) => new.into_iter().for_each(|ticket| drop(sender.send(ticket))),
        Line::JetStream(broker) => drop(try_join_all(new.iter().map(|it| broker.offer(it))).await?),
    }
    *offered = standing;
    Ok(())
}

pub(crate) async fn consume<F: Future<Output = bool> + Send + 'static>(
    deliveries: BoxStream<'static, Delivery>,
    workers: usize,
    work: impl Fn(Ticket) -> F,
    stop: &CancellationToken,
) {
    let one = |Delivery { ticket, receipt }| {
        let working = tokio::spawn(work(ticket.clone()));
        // After a panic the run's lease runs out, and it is taken up again.
        async move { receipt.settle(ticket, working.await.unwrap_or(true)).await }
    };
    deliveries.take_until(stop.cancelled()).for_each_concurrent(workers, one).await;
}

impl Receipt {
    /// An answer that is lost only makes the ticket come again.
    async fn settle(self, ticket: Ticket, used_up: bool) {
        match (self, used_up) {
            (Self::Channel(_), true) => {}
            (Self::Channel(sender), false) => {
                tokio::spawn(async move {
                    tokio::time::sleep(PAUSE).await;
                    sender.send(ticket)
                });
            }
            (Self::JetStream(acker), true) => drop(acker.ack().await),
            (Self::JetStream(acker), false) => {
                drop(acker.ack_with(AckKind::Nak(Some(PAUSE))).await)
            }
        }
    }
}

/// Queues again what dead workers held, and keeps the backlog's gauges.
pub(crate) async fn recover(store: &Store) {
    let mut next_count = Instant::now();
    loop {
        match store.recover_runs().await {
            Ok(0) => {}
            Ok(runs) => tracing::info!(runs, "runs were recovered from a lost worker"),
            Err(error) => tracing::warn!(%error, "lost runs could not be looked for"),
        }
        let started = Instant::now();
        if started >= next_count
            && let Ok(backlog) = store.backlog(None).await
        {
            next_count =
                started + BETWEEN_COUNTS.max(started.elapsed() * 200).min(BETWEEN_COUNTS * 20);
            for (work, state, count) in [
                ("runs", "waiting", backlog.queued_runs),
                ("runs", "set_aside", backlog.set_aside_runs),
                ("events", "waiting", backlog.waiting_events),
                ("events", "set_aside", backlog.set_aside_events),
            ] {
                METRICS
                    .backlog
                    .get_or_create(&labels([("work", work), ("state", state)]))
                    .set(count.into());
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
