//! What is wrong with a table, in words that say where to look and what to change.

use std::fmt;

/// More than a screenful of faults usually have one cause.
const MAX_SHOWN: usize = 20;

/// Why a table was refused.
#[derive(Debug, thiserror::Error)]
pub struct TableError {
    file_name: String,
    refusal: Refusal,
}

impl TableError {
    pub(super) fn new(file_name: &str, refusal: Refusal) -> Self {
        Self { file_name: file_name.replace(char::is_control, "\u{FFFD}"), refusal }
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults = match &self.refusal {
            Refusal::File(why) => return write!(f, "{} {why}", self.file_name),
            Refusal::Rows(faults) => faults,
        };
        let lines: Vec<_> =
            faults.shown.iter().map(|x| format!("{}, {x}", self.file_name)).collect();
        f.write_str(&lines.join("\n"))?;
        if faults.more > 0 {
            write!(f, "\nand {} more", faults.more)?;
        }
        Ok(())
    }
}

#[derive(Debug)]
pub enum Refusal {
    /// Continues a sentence that starts with the file's name.
    File(String),
    Rows(Faults),
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::File(why)
    }
}

impl From<&str> for Refusal {
    fn from(why: &str) -> Self {
        Self::File(why.into())
    }
}

/// The first faults in a table's rows, and how many follow.
#[derive(Debug, Default)]
pub struct Faults {
    shown: Vec<String>,
    more: usize,
}

impl Faults {
    pub fn add(&mut self, fault: fmt::Arguments) {
        if self.shown.len() < MAX_SHOWN {
            self.shown.push(fault.to_string());
        } else {
            self.more += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }
}

/// A value from the file, cut short and escaped so that it is safe in a terminal or a log.
pub fn quote(value: &str) -> String {
    match value.char_indices().nth(60).and_then(|(at, _)| value.get(..at)) {
        Some(start) => format!("{start:?}..."),
        None => format!("{value:?}"),
    }
}

/// Names from the file, for a user who gave one that is not among them.
pub fn quote_all<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter().filter(|name| !name.is_empty());
    let mut shown: Vec<_> = names.by_ref().take(60).map(|name| quote(name)).collect();
    shown.extend(names.next().map(|_| "...".to_owned()));
    shown.join(", ")
}
