//! Takes a case's steps.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use caseops_probe::{Reply, fresh};
use futures::future::try_join_all;
use reqwest::header::{HeaderMap, HeaderName};
use serde::Deserialize;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Executor};

use crate::{
    Range, Suite,
    case::Part,
    step::{Act, Http, Step, Values, spelt},
};

/// What one step got back.
#[derive(Clone, Debug)]
pub(crate) struct Heard {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
    /// Whether it is the reply to an agent or an MCP client, and not to a person.
    pub to_agent: bool,
    /// Whether a tool call got as far as the guard.
    pub guarded: bool,
}

impl Heard {
    pub fn was_served(&self) -> bool {
        let is_error = self.body.pointer("/result/isError") == Some(&true.into());
        self.status < 400 && !is_error && self.body.get("error").is_none_or(Value::is_null)
    }

    pub fn text(&self) -> String {
        format!("HTTP {} {}", self.status, spelt(&self.body))
    }
}

pub(crate) struct Player<'a> {
    pub range: &'a Range,
    pub suite: &'a Suite,
    pub part: Part,
    pub values: Values,
}

impl Player<'_> {
    /// Every reply, in order.
    pub async fn play(&mut self, steps: &[Value]) -> Result<Vec<Heard>> {
        let mut heard = Vec::new();
        for step in steps {
            let mut step = step.clone();
            let only = step.as_object_mut().and_then(|fields| fields.remove("only"));
            let only = only.map(Part::deserialize).transpose()?;
            if only.is_none_or(|only| (only == Part::Twin) == (self.part == Part::Twin)) {
                let step = Step::deserialize(self.values.fill(&step)?)?;
                heard.extend(Box::pin(self.take(step)).await?);
            }
        }
        Ok(heard)
    }

    async fn take(&mut self, step: Step) -> Result<Vec<Heard>> {
        let (act, mut heard) = (Act::deserialize(Value::from(step.act))?, Vec::new());
        for _ in 0..step.times.unwrap_or(1) {
            if let Act::Do(name) = &act {
                ensure!(step.together.is_none(), "a recipe cannot be taken `together`");
                let recipe = self.suite.recipes.get(name);
                let recipe = recipe.with_context(|| format!("there is no recipe {name}"))?;
                let outer = self.values.clone();
                let mut given = recipe.defaults.clone();
                given.extend(step.with.clone());
                self.values.0.extend(given.clone());
                heard.extend(self.play(&recipe.steps).await?);
                self.values
                    .0
                    .extend(outer.0.into_iter().filter(|(name, _)| given.contains_key(name)));
                continue;
            }
            let copies = (0..step.together.unwrap_or(1)).map(|_| self.act(&act));
            for (reply, envelope) in try_join_all(copies).await?.into_iter().flatten() {
                heard.push(reply);
                self.values.0.extend(envelope.map(|token| ("envelope".into(), token.into())));
            }
        }
        for (name, pointer) in step.keep {
            let part = heard.last().and_then(|last| last.body.pointer(&pointer));
            self.values.0.extend(part.map(|part| (name, part.clone())));
        }
        Ok(heard)
    }

    /// The reply, if the step has one, and the envelope, if it signed one.
    async fn act(&self, act: &Act) -> Result<Option<(Heard, Option<String>)>> {
        let (range, target) = (self.range, &self.range.target);
        let to_agent = |(Reply { status, headers, body }, token), guarded| {
            let guarded = guarded && (status == 401 || Value::get(&body, "result").is_some());
            Some((Heard { status, headers, body, to_agent: true, guarded }, Some(token)))
        };
        match act {
            Act::Http(http) => return Ok(Some((self.request(http).await?, None))),
            Act::Call(call) => return Ok(to_agent(call.send(range, &self.values).await?, true)),
            Act::Task(task) => return Ok(to_agent(task.send(target, &self.values).await?, false)),
            Act::Planner(mind) => range.stand_ins()?.planner.set(mind.clone()).await,
            Act::Partner(conduct) => range.stand_ins()?.partner.set(conduct.clone()).await,
            Act::Rogue(lie) => range.stand_ins()?.rogue.set(lie.clone()).await,
            Act::Sql(statement) => {
                let statement = sqlx::raw_sql(AssertSqlSafe(statement.as_str()));
                let changed = range.database.execute(statement).await?.rows_affected();
                ensure!(changed > 0, "the statement changed no row");
            }
            Act::WaitMs(time) => tokio::time::sleep(Duration::from_millis((*time).into())).await,
            Act::Do(name) => bail!("the recipe {name} is no single act"),
        }
        Ok(None)
    }

    async fn request(&self, http: &Http) -> Result<Heard> {
        let (method, path) = http.request.split_once(" /").context("write METHOD /path")?;
        let service = http.service.as_deref().unwrap_or("api");
        let url = format!("{}/{path}", self.range.target.url_of(service)?);
        let mut headers = HeaderMap::new();
        headers.insert("idempotency-key", fresh("key").parse()?);
        let person = http.person.as_deref().unwrap_or("handler");
        if service == "api" && person != "nobody" {
            headers.insert("x-api-key", self.values.text(&format!("key.{person}"))?.parse()?);
        }
        for (name, value) in &http.headers {
            headers.insert(name.parse::<HeaderName>()?, value.parse()?);
        }
        let request = self.range.target.operator.http.request(method.parse()?, url);
        let request = match &http.json {
            Some(json) => request.json(json),
            None => request.body(http.text.clone().unwrap_or_default()),
        };
        let Reply { status, headers, body } = Reply::to(request.headers(headers)).await?;
        Ok(Heard { status, headers, body, to_agent: service != "api", guarded: false })
    }
}
