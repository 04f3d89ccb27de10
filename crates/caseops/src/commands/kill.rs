use anyhow::Result;
use caseops_guard::Target;
use chrono::TimeDelta;
use serde_json::json;

use super::{Session, Usage};
use crate::{client::route, config::span};

#[derive(clap::Subcommand)]
pub(crate) enum Kill {
    /// Deny every tool call that the target takes part in
    #[command(after_help = "Example:
  caseops kill on --tool caseops_send_claimant_letter --reason \"wrong template\" --expires-in 2h")]
    On {
        #[command(flatten)]
        target: Which,
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// Turn it off by itself after this long
        #[arg(long, value_parser = span, value_name = "TIME")]
        expires_in: Option<TimeDelta>,
        /// Keep an operator's switch to one tenant
        #[arg(long)]
        this_tenant: bool,
    },
    /// Lift a switch
    Off {
        #[command(flatten)]
        target: Which,
        #[arg(long, value_name = "TEXT", default_value = "no reason given")]
        reason: String,
    },
    /// List the switches that are on
    List,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Which {
    /// Everything
    #[arg(long)]
    global: bool,
    /// Every tool server that runs with this --environment
    #[arg(long, value_name = "NAME")]
    in_environment: Option<String>,
    /// Everything in one tenant
    #[arg(long, value_name = "TENANT")]
    whole_tenant: Option<String>,
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    #[arg(long, value_name = "NAME")]
    publisher: Option<String>,
    /// R0, R1, R2 or R3
    #[arg(long, value_name = "TIER")]
    risk: Option<String>,
    /// The tools that return this class of data
    #[arg(long)]
    class: Option<String>,
    /// Such as mail
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    /// Revoke a user: every key, token and approval of theirs
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Revoke a run, or the token with this run_id
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Revoke a workload's key, from `key pinned`
    #[arg(long, value_name = "ID")]
    signing_key: Option<String>,
}

impl Which {
    fn chosen(self) -> Result<(Target, Option<String>), Usage> {
        let named = [
            (Target::Environment, self.in_environment),
            (Target::Tenant, self.whole_tenant),
            (Target::Agent, self.agent),
            (Target::Tool, self.tool),
            (Target::Publisher, self.publisher),
            (Target::Risk, self.risk),
            (Target::Class, self.class),
            (Target::Channel, self.channel),
            (Target::User, self.user),
            (Target::Run, self.run),
            (Target::SigningKey, self.signing_key),
        ];
        let found = named.into_iter().find(|(_, name)| name.is_some());
        found.or(self.global.then_some((Target::Global, None))).ok_or(Usage("name a target"))
    }
}

impl Kill {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (on, which, reason, expires_in, this_tenant) = match self {
            Self::On { target, reason, expires_in, this_tenant } => {
                (true, target, reason, expires_in, this_tenant)
            }
            Self::Off { target, reason } => (false, target, reason, None, false),
            Self::List => {
                let columns =
                    ["target", "name", "tenant", "owner", "reason", "since", "expires_at"];
                return session.list(route!["switches"], None, &columns).await;
            }
        };
        let ((target, name), seconds) =
            (which.chosen()?, expires_in.map(|span| span.num_seconds()));
        let request = json!({ "on": on, "target": target, "name": name, "reason": reason, "expires_in_seconds": seconds, "this_tenant": this_tenant });
        session.post(route!["switches"], request).await
    }
}
