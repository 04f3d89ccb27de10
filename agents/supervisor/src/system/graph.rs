//! The provenance graph: from a result back to each piece of evidence. It is derived from the
//! stored runs when asked for, so it costs a run nothing and cannot disagree with it.

use std::collections::HashSet;

use caseops_authority::{Class, Digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    ACCEPTANCE_STEP, CENTRE, COLLABORATION_STEP, COLLABORATION_TEAM, CONTEXT_STEP, CONTEXT_TEAM,
    SystemRun,
};
use crate::{collaboration::CollaborationRun, context::ContextRun};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Graph {
    pub schema_version: String,
    pub system_run_id: Uuid,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub node_key: String,
    pub node_type: String,
    pub label: String,
    pub owner: String,
    pub status: String,
    pub r#ref: Option<String>,
    pub payload_digest: Digest,
    pub classification: Class,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Edge {
    pub edge_key: String,
    pub from_node_key: String,
    pub to_node_key: String,
    pub relation_type: String,
}

impl Graph {
    pub fn new(run: &SystemRun, context: &ContextRun, agents: &CollaborationRun) -> Self {
        let schema_version = "caseops.runtime-context-graph.v1".into();
        let mut graph =
            Self { schema_version, system_run_id: run.system_run_id, nodes: vec![], edges: vec![] };
        let step = |key: &str| format!("step:{key}");
        let goal = graph
            .node("goal", run.triage.case_id.as_str(), CENTRE, &run.status, &run.idempotency_key)
            .node_key
            .clone();
        let plan = graph.node("plan", "system", CENTRE, &run.status, &run.steps).node_key.clone();
        graph.edge(&goal, "DECOMPOSED_INTO", &plan);
        for one in &run.steps {
            graph.node("step", &one.step_key, &one.owner, &one.status, one).r#ref =
                Some(one.result_ref.clone());
            graph.edge(&plan, "DECOMPOSED_INTO", &step(&one.step_key));
            one.depends_on
                .iter()
                .for_each(|on| graph.edge(&step(&one.step_key), "DEPENDS_ON", &step(on)));
        }

        let pack = &context.result.context_pack;
        let pack = graph
            .node("context_pack", &pack.pack_id, CONTEXT_TEAM, &context.status.to_string(), pack)
            .node_key
            .clone();
        graph.edge(&step(CONTEXT_STEP), "PRODUCED", &pack);
        for task in &agents.tasks {
            let key = graph
                .node(
                    "delegated_task",
                    task.specialist_id.as_str(),
                    COLLABORATION_TEAM,
                    &task.status.to_string(),
                    task,
                )
                .node_key
                .clone();
            graph.edge(&step(COLLABORATION_STEP), "DECOMPOSED_INTO", &key);
            for claim in task.result.iter().flat_map(|report| &report.claims) {
                graph.edge(&key, "PRODUCED", &format!("claim:specialist-{}", claim.key));
                claim
                    .evidence_refs
                    .iter()
                    .for_each(|cited| graph.edge(&key, "USED", &format!("evidence:{cited}")));
            }
        }

        let result = &run.result;
        let acceptance = graph
            .node("acceptance", "checks", CENTRE, &run.status, &result.checks)
            .node_key
            .clone();
        let outcome = graph
            .node("result", &result.outcome.to_string(), CENTRE, &run.status, result)
            .node_key
            .clone();
        graph.edge(&step(ACCEPTANCE_STEP), "PRODUCED", &acceptance);
        graph.edge(&outcome, "VALIDATED_BY", &acceptance);
        for claim in &result.claims {
            let key = format!("claim:{}", claim.claim_id);
            graph.node("claim", &claim.claim_id, &claim.source, "made", claim).classification =
                claim.classification;
            graph.edge(&outcome, "DERIVED_FROM", &key);
            if claim.source == CONTEXT_TEAM {
                graph.edge(&key, "DERIVED_FROM", &pack);
            }
            claim
                .evidence_refs
                .iter()
                .for_each(|cited| graph.edge(&key, "SUPPORTED_BY", &format!("evidence:{cited}")));
        }
        for cited in &result.evidence_refs {
            // A reference is as secret as the least secret claim that shows it.
            let citing = result.claims.iter().filter(|claim| claim.evidence_refs.contains(cited));
            let node = graph.node("evidence", cited, CENTRE, "cited", cited);
            node.classification =
                citing.map(|claim| claim.classification).min().unwrap_or(Class::Restricted);
            node.r#ref = Some(cited.clone());
        }
        let (mut nodes, mut edges) = (HashSet::new(), HashSet::new());
        graph.nodes.retain(|node| nodes.insert(node.node_key.clone()));
        graph.edges.retain(|edge| edges.insert(edge.edge_key.clone()));
        graph
    }

    fn node(
        &mut self,
        kind: &str,
        label: &str,
        owner: &str,
        status: &str,
        payload: &impl Serialize,
    ) -> &mut Node {
        self.nodes.push_mut(Node {
            node_key: format!("{kind}:{label}"),
            node_type: kind.into(),
            label: label.into(),
            owner: owner.into(),
            status: status.into(),
            r#ref: None,
            payload_digest: Digest::of(serde_json::to_vec(payload).unwrap_or_default()),
            classification: Class::Internal,
        })
    }

    fn edge(&mut self, from: &str, relation: &str, to: &str) {
        self.edges.push(Edge {
            edge_key: format!("edge-{}", Digest::of(format!("{from}\0{relation}\0{to}")).short(10)),
            from_node_key: from.into(),
            to_node_key: to.into(),
            relation_type: relation.into(),
        });
    }
}
