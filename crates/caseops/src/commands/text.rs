//! The two guards that work on bare text, and need no database.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use caseops_authority::Class;
use caseops_context::screen;
use caseops_release::{Channel, Known, Reader, check_text};
use serde::{Deserialize, Serialize};

/// Above the guards' own limits, so that they are the ones to decide on a text that is too long.
const MAX_BYTES: u64 = 128 << 20;

#[derive(clap::Args)]
pub(crate) struct Input {
    /// The text [default: standard input]
    #[arg(conflicts_with = "jsonl")]
    text: Option<String>,
    /// Read one {"text": …} on each line, and answer each on a line
    #[arg(long)]
    jsonl: bool,
}

#[derive(clap::Args)]
pub(crate) struct Release {
    /// public, internal, confidential or restricted
    #[arg(long, value_parser = super::choice::<Class>)]
    class: Class,
    /// internal or external
    #[arg(long, value_parser = super::choice::<Channel>)]
    channel: Channel,
    /// What the reader may see. Restricted text needs `restricted` and the internal channel
    #[arg(long, default_value = "confidential", value_name = "CLASS", value_parser = super::choice::<Class>)]
    clearance: Class,
    #[command(flatten)]
    input: Input,
}

impl Release {
    pub fn run(self) -> Result<()> {
        let reader = Reader { clearance: self.clearance, channel: self.channel, personal: false };
        self.input.judge(|text| check_text(text, self.class, reader, &Known::default()))
    }
}

impl Input {
    pub fn screen(self) -> Result<()> {
        self.judge(screen::screen)
    }

    fn judge<T: Serialize>(self, decide: impl Fn(&str) -> T) -> Result<()> {
        #[derive(Deserialize)]
        struct Line {
            text: String,
        }
        let (mut input, mut out) =
            (BufReader::with_capacity(1 << 16, io::stdin()), BufWriter::new(io::stdout()));
        let mut answer = |text: &str, flush: bool| -> Result<()> {
            writeln!(out, "{}", serde_json::to_string(&decide(text))?)?;
            if flush {
                out.flush()?;
            }
            Ok(())
        };
        if let Some(text) = self.text {
            return answer(&text, true);
        }
        for number in 1.. {
            let (mut bytes, mut part) = (Vec::new(), input.by_ref().take(MAX_BYTES));
            let read = if self.jsonl {
                part.read_until(b'\n', &mut bytes)?
            } else {
                part.read_to_end(&mut bytes)?
            };
            ensure!((read as u64) < MAX_BYTES, "the text is larger than {} MiB", MAX_BYTES >> 20);
            let text = caseops_intake::decode(&bytes).map_err(|why| anyhow!("the input {why}"))?;
            if !self.jsonl {
                return answer(&text, true);
            } else if read == 0 {
                break;
            } else if !text.trim().is_empty() {
                let line: Line = serde_json::from_str(&text)
                    .with_context(|| format!("line {number} is not {{\"text\": …}}"))?;
                // A program that waits for each answer gets it at once.
                answer(&line.text, input.buffer().is_empty())?;
            }
        }
        Ok(out.flush()?)
    }
}
