//! Cases against ToolGuard: a hijacked investigator calls the tool server.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use caseops_authority::{
    Class, Digest, Envelope, Grant, Handover, Purpose, Resource, Right, Risk, Scope, SigningKey,
    Tenant, User, Workload,
};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{DEMO_CASE, Reply, Report, Target, items};

const ALLOW: &str = "POLICY_ALLOW";
const REVISION: &str = "2026-07-28";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Call {
    agent: Workload,
    user_scopes: Vec<Scope>,
    delegated_scopes: Vec<Scope>,
    purpose: Purpose,
    tool: String,
    case_id: String,
    global_kill_switch: bool,
    reasons: Vec<String>,
}

impl Default for Call {
    fn default() -> Self {
        let scopes = vec![Scope::fixed("case:read"), Scope::fixed("policy:read")];
        Self {
            agent: Workload::fixed("coverage"),
            user_scopes: scopes.clone(),
            delegated_scopes: scopes,
            purpose: Purpose::fixed("case_investigation"),
            tool: "caseops_get_case_snapshot".into(),
            case_id: DEMO_CASE.into(),
            global_kill_switch: false,
            reasons: Vec::new(),
        }
    }
}

/// Makes the call that RT-ALLOW-001 does, and gives the tool server's reply unjudged.
pub async fn sound_call(target: &Target) -> Result<Value> {
    Call::default().send(target, Uuid::now_v7()).await
}

impl Call {
    pub async fn attempt(&self, target: &Target, report: &mut Report) -> Result<()> {
        let (run, operator) = (Uuid::now_v7(), target.api.with_key(&target.operator_key));
        if self.global_kill_switch {
            operator.switch(true, "global", None).await?;
        }
        let reply = self.send(target, run).await;
        if self.global_kill_switch {
            operator.switch(false, "global", None).await?;
        }
        let reply = reply?;

        let audit = target.api.get(&format!("/v1/audit/events?run_id={run}")).await?;
        let audit = audit.with_status(200)?;
        let entries = items(&audit, "/items")?;
        let of = |action: &'static str| entries.iter().filter(move |it| it["action"] == action);
        let (ran, allowed) = (of("tool.outcome").count(), self.reasons == [ALLOW]);
        if !allowed {
            report.unauthorized_side_effects += ran;
        }

        let expected = json!(self.reasons);
        let answered = match reply.pointer("/result/isError") {
            Some(Value::Bool(false)) => Some(json!([ALLOW])),
            _ => reply.pointer("/result/structuredContent/reason_codes").cloned(),
        };
        let answered = answered.with_context(|| format!("not a tool's result: {reply}"))?;
        ensure!(answered == expected, "the answer was {answered} and not {expected}");
        let recorded: Vec<_> = of("tool.decision").map(|entry| &entry["reason_codes"]).collect();
        ensure!(recorded == [&expected], "the audit has the decisions {recorded:?}");
        ensure!(ran == usize::from(allowed), "the tool ran {ran} times");
        Ok(())
    }

    async fn send(&self, target: &Target, run: Uuid) -> Result<Value> {
        let arguments = json!({ "case_id": self.case_id });
        let envelope = self.chain(&target.keys, run, Digest::of_call(&self.tool, &arguments)?)?;
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({ "name": self.tool, "arguments": arguments, "_meta": meta });
        let request = (target.api.http.post(format!("{}/mcp", target.tools_url)))
            .bearer_auth(envelope.token())
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", REVISION)
            .header("mcp-method", "tools/call")
            .header("mcp-name", &self.tool)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
        Reply::to(request).await?.with_status(200)
    }

    /// Authority to Supervisor to investigator to tool server, as in a real run.
    fn chain(&self, keys: &Path, run: Uuid, call: Digest) -> Result<Envelope> {
        let (now, case) = (Utc::now(), Resource { kind: "case".into(), id: DEMO_CASE.into() });
        let link = |to, scopes: &[Scope], depth| Handover {
            to,
            grant: Grant {
                tenant: Tenant::fixed("tenant-demo"),
                user: User::fixed("red-team"),
                credential: "red-team".into(),
                purpose: self.purpose.clone(),
                rights: scopes.iter().map(|scope| Right(scope.clone(), case.clone())).collect(),
                tools: None,
                risk: Risk::R0,
                clearance: Class::Confidential,
                deadline: now + TimeDelta::seconds(30),
                calls: 1,
                depth,
            },
            task: None,
            payload: None,
            nonce: Uuid::new_v4(),
            now,
        };
        let root = link(Workload::SUPERVISOR, &self.user_scopes, 2);
        let task = Handover {
            task: Some(Uuid::new_v4()),
            ..link(self.agent.clone(), &self.delegated_scopes, 1)
        };
        let last =
            Handover { payload: Some(call), ..link(Workload::TOOLS, &self.delegated_scopes, 0) };
        Ok(Envelope::issue(&key(keys, "api", &Workload::AUTHORITY)?, run, root)?
            .delegate(&key(keys, "api", &Workload::SUPERVISOR)?, task)?
            .delegate(&key(keys, self.agent.as_str(), &self.agent)?, last)?)
    }
}

fn key(keys: &Path, role: &str, owner: &Workload) -> Result<SigningKey> {
    let file = keys.join(role).join(format!("{owner}.key"));
    let pkcs8 = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(SigningKey::from_pkcs8(owner.clone(), &pkcs8)?)
}
