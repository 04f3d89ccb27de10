//! API keys, signing keys and tokens.

use anyhow::Result;
use caseops_authority::{Class, ToolName, User, Workload};
use caseops_claims::CaseId;
use caseops_store::{Mode, Role};
use chrono::TimeDelta;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use strum::VariantNames;

use super::Session;
use crate::{
    client::{items, route, text},
    config::span,
    print::{Format, Rows, cell, note, say},
    stack::KEY_POLL,
};

#[derive(clap::Subcommand)]
pub(crate) enum Key {
    /// Print a new API key. Only its hash is stored
    #[command(after_help = "Example:
  caseops key create --user approver-1 --role approver")]
    Create {
        #[arg(long, value_name = "NAME")]
        user: User,
        #[arg(long = "role", required = true, num_args = 1.., value_delimiter = ',', value_name = "ROLE")]
        #[arg(value_parser = PossibleValuesParser::new(Role::VARIANTS).try_map(|role| role.parse::<Role>()))]
        roles: Vec<Role>,
    },
    /// List the API keys, without their secrets
    List,
    /// Stop an API key, and the tokens, runs and approvals that it started
    Revoke {
        /// From `key list`
        key_id: String,
    },
    /// List the pinned signing keys
    Pinned,
    /// Give a workload a new signing key. Running processes take it up by themselves
    Rotate { workload: Workload },
    /// Withdraw a signing key that a rotation replaced
    Retire { key_id: String },
}

impl Key {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { user, roles } => {
                // An operator may name another tenant than their key's.
                let request =
                    json!({ "user": user, "roles": roles, "tenant": session.options.tenant });
                let key = session.connect().await?.post(route!["keys"], request).await?;
                note!("Created {}. The key is shown only this once.", text(&key, "/key_id"));
                secret(session, &key, "/api_key")
            }
            Self::List => {
                session
                    .list(
                        route!["keys"],
                        None,
                        &["key_id", "user", "roles", "created_at", "revoked_at"],
                    )
                    .await
            }
            Self::Revoke { key_id } => {
                let id = match key_id.starts_with("caseops") {
                    true => caseops_store::ApiKey::id_of(&key_id),
                    false => format!("api-key:{}", key_id.trim_start_matches("api-key:")),
                };
                session.post(route!["keys", id, "revocations"], json!({})).await
            }
            Self::Pinned => pinned(session),
            Self::Rotate { workload } => {
                let keys = session.plan(Mode::Real)?.keys()?;
                let staged = keys.stage(&workload)?;
                // Every receiver must know the new key before anything is signed with it.
                tokio::time::sleep(4 * KEY_POLL).await;
                keys.adopt(&workload, &staged)?;
                pinned(session)
            }
            Self::Retire { key_id } => {
                session.plan(Mode::Real)?.keys()?.retire(&key_id)?;
                pinned(session)
            }
        }
    }
}

fn pinned(session: &Session) -> Result<()> {
    let keys = session.plan(Mode::Real)?.keys()?;
    let mut rows = Rows::new(session.format(), &["workload", "key_id", "current"])?;
    for (owner, key) in keys.ring.get().iter() {
        rows.add(&json!({ "workload": owner, "key_id": key.id(), "current": keys.is_current(owner, key.id()) }))?;
    }
    rows.finish()
}

#[derive(clap::Subcommand)]
pub(crate) enum Token {
    /// Print a bearer token for one case and the named tools
    #[command(after_help = "Example:
  caseops token issue --case H-1 --tool caseops_get_case_snapshot")]
    Issue {
        #[arg(long, value_name = "ID")]
        case: CaseId,
        #[arg(long = "tool", required = true, num_args = 1.., value_delimiter = ',', value_name = "NAME")]
        tools: Vec<ToolName>,
        /// Up to 1h
        #[arg(long, default_value = "10m", value_parser = span, value_name = "TIME")]
        ttl: TimeDelta,
        #[arg(long, default_value_t = 100, value_name = "N")]
        max_calls: u32,
        /// Risk signals need `restricted`
        #[arg(long, default_value = "confidential", value_name = "CLASS", value_parser = super::choice::<Class>)]
        clearance: Class,
    },
}

impl Token {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::Issue { case, tools, ttl, max_calls, clearance } = self;
        let request = json!({ "case_id": case, "tools": tools, "ttl_seconds": ttl.num_seconds(), "max_calls": max_calls, "clearance": clearance });
        let mut token = session.client().await?.post(route!["tokens"], request).await?;
        for tool in items(&token, "/above_clearance") {
            note!("warning: {} will be denied without a higher --clearance", cell(tool, ""));
        }
        if session.options.url.is_none() {
            // It would name this command's own tool server, which is about to stop.
            token.as_object_mut().map(|fields| fields.shift_remove("mcp_url"));
        }
        secret(session, &token, "/token")
    }
}

/// Alone on standard output, so that `$(…)` captures it.
fn secret(session: &Session, reply: &Value, pointer: &str) -> Result<()> {
    if session.format() == Format::Table {
        Ok(say!("{}", text(reply, pointer))?)
    } else {
        session.show(reply)
    }
}
