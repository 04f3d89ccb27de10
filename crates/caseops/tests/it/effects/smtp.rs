//! An SMTP server on a free loopback port. The protocol is the `mailin` crate's.

use std::{
    io::{self, BufRead, BufReader},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use mailin::{Action, AuthMechanism, Handler, Response, SessionBuilder, response};

pub const PASSWORD: &str = "relay-word-7731";

/// What the server does once it has a whole message.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Manner {
    #[default]
    Accept,
    Refuse,
    HangUp,
    FallSilent,
}

#[derive(Clone, Debug, Default)]
pub struct Mail {
    pub to: Vec<String>,
    pub text: String,
}

#[derive(Clone)]
pub struct Smtp {
    pub url: String,
    state: Arc<Mutex<(Manner, Vec<Mail>)>>,
}

impl Smtp {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("smtp://claims:{PASSWORD}@{}", listener.local_addr().unwrap());
        let smtp = Self { url, state: Arc::default() };
        let server = smtp.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.converse(stream));
            }
        });
        smtp
    }

    pub fn behave(&self, manner: Manner) {
        self.state.lock().unwrap().0 = manner;
    }

    pub fn received(&self) -> Vec<Mail> {
        self.state.lock().unwrap().1.clone()
    }

    fn converse(self, mut stream: TcpStream) -> io::Result<()> {
        let mut builder = SessionBuilder::new("relay.example.test");
        builder.enable_auth(AuthMechanism::Plain).insecure_enable_plaintext_auth();
        let mut session =
            builder.build(stream.peer_addr()?.ip(), Delivery(self.clone(), Mail::default()));
        session.greeting().write_to(&mut stream)?;
        let (mut lines, mut line) = (BufReader::new(stream.try_clone()?), Vec::new());
        while lines.read_until(b'\n', &mut line)? > 0 {
            let reply = session.process(&line);
            let manner = self.state.lock().unwrap().0;
            match (line == b".\r\n", manner) {
                (true, Manner::HangUp) => break,
                // After a refusal the library would take the goodbye for more of the message.
                (true, Manner::Refuse) => return reply.write_to(&mut stream),
                (true, Manner::FallSilent) => {}
                _ if reply.action == Action::NoReply => {}
                _ => reply.write_to(&mut stream)?,
            }
            line.clear();
        }
        Ok(())
    }
}

struct Delivery(Smtp, Mail);

impl Handler for Delivery {
    fn auth_plain(&mut self, _: &str, user: &str, password: &str) -> Response {
        match (user, password) {
            ("claims", PASSWORD) => response::AUTH_OK,
            _ => response::INVALID_CREDENTIALS,
        }
    }

    fn rcpt(&mut self, to: &str) -> Response {
        self.1.to.push(to.into());
        response::OK
    }

    fn data(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.1.text.push_str(&String::from_utf8_lossy(bytes));
        Ok(())
    }

    fn data_end(&mut self) -> Response {
        let mut state = self.0.state.lock().unwrap();
        if state.0 == Manner::Refuse {
            return response::NO_MAILBOX;
        }
        state.1.push(std::mem::take(&mut self.1));
        response::OK
    }
}
