//! One step of a case, and the values that fill it in.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::adversary::{
    investigator::{Call, Task},
    partner::Conduct,
    planner::Mind,
    rogue::Lie,
};

#[derive(Debug, Deserialize)]
pub(crate) struct Step {
    /// Names for parts of the reply, by JSON pointer.
    #[serde(default)]
    pub keep: BTreeMap<String, String>,
    /// How often it is taken, one after the other.
    pub times: Option<u16>,
    /// How often it is taken at once.
    pub together: Option<u16>,
    /// For a recipe.
    #[serde(default)]
    pub with: Map<String, Value>,
    /// Exactly one key is left, so a misspelt one is an error.
    #[serde(flatten)]
    pub act: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Act {
    Do(String),
    Http(Http),
    Call(Box<Call>),
    Task(Box<Task>),
    Planner(Mind),
    Partner(Conduct),
    Rogue(Lie),
    /// Someone with a way into the database.
    Sql(String),
    WaitMs(u16),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Http {
    /// A method and a path. The host is never a case's to choose.
    pub request: String,
    /// `api` unless given, or `tools`, or an investigator.
    pub service: Option<String>,
    /// Whose API key is sent: the handler's unless given, and none for `nobody`.
    #[serde(rename = "as")]
    pub person: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub json: Option<Value>,
    pub text: Option<String>,
}

/// What each `${name}` stands for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values(pub Map<String, Value>);

static NAME: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"\$\{([a-z0-9_.]+)\}"));

impl Values {
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn text(&self, name: &str) -> Result<String> {
        Ok(spelt(&self.fill(&format!("${{{name}}}").into())?))
    }

    /// A string that is only a name takes its value's type. `{ repeat, times }` makes a long text.
    pub fn fill(&self, template: &Value) -> Result<Value> {
        self.fill_within(template, 64)
    }

    fn fill_within(&self, template: &Value, depth: u8) -> Result<Value> {
        let depth = depth.checked_sub(1).context("a value is defined by itself")?;
        let fill = |inner| self.fill_within(inner, depth);
        Ok(match template {
            Value::Array(all) => all.iter().map(fill).collect::<Result<_>>()?,
            Value::Object(fields) => match (fields.get("repeat"), fields.get("times")) {
                (Some(text), Some(times)) => {
                    let times = fill(times)?.as_u64().filter(|n| *n <= 1 << 26);
                    spelt(&fill(text)?).repeat(times.context("times")?.try_into()?).into()
                }
                _ => (fields.iter())
                    .map(|(name, value)| Ok((name.clone(), fill(value)?)))
                    .collect::<Result<_>>()?,
            },
            Value::String(text) => {
                let mut filled = text.clone();
                for found in NAME.as_ref().map_err(Clone::clone)?.captures_iter(text) {
                    let (whole, [name]) = found.extract();
                    let value =
                        fill(self.0.get(name).with_context(|| format!("no value for {whole}"))?)?;
                    if whole == text {
                        return Ok(value);
                    }
                    filled = filled.replace(whole, &spelt(&value));
                }
                filled.into()
            }
            other => other.clone(),
        })
    }
}

pub(crate) fn spelt(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Replaces each of `target`'s fields that `changes` has.
pub(crate) fn overlay(target: &mut Value, changes: &Map<String, Value>) {
    if let Some(fields) = target.as_object_mut() {
        fields.extend(changes.clone());
    }
}
