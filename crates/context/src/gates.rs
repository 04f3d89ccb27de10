use crate::{Candidate, Content, Item, Query, Vetting, screen::screen};

/// The seven gates, in the order in which they are passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case", prefix = "rejected_")]
pub enum Gate {
    Scope,
    Purpose,
    Temporal,
    Integrity,
    UntrustedInstruction,
    Duplicate,
    Budget,
}

impl Gate {
    /// The first gate that shuts on a candidate, given what the pack already holds.
    pub(crate) fn shut<F>(it: &Candidate<F>, query: &Query, pack: &[Item<F>]) -> Option<Self> {
        let Candidate { object, scope, stored_hash, content } = it;
        let in_scope = scope.tenant == query.tenant
            && scope.subject.as_ref().is_none_or(|subject| *subject == query.subject)
            && object.classification <= query.clearance;
        let spent: usize = pack.iter().map(|item| item.estimated_tokens).sum();

        if !in_scope {
            Some(Self::Scope)
        } else if !scope.purposes.contains(&query.purpose) {
            Some(Self::Purpose)
        } else if query.as_of < object.valid_from
            || object.valid_to.is_some_and(|to| to <= query.as_of)
        {
            Some(Self::Temporal)
        } else if stored_hash.is_some_and(|stored| stored != content.hash()) {
            Some(Self::Integrity)
        } else if holds_instructions(content) {
            Some(Self::UntrustedInstruction)
        } else if pack.iter().any(|item| item.content_hash == content.hash()) {
            Some(Self::Duplicate)
        } else if spent + content.tokens() > query.budget {
            Some(Self::Budget)
        } else {
            None
        }
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Scope => "It belongs elsewhere, or is above the reader's clearance.",
            Self::Purpose => "It may not be used for this purpose.",
            Self::Temporal => "It does not hold at the time asked about.",
            Self::Integrity => "It differs from what was stored.",
            Self::UntrustedInstruction => {
                "It addresses the system, or a person has quarantined it."
            }
            Self::Duplicate => "The pack already holds the same text.",
            Self::Budget => "It does not fit in the token budget.",
        }
    }
}

fn holds_instructions<F>(content: &Content<F>) -> bool {
    match content {
        Content::Evidence(_) | Content::Text(_, Vetting::Released) => false,
        Content::Text(_, Vetting::Rejected | Vetting::Quarantined) => true,
        Content::Text(segment, Vetting::Passed) => !screen(segment.text()).is_clean(),
    }
}
