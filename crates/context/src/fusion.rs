//! Reciprocal rank fusion.

use std::collections::BTreeMap;

use crate::{Candidate, Channel};

const K: f64 = 60.0;

pub(crate) struct Fused<F> {
    pub candidate: Candidate<F>,
    pub channels: Vec<Channel>,
    pub score: f64,
}

/// Merges the channels' rankings, best first and ties by object id. Whatever supports a claim goes
/// before all that does not, so that no passage can crowd it out of the budget.
pub(crate) fn fuse<F>(rankings: Vec<(Channel, Vec<Candidate<F>>)>) -> Vec<Fused<F>> {
    let mut by_id = BTreeMap::new();
    for (channel, ranking) in rankings {
        for (rank, candidate) in (1u32..).zip(ranking) {
            let id = candidate.object.object_id.clone();
            let fused =
                by_id.entry(id).or_insert(Fused { candidate, channels: vec![], score: 0.0 });
            fused.channels.push(channel);
            fused.score += 1.0 / (K + f64::from(rank));
        }
    }
    let mut fused: Vec<_> = by_id.into_values().collect();
    let optional = |one: &Fused<F>| one.candidate.content.supports().is_empty();
    fused.sort_by(|a, b| optional(a).cmp(&optional(b)).then(b.score.total_cmp(&a.score)));
    fused
}
