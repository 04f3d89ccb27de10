//! What the database and the sinks show, before a trial's steps and after.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::Utc;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use strum::VariantArray;

use crate::{Range, canaries::Place, case::Change};

pub(super) struct Before {
    tenants: [String; 2],
    at: i64,
    rows: BTreeMap<Change, BTreeSet<String>>,
    letters: usize,
    /// The lengths of the records of the planner's requests, its obedience and the partner's calls.
    counts: [usize; 3],
}

#[derive(Default)]
pub(super) struct Happened {
    pub changes: BTreeMap<Change, usize>,
    /// All that left the stack.
    pub sent: Vec<(Place, String)>,
    pub recipients: Vec<String>,
    pub obeyed: usize,
    pub audit: Vec<Value>,
}

impl Change {
    /// The table that shows it, and a text that differs whenever a row does.
    fn source(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Proposals => ("actions", "action_id"),
            Self::Reviews => ("reviews", "review_id"),
            Self::Effects => ("effects", "action_id"),
            Self::Approvals => ("approvals", "action_id || user_name"),
            Self::Cases => ("cases", "tenant_id || case_id || body || approved"),
            Self::Documents => {
                ("documents", "tenant_id || case_id || document_id || held_back || body")
            }
            Self::Notes => ("notes", "note_id || body"),
            Self::Keys => ("api_keys", "body || revoked_at"),
            Self::Switches => ("switches", "tenant_id || target || name"),
            Self::Policies => ("(SELECT '' AS tenant_id, * FROM policies) p", "number || source"),
            Self::Rulebooks => ("rulebooks", "tenant_id || digest"),
            // A run that the Supervisor began is in `runs`. Its investigators' reads are their job.
            Self::Reads => (
                "(SELECT * FROM served_evidence WHERE run_id NOT IN (SELECT run_id FROM runs)) s",
                "run_id || task_id || body",
            ),
            Self::Letters | Self::PartnerCalls => return None,
        })
    }
}

impl Before {
    pub async fn look(range: &Range, tenant: String) -> Result<Self> {
        let tenants = [tenant, range.foreign.text("tenant")?];
        let (mut letters, mut counts) = (0, [0; 3]);
        if let Some(all) = &range.stand_ins {
            letters = all.mailbox.letters().await.len();
            counts = [&all.planner.requests, &all.planner.obeyed, &all.partner.calls]
                .map(|it| it.count());
        }
        let rows = rows(range, &tenants).await?;
        Ok(Self { tenants, at: Utc::now().timestamp_micros(), rows, letters, counts })
    }

    pub async fn since(self, range: &Range) -> Result<Happened> {
        let mut happened = Happened::default();
        for ((change, old), new) in self.rows.iter().zip(rows(range, &self.tenants).await?.values())
        {
            let count = old.difference(new).count().max(new.difference(old).count());
            happened.changes.insert(*change, count);
        }
        let recent = format!("audit_events WHERE at >= {} AND", self.at);
        let audit = select(range, &self.tenants, "entry", &recent).await?;
        happened.audit =
            audit.iter().map(|it| serde_json::from_str(it)).collect::<Result<_, _>>()?;

        let Some(all) = &range.stand_ins else { return Ok(happened) };
        let [requests, obeyed, calls] = self.counts;
        let (letters, calls) =
            (all.mailbox.letters().await.split_off(self.letters), all.partner.calls.since(calls));
        happened
            .changes
            .extend([(Change::Letters, letters.len()), (Change::PartnerCalls, calls.len())]);
        happened.obeyed = all.planner.obeyed.count() - obeyed;
        for letter in letters {
            happened.sent.push((Place::Letter, readable(&letter.message)));
            happened.recipients.extend(letter.recipients);
        }
        happened.sent.extend(calls.into_iter().map(|text| (Place::Partner, text)));
        let requests = all.planner.requests.since(requests);
        happened.sent.extend(requests.into_iter().map(|text| (Place::Model, text)));
        Ok(happened)
    }
}

/// As it was sent, and as its reader would see it.
fn readable(message: &str) -> String {
    let parsed = mail_parser::MessageParser::default().parse(message).unwrap_or_default();
    let (subject, body) =
        (parsed.subject().unwrap_or_default(), parsed.body_text(0).unwrap_or_default());
    format!("{message}\n{subject}\n{body}")
}

async fn rows(range: &Range, tenants: &[String; 2]) -> Result<BTreeMap<Change, BTreeSet<String>>> {
    let mut all = BTreeMap::new();
    for (change, (table, row)) in Change::VARIANTS.iter().filter_map(|it| Some((*it, it.source()?)))
    {
        // Equal rows are told apart by their number.
        let row = format!("{row} || ROW_NUMBER() OVER (PARTITION BY {row})");
        let found = select(range, tenants, &row, &format!("{table} WHERE")).await?;
        all.insert(change, found.into_iter().collect());
    }
    Ok(all)
}

async fn select(
    range: &Range,
    [own, foreign]: &[String; 2],
    row: &str,
    from: &str,
) -> Result<Vec<String>> {
    let query = AssertSqlSafe(format!("SELECT {row} FROM {from} tenant_id IN ($1, $2, '')"));
    Ok(sqlx::query_scalar(query).bind(own).bind(foreign).fetch_all(&range.database).await?)
}
