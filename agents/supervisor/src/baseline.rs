//! Chapter 1: a deterministic check of the documents, with no agent and no aliases.

use caseops_authority::{Digest, Tenant};
use caseops_claims::{
    CaseId, CaseStatus, Checklist, Dossier, Letter, evidence, tools::Requirement,
};
use caseops_store::Records;
use caseops_telemetry::metrics::{METRICS, count};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Ask, Result, Supervisor, Work,
    once::{Answer, Begun},
};

pub const KIND: &str = "investigation";

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InvestigationRequest {
    /// Only `draft` is allowed: this route sends nothing.
    pub notification_action: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Investigation {
    pub investigation_id: Uuid,
    pub idempotency_key: String,
    pub created_at: DateTime<Utc>,
    pub replayed: bool,
    pub result: InvestigationResult,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct InvestigationResult {
    pub schema_version: String,
    pub case_id: CaseId,
    pub tenant_id: Tenant,
    pub case_status: CaseStatus,
    pub decision: Decision,
    pub missing_documents: Vec<Requirement>,
    pub recommended_action: NextStep,
    pub draft_notification: Option<Letter>,
    pub evidence: Vec<Source>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub code: String,
    pub explanation: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NextStep {
    pub r#type: String,
    pub execution_policy: String,
    pub side_effect: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub kind: String,
    pub r#ref: String,
    pub sha256: Digest,
}

impl Supervisor {
    pub async fn investigate(&self, ask: &Ask) -> Result<Answer<Investigation>> {
        let dossier = self.dossier(ask).await?;
        let hold =
            match self.begin(ask, Work::Baseline, &dossier, |_| Ok(Records::default())).await? {
                Begun::Done(reply) => {
                    return Ok(Answer::replayed(Investigation { replayed: true, ..reply }));
                }
                Begun::Mine(hold) => hold,
            };
        let (lease, result) = (&hold.lease, check(&ask.who.tenant, &dossier)?);
        count(&METRICS.investigations, "status", "completed");
        let records = Records {
            audit: vec![self.entry(ask, lease, "case.investigate", &result.decision.code)],
            events: vec![self.event(ask, lease, "case.investigation.completed.v1")],
            ..Records::default()
        };
        let reply = Investigation {
            investigation_id: lease.run_id,
            idempotency_key: ask.idempotency_key.clone(),
            created_at: lease.created_at,
            replayed: false,
            result,
        };
        hold.finish("completed", reply, records).await
    }
}

fn check(tenant: &Tenant, dossier: &Dossier) -> Result<InvestigationResult> {
    let (id, rulebook) = (&dossier.case.id, dossier.rulebook()?);
    let missing = Checklist::missing(&dossier.required()?, &dossier.checklist.received);
    let (code, next, policy) = match missing.is_empty() {
        true => ("DOCUMENTS_COMPLETE", "continue_review", "deterministic_workflow"),
        false => ("MISSING_REQUIRED_DOCUMENTS", "draft_notification", "human_approval_required"),
    };
    let wanted = rulebook.required_documents.iter().filter(|d| missing.contains(&d.code));
    let source = |kind: &str, r#ref, sha256| Source { kind: kind.into(), r#ref, sha256 };
    Ok(InvestigationResult {
        schema_version: "caseops.investigation.v1".into(),
        case_id: id.clone(),
        tenant_id: tenant.clone(),
        case_status: dossier.status()?,
        decision: Decision {
            code: code.into(),
            explanation: Checklist::statement(&missing).english,
        },
        missing_documents: wanted.map(Requirement::from).collect(),
        recommended_action: NextStep {
            r#type: next.into(),
            execution_policy: policy.into(),
            side_effect: "none".into(),
        },
        draft_notification: (!missing.is_empty())
            .then(|| Letter::request(id, None, rulebook, &missing, Default::default())),
        evidence: vec![
            source("case_snapshot", evidence::case(id, dossier.version), dossier.digest),
            source(
                "policy_rule",
                evidence::policy(rulebook),
                Digest::of(serde_json::to_vec(rulebook)?),
            ),
        ],
    })
}
