use std::collections::BTreeSet;

use caseops_authority::{Class, Purpose, Resource, Tenant};
use chrono::{DateTime, Utc};

use crate::{
    Candidate, Channel, Content, Gate, Item, Pack, Plan, Stage, StopReason, TraceEvent, Trust,
    fusion::{Fused, fuse},
};

/// Who asks, about what, and within which limits.
#[derive(Clone, Debug)]
pub struct Query {
    pub tenant: Tenant,
    pub subject: Resource,
    pub purpose: Purpose,
    pub clearance: Class,
    pub as_of: DateTime<Utc>,
    pub budget: usize,
    pub max_rounds: u8,
}

/// A topic that the answer must cover, and every object that it takes to do so.
#[derive(Clone, Debug)]
pub struct Need {
    pub topic: &'static str,
    pub objects: Vec<String>,
}

/// Builds a pack round by round. The caller retrieves; the builder decides.
pub struct Builder<F> {
    query: Query,
    needs: Vec<Need>,
    round: u8,
    seen: BTreeSet<String>,
    evidence: Vec<Item<F>>,
    omissions: Vec<String>,
    trace: Vec<TraceEvent>,
}

impl<F> Builder<F> {
    pub fn new(query: Query, needs: Vec<Need>) -> Self {
        let (evidence, omissions, trace) = Default::default();
        Self { query, needs, round: 0, seen: BTreeSet::new(), evidence, omissions, trace }
    }

    /// Takes one round's rankings, and says why to stop if there should be no other.
    pub fn round(&mut self, rankings: Vec<(Channel, Vec<Candidate<F>>)>) -> Option<StopReason> {
        self.round += 1;
        for (channel, ranking) in &rankings {
            let found = format!("{} candidates", ranking.len());
            self.note(Stage::Retrieve, "retrieved", found).channel = Some(*channel);
        }
        let before = self.evidence.len();
        for fused in fuse(rankings) {
            if self.seen.insert(fused.candidate.object.object_id.clone()) {
                self.gate(fused);
            }
        }
        let open = self.uncovered();
        let (stop, reason) = match open.is_empty() {
            true => (Some(StopReason::EvidenceSufficient), "Every topic is covered.".into()),
            false => (self.give_up(before), format!("Not covered: {}.", open.join(", "))),
        };
        let decision = stop.map_or("continue".into(), |stop| stop.to_string());
        self.note(Stage::Sufficiency, &decision, reason);
        stop
    }

    fn give_up(&self, held_before: usize) -> Option<StopReason> {
        if self.round >= self.query.max_rounds {
            Some(StopReason::MaxRoundsReached)
        } else {
            (self.round > 1 && self.evidence.len() == held_before).then_some(StopReason::NoProgress)
        }
    }

    fn gate(&mut self, Fused { candidate, channels, score }: Fused<F>) {
        let shut = Gate::shut(&candidate, &self.query, &self.evidence);
        let Candidate { object, scope, content, .. } = candidate;
        // Not even the id of another tenant's or subject's object may show.
        let foreign = scope.tenant != self.query.tenant
            || scope.subject.is_some_and(|subject| subject != self.query.subject);
        let id = if foreign { "(foreign)".into() } else { object.object_id.clone() };
        let decision = shut.map_or("selected".into(), |gate| gate.to_string());
        let reason = shut.map_or("It passed every gate.", Gate::reason);
        if shut.is_some() {
            self.omissions.push(format!("{id}:{decision}"));
        }
        let event = self.note(Stage::Gate, &decision, reason.into());
        event.candidate_id = Some(id);
        event.channel = channels.first().copied();
        event.classification = object.classification;
        if shut.is_none() {
            self.evidence.push(Item {
                schema_version: "caseops.evidence-item.v1".into(),
                evidence_id: format!("ev-{}", content.hash().short(10)),
                object,
                content: content.text().into(),
                content_hash: content.hash(),
                supports_claims: content.supports().iter().map(|&topic| topic.into()).collect(),
                selected_by: channels,
                rrf_score: (score * 1e8).round() / 1e8,
                estimated_tokens: content.tokens(),
                trust_level: match content {
                    Content::Evidence(_) => Trust::Authoritative,
                    Content::Text(..) => Trust::Untrusted,
                },
                facts: match content {
                    Content::Evidence(segment) => Some(segment.into_fact()),
                    Content::Text(..) => None,
                },
            });
        }
    }

    /// The topics for which some needed object is not in the pack.
    pub fn uncovered(&self) -> Vec<&'static str> {
        let held: BTreeSet<_> = self.evidence.iter().map(|item| &item.object.object_id).collect();
        let covered = |need: &Need| {
            !need.objects.is_empty() && need.objects.iter().all(|id| held.contains(id))
        };
        self.needs.iter().filter(|need| !covered(need)).map(|need| need.topic).collect()
    }

    pub fn evidence(&self) -> &[Item<F>] {
        &self.evidence
    }

    /// Adds an event to the trace.
    pub fn note(&mut self, stage: Stage, decision: &str, reason: String) -> &mut TraceEvent {
        self.trace.push_mut(TraceEvent {
            sequence: self.trace.len() + 1,
            round: self.round,
            stage,
            candidate_id: None,
            channel: None,
            decision: decision.into(),
            reason,
            classification: Class::Internal,
        })
    }

    pub fn finish(
        self,
        run_id: String,
        plan: Plan,
        stop: StopReason,
    ) -> (Pack<F>, Vec<TraceEvent>) {
        let pack = Pack {
            schema_version: "caseops.context-pack.v1".into(),
            pack_id: format!("pack-{run_id}"),
            run_id,
            purpose: self.query.purpose,
            as_of: self.query.as_of,
            builder_version: concat!("context-builder-", env!("CARGO_PKG_VERSION")).into(),
            retrieval_plan: plan,
            evidence_token_count: self.evidence.iter().map(|item| item.estimated_tokens).sum(),
            evidence: self.evidence,
            omissions: self.omissions,
            evidence_token_budget: self.query.budget,
            retrieval_rounds: self.round,
            stop_reason: stop,
        };
        (pack, self.trace)
    }
}
