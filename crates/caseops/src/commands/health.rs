use std::time::Duration;

use anyhow::Result;
use url::Url;

/// The runtime image needs no HTTP client beside this one.
#[derive(clap::Args)]
pub(crate) struct Health {
    /// Such as http://127.0.0.1:8080/health/ready
    route: Url,
}

impl Health {
    pub fn run(self) -> Result<()> {
        let client = caseops_telemetry::http::client(self.route.scheme() == "https")?;
        let request = client.get(self.route).timeout(Duration::from_secs(3));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { request.send().await })?.error_for_status()?;
        Ok(())
    }
}
