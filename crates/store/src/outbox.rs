//! Events. Each is written in the commit that it tells of, and deleted once the broker has it.

use caseops_authority::Tenant;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use crate::{
    Result, Store,
    sql::{Cell, ROWS_AT_ONCE, Statement, cells, json, placeholders, sql},
};

/// An event that the broker has refused this often is set aside.
pub(crate) const MAX_REFUSALS: u32 = 10;

/// A CloudEvent. It carries ids only, so it needs no redaction and no erasure.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    specversion: &'static str,
    id: Uuid,
    source: &'static str,
    r#type: &'static str,
    subject: String,
    time: DateTime<Utc>,
    correlationid: Uuid,
    tenantid: Tenant,
}

impl Event {
    pub fn new(kind: &'static str, tenant: &Tenant, run: Uuid, subject: String) -> Self {
        Self {
            specversion: "1.0",
            id: Uuid::now_v7(),
            source: "urn:caseops:supervisor",
            r#type: kind,
            subject,
            time: Utc::now(),
            correlationid: run,
            tenantid: tenant.clone(),
        }
    }

    pub(crate) fn row(&self) -> Result<Vec<Cell>> {
        Ok(cells![self.id, &self.tenantid, self.correlationid, json(self)?, 0])
    }
}

impl Store {
    /// The oldest events that wait, each with its id.
    pub async fn undelivered(&self, limit: u32) -> Result<Vec<(Uuid, String)>> {
        let oldest = sql!(
            "SELECT event_id, body FROM outbox_events WHERE refusals < $1 ORDER BY event_id LIMIT $2",
            MAX_REFUSALS,
            limit
        );
        let rows = oldest.all(self.everyone()).await?;
        rows.iter().map(|row| Ok((row.parse(0)?, row.text(1)?))).collect()
    }

    pub async fn note_delivered(&self, events: &[Uuid]) -> Result<()> {
        self.for_events("DELETE FROM outbox_events", events).await
    }

    pub async fn note_refused(&self, events: &[Uuid]) -> Result<()> {
        self.for_events("UPDATE outbox_events SET refusals = refusals + 1", events).await
    }

    async fn for_events(&self, change: &str, events: &[Uuid]) -> Result<()> {
        for ids in events.chunks(ROWS_AT_ONCE) {
            let text = format!("{change} WHERE event_id IN {}", placeholders(1, ids.len()));
            let ids = ids.iter().map(|&id| id.into());
            Statement::new(AssertSqlSafe(text), ids).run(self.everyone()).await?;
        }
        Ok(())
    }

    /// Offers a tenant's set-aside events to the broker again, and says how many there were.
    pub async fn retry_events(&self, tenant: &Tenant) -> Result<u64> {
        let update = sql!(
            "UPDATE outbox_events SET refusals = 0 WHERE tenant_id = $1 AND refusals >= $2",
            tenant,
            MAX_REFUSALS
        );
        update.run(self.of(tenant)).await
    }
}
