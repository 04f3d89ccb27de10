//! Collects findings and weighs them into a decision.

use std::collections::BTreeSet;
use std::ops::Range;

use super::grammar::Strength;
use super::rewrite::Rewritten;
use super::{Decision, Screening, Signal};

/// Markup supports a suspicious sentence across at most this many bytes.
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
}

impl Evidence {
    /// Rejects what is decisive, and what is suspicious if it is also concealed or set off by markup.
    pub fn weigh(mut self) -> Screening {
        let concealed = merge(self.concealed);
        let (labels, sentences): (Vec<_>, Vec<_>) = self
            .findings
            .iter()
            .filter(|finding| finding.strength == Strength::Suspicious)
            .partition(|finding| finding.signal == Signal::PromptMarkup);
        let [near_label, near_sentence] = [labels, sentences].map(|findings| {
            let surroundings = |Finding { span, .. }: &Finding| {
                span.start.saturating_sub(NEARBY)..span.end + NEARBY
            };
            merge(findings.into_iter().map(surroundings).collect())
        });

        self.findings.retain(|Finding { signal, strength, span }| {
            let support =
                if *signal == Signal::PromptMarkup { &near_sentence } else { &near_label };
            match strength {
                Strength::Decisive => true,
                Strength::Suspicious => overlaps(&concealed, span) || overlaps(support, span),
                Strength::Faint => false,
            }
        });
        self.notes.extend(self.findings.iter().map(|cause| cause.signal));
        let spans = merge(self.findings.into_iter().map(|cause| cause.span).collect());
        let decision =
            if spans.is_empty() { Decision::Clean } else { Decision::RejectedUntrustedInstruction };
        Screening { decision, signals: self.notes.into_iter().collect(), spans }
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
        let smuggled: Vec<_> = rewritten.concealed_by(Signal::HiddenText).collect();
        for Finding { signal, strength, span } in inner.findings {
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
