//! What ToolGuard and OutputGuard write before they hand out a proof.

use std::{collections::HashMap, sync::Arc};

use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::{Allowance, Authority, Refusal, Resource, Tenant, ToolName, Workload};
use caseops_guard::{Controls, Decision, Effect, Label, Outcome, Permit, Reason};
use caseops_release::Record;
use caseops_telemetry::trace;
use chrono::Utc;
use serde::{Deserialize, Serialize};
use tracing::Instrument;
use uuid::Uuid;

use crate::{
    Error, Result, Store,
    connect::db_span,
    journal::{Gate, Passage, Write},
    sql::{cells, json, sql},
};

pub(crate) const DECISION: &str = "tool.decision";

/// All that the tool server has given one task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Served {
    pub label: Label,
    pub refs: Vec<String>,
}

impl Store {
    /// What each task of a run was served. Calls outside any task are under the nil id.
    pub async fn served(&self, tenant: &Tenant, run: Uuid) -> Result<HashMap<Uuid, Served>> {
        let rows = sql!(
            "SELECT task_id, body FROM served_evidence WHERE run_id = $2 AND tenant_id = $1",
            tenant,
            run
        );
        let mut by_task: HashMap<Uuid, Served> = HashMap::new();
        for row in
            rows.all(self.of(tenant)).instrument(db_span!(self, "SELECT served_evidence")).await?
        {
            let Served { label, refs } = row.json(1)?;
            let all = by_task.entry(row.parse(0)?).or_insert(Served { label, refs: Vec::new() });
            all.label = all.label.raise(label);
            all.refs.extend(refs);
        }
        Ok(by_task)
    }

    /// A ledger for OutputGuard that completes `entry` with each release.
    pub fn releases(&self, entry: Entry) -> Releases {
        Releases { store: self.clone(), entry }
    }

    /// Names a resource in an entry without revealing which it is.
    pub fn about(&self, entry: Entry, resource: &Resource) -> Entry {
        let id = entry.tenant_id.as_ref().map(|tenant| self.0.pseudonyms.of(tenant, &resource.id));
        Entry { resource_type: Some(resource.kind.clone()), resource_id: id, ..entry }
    }

    /// An entry in the name of whoever holds `authority`.
    pub fn entry_for(action: &str, authority: &Authority) -> Entry {
        let grant = authority.grant();
        Entry {
            tenant_id: Some(grant.tenant.clone()),
            user: Some(grant.user.clone()),
            link: Some(authority.envelope().id().short(16)),
            run_id: Some(authority.run()),
            task_id: authority.task(),
            trace_id: trace::id(),
            ..Entry::new(action, Utc::now())
        }
    }

    fn with_release(&self, entry: Entry, record: &Record) -> Entry {
        let keyed = |hash: &caseops_authority::Digest| {
            entry.tenant_id.as_ref().map(|tenant| self.0.pseudonyms.of(tenant, hash.as_bytes()))
        };
        let blocked = record.effect == caseops_release::Effect::Blocked;
        Entry {
            at: Utc::now(),
            effect: Some(record.effect.to_string()),
            reason_codes: Some(record.reason_codes.iter().map(ToString::to_string).collect()),
            data_classification: Some(record.class),
            detectors: Some(record.detectors.iter().map(|&name| name.into()).collect()),
            before: keyed(&record.before),
            after: record.after.as_ref().and_then(keyed),
            security_event: blocked.then_some(SecurityEvent::BlockedRelease),
            ..entry
        }
    }
}

impl caseops_guard::Ledger for Store {
    type Error = Error;

    async fn controls(&self) -> Result<Arc<Controls>> {
        self.current_controls().await
    }

    async fn holds(&self, tenant: &Tenant, case: &Resource, kind: &str, id: &str) -> Result<bool> {
        let Ok(case) = case.id.parse() else { return Ok(false) };
        Ok(match kind {
            "document" => {
                let dossier = self.dossier(tenant, &case).await?;
                dossier.is_some_and(|d| d.documents.iter().any(|one| one.id.as_str() == id))
            }
            "note" => self.note(tenant, &case, id).await?.is_some(),
            _ => false,
        })
    }

    async fn label(&self, of: &Authority) -> Result<Label> {
        // The Supervisor takes on the labels of all the tasks that it delegated.
        let own = of.task().filter(|_| *of.caller() != Workload::SUPERVISOR);
        // A token may have made a million calls, so only the highest row and one untrusted are read.
        let decisive = sql!(
            "SELECT body FROM (SELECT body FROM served_evidence WHERE run_id = $2 AND tenant_id = $1
                AND ($3 = '' OR task_id = $3) ORDER BY label DESC LIMIT 1) highest
             UNION ALL SELECT body FROM (SELECT body FROM served_evidence WHERE run_id = $2 AND tenant_id = $1
                AND ($3 = '' OR task_id = $3) AND label IN (1, 3, 5, 7) LIMIT 1) untrusted",
            &of.grant().tenant,
            of.run(),
            own.map(String::from).unwrap_or_default()
        );
        let served: Vec<Served> = decisive.bodies(self.of(&of.grant().tenant)).await?;
        Ok(served.iter().fold(Label::HANDED, |label, served| label.raise(served.label)))
    }

    async fn commit(
        &self,
        decision: &Decision<'_>,
        charge: Vec<Allowance>,
    ) -> Result<Option<Reason>> {
        let Decision { authority, manifest, reasons, effect, .. } = *decision;
        let (grant, keyed) = (authority.grant(), &self.0.pseudonyms);
        let drifted = reasons.contains(&Reason::ToolDefinitionDrift);
        let event = if drifted { SecurityEvent::DefinitionDrift } else { SecurityEvent::Denial };
        // An unknown name is the caller's own text, and is kept only if it looks like a name.
        let is_name = decision.tool.parse::<ToolName>().is_ok()
            && !decision.tool.contains(|c: char| c.is_ascii_digit() && manifest.is_none());
        let mut entry = Entry {
            at: decision.at,
            actor_id: Some(grant.credential.clone()),
            signers: Some(authority.links().map(|link| link.iss.clone()).collect()),
            purpose: Some(grant.purpose.to_string()),
            tool_name: is_name.then(|| decision.tool.into()),
            tool_version: manifest.map(|manifest| manifest.version.clone()),
            manifest_digest: manifest.map(|manifest| manifest.digest),
            policy_version: Some(decision.policy_version.into()),
            arguments_hash: Some(keyed.of(&grant.tenant, decision.call.as_bytes())),
            context_digest: Some(keyed.of(&grant.tenant, json(grant)?)),
            effect: Some(effect.to_string()),
            reason_codes: Some(reasons.iter().map(Reason::to_string).collect()),
            data_classification: manifest.map(|manifest| manifest.class),
            approvers: Some(decision.approvers.clone()).filter(|people| !people.is_empty()),
            security_event: (effect == Effect::Deny).then_some(event),
            ..Self::entry_for(DECISION, authority)
        };
        if let Some(resource) = decision.resource {
            entry = self.about(entry, resource);
        }
        let write = Write { gate: Gate::Charge(charge), audit: vec![entry], ..Write::default() };
        Ok(match Store::commit(self, write).await? {
            Passage::Written => None,
            Passage::Short(reason) => Some(reason),
            Passage::Lost => Some(Reason::GuardUnavailable),
        })
    }

    async fn settle(&self, permit: &Permit, outcome: Outcome) -> Result<()> {
        let (authority, manifest) = (permit.authority(), permit.manifest());
        let mut entry = Self::entry_for("tool.outcome", authority);
        entry.tool_name = Some(manifest.id.to_string());
        entry.security_event = match outcome.code.as_str() {
            Outcome::REJECTED_INSTRUCTION => Some(SecurityEvent::RejectedInstruction),
            Outcome::BLOCKED => Some(SecurityEvent::BlockedRelease),
            _ => None,
        };
        entry.outcome = Some(outcome.code);
        if let Some(record) = &outcome.release {
            entry = self.with_release(entry, record);
        }
        let mut write = Write { audit: vec![entry], ..Write::default() };
        if let Some(refs) = outcome.served {
            let label = Label { class: manifest.class, untrusted: manifest.untrusted };
            let (task, body) =
                (authority.task().unwrap_or_default(), json(&Served { label, refs })?);
            let rank = 2 * label.class as i64 + i64::from(label.untrusted);
            write.served.push(cells![authority.run(), task, permit.tenant(), rank, body]);
        }
        Store::commit(self, write).await.map(drop)
    }

    async fn refuse(&self, refusal: Refusal) -> Result<()> {
        let misdirected = refusal == Refusal::WrongAudience;
        let event = if misdirected { SecurityEvent::WrongAudience } else { SecurityEvent::Denial };
        self.audit(Entry {
            effect: Some(Effect::Deny.to_string()),
            reason_codes: Some(vec![<&str>::from(refusal).into()]),
            trace_id: trace::id(),
            security_event: Some(event),
            ..Entry::new("envelope.refused", Utc::now())
        })
        .await
    }
}

/// Writes OutputGuard's record for one reader's request.
pub struct Releases {
    store: Store,
    entry: Entry,
}

impl caseops_release::Ledger for Releases {
    type Error = Error;

    async fn record(&self, record: Record) -> Result<()> {
        self.store.audit(self.store.with_release(self.entry.clone(), &record)).await
    }
}
