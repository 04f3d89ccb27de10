use caseops_authority::Risk;
use caseops_claims::{
    CaseId, Checklist, Cover,
    tools::{APPROVE_CLAIM, CLAIM_APPROVE},
};
use caseops_store::{Change, Preview, Proposal};
use caseops_tool_kit::{About, ToolFailure};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::effect::{Effect, Ending, Job, done, refused};

pub(crate) struct ApproveClaim;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Payment {
    case_id: CaseId,
    /// In the claim's currency, such as "1250.50".
    #[schemars(pattern(r"^[0-9]{1,18}(\.[0-9]{1,4})?$"))]
    amount: String,
}

impl ApproveClaim {
    pub fn about() -> About {
        let description = "Proposes to approve a claim, once, for at most the amount claimed.";
        About {
            name: APPROVE_CLAIM,
            version: "1.0",
            description,
            scope: CLAIM_APPROVE,
            risk: Risk::R3,
        }
    }
}

impl Effect for ApproveClaim {
    type Arguments = Payment;

    async fn preview(&self, job: &Job<'_>, payment: &Payment) -> Result<Preview, ToolFailure> {
        let facts = &job.dossier.case.facts;
        let amount: Decimal =
            payment.amount.parse().map_err(|_| refused("the amount is not a number"))?;
        let claimed = facts.amount.ok_or_else(|| refused("the amount claimed is unknown"))?;
        if job.dossier.case.erased {
            return Err(refused("the case was erased, and its evidence with it"));
        }
        if job.dossier.approved.is_some() {
            return Err(refused("the claim is already approved"));
        }
        if amount.is_zero() || amount > claimed {
            return Err(refused("the amount must be above zero and at most the amount claimed"));
        }
        let currency = facts.currency.as_deref().unwrap_or_default();
        let to = Some(format!("{amount} {currency}"));
        let mut action =
            format!("Approve case {} for {amount} of the {claimed} {currency} claimed", job.case());
        // What stands against it, as far as that is not restricted. The case's verdict has the rest.
        let missing = job.dossier.missing().ok().filter(|codes| !codes.is_empty());
        let against = Cover::of(facts)
            .lapse()
            .sentences
            .into_iter()
            .chain(missing.map(|it| Checklist::statement(&it)));
        for (at, sentence) in against.enumerate() {
            action += &format!("{} {}", if at == 0 { "." } else { "" }, sentence.english);
        }
        let change = Change { field: "approved_amount".into(), from: None, to };
        Ok(Preview { changes: vec![change], ..job.preview(action) })
    }

    fn approves(preview: &Preview) -> Option<String> {
        preview.changes.first()?.to.clone()
    }

    /// The approval was recorded together with the intent.
    async fn perform(&self, _: &Job<'_>, _: Payment, _: &Proposal) -> Result<Ending, ToolFailure> {
        Ok(done("The claim is approved."))
    }
}
