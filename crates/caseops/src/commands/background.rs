use anyhow::Result;
use serde_json::json;
use uuid::Uuid;

use super::Session;
use crate::client::route;

#[derive(clap::Subcommand)]
pub(crate) enum Batches {
    /// Newest first
    List {
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Count a batch's runs by status
    Show { batch: Uuid },
    /// End the runs that have no result
    Cancel { batch: Uuid },
    /// Queue the runs that were set aside
    Retry { batch: Uuid },
}

impl Batches {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List { limit } => {
                let columns = ["batch_id", "created_at", "total", "under_way"];
                session.list(route!["batches"], Some(limit), &columns).await
            }
            Self::Show { batch } => session.get(route!["batches", batch]).await,
            Self::Cancel { batch } => {
                session.post(route!["batches", batch, "cancellations"], json!({})).await
            }
            Self::Retry { batch } => {
                session.post(route!["batches", batch, "retries"], json!({})).await
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Backlog {
    /// Count the runs and events that wait or were set aside
    Show,
    /// Queue all that was set aside
    Retry,
}

impl Backlog {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Show => session.get(route!["backlog"]).await,
            Self::Retry => session.post(route!["backlog", "retries"], json!({})).await,
        }
    }
}
