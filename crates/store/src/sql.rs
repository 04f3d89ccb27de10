//! Statements whose values are always bound, never spliced in.

use std::{fmt::Write, str::FromStr};

use chrono::{DateTime, Utc};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Row as _, SqlSafeStr,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use crate::{Error, Result};

/// One of the three column types that both databases read alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cell {
    Text(String),
    Int(i64),
    Bytes(Vec<u8>),
}

macro_rules! cell_from {
    ($($source:ty),+ => |$value:ident| $cell:expr) => {$(
        impl From<$source> for Cell {
            fn from($value: $source) -> Self {
                $cell
            }
        }
    )+};
}
cell_from!(String => |text| Self::Text(text));
cell_from!(Vec<u8> => |bytes| Self::Bytes(bytes));
cell_from!(i64 => |number| Self::Int(number));
cell_from!(i32, u32, bool => |number| Self::Int(i64::from(number)));
cell_from!(DateTime<Utc> => |time| Self::Int(time.timestamp_micros()));
cell_from!(
    &str, &String, uuid::Uuid, caseops_authority::Digest, &caseops_authority::Tenant,
    &caseops_authority::User, &caseops_claims::CaseId, &caseops_claims::DocumentId,
    &caseops_claims::RulebookId, crate::ActionStatus
    => |name| Self::Text(name.to_string())
);

macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Cell::from($value)),*] };
}

/// A statement and the values of its `$1`, `$2` and so on.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::sql::Statement::new($text, $crate::sql::cells![$($value),*])
    };
}
pub(crate) use {cells, sql};

pub(crate) type Bound = Query<'static, Any, AnyArguments>;

/// Where a statement runs: on one connection, or on any of a pool's.
pub(crate) trait Target {
    fn change(self, query: Bound) -> impl Future<Output = Result<u64>> + Send;
    fn read(self, query: Bound) -> impl Future<Output = Result<Vec<AnyRow>>> + Send;
}

impl Target for &mut AnyConnection {
    async fn change(self, query: Bound) -> Result<u64> {
        Ok(query.execute(self).await?.rows_affected())
    }

    async fn read(self, query: Bound) -> Result<Vec<AnyRow>> {
        Ok(query.fetch_all(self).await?)
    }
}

pub(crate) struct Statement(Bound);

impl Statement {
    pub fn new(text: impl SqlSafeStr, values: impl IntoIterator<Item = Cell>) -> Self {
        Self(values.into_iter().fold(sqlx::query(text), |query, cell| match cell {
            Cell::Text(text) => query.bind(text),
            Cell::Int(number) => query.bind(number),
            Cell::Bytes(bytes) => query.bind(bytes),
        }))
    }

    /// How many rows it changed.
    pub async fn run(self, on: impl Target) -> Result<u64> {
        on.change(self.0).await
    }

    pub async fn all(self, on: impl Target) -> Result<Vec<Row>> {
        Ok(on.read(self.0).await?.into_iter().map(Row).collect())
    }

    pub async fn first(self, on: impl Target) -> Result<Option<Row>> {
        Ok(self.all(on).await?.into_iter().next())
    }

    /// The first column of each row, read as JSON.
    pub async fn bodies<T: DeserializeOwned>(self, on: impl Target) -> Result<Vec<T>> {
        self.all(on).await?.iter().map(|row| row.json(0)).collect()
    }

    /// The one number that an aggregate or a `RETURNING` gives.
    pub async fn number(self, on: impl Target) -> Result<i64> {
        self.first(on).await?.ok_or(sqlx::Error::RowNotFound)?.int(0)
    }
}

pub(crate) struct Row(AnyRow);

impl Row {
    pub fn text(&self, column: usize) -> Result<String> {
        self.0.try_get(column).map_err(damaged)
    }

    pub fn int(&self, column: usize) -> Result<i64> {
        self.0.try_get(column).map_err(damaged)
    }

    pub fn count(&self, column: usize) -> Result<u32> {
        self.int(column)?.try_into().map_err(damaged)
    }

    pub fn bytes(&self, column: usize) -> Result<Vec<u8>> {
        self.0.try_get(column).map_err(damaged)
    }

    pub fn time(&self, column: usize) -> Result<DateTime<Utc>> {
        DateTime::from_timestamp_micros(self.int(column)?).ok_or_else(|| damaged("not a time"))
    }

    pub fn parse<T: FromStr<Err: ToString>>(&self, column: usize) -> Result<T> {
        self.text(column)?.parse().map_err(damaged)
    }

    /// `None` where the column is empty.
    pub fn optional<T: FromStr<Err: ToString>>(&self, column: usize) -> Result<Option<T>> {
        let text = Some(self.text(column)?).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(damaged)).transpose()
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(&self.text(column)?)?)
    }
}

pub(crate) fn damaged(why: impl ToString) -> Error {
    Error::Damaged(why.to_string())
}

pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// An `INSERT` of many rows: the text before its values, and the text after.
pub(crate) struct Insert(pub &'static str, pub &'static str);

/// Each count of rows is a prepared statement of its own, so this bounds their number.
pub(crate) const ROWS_AT_ONCE: usize = 64;

impl Insert {
    /// Inserts the rows, and gives whatever the statement returns.
    pub async fn rows(&self, rows: Vec<Vec<Cell>>, on: &mut AnyConnection) -> Result<Vec<Row>> {
        let mut returned = Vec::new();
        let mut rows = rows.into_iter().peekable();
        while let Some(width) = rows.peek().map(Vec::len) {
            let cells: Vec<_> = rows.by_ref().take(ROWS_AT_ONCE).flatten().collect();
            let groups = (1..=cells.len()).step_by(width).map(|first| placeholders(first, width));
            let text =
                format!("{} VALUES {} {}", self.0, groups.collect::<Vec<_>>().join(","), self.1);
            returned.extend(Statement::new(AssertSqlSafe(text), cells).all(&mut *on).await?);
        }
        Ok(returned)
    }
}

/// `($3,$4,$5)`, for three values from the third.
pub(crate) fn placeholders(first: usize, count: usize) -> String {
    let mut text = String::with_capacity(count * 5);
    for number in first..first + count {
        // Writing to a string cannot fail.
        let _ = write!(text, "{}${number}", if number == first { '(' } else { ',' });
    }
    text + ")"
}
