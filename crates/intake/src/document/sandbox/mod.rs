//! Parsing in a child process, so that the worst a file can do is to end that process.
//!
//! The child inherits no environment, and so no secret. Its reply is checked like any other input,
//! because the file may have taken it over.

mod child;
mod wire;

use std::{io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    sync::Semaphore,
    time::Instant,
};

pub use child::serve_child;

use super::{DocumentError, MAX_TEXT_BYTES, Parsed, mail, printable, transcript::too_much_text};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A mail and all its attachments get this many times the limit of one file.
const MAIL_ALLOWANCE: u32 = 4;
/// With the child's memory limit, this bounds what parsing can take of the machine.
const MAX_CHILDREN: usize = 4;

/// Runs a program whose `main` is [`serve_child`], once for each file. Clones share their limit
/// on how many run at once.
#[derive(Clone, Debug)]
pub struct Sandbox {
    program: PathBuf,
    args: Vec<String>,
    time_limit: Duration,
    slots: Arc<Semaphore>,
}

impl Sandbox {
    pub fn new(program: PathBuf, args: Vec<String>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let slots = Arc::new(Semaphore::new(cores.clamp(2, MAX_CHILDREN)));
        Self { program, args, time_limit: TIME_LIMIT, slots }
    }

    /// Allows one file less time than the default.
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit: time_limit.min(TIME_LIMIT), ..self }
    }

    pub async fn parse(&self, file_name: &str, bytes: &[u8]) -> Result<Parsed, DocumentError> {
        let refuse = |why| DocumentError::new(file_name, why);
        super::check_size(bytes).map_err(refuse)?;
        let _slot = self.slots.acquire().await.map_err(|cause| refuse(cause.to_string()))?;
        let deadline = Instant::now() + self.time_limit * MAIL_ALLOWANCE;
        let mut parsed = self.run(file_name, bytes, deadline).await.map_err(refuse)?;
        self.read_attachments(&mut parsed, deadline).await;
        Ok(parsed)
    }

    /// A compressed attachment gets a process of its own, so that a bomb costs only itself.
    async fn read_attachments(&self, mail: &mut Parsed, deadline: Instant) {
        let attached: usize = mail.attachments.iter().map(|a| a.parsed.text.len()).sum();
        let mut room = MAX_TEXT_BYTES.saturating_sub(mail.text.len() + attached);
        for file in mail.attachments.iter_mut().filter(|a| mail::is_compressed(a.parsed.kind)) {
            let (name, kind) = (file.parsed.name.clone(), file.parsed.kind);
            file.parsed = match self.run(kind.extension(), &file.bytes, deadline).await {
                Ok(parsed) if parsed.text.len() <= room => {
                    room -= parsed.text.len();
                    Parsed { name, attachments: Vec::new(), ..parsed }
                }
                Ok(_) => Parsed::unread(name, kind, too_much_text()),
                Err(why) => Parsed::unread(name, kind, printable(&why)),
            };
        }
    }

    async fn run(&self, name: &str, bytes: &[u8], deadline: Instant) -> Result<Parsed, String> {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err("was not read, because the attachments before it took too long".into());
        }
        let limit = self.time_limit.min(left);
        match tokio::time::timeout(limit, self.exchange(name, bytes)).await {
            Ok(Ok(reply)) => wire::read_reply(name, &reply?),
            Ok(Err(cause)) => Err(format!("could not be given to the document reader: {cause}")),
            Err(_) => {
                Err(format!("took more than {limit:.0?} to read; it is damaged or too complex"))
            }
        }
    }

    /// Dropping this future, as a time-out or a lost client does, kills the child.
    async fn exchange(&self, name: &str, bytes: &[u8]) -> io::Result<Result<Vec<u8>, String>> {
        let mut child = Command::new(&self.program)
            .args(&self.args)
            .env_clear()
            // Else jemalloc keeps what was freed, and that counts towards the child's memory limit.
            .env("_RJEM_MALLOC_CONF", "retain:false")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A panic's message may quote the document, which does not belong in the server's log.
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let send = async move {
            // A child that stops reading has failed, and its exit status says how.
            if input.write_all(&wire::request_head(name)).await.is_ok() {
                input.write_all(bytes).await.ok();
            }
            drop(input);
            std::future::pending().await
        };
        let mut reply = Vec::new();
        let mut output = output.take(wire::MAX_REPLY_BYTES as u64 + 1);
        tokio::select! {
            received = output.read_to_end(&mut reply) => received?,
            never = send => never,
        };
        if reply.len() > wire::MAX_REPLY_BYTES {
            return Ok(Err("yields more output than a document may".into()));
        }
        let status = child.wait().await?;
        Ok(if status.success() {
            Ok(reply)
        } else {
            Err(format!(
                "stopped the document reader ({status}); it is damaged or needs too much memory"
            ))
        })
    }
}
