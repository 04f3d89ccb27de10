use anyhow::{Result, ensure};
use caseops_authority::ToolName;
use caseops_claims::CaseId;
use caseops_store::ActionStatus;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::Session;
use crate::client::{route, text};

#[derive(clap::Subcommand)]
pub(crate) enum Actions {
    /// Oldest first
    List {
        /// Such as pending_approval or outcome_unknown
        #[arg(long, value_parser = super::choice::<ActionStatus>)]
        status: Option<ActionStatus>,
    },
    /// Show exactly what an action would do
    Show { action: Uuid },
    /// Call a write tool. One that needs approval is queued
    #[command(after_help = "Examples:
  caseops actions propose --case H-3 --tool caseops_add_case_note --arg text=\"Rang the claimant.\"
  caseops actions propose --case H-1 --tool caseops_approve_claim --arg amount=1200")]
    Propose {
        #[arg(long, value_name = "ID")]
        case: CaseId,
        /// One of `tools list`
        #[arg(long, value_name = "NAME")]
        tool: ToolName,
        /// An argument of the tool, other than the case
        #[arg(long = "arg", value_name = "NAME=TEXT", value_parser = argument)]
        arguments: Vec<(String, Value)>,
    },
    /// Takes an approver's own --api-key. The last approval needed carries the action out
    Approve(Decision),
    /// End an action without its effect. Takes an approver's own --api-key
    Reject(Decision),
    /// Record what became of an action whose outcome is unknown
    Settle {
        action: Uuid,
        #[arg(long, value_parser = ["executed", "failed"])]
        outcome: String,
        /// How you found out
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Decision {
    action: Uuid,
    /// The action_hash that `actions show` gave, so that you decide on just what you read
    #[arg(long, alias = "action-hash")]
    hash: Option<String>,
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Actions {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List { status } => {
                let columns =
                    ["action_id", "status", "risk", "case_id", "proposer", "preview/action"];
                session.list(route!["actions"].with("status", status), None, &columns).await
            }
            Self::Show { action } => session.get(route!["actions", action]).await,
            Self::Propose { case, tool, arguments } => {
                let request = json!({ "tool": tool, "arguments": Map::from_iter(arguments) });
                report(
                    session,
                    &session
                        .client()
                        .await?
                        .post(route!["cases", case, "actions"], request)
                        .await?,
                )
            }
            Self::Approve(decision) => decision.send(session, "approve").await,
            Self::Reject(decision) => decision.send(session, "reject").await,
            Self::Settle { action, outcome, reason } => {
                session
                    .post(
                        route!["actions", action, "settlements"],
                        json!({ "outcome": outcome, "reason": reason }),
                    )
                    .await
            }
        }
    }
}

impl Decision {
    async fn send(self, session: &Session, decision: &str) -> Result<()> {
        let why = "a decision needs an approver's own --api-key; `key create` makes one";
        ensure!(session.options.api_key.is_some(), super::Usage(why));
        let (client, Self { action, hash, reason }) = (session.client().await?, self);
        let hash = match hash {
            Some(hash) => hash,
            None => text(&client.get(route!["actions", action]).await?, "/action_hash").into(),
        };
        let request = json!({ "decision": decision, "action_hash": hash, "reason": reason });
        report(session, &client.post(route!["actions", action, "approvals"], request).await?)
    }
}

fn report(session: &Session, action: &Value) -> Result<()> {
    session.show(action)?;
    let (status, why) = (text(action, "/status"), text(action, "/outcome/detail"));
    ensure!(
        !["failed", "stale", "outcome_unknown"].contains(&status),
        "the action is {status}: {why}"
    );
    Ok(())
}

fn argument(text: &str) -> Result<(String, Value), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=TEXT")
}
