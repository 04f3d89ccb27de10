//! Runs a command with `CASEOPS_TEST_POSTGRES_URL` naming PostgreSQL in a throwaway container.
//!
//! One server for all tests, each of which makes its own database, is far quicker than one each.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use sqlx::{Connection, PgConnection};
use testcontainers::{GenericImage, ImageExt, runners::AsyncRunner};
use tokio::{
    process::Command,
    time::{Duration, Instant, sleep},
};
use uuid::Uuid;

#[derive(Parser)]
struct Options {
    #[arg(long, env = "POSTGRES_IMAGE", default_value = "postgres:17-bookworm")]
    image: String,
    program: String,
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let Options { image, program, arguments } = Options::parse();
    let (name, tag) = image.rsplit_once(':').unwrap_or((&image, "latest"));
    let password = Uuid::new_v4().simple().to_string();
    let server = GenericImage::new(name, tag)
        .with_env_var("POSTGRES_PASSWORD", &password)
        .with_cmd(["postgres", "-c", "max_connections=300"])
        .start()
        .await?;
    let (host, port) = (server.get_host().await?, server.get_host_port_ipv4(5432).await?);
    let url = format!("postgres://postgres:{password}@{host}:{port}/postgres");
    await_login(&url).await.context("PostgreSQL did not start")?;

    let mut command = Command::new(program);
    command.args(arguments).env("CASEOPS_TEST_POSTGRES_URL", url).kill_on_drop(true);
    let passed = tokio::select! {
        status = command.status() => status?.success(),
        _ = tokio::signal::ctrl_c() => false,
    };
    server.rm().await?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The log is no guide: the official image says that it is ready once before it really is.
async fn await_login(url: &str) -> sqlx::Result<()> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match PgConnection::connect(url).await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(250)).await,
            result => return result?.close().await,
        }
    }
}
