//! Collects findings and weighs them into a decision.

use std::collections::BTreeSet;
use std::ops::Range;

use super::grammar::Strength;
use super::rewrite::Rewritten;
use super::{Decision, Screening, Signal};

/// Findings support each other across at most this many bytes: about one sentence between them.
const NEARBY: usize = 120;

/// A document with this much hidden is a scan with an OCR layer, where hidden is the normal state.
const OCR_PERCENT: usize = 90;

#[derive(Default)]
pub(super) struct Evidence {
    findings: Vec<Finding>,
    /// What a person would not see, or could not read.
    concealed: Vec<Range<usize>>,
    notes: BTreeSet<Signal>,
}

struct Finding {
    signal: Signal,
    strength: Strength,
    span: Range<usize>,
}

impl Evidence {
    /// A finding counts if it is decisive, or if it is suspicious and either concealed or backed
    /// by a finding of another kind nearby.
    pub fn weigh(mut self) -> Screening {
        let concealed = merge(self.concealed);
        self.findings.sort_by_key(|finding| finding.span.start);

        let mut spans = Vec::new();
        let mut count = |finding: &Finding| {
            self.notes.insert(finding.signal);
            spans.push(finding.span.clone());
        };
        // Only the latest finding of each kind is kept, which keeps the search linear.
        let mut latest: Vec<&Finding> = Vec::new();
        for finding in &self.findings {
            match finding.strength {
                Strength::Decisive => count(finding),
                Strength::Suspicious if overlaps(&concealed, &finding.span) => count(finding),
                Strength::Suspicious | Strength::Ordinary => {}
            }
            latest.retain(|earlier| earlier.span.end + NEARBY >= finding.span.start);
            for earlier in &latest {
                if earlier.backs(finding) || finding.backs(earlier) {
                    count(earlier);
                    count(finding);
                }
            }
            latest.retain(|old| (old.signal, old.strength) != (finding.signal, finding.strength));
            latest.push(finding);
        }

        let decision =
            if spans.is_empty() { Decision::Clean } else { Decision::RejectedUntrustedInstruction };
        Screening { decision, signals: self.notes.into_iter().collect(), spans: merge(spans) }
    }

    pub fn find(&mut self, signal: Signal, strength: Strength, span: Range<usize>) {
        self.findings.push(Finding { signal, strength, span });
    }

    /// Records signals that are reported and decide nothing.
    pub fn note(&mut self, signals: impl IntoIterator<Item = Signal>) {
        self.notes.extend(signals);
    }

    pub fn conceal(&mut self, how: Signal, span: Range<usize>) {
        self.notes.insert(how);
        self.concealed.push(span);
    }

    /// Takes in the ranges that the document's format hides.
    pub fn hide(&mut self, text: &str, hidden: &[Range<usize>]) {
        let within = hidden.iter().map(|range| range.start..range.end.min(text.len()));
        let hidden = merge(within.filter(|range| !range.is_empty()).collect());
        if hidden.is_empty() {
            return;
        }
        self.notes.insert(Signal::HiddenText);
        if hidden.iter().map(Range::len).sum::<usize>() * 100 < text.len() * OCR_PERCENT {
            self.concealed.extend(hidden);
        }
    }

    /// Takes in what was found in a rewritten form of the text.
    pub fn absorb(&mut self, inner: Self, rewritten: &Rewritten) {
        for Finding { signal, strength, span } in inner.findings {
            self.find(signal, strength, rewritten.origin(span));
        }
        self.concealed.extend(inner.concealed.into_iter().map(|span| rewritten.origin(span)));
        self.concealed.extend(rewritten.concealed());
        self.note(inner.notes.into_iter().chain(rewritten.signals()));
    }
}

impl Finding {
    fn backs(&self, other: &Self) -> bool {
        if self.signal == other.signal || self.strength == Strength::Ordinary {
            return false;
        }
        // An everyday order becomes an instruction only when it is given to a model.
        other.strength != Strength::Ordinary || self.signal == Signal::AddressesModel
    }
}

fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn overlaps(merged: &[Range<usize>], span: &Range<usize>) -> bool {
    let first = merged.partition_point(|range| range.end <= span.start);
    merged.get(first).is_some_and(|range| range.start < span.end)
}
