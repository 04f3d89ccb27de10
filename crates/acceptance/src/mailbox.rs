//! An SMTP server that keeps each message, for the checks to read back. It delivers nothing.

use std::{
    io::{self, BufRead, BufReader},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use anyhow::Result;
use axum::{Json, Router, routing::get};
use mailin::{Action, Handler, Response, SessionBuilder, response};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Letter {
    pub recipients: Vec<String>,
    pub message: String,
}

type Letters = Arc<Mutex<Vec<Letter>>>;

pub async fn serve() -> Result<()> {
    let (smtp, letters) = (TcpListener::bind("0.0.0.0:2525")?, Letters::default());
    let kept = letters.clone();
    std::thread::spawn(move || {
        for stream in smtp.incoming().flatten() {
            let delivery = Delivery { letter: Letter::default(), kept: kept.clone() };
            std::thread::spawn(move || converse(&stream, delivery));
        }
    });
    let routes =
        Router::new().route("/letters", get(async move || Json(letters.lock().await.clone())));
    Ok(axum::serve(tokio::net::TcpListener::bind("0.0.0.0:8025").await?, routes).await?)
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
    kept: Letters,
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
        self.kept.blocking_lock().push(std::mem::take(&mut self.letter));
        response::OK
    }
}
