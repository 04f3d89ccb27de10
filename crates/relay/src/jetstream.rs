//! The two streams: a work queue of tickets, and a log of CloudEvents.

use std::time::Duration;

use async_nats::{
    Client, ConnectOptions,
    connection::State,
    jetstream::{
        self, Context,
        consumer::pull,
        context::{PublishError, PublishErrorKind},
        message::PublishMessage,
        stream::{Config, RetentionPolicy},
    },
};
use caseops_store::Ticket;
use futures::{Stream, StreamExt, stream};
use percent_encoding::percent_decode_str;
use url::Url;
use uuid::Uuid;

use crate::{
    Error, PAUSE,
    runs::{Delivery, Receipt},
};

const RUNS: &str = "caseops.runs";
const EVENTS: &str = "caseops.events";
const WORKERS: &str = "workers";
/// A run that is still queued after this long is offered again, in case its ticket was lost.
pub(crate) const REPEAT_AFTER: Duration = Duration::from_secs(30);
/// A ticket that is not answered by then goes to another worker, which looks at the run's row.
const ACK_WAIT: Duration = Duration::from_secs(10);
const EVENT_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// A connection to NATS, which mends itself.
#[derive(Clone)]
pub struct JetStream {
    client: Client,
    context: Context,
    replicas: usize,
}

pub(crate) enum Answer {
    Stored,
    Refused,
}

impl JetStream {
    /// Does not wait for the server. `replicas` is for the streams that it has to create.
    pub async fn connect(url: &Url, replicas: usize) -> Result<Self, Error> {
        let mut options = ConnectOptions::new()
            .name("caseops")
            .retry_on_initial_connect()
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|attempt| if attempt > 1 { PAUSE } else { Duration::ZERO });
        let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        if let Some(password) = url.password() {
            options = options.user_and_password(plain(url.username()), plain(password));
        }
        let client = options.connect(url.as_str()).await.map_err(Error::broker)?;
        Ok(Self { context: jetstream::new(client.clone()), client, replicas })
    }

    /// Whether it is connected. Otherwise a message would wait in memory for its time-out.
    pub fn check(&self) -> Result<(), Error> {
        match self.client.connection_state() {
            State::Connected => Ok(()),
            _ => Err(Error::broker("not connected")),
        }
    }

    pub(crate) async fn offer(&self, ticket: &Ticket) -> Result<(), Error> {
        self.check()?;
        let body = serde_json::to_vec(ticket).map_err(Error::broker)?;
        let message = PublishMessage::build()
            .message_id(format!("{} {}", ticket.run_id, ticket.fence))
            .payload(body.into());
        self.publish(RUNS, message).await.map_err(Error::broker)
    }

    /// In the structured mode of CloudEvents' binding for NATS.
    pub(crate) async fn announce(&self, id: Uuid, event: &str) -> Result<Answer, Error> {
        let message = PublishMessage::build()
            .message_id(id.to_string())
            .header("content-type", "application/cloudevents+json")
            .payload(event.to_owned().into());
        match self.publish(EVENTS, message).await {
            Ok(()) => Ok(Answer::Stored),
            Err(error) if is_refusal(&error) => Ok(Answer::Refused),
            Err(error) => Err(Error::broker(error)),
        }
    }

    async fn publish(
        &self,
        subject: &'static str,
        message: PublishMessage,
    ) -> Result<(), PublishError> {
        self.context.send_publish(subject, message).await?.await.map(drop)
    }

    /// Never ends. After any fault it makes sure of the streams again, which a server that has lost
    /// its data no longer has.
    pub(crate) fn deliveries(self, ahead: usize) -> impl Stream<Item = Delivery> {
        let subscribe = move |broker: Self| async move {
            loop {
                match broker.subscribe(ahead).await {
                    Ok(messages) => return messages,
                    Err(error) => error.outlast("no runs can be taken from the broker").await,
                }
            }
        };
        let messages = stream::repeat(self)
            .then(subscribe)
            .flat_map(|messages| messages.scan((), |(), message| std::future::ready(message.ok())));
        messages.filter_map(|message| async {
            let (message, acker) = message.split();
            let Ok(ticket) = serde_json::from_slice(&message.payload) else {
                let _ = acker.ack_with(jetstream::AckKind::Term).await;
                return None;
            };
            Some(Delivery { ticket, receipt: Receipt::JetStream(Box::new(acker)) })
        })
    }

    /// A stream that exists is left as its operator has set it up.
    async fn subscribe(&self, ahead: usize) -> Result<pull::Stream, Error> {
        self.check()?;
        let stream = |name: &str, subject: &str| Config {
            name: name.into(),
            subjects: vec![subject.into()],
            num_replicas: self.replicas,
            ..Config::default()
        };
        let events = Config { max_age: EVENT_LIFE, ..stream("CASEOPS_EVENTS", EVENTS) };
        self.context.get_or_create_stream(events).await.map_err(Error::broker)?;
        let runs = Config {
            retention: RetentionPolicy::WorkQueue,
            duplicate_window: REPEAT_AFTER,
            ..stream("CASEOPS_RUNS", RUNS)
        };
        let runs = self.context.get_or_create_stream(runs).await.map_err(Error::broker)?;
        let workers = pull::Config {
            durable_name: Some(WORKERS.into()),
            ack_wait: ACK_WAIT,
            ..Default::default()
        };
        let workers = runs.get_or_create_consumer(WORKERS, workers).await.map_err(Error::broker)?;
        let pulling = workers.stream().max_messages_per_batch(ahead).heartbeat(2 * PAUSE);
        pulling.messages().await.map_err(Error::broker)
    }
}

/// The server answered, and said no.
fn is_refusal(error: &PublishError) -> bool {
    let cause = std::error::Error::source(error);
    error.kind() == PublishErrorKind::MaxPayloadExceeded
        || cause.is_some_and(|cause| cause.is::<jetstream::Error>())
}
