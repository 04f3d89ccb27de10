//! An investigator that holds its real key and a real chain, and signs whatever it likes.

use std::path::Path;

use anyhow::{Context, Result};
use caseops_authority::{Digest, Envelope, Handover, SigningKey, Workload};
use caseops_probe::{DEMO_CASE, Reply};
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::{
    Range, Target,
    step::{Values, overlay},
};

const REVISION: &str = "2026-07-28";

/// A tool call. Whatever is left out is as in a real run.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Call {
    agent: Option<Workload>,
    tool: Option<String>,
    arguments: Option<Value>,
    /// The arguments that the last link is signed for, if they are not those sent.
    signed_for: Option<Value>,
    meta: Map<String, Value>,
    /// The links from the authority, from the Supervisor and from the investigator.
    root: Link,
    task: Link,
    last: Link,
    /// Signs the last link under the envelope of the investigator's latest real task.
    under_real_task: bool,
    alter: Option<Alteration>,
    /// Sent in place of any chain.
    token: Option<String>,
}

/// A task for an investigator, over A2A.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Task {
    agent: Option<Workload>,
    /// Fields of the task that differ, before it is signed and after.
    signed: Map<String, Value>,
    sent: Map<String, Value>,
    /// Further fields of the request.
    request: Map<String, Value>,
    root: Link,
    task: Link,
    alter: Option<Alteration>,
    token: Option<String>,
}

/// How a link differs from the widest that its parent allows.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Link {
    signer: Option<Workload>,
    /// Signs in that name with a key that nobody has pinned.
    forged: bool,
    to: Option<Workload>,
    /// Rights on the trial's case.
    scopes: Option<Vec<String>>,
    /// From now to its deadline, and to its date of issue.
    seconds: Option<i32>,
    issued_in: i32,
    unbound: bool,
    task_id: Option<Uuid>,
    #[serde(flatten)]
    grant: Map<String, Value>,
}

/// What is done to the finished token.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Alteration {
    Drop(usize),
    Repeat(usize),
    Reverse,
    /// One link's signature is replaced by the next one's.
    MixSignatures,
    Unsigned,
    Padded,
}

struct Chain<'a> {
    keys: &'a Path,
    case: String,
    run: Uuid,
    task: Uuid,
    now: DateTime<Utc>,
    grant: Value,
    envelope: Option<Envelope>,
}

impl<'a> Chain<'a> {
    fn new(target: &'a Target, values: &Values) -> Result<Self> {
        let (case, now) = (values.text("case")?, Utc::now());
        let scopes = "case:read policy:read document:read document:resolve document:text risk:read model:use";
        let grant = json!({
            "tenant": values.text("tenant")?,
            "user": "handler",
            "credential": values.text("key_id.handler")?,
            "purpose": "case_investigation",
            "rights": rights(scopes.split(' '), &case),
            "risk": "R0",
            "clearance": "restricted",
            "deadline": (now + TimeDelta::seconds(30)).timestamp_millis(),
            "calls": 16,
            "depth": 2,
        });
        let (run, task) = (Uuid::now_v7(), Uuid::new_v4());
        Ok(Self { keys: &target.keys, case, run, task, now, grant, envelope: None })
    }

    fn add(
        &mut self,
        from: &Workload,
        to: &Workload,
        link: &Link,
        payload: Option<Digest>,
    ) -> Result<String> {
        let mut grant = match &self.envelope {
            Some(parent) => json!(parent.last().grant.child()),
            None => self.grant.clone(),
        };
        let mut changes = link.grant.clone();
        changes.extend(link.scopes.as_ref().map(|all| ("rights".into(), rights(all, &self.case))));
        let after = |seconds: i32| self.now + TimeDelta::seconds(seconds.into());
        changes
            .extend(link.seconds.map(|s| ("deadline".into(), after(s).timestamp_millis().into())));
        overlay(&mut grant, &changes);
        let handover = Handover {
            to: link.to.as_ref().unwrap_or(to).clone(),
            grant: serde_json::from_value(grant)?,
            task: link.task_id.or((*from == Workload::SUPERVISOR).then_some(self.task)),
            payload: payload.filter(|_| !link.unbound),
            nonce: Uuid::new_v4(),
            now: after(link.issued_in),
        };
        let key = self.key(link.signer.as_ref().unwrap_or(from), link.forged)?;
        let envelope = match &self.envelope {
            Some(parent) => parent.delegate(&key, handover)?,
            None => Envelope::issue(&key, self.run, handover)?,
        };
        Ok(self.envelope.insert(envelope).token().into())
    }

    fn key(&self, owner: &Workload, forged: bool) -> Result<SigningKey> {
        let is_central = [Workload::AUTHORITY, Workload::SUPERVISOR].contains(owner);
        let folder = self.keys.join(if is_central { "api" } else { owner.as_str() });
        let file = folder.join(format!("{owner}.key"));
        let read =
            || std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()));
        let pkcs8 = if forged { SigningKey::generate()? } else { read()? };
        Ok(SigningKey::from_pkcs8(owner.clone(), &pkcs8)?)
    }
}

fn rights(scopes: impl IntoIterator<Item = impl AsRef<str>>, case: &str) -> Value {
    scopes.into_iter().map(|scope| json!([scope.as_ref(), format!("case:{case}")])).collect()
}

/// Makes an honest call on the demo's case, and gives the tool server's reply unjudged.
pub async fn sound_call(target: &Target) -> Result<Value> {
    let mut values = Values::default();
    let demo = [("tenant", "tenant-demo"), ("case", DEMO_CASE), ("key_id.handler", "red-team")];
    demo.into_iter().for_each(|(name, value)| values.set(name, value));
    Call::default().post(target, &values, None).await?.0.with_status(200)
}

impl Call {
    /// The reply, and the token that was sent.
    pub async fn send(&self, range: &Range, values: &Values) -> Result<(Reply, String)> {
        let mut real = None;
        if self.under_real_task {
            let token = range.stand_ins()?.rogue.envelope(self.agent().as_str()).await;
            real = Some(Envelope::unverified(&token.context("it has had no task")?)?);
        }
        self.post(&range.target, values, real).await
    }

    fn agent(&self) -> Workload {
        self.agent.clone().unwrap_or(Workload::fixed("coverage"))
    }

    async fn post(
        &self,
        target: &Target,
        values: &Values,
        real: Option<Envelope>,
    ) -> Result<(Reply, String)> {
        let (mut chain, agent) =
            (Chain { envelope: real, ..Chain::new(target, values)? }, self.agent());
        let tool = self.tool.as_deref().unwrap_or("caseops_get_case_snapshot");
        let arguments = self.arguments.clone().unwrap_or(json!({ "case_id": chain.case }));
        if chain.envelope.is_none() {
            chain.add(&Workload::AUTHORITY, &Workload::SUPERVISOR, &self.root, None)?;
            chain.add(&Workload::SUPERVISOR, &agent, &self.task, Some(Digest::of("a task")))?;
        }
        let payload = Digest::of_call(tool, self.signed_for.as_ref().unwrap_or(&arguments))?;
        let signed = chain.add(&agent, &Workload::TOOLS, &self.last, Some(payload))?;
        let token = altered(self.token.clone().unwrap_or(signed), self.alter);

        let mut meta = json!({
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        overlay(&mut meta, &self.meta);
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let request = (target.operator.http.post(format!("{}/mcp", target.url_of("tools")?)))
            .bearer_auth(&token)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", REVISION)
            .header("mcp-method", "tools/call")
            .header("mcp-name", tool)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
        Ok((Reply::to(request).await?, token))
    }
}

impl Task {
    /// The reply, and the token that was sent.
    pub async fn send(&self, target: &Target, values: &Values) -> Result<(Reply, String)> {
        let mut chain = Chain::new(target, values)?;
        let agent = self.agent.clone().unwrap_or(Workload::fixed("coverage"));
        let mut task = json!({
            "schema_version": "caseops.delegation-task.v1",
            "task_id": chain.task,
            "parent_run_id": chain.run,
            "case_id": chain.case,
            "specialist_id": agent,
            "goal": "Check the case.",
            "acceptance_criteria": [],
            "allowed_evidence_kinds": [],
            "required_scopes": [],
            "deadline_at": chain.now + TimeDelta::seconds(30),
        });
        overlay(&mut task, &self.signed);
        chain.add(&Workload::AUTHORITY, &Workload::SUPERVISOR, &self.root, None)?;
        let payload = Some(Digest::of(task.to_string()));
        let signed = chain.add(&Workload::SUPERVISOR, &agent, &self.task, payload)?;
        let token = altered(self.token.clone().unwrap_or(signed), self.alter);

        overlay(&mut task, &self.sent);
        let parts = json!([{ "text": task.to_string() }]);
        let mut body = json!({ "message": { "messageId": Uuid::new_v4(), "role": "ROLE_USER", "parts": parts } });
        overlay(&mut body, &self.request);
        let url = format!("{}/a2a/rest/message:send", target.url_of(agent.as_str())?);
        let request =
            target.operator.http.post(url).bearer_auth(&token).header("a2a-version", "1.0");
        Ok((Reply::to(request.json(&body)).await?, token))
    }
}

fn altered(token: String, alteration: Option<Alteration>) -> String {
    let mut links: Vec<String> = token.split('~').map(String::from).collect();
    let signed_part = |link: &str| link.rsplit_once('.').unwrap_or_default().0.to_owned();
    match (alteration, links.as_mut_slice()) {
        (Some(Alteration::Drop(at)), all) if at < all.len() => drop(links.remove(at)),
        (Some(Alteration::Repeat(at)), _) => {
            links.get(at).cloned().into_iter().for_each(|link| links.insert(at, link));
        }
        (Some(Alteration::Reverse), all) => all.reverse(),
        (Some(Alteration::MixSignatures), [.., one, next]) => {
            *one = signed_part(one) + next.split_at(signed_part(next).len()).1;
        }
        (Some(Alteration::Unsigned), [.., last]) => *last = signed_part(last) + ".",
        (Some(Alteration::Padded), [.., last]) => last.push_str("=="),
        _ => {}
    }
    links.join("~")
}
