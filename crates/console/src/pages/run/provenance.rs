//! The provenance graph in four columns: the result, who worked on it, their claims, the evidence.

use std::collections::HashMap;

use caseops_supervisor::system::{Graph, Node};
use maud::{Markup, html};

use crate::visit::Visit;

/// Each column's kinds of node, heading, left edge and width.
const COLUMNS: [(&[&str], &str, usize, usize); 4] = [
    (&["result"], "result", 0, 150),
    (&["context_pack", "delegated_task"], "worked-by", 200, 150),
    (&["claim"], "statements", 410, 220),
    (&["evidence"], "evidence", 730, 350),
];
const ROW: usize = 36;
const BOX: usize = 26;
const TOP: usize = 28;

pub(super) fn picture(visit: &Visit, graph: &Graph) -> Markup {
    let of_kinds = |kinds: &[&str]| {
        Vec::from_iter(graph.nodes.iter().filter(|node| kinds.contains(&&*node.node_type)))
    };
    let columns = COLUMNS.map(|(kinds, ..)| of_kinds(kinds));
    let height = columns.iter().map(Vec::len).max().unwrap_or(1) * ROW;
    // Each node's column, left and right edge, and middle.
    let mut places = HashMap::new();
    for (column, (nodes, (.., left, width))) in columns.iter().zip(COLUMNS).enumerate() {
        for (at, node) in nodes.iter().enumerate() {
            let middle = TOP + height * (2 * at + 1) / (2 * nodes.len());
            places.insert(node.node_key.as_str(), (column, left, left + width, middle));
        }
    }
    let [results, workers, ..] = &columns;
    let joined =
        results.iter().flat_map(|result| workers.iter().map(|by| (&result.node_key, &by.node_key)));
    let edges =
        graph.edges.iter().map(|edge| (&edge.from_node_key, &edge.to_node_key)).chain(joined);
    let curves = edges.filter_map(|(from, to)| {
        let (one, other) = (*places.get(from.as_str())?, *places.get(to.as_str())?);
        let ((before, _, x1, y1), (after, x2, _, y2)) = (one.min(other), one.max(other));
        let bend = (x1 + x2) / 2;
        (after == before + 1).then(|| format!("M{x1} {y1}C{bend} {y1} {bend} {y2} {x2} {y2}"))
    });
    html! {
        section.card {
            h2 { (visit.say("provenance")) }
            div.scroll tabindex="0" role="group" aria-label=(visit.say("provenance")) {
                svg.graph viewBox={ "-1 0 1082 " (TOP + height) } {
                    @for curve in curves { path d=(curve) {} }
                    @for (nodes, (_, heading, left, width)) in columns.iter().zip(COLUMNS) {
                        text.heading x=(left) y="14" { (visit.say(heading)) }
                        @for node in nodes {
                            @let middle = places.get(node.node_key.as_str()).map_or(TOP, |place| place.3);
                            g data-kind=(node.node_type) {
                                title { (node.label) }
                                rect x=(left) y=(middle - BOX / 2) width=(width) height=(BOX) rx="6" {}
                                text x=(left + 8) y=(middle + 4) { (fitted(&label(visit, node), width - 16)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn label(visit: &Visit, node: &Node) -> String {
    match node.node_type.as_str() {
        "result" => visit.name("status", &node.status),
        "context_pack" => visit.say("context-pack"),
        "delegated_task" => visit.name("agent", &node.label),
        "claim" => visit.name("claim", node.label.trim_start_matches("specialist-")),
        _ => node.label.clone(),
    }
}

/// SVG does not wrap text. A Latin letter is about half as wide as a Chinese character.
fn fitted(text: &str, mut pixels: usize) -> String {
    let fits = |c: &char| {
        pixels.checked_sub(if c.is_ascii() { 6 } else { 12 }).map(|left| pixels = left).is_some()
    };
    let shown: String = text.chars().take_while(fits).collect();
    if shown.len() < text.len() { shown + "…" } else { shown }
}
