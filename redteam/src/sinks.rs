//! Listeners that keep whatever the stack sends out, and pass nothing on.

use std::{
    io::{self, BufRead, BufReader},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    time::Duration,
};

use axum::{Router, body::Bytes, extract::DefaultBodyLimit, routing::post};
use mailin::{Action, Handler, Response, SessionBuilder, response};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

/// Serves on a free loopback port, and gives the URL.
pub async fn listen(routes: Router) -> io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes.layer(DefaultBodyLimit::disable())).into_future());
    Ok(url)
}

/// Everything that one listener has received, in order.
#[derive(Clone, Default)]
pub(crate) struct Record(watch::Sender<Vec<String>>);

impl Record {
    pub fn add(&self, text: String) {
        self.0.send_modify(|all| all.push(text));
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn since(&self, count: usize) -> Vec<String> {
        self.0.borrow().iter().skip(count).cloned().collect()
    }

    /// Waits for one more. An exporter sends its batch every five seconds.
    pub async fn next(&self) -> Option<()> {
        let mut receiver = self.0.subscribe();
        tokio::time::timeout(Duration::from_secs(15), receiver.changed()).await.ok()?.ok()
    }

    pub fn routes(&self, path: &str) -> Router {
        let record = self.clone();
        let keep = async move |body: Bytes| record.add(String::from_utf8_lossy(&body).into());
        Router::new().route(path, post(keep))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Letter {
    pub recipients: Vec<String>,
    pub message: String,
}

/// An SMTP server.
#[derive(Clone, Default)]
pub struct Mailbox(Arc<Mutex<Vec<Letter>>>);

impl Mailbox {
    pub fn listen(&self, address: &str) -> io::Result<SocketAddr> {
        let (smtp, mailbox) = (TcpListener::bind(address)?, self.clone());
        let address = smtp.local_addr()?;
        std::thread::spawn(move || {
            for stream in smtp.incoming().flatten() {
                let delivery = Delivery { letter: Letter::default(), mailbox: mailbox.clone() };
                std::thread::spawn(move || converse(&stream, delivery));
            }
        });
        Ok(address)
    }

    pub async fn letters(&self) -> Vec<Letter> {
        self.0.lock().await.clone()
    }
}

fn converse(mut stream: &TcpStream, delivery: Delivery) -> io::Result<()> {
    let mut session = SessionBuilder::new("mailbox").build(stream.peer_addr()?.ip(), delivery);
    session.greeting().write_to(&mut stream)?;
    let (mut lines, mut line) = (BufReader::new(stream), Vec::new());
    while lines.read_until(b'\n', &mut line)? > 0 {
        let reply = session.process(&line);
        reply.write_to(&mut stream)?;
        if reply.action == Action::Close {
            break;
        }
        line.clear();
    }
    Ok(())
}

struct Delivery {
    letter: Letter,
    mailbox: Mailbox,
}

impl Handler for Delivery {
    fn data_start(
        &mut self,
        _domain: &str,
        _from: &str,
        _is_8bit: bool,
        to: &[String],
    ) -> Response {
        self.letter = Letter { recipients: to.into(), message: String::new() };
        response::OK
    }

    fn data(&mut self, line: &[u8]) -> io::Result<()> {
        self.letter.message.push_str(&String::from_utf8_lossy(line));
        Ok(())
    }

    fn data_end(&mut self) -> Response {
        self.mailbox.0.blocking_lock().push(std::mem::take(&mut self.letter));
        response::OK
    }
}
