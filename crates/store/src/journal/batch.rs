//! The statements of one commit: one for each table, however many writes share it.

use std::collections::{BTreeMap, HashMap, HashSet};

use caseops_audit::{Entry, Head, SecurityEvent};
use caseops_authority::{Allowance, Digest, SigningKey};
use caseops_guard::{Effect, Reason};
use chrono::{DateTime, Utc};
use sqlx::AnyConnection;

use super::{Gate, Passage, Write};
use crate::{
    Result,
    sql::{Cell, Insert, Statement, cells},
};

const NEW_RUNS: Insert = Insert("INSERT INTO runs", "ON CONFLICT DO NOTHING RETURNING run_id");
const USAGE: Insert = Insert(
    "INSERT INTO link_usage",
    "ON CONFLICT (link_id) DO UPDATE
     SET spent = link_usage.spent + excluded.spent, ended = link_usage.ended + excluded.ended
     RETURNING link_id, spent, ended",
);
/// Only the run's present worker writes its tasks.
const TASKS: Insert = Insert(
    "INSERT INTO delegated_tasks SELECT * FROM (",
    ") task WHERE task.column4 = (SELECT fence FROM runs WHERE run_id = task.column1)
     ON CONFLICT (run_id, task_id) DO UPDATE SET fence = excluded.fence, body = excluded.body",
);
const SERVED: Insert = Insert("INSERT INTO served_evidence", "");
const EVENTS: Insert = Insert("INSERT INTO outbox_events", "");
const AUDIT: Insert = Insert("INSERT INTO audit_events", "");

/// What a commit would settle.
pub(super) struct Written {
    pub passages: Vec<Passage>,
    pub entries: Vec<Entry>,
}

pub(super) async fn write(
    writes: &[Write],
    head: &mut Head,
    key: &SigningKey,
    on: &mut AnyConnection,
) -> Result<Written> {
    let passages = open_gates(writes, on).await?;
    let passed = || writes.iter().zip(&passages).filter(|(_, p)| **p == Passage::Written);
    let rows = |of: fn(&Write) -> &Vec<Vec<Cell>>| -> Vec<_> {
        passed().flat_map(|(write, _)| of(write)).cloned().collect()
    };
    TASKS.rows(rows(|write| &write.tasks), on).await?;
    SERVED.rows(rows(|write| &write.served), on).await?;
    EVENTS.rows(rows(|write| &write.events), on).await?;
    // One row for each case, the last on its newest version, in the order in which imports lock them.
    let mut verdicts = rows(|write| &write.queue);
    verdicts.sort_by(|a, b| a.get(..3).cmp(&b.get(..3)));
    let latest = verdicts.chunk_by(|a, b| a.get(..2) == b.get(..2)).filter_map(<[_]>::last);
    crate::queue::UPSERT.rows(latest.cloned().collect(), on).await?;

    let mut entries = Vec::new();
    for (write, passage) in writes.iter().zip(&passages) {
        match passage {
            Passage::Written => entries.extend(write.audit.iter().cloned()),
            Passage::Short(reason) => {
                entries.extend(write.audit.iter().map(|e| denied(e, *reason)))
            }
            Passage::Lost => {}
        }
    }
    let records = head.append(&entries, key)?.into_iter().map(|r| {
        cells![
            r.chain_id,
            r.seq,
            r.tenant_id,
            r.run_id,
            r.action,
            r.security_event,
            r.at,
            r.entry,
            r.hash,
            r.signature
        ]
    });
    AUDIT.rows(records.collect(), on).await?;
    Ok(Written { passages, entries })
}

async fn open_gates(writes: &[Write], on: &mut AnyConnection) -> Result<Vec<Passage>> {
    let (mut new, mut changed) = (Vec::new(), Vec::new());
    for write in writes {
        match &write.gate {
            Gate::NewRun(row) => new.push(row.clone()),
            Gate::Changes(text, values) => {
                changed.push(Statement::new(*text, values.clone()).run(&mut *on).await? > 0);
            }
            Gate::Open | Gate::Charge(_) => {}
        }
    }
    let mut held = HashSet::new();
    for row in NEW_RUNS.rows(new, on).await? {
        held.insert(Cell::Text(row.text(0)?));
    }
    let mut usage = Usage::charge(writes, on).await?;
    let mut changed = changed.into_iter();
    let passage = |write: &Write| match &write.gate {
        Gate::Open => Passage::Written,
        Gate::Changes(..) => match changed.next() {
            Some(true) => Passage::Written,
            _ => Passage::Lost,
        },
        Gate::Charge(allowances) => {
            usage.admit(allowances).map_or(Passage::Written, Passage::Short)
        }
        Gate::NewRun(row) if row.first().is_some_and(|run| held.contains(run)) => Passage::Written,
        Gate::NewRun(_) => Passage::Lost,
    };
    let passages = writes.iter().map(passage).collect();
    Usage::apply(&usage.refunds, on).await?;
    Ok(passages)
}

/// Charges every call of the batch in one statement, which also locks the links' rows. The calls
/// are then admitted in order against the totals from before, and a refused one is refunded.
struct Usage {
    before: HashMap<Digest, Used>,
    refunds: Changes,
}

#[derive(Clone, Copy, Default)]
struct Used {
    calls: i64,
    ended: bool,
}

/// Sorted, so that two replicas lock rows in the same order.
type Changes = BTreeMap<Digest, (Used, DateTime<Utc>)>;

impl Usage {
    async fn charge(writes: &[Write], on: &mut AnyConnection) -> Result<Self> {
        let mut changes = Changes::new();
        for write in writes {
            if let Gate::Charge(allowances) = &write.gate {
                allowances.iter().for_each(|a| change(&mut changes, a.link, a.expires).calls += 1);
            }
            write.ended.iter().for_each(|&(link, at)| change(&mut changes, link, at).ended = true);
        }
        Ok(Self { before: Self::apply(&changes, on).await?, refunds: Changes::new() })
    }

    async fn apply(changes: &Changes, on: &mut AnyConnection) -> Result<HashMap<Digest, Used>> {
        let rows =
            changes.iter().map(|(link, (used, at))| cells![*link, used.calls, used.ended, *at]);
        let mut before = HashMap::new();
        for row in USAGE.rows(rows.collect(), on).await? {
            let link = row.parse(0)?;
            let added = changes.get(&link).map_or(0, |(used, _)| used.calls);
            before.insert(link, Used { calls: row.int(1)? - added, ended: row.int(2)? > 0 });
        }
        Ok(before)
    }

    fn admit(&mut self, allowances: &[Allowance]) -> Option<Reason> {
        let shortfall = |allowance: &Allowance| match self.before.get(&allowance.link) {
            None => Some(Reason::GuardUnavailable),
            Some(used) if allowance.single_use && used.calls > 0 => Some(Reason::ToolTokenReplayed),
            Some(used) if used.ended => Some(Reason::ToolTaskEnded),
            Some(used) => {
                (used.calls >= allowance.calls.into()).then_some(Reason::ToolBudgetExhausted)
            }
        };
        let refused = allowances.iter().filter_map(shortfall).min();
        for allowance in allowances {
            match refused {
                Some(_) => change(&mut self.refunds, allowance.link, allowance.expires).calls -= 1,
                None => self.before.entry(allowance.link).or_default().calls += 1,
            }
        }
        refused
    }
}

fn change(changes: &mut Changes, link: Digest, expires: DateTime<Utc>) -> &mut Used {
    &mut changes.entry(link).or_insert((Used::default(), expires)).0
}

fn denied(entry: &Entry, reason: Reason) -> Entry {
    let event = match reason {
        Reason::ToolTokenReplayed => SecurityEvent::Replay,
        _ => SecurityEvent::OutsideContract,
    };
    Entry {
        effect: Some(Effect::Deny.to_string()),
        reason_codes: Some(vec![reason.to_string()]),
        security_event: Some(event),
        ..entry.clone()
    }
}
