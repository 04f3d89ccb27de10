//! Retention, backup and the comparison behind a restore drill. These span all tenants.

use std::{collections::BTreeMap, path::Path};

use caseops_authority::Digest;
use chrono::{DateTime, TimeDelta, Utc};
use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Row};
use uuid::{Builder, Uuid};

use crate::{Database, Error, Result, Store, erasure::empty_preview, sql::sql};

impl Store {
    /// Deletes what has outlived its use, and the runs and the words of the actions that are older
    /// than `retention`.
    pub async fn sweep(&self, now: DateTime<Utc>, retention: TimeDelta) -> Result<u64> {
        // The margin covers clocks that differ: a nonce must outlive every verifier's idea of now.
        let expired = now - TimeDelta::minutes(5);
        let old = first_id_at(now - retention);
        let mut deleted = 0;
        for statement in [
            sql!("DELETE FROM link_usage WHERE expires_at < $1", expired),
            sql!("DELETE FROM workers WHERE alive_until < $1", expired),
            sql!("DELETE FROM switches WHERE expires_at <> 0 AND expires_at < $1", expired),
            sql!("DELETE FROM model_spending WHERE expires_at < $1", now),
            sql!("DELETE FROM sessions WHERE expires_at < $1", now),
            sql!("DELETE FROM notes WHERE expires_at < $1", now),
            sql!("DELETE FROM served_evidence WHERE run_id < $1", old),
            sql!("DELETE FROM delegated_tasks WHERE run_id < $1", old),
            sql!("DELETE FROM outbox_events WHERE event_id < $1", old),
            sql!("DELETE FROM runs WHERE run_id < $1 AND status NOT IN ('queued', 'running')", old),
            sql!("DELETE FROM batches WHERE batch_id < $1", old),
        ] {
            deleted += statement.run(self.everyone()).await?;
        }
        let worded = sql!(
            "SELECT tenant_id, body FROM actions WHERE action_id < $1 AND due_at <> 0
             AND status <> 'executing' LIMIT 10000",
            old
        );
        for row in worded.all(self.everyone()).await? {
            let tenant = row.parse(0)?;
            let mut transaction = self.of(&tenant).begin(None).await?;
            deleted += empty_preview(&tenant, row.json(1)?, &mut transaction).await?;
            transaction.commit().await?;
        }
        Ok(deleted)
    }
}

/// Ids are UUIDv7, which sort by time, so the primary key finds old rows.
fn first_id_at(time: DateTime<Utc>) -> Uuid {
    let millis = time.timestamp_millis().try_into().unwrap_or_default();
    Builder::from_unix_timestamp_millis(millis, &[0; 10]).into_uuid()
}

impl Database {
    /// Writes a consistent copy of an SQLite database that may be in use.
    pub async fn back_up(&self, to: &Path) -> Result<()> {
        let refuse = |why: &str| Error::Conflict(why.into());
        if self.is_postgres() {
            return Err(refuse("back PostgreSQL up with pg_dump"));
        }
        let to = to.to_str().ok_or_else(|| refuse("the backup's path is not UTF-8"))?;
        sql!("VACUUM INTO $1", to).run(self.everyone()).await.map(drop)
    }

    /// For every table, its count of rows and a signature of their contents in any order.
    /// `workers` is left out, since it changes each second and means nothing after a restore.
    pub async fn signatures(&self) -> Result<BTreeMap<String, (u64, u128)>> {
        let tables = match self.is_postgres() {
            true => {
                "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
            }
            false => {
                "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual')"
            }
        };
        let mut signatures = BTreeMap::new();
        let mut connection = self.connector.dedicated().await?;
        for row in sql!(tables).all(&mut connection).await? {
            let table = row.text(0)?;
            let columns = match table.as_str() {
                "workers" | "sqlite_schema" => continue,
                "audit_chains" => "chain_id",
                "_sqlx_migrations" => "version, checksum",
                "passage_index" => "passage_id, terms",
                _ => "*",
            };
            let all = format!("SELECT {columns} FROM \"{}\"", table.replace('"', "\"\""));
            let mut rows = sqlx::query(AssertSqlSafe(all)).fetch(&mut connection);
            let (mut count, mut sum) = (0, 0u128);
            while let Some(row) = rows.try_next().await? {
                let mut bytes = Vec::new();
                for column in 0..row.len() {
                    let cell = (row.try_get(column).map(String::into_bytes))
                        .or_else(|_| row.try_get(column).map(|n: i64| n.to_be_bytes().into()))
                        .or_else(|_| row.try_get::<Vec<u8>, _>(column))?;
                    bytes.extend(Digest::of(cell).as_bytes());
                }
                let half = Digest::of(bytes).as_bytes().first_chunk().copied().unwrap_or_default();
                (count, sum) = (count + 1, sum.wrapping_add(u128::from_be_bytes(half)));
            }
            signatures.insert(table, (count, sum));
        }
        Ok(signatures)
    }
}
