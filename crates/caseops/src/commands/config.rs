use anyhow::Result;
use caseops_store::Mode;
use serde_json::json;

use super::Session;
use crate::{
    Settings,
    print::{self, Format},
    stack::Catalogue,
};

#[derive(clap::Subcommand)]
pub(crate) enum Config {
    /// Check the file and the variables, and that the secrets, certificates and manifests that they name can be read
    Check,
    /// Print the file's JSON Schema
    Schema,
}

impl Config {
    pub fn run(self, session: &Session) -> Result<()> {
        if let Self::Schema = self {
            return print::object(Format::Json, &Settings::schema());
        }
        let plan = session.plan(Mode::Real)?;
        let (settings, catalogue) = (&plan.settings, Catalogue::of(&plan)?);
        settings.check_listener(settings.address()?)?;
        settings.trust_within(false)?;
        plan.broker()?;
        plan.client_secret()?;
        session.show(&json!({
            "result": "valid",
            "file": settings.file,
            "tls": settings.acceptor()?.is_some(),
            "oidc": settings.oidc.as_ref().map(|oidc| &oidc.issuer),
            "model": settings.model.as_ref().map(|model| &model.name),
            "investigators": Vec::from_iter(plan.profiles().map(|profile| &profile.id)),
            "upstreams": Vec::from_iter(settings.upstreams.keys()),
            "tools": catalogue.lock.0.len(),
        }))
    }
}
