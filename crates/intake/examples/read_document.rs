//! Prints the text of documents, read in the sandbox, with hidden text between ⟦ and ⟧.
//!
//! ```text
//! cargo run -p caseops-intake --example read_document -- FILE...
//! ```

use std::{
    error::Error,
    io::{self, Write},
    process::ExitCode,
};

use caseops_intake::document::{self, Parsed, Sandbox};

/// The same as the server's, since the memory limit has to hold with it.
#[cfg(unix)]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const CHILD: &str = "--child";

fn main() -> ExitCode {
    let files: Vec<_> = std::env::args().skip(1).collect();
    if files == [CHILD] {
        return document::serve_child();
    }
    run(&files).map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

#[tokio::main(flavor = "current_thread")]
async fn run(files: &[String]) -> Result<(), Box<dyn Error>> {
    let sandbox = Sandbox::new(std::env::current_exe()?, vec![CHILD.into()]);
    let mut out = io::stdout().lock();
    for file in files {
        let parsed = sandbox.parse(file, &std::fs::read(file)?).await?;
        print(&parsed, &mut out)?;
        for attachment in &parsed.attachments {
            write!(out, "{} ({} bytes) ", attachment.parsed.name, attachment.bytes.len())?;
            print(&attachment.parsed, &mut out)?;
        }
    }
    Ok(())
}

fn print(parsed: &Parsed, out: &mut impl Write) -> io::Result<()> {
    let why = parsed.unreadable.as_deref().unwrap_or_default();
    writeln!(out, "== {} {:?} {why}", parsed.kind, parsed.features)?;
    let piece = |range| parsed.text.get(range).unwrap_or_default();
    let mut at = 0;
    for range in &parsed.hidden {
        write!(out, "{}⟦{}⟧", piece(at..range.start), piece(range.clone()))?;
        at = range.end;
    }
    writeln!(out, "{}", piece(at..parsed.text.len()))
}
