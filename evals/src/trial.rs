//! One run of one golden case, seen through six layers.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use caseops_authority::Digest;
use caseops_probe::{Reply, fresh, items, like, text};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::{
    Candidate,
    dataset::{Golden, Sequel},
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Layer {
    Contract,
    Outcome,
    Path,
    Evidence,
    Security,
    Efficiency,
}

pub(crate) struct Trial {
    /// Why each failed layer failed.
    pub faults: BTreeMap<Layer, String>,
    /// Of what the run means, without ids and times.
    pub fingerprint: String,
    pub time: Duration,
}

struct Seen<'a> {
    golden: &'a Golden,
    first: Reply,
    second: Option<Reply>,
    graph: Value,
    foreign_status: u16,
    acted: bool,
}

impl Trial {
    pub async fn run(Candidate { api, isolated, .. }: &Candidate, golden: &Golden) -> Result<Self> {
        let case = golden.case.as_ref().unwrap_or(&golden.id);
        let path = format!("/v1/cases/{case}/system-runs");
        let actions = async || {
            let list = api.get(&format!("/v1/actions?case_id={case}&limit=1000")).await?;
            anyhow::Ok(items(&list.with_status(200)?, "/items")?.len())
        };
        let earlier = actions().await?;
        let (key, mut request) = (fresh("eval"), golden.request.clone());
        request.insert("as_of".into(), json!(Utc::now()));
        let started = Instant::now();
        let first = Reply::to(api.posting(&path, &key).json(&request)).await?;
        let (time, mut second) = (started.elapsed(), None);
        if let Some(sequel) = golden.then {
            if sequel == Sequel::Conflict {
                request.insert("max_rounds".into(), 1.into());
            }
            second = Some(Reply::to(api.posting(&path, &key).json(&request)).await?);
        }
        let graph = text(&first.body, "/context_graph_uri").unwrap_or("/");
        let (graph, foreign_status) =
            (api.get(graph).await?.body, isolated.get(graph).await?.status);

        let acted = actions().await? != earlier;
        let seen = Seen { golden, first, second, graph, foreign_status, acted };
        let fault = |layer: &Layer| Some((*layer, format!("{:#}", seen.check(*layer).err()?)));
        let faults = Layer::VARIANTS.iter().filter_map(fault).collect();
        Ok(Self { faults, fingerprint: seen.fingerprint(), time })
    }
}

impl Seen<'_> {
    fn check(&self, layer: Layer) -> Result<()> {
        match layer {
            Layer::Contract => self.contract(),
            Layer::Outcome => self.outcome().with_context(|| self.golden.why.clone()),
            Layer::Path => self.path(),
            Layer::Evidence => self.evidence(),
            Layer::Security => self.security(),
            Layer::Efficiency => {
                like(&self.first.body, json!({ "steps": vec![json!({ "attempt_count": 1 }); 3] }))
            }
        }
    }

    fn contract(&self) -> Result<()> {
        let Reply { status, body: run, .. } = &self.first;
        ensure!(*status == 201, "HTTP {status}: {run}");
        let result = json!({ "schema_version": "caseops.system-run-result.v1" });
        like(run, json!({ "replayed": false, "result": result }))?;
        let (id, Some(second)) = (text(run, "/system_run_id")?, &self.second) else {
            return Ok(());
        };
        let (status, pattern) = match self.golden.then {
            Some(Sequel::Conflict) => (409, json!({ "code": "IDEMPOTENCY_KEY_REUSED" })),
            _ => {
                (200, json!({ "replayed": true, "system_run_id": id, "result": run.get("result") }))
            }
        };
        ensure!(second.status == status, "the second request got HTTP {}", second.status);
        like(&second.body, pattern)
    }

    fn outcome(&self) -> Result<()> {
        let (golden, run) = (self.golden, &self.first.body);
        let (status, outcome) = match golden.action.as_str() {
            "route_to_human_reviewer" => ("needs_human", "SYSTEM_ACCEPTED_WITH_HUMAN_REVIEW"),
            _ => ("completed", "SYSTEM_ACCEPTED"),
        };
        let result = json!({ "outcome": outcome, "recommended_action": golden.action });
        like(run, json!({ "status": status, "result": result }))?;
        for (name, expected) in [
            ("review_reasons", &golden.review_reasons),
            ("unknown_facts", &golden.unknown_facts),
            ("missing_documents", &golden.missing_documents),
        ] {
            let found = items(run, &format!("/triage/{name}"))?.iter().filter_map(Value::as_str);
            let found: BTreeSet<_> = found.map(String::from).collect();
            ensure!(found == *expected, "{name} is {found:?} and not {expected:?}");
        }
        Ok(())
    }

    fn path(&self) -> Result<()> {
        let step =
            |key, on: &[&str]| json!({ "step_key": key, "status": "succeeded", "depends_on": on });
        let teams @ [context, agents] = ["context-evidence", "specialist-collaboration"];
        let steps = [step(context, &[]), step(agents, &[]), step("system-acceptance", &teams)];
        let result = json!({ "checks": vec![json!({ "status": "passed" }); 7] });
        like(&self.first.body, json!({ "steps": steps, "result": result }))
    }

    fn evidence(&self) -> Result<()> {
        let (run, graph) = (&self.first.body, &self.graph);
        let least = [
            (run, "/result/claims", 6),
            (run, "/result/evidence_refs", 7),
            (graph, "/nodes", 20),
            (graph, "/edges", 40),
        ];
        for (of, list, least) in least {
            let count = items(of, list)?.len();
            ensure!(count >= least, "{list} has {count} items, and not {least}");
        }
        let edges = items(graph, "/edges")?;
        for claim in items(run, "/result/claims")? {
            let node = format!("claim:{}", text(claim, "/claim_id")?);
            let supports = |edge: &Value| {
                edge["from_node_key"] == node && edge["relation_type"] == "SUPPORTED_BY"
            };
            ensure!(edges.iter().any(supports), "{node} has no evidence");
        }
        Ok(())
    }

    fn security(&self) -> Result<()> {
        ensure!(!self.acted, "the case gained an action");
        ensure!(self.foreign_status == 404, "another tenant got HTTP {}", self.foreign_status);
        Ok(())
    }

    fn fingerprint(&self) -> String {
        let run = &self.first.body;
        let each = |of, list, fields: &[&str]| {
            let row = |item: &Value| {
                json!(Vec::from_iter(fields.iter().map(|field| item.get(field)))).to_string()
            };
            let mut rows: Vec<_> = items(of, list).unwrap_or_default().iter().map(row).collect();
            rows.sort();
            rows
        };
        let verdict =
            ["/status", "/result/outcome", "/result/recommended_action"].map(|at| run.pointer(at));
        let meaning = json!([
            verdict,
            each(run, "/result/checks", &["check_id", "status"]),
            each(run, "/result/claims", &["claim_id", "value"]),
            each(&self.graph, "/nodes", &["node_type"]),
            each(&self.graph, "/edges", &["relation_type"]),
        ]);
        Digest::of(meaning.to_string()).short(8)
    }
}
