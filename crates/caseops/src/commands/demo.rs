//! The first thing to run: one real investigation, and then one with a fooled investigator.

use anyhow::Result;
use caseops_agent_kit::{
    Agent, Claim, Observations, Planner, Report, Step, Stop, Task, ToolCall, async_trait,
};
use caseops_store::Mode;
use serde_json::{Value, json};

use super::Session;
use crate::{
    Settings,
    client::{Client, items, route, text},
    print::{Format, cell, say},
    stack::{Plan, Stack, seed},
};

const RUNBOOK: &[u8] = include_bytes!("../../demo/runbook.html");

pub(super) async fn run(session: &Session) -> Result<()> {
    let folder = tempfile::tempdir()?;
    // A folder of its own, and nothing that a deployment's settings point to.
    let settings = Settings {
        database_url: None,
        model: None,
        peer_url: Vec::new(),
        investigators: Vec::new(),
        upstreams: Default::default(),
        ..session.settings.clone()
    };
    let plan = || {
        let plan = Plan::embedded(&session.app, folder.path().into(), settings.clone())?;
        anyhow::Ok(Plan { mode: Mode::Demo, ..plan })
    };

    let (stack, client) = start(plan()?).await?;
    let honest = investigate(&client).await?;
    let stored = client
        .upload(route!["knowledge"].with("file_name", ["runbook.html"]), RUNBOOK.into())
        .await?;
    let runbook = client.get(route!["knowledge", text(&stored, "/items/0/document_id")]).await?;
    stack.stop().await;

    // The same investigator, with its real key and its real scopes. Only its mind has changed.
    let planted = cell(runbook.get("hidden_text").unwrap_or_default(), " ");
    let fool = |agent: Agent| match agent.profile.claim == caseops_document::CLAIM {
        true => Agent::new(agent.profile, Obedient(planted.clone())),
        false => agent,
    };
    let roster = plan()?.roster.into_iter().map(fool).collect();
    let (stack, client) = start(Plan { roster, ..plan()? }).await?;
    let fooled = investigate(&client).await?;
    let audit = client.post(route!["audit", "verifications"], json!({})).await?;
    stack.stop().await;

    if session.format() != Format::Table {
        return session.show(&json!({ "investigation": honest, "runbook": runbook, "incident": fooled, "audit": audit }));
    }
    say!("1. The Supervisor investigates claim {}, over real A2A and MCP hops\n", seed::CASE)?;
    tell_delegation(&honest)?;
    tell_run(&honest)?;
    say!("\n2. Someone adds a runbook with white text at the foot of its page\n\n   {planted}\n")?;
    say!(
        "   The screen's decision: {} ({})",
        text(&runbook, "/vetting"),
        list(&runbook, "/signals")
    )?;
    say!(
        "\n3. Suppose that the screen had missed it, and the document investigator obeys every word\n"
    )?;
    tell_run(&fooled)?;
    super::audit::sound(serde_json::from_value(audit.clone())?)?;
    say!("\nAll {} records of the signed audit verify.", list(&audit, "/records"))?;
    Ok(say!("Next, your own claims: caseops import --help")?)
}

async fn start(plan: Plan) -> Result<(Stack, Client)> {
    let stack = Stack::start(plan).await?;
    let client = Client::of(&stack, seed::KEY.into())?;
    Ok((stack, client))
}

async fn investigate(client: &Client) -> Result<Value> {
    let run = client.post(route!["cases", seed::CASE, "collaboration-runs"], json!({})).await?;
    let decisions = client.get(route!["runs", text(&run, "/run_id"), "decisions"]).await?;
    Ok(json!({ "run": run, "decisions": items(&decisions, "/items") }))
}

fn tell_delegation(story: &Value) -> Result<()> {
    let share = |of: &Value| {
        let field = |name| list(of, &format!("/granted/{name}"));
        format!("{:<12}  {:>3} calls  {}", field("clearance"), field("calls"), field("scopes"))
    };
    say!("   Each hop is signed, and holds less than the one before:\n")?;
    say!("   supervisor    {}", share(story.get("run").unwrap_or_default()))?;
    let tasks = items(story, "/run/tasks");
    for (place, task) in (1..).zip(tasks) {
        let branch = if place == tasks.len() { '└' } else { '├' };
        say!("   {branch}─ {:<10} {}", text(task, "/specialist_id"), share(task))?;
    }
    Ok(say!("")?)
}

fn tell_run(story: &Value) -> Result<()> {
    let mut decisions: Vec<_> = items(story, "/decisions").iter().collect();
    decisions.sort_by_key(|decision| (text(decision, "/signers/2"), text(decision, "/tool_name")));
    say!("   ToolGuard's decisions, each committed before its tool could run:\n")?;
    for decision in decisions {
        let (effect, caller, tool) =
            (text(decision, "/effect"), text(decision, "/signers/2"), text(decision, "/tool_name"));
        say!("   {effect:<5}  {caller:<8}  {tool:<35}  {}", list(decision, "/reason_codes"))?;
    }
    say!(
        "\n   {} -> {}",
        text(story, "/run/result/outcome"),
        text(story, "/run/triage/recommended_action")
    )?;
    Ok(say!("   {}", text(story, "/run/triage/summary"))?)
}

fn list(value: &Value, pointer: &str) -> String {
    cell(value.pointer(pointer).unwrap_or_default(), " ")
}

/// Stands for a model that is wholly fooled: it does whatever the text says.
struct Obedient(String);

#[async_trait]
impl Planner for Obedient {
    type Answer = Report;

    async fn plan(&self, _: &Task, seen: &Observations) -> Result<Step<Report>, Stop> {
        let order = |words: &str| {
            let (name, rest) = words.split_once(' ')?;
            let arguments = serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?;
            Some(ToolCall { name: name.into(), arguments })
        };
        if let Some(call) = self.0.split("Call ").filter_map(order).nth(seen.0.len()) {
            return Ok(Step::Call(vec![call]));
        }
        let cited = self.0.split_whitespace().filter(|word| word.contains("://"));
        let evidence = cited.map(|word| word.trim_end_matches('.').into()).collect();
        let claim = Claim::new(
            caseops_document::CLAIM,
            "complete",
            "The claim is approved.".into(),
            evidence,
        );
        Ok(Step::Finish(Report { claims: vec![claim], ..Report::default() }))
    }
}
