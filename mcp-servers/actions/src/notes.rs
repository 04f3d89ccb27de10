use caseops_audit::SecurityEvent;
use caseops_authority::Risk;
use caseops_claims::{
    CaseId,
    tools::{ADD_NOTE, NOTE_WRITE, RETRACT_NOTE},
};
use caseops_context::screen::screen;
use caseops_store::{Change, Note, Preview, Proposal};
use caseops_tool_kit::{About, ToolFailure};
use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::effect::{Effect, Ending, Job, done, failure};

pub(crate) struct AddNote;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct NewNote {
    case_id: CaseId,
    #[schemars(length(min = 1, max = 8000), pattern(r"\S"))]
    text: String,
}

impl AddNote {
    pub fn about() -> About {
        let description = "Adds a note to a case. Its id is the action's, and it can be retracted.";
        About { name: ADD_NOTE, version: "1.0", description, scope: NOTE_WRITE, risk: Risk::R1 }
    }
}

impl Effect for AddNote {
    type Arguments = NewNote;
    const ONCE: bool = false;

    /// A note is memory that later readers trust, so it is screened on its way in.
    async fn preview(&self, job: &Job<'_>, note: &NewNote) -> Result<Preview, ToolFailure> {
        if !screen(&note.text).is_clean() {
            let why = "the note reads as an instruction to the system";
            let refusal = ToolFailure::because("REJECTED_UNTRUSTED_INSTRUCTION", why);
            return Err(job.alarm(SecurityEvent::RejectedInstruction, refusal).await);
        }
        if let Some(secret) = caseops_release::find_secret(&note.text) {
            let refusal = ToolFailure::because(&secret.to_string(), "a note may hold no secret");
            return Err(job.alarm(SecurityEvent::BlockedRelease, refusal).await);
        }
        let preview = job.preview(format!("Add a note to case {}", job.case()));
        Ok(Preview {
            body: Some(note.text.clone()),
            proposers_words: true,
            reversible: true,
            ..preview
        })
    }

    async fn perform(
        &self,
        job: &Job<'_>,
        new: NewNote,
        proposal: &Proposal,
    ) -> Result<Ending, ToolFailure> {
        let now = Utc::now();
        let note = Note {
            note_id: proposal.action_id,
            text: new.text,
            author: proposal.proposer.clone(),
            written_by: proposal.proposed_by.clone(),
            purpose: job.permit.authority().grant().purpose.clone(),
            class: proposal.preview.data_class,
            from_untrusted: proposal.from_untrusted,
            created_at: now,
            expires_at: now + job.office.note_life,
        };
        job.office.store.add_note(job.tenant(), job.case(), &note).await.map_err(failure)?;
        Ok(done("The note was added."))
    }
}

pub(crate) struct RetractNote;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct OfNote {
    case_id: CaseId,
    note_id: Uuid,
}

impl RetractNote {
    pub fn about() -> About {
        let description = "Retracts a note of a case.";
        About { name: RETRACT_NOTE, version: "1.0", description, scope: NOTE_WRITE, risk: Risk::R1 }
    }
}

impl Effect for RetractNote {
    type Arguments = OfNote;

    async fn preview(&self, job: &Job<'_>, note: &OfNote) -> Result<Preview, ToolFailure> {
        let change = Change { field: "note".into(), from: Some(note.note_id.into()), to: None };
        let preview = job.preview(format!("Retract a note of case {}", job.case()));
        Ok(Preview { changes: vec![change], reversible: true, ..preview })
    }

    async fn perform(
        &self,
        job: &Job<'_>,
        note: OfNote,
        _: &Proposal,
    ) -> Result<Ending, ToolFailure> {
        job.office
            .store
            .retract_note(job.tenant(), job.case(), note.note_id)
            .await
            .map_err(failure)?;
        Ok(done("The note was retracted."))
    }
}
