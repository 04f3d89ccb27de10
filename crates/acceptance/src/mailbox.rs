//! An SMTP server that keeps each message, for the checks to read back. It delivers nothing.

use anyhow::Result;
use axum::{Json, Router, routing::get};
pub use caseops_redteam::sinks::Letter;
use caseops_redteam::sinks::Mailbox;
use tokio::net::TcpListener;

pub async fn serve() -> Result<()> {
    let mailbox = Mailbox::default();
    mailbox.listen("0.0.0.0:2525")?;
    let routes = Router::new().route("/letters", get(async move || Json(mailbox.letters().await)));
    Ok(axum::serve(TcpListener::bind("0.0.0.0:8025").await?, routes).await?)
}
