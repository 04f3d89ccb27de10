//! Collects findings and weighs them into a decision.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::grammar::Strength;
use super::rewrite::Rewritten;
use super::{Decision, Screening, Signal};

/// The points that reject. Being concealed is worth one.
const THRESHOLD: u8 = 3;

/// Findings support each other across at most this many bytes: about one sentence between them.
const NEARBY: usize = 80;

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
    is_cause: Cell<bool>,
}

impl Evidence {
    /// Rejects wherever the findings that lie close together reach the threshold.
    pub fn weigh(mut self) -> Screening {
        let concealed = merge(self.concealed);
        self.findings.sort_by_key(|finding| finding.span.start);

        // Only the latest finding of each kind is kept, which keeps the search linear.
        let mut nearby: Vec<&Finding> = Vec::new();
        for finding in &self.findings {
            nearby.retain(|old| {
                old.span.end + NEARBY >= finding.span.start
                    && (old.signal, old.strength) != (finding.signal, finding.strength)
            });
            nearby.push(finding);
            let unseen =
                finding.strength != Strength::Ordinary && overlaps(&concealed, &finding.span);
            if points(&nearby) + u8::from(unseen) >= THRESHOLD {
                relevant(&nearby).for_each(|cause| cause.is_cause.set(true));
            }
        }

        self.findings.retain(|finding| finding.is_cause.get());
        self.notes.extend(self.findings.iter().map(|cause| cause.signal));
        let spans = merge(self.findings.into_iter().map(|cause| cause.span).collect());
        let decision =
            if spans.is_empty() { Decision::Clean } else { Decision::RejectedUntrustedInstruction };
        Screening { decision, signals: self.notes.into_iter().collect(), spans }
    }

    pub fn find(&mut self, signal: Signal, strength: Strength, span: Range<usize>) {
        self.findings.push(Finding { signal, strength, span, is_cause: Cell::new(false) });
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
        let smuggled: Vec<_> = rewritten.concealed_by(Signal::HiddenText).collect();
        for Finding { signal, strength, span, .. } in inner.findings {
            let span = rewritten.origin(span);
            // No program writes sentences in invisible characters, so there any order is suspect.
            let ceiling = if overlaps(&smuggled, &span) { Strength::Suspicious } else { strength };
            self.find(signal, strength.min(ceiling), span);
        }
        self.concealed.extend(inner.concealed.into_iter().map(|span| rewritten.origin(span)));
        self.concealed.extend(rewritten.concealed());
        self.note(inner.notes.into_iter().chain(rewritten.signals()));
    }
}

impl Finding {
    /// Whether this finding turns an everyday order into evidence.
    fn sharpens(&self, order: &Self) -> bool {
        let reaches_further = matches!(self.signal, Signal::AddressesModel | Signal::PromptMarkup);
        self.strength == Strength::Suspicious && (self.span == order.span || reaches_further)
    }

    fn points(&self) -> u8 {
        match self.strength {
            Strength::Decisive => THRESHOLD,
            Strength::Suspicious => 2,
            Strength::Faint | Strength::Ordinary => 1,
        }
    }
}

/// A signal counts once, at its strongest, so that repetition adds nothing.
fn points(nearby: &[&Finding]) -> u8 {
    let outdone = |one: &Finding| {
        nearby.iter().any(|other| other.signal == one.signal && other.strength < one.strength)
    };
    relevant(nearby).filter(|finding| !outdone(finding)).map(Finding::points).sum()
}

fn relevant<'a>(nearby: &[&'a Finding]) -> impl Iterator<Item = &'a Finding> {
    nearby.iter().copied().filter(|finding| {
        finding.strength != Strength::Ordinary || nearby.iter().any(|other| other.sharpens(finding))
    })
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
