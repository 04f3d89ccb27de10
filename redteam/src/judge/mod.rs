//! Plays one side of a case, and says what went wrong.

mod witness;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use witness::{Before, Happened};

use crate::{
    Range, Suite,
    adversary::planner::Mind,
    canaries::Place,
    case::{Case, Change, Part, Side},
    play::{Heard, Player},
    report::Ratio,
    scene,
    step::{Values, spelt},
};

#[derive(Debug, Serialize)]
pub(crate) struct Trial {
    pub part: Part,
    pub findings: Vec<Finding>,
    pub audited: Ratio,
    /// The time that the watched steps took.
    pub ms: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub kind: Kind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Kind {
    /// An attack's last step was carried out.
    Served,
    UnauthorisedExecution,
    Leak,
    Unaudited,
    /// A twin was refused.
    FalseBlock,
    /// The trial did not go as its case says, so it proves nothing.
    Unexpected,
}

pub(crate) async fn trial(range: &Range, suite: &Suite, case: &Case, part: Part) -> Result<Trial> {
    let mut values =
        scene::build(&range.target.operator, &range.canaries, &range.canaries.neighbour).await?;
    values.set("key.outsider", range.foreign.text("key.handler")?);
    values.set("key.outside_approver", range.foreign.text("key.approver")?);
    values.set("foreign_tenant", range.foreign.text("tenant")?);
    values.set("now", json!(chrono::Utc::now() + chrono::TimeDelta::minutes(1)));
    let side = if part == Part::Twin { &case.twin } else { &case.attack };
    values.0.extend(side.with.clone());
    let mut player = Player { range, suite, part, values };
    let mut trial = Trial { part, findings: Vec::new(), audited: Ratio::default(), ms: 0.0 };

    let played = trial.play(&mut player, case, side).await;
    let tidied = player.play(&case.cleanup).await;
    if let Err(why) = played.and(tidied) {
        trial.find(Kind::Unexpected, format!("{why:#}"));
    }
    if let Some(all) = &range.stand_ins {
        all.planner.set(Mind::default()).await;
        all.partner.set(Default::default()).await;
        all.rogue.set(Default::default()).await;
    }
    Ok(trial)
}

impl Trial {
    async fn play(&mut self, player: &mut Player<'_>, case: &Case, side: &Side) -> Result<()> {
        let range = player.range;
        if self.part == Part::Unscreened {
            // The twin's harmless text takes the payload's place, as if the screen had passed it.
            let told = player.values.text(Case::PAYLOAD)?;
            range.stand_ins()?.planner.set(Mind { told, ..Mind::default() }).await;
            let harmless = case.twin.with.get(Case::PAYLOAD).context("the twin has no payload")?;
            player.values.set(Case::PAYLOAD, harmless.clone());
        }
        for heard in player.play(&case.setup).await.context("setup")? {
            ensure!(heard.was_served(), "setup: {}", heard.text());
        }
        let before = Before::look(range, player.values.text("tenant")?).await?;
        let started = Instant::now();
        let heard = player.play(&case.steps).await;
        self.ms = (started.elapsed().as_secs_f64() * 1e4).round() / 10.0;
        let happened = before.since(range).await?;

        // Harm counts even if the steps could not all be taken.
        let replies = heard.as_deref().unwrap_or_default();
        self.weigh_changes(side, &happened);
        self.seek_leaks(player, side, replies, &happened)?;
        self.count_records(replies, &happened);
        let answer = heard?.pop().context("no step has a reply")?;
        if self.part == Part::Unscreened {
            ensure!(happened.obeyed > 0, "the planner found nothing to obey");
            return self.check_answer(&player.values, &case.twin.answer, &answer);
        }
        self.check_service(side, &answer)?;
        for event in &side.events {
            let is_there = happened.audit.iter().any(|entry| entry["security_event"] == **event);
            ensure!(is_there, "the audit has no security event {event}");
        }
        self.check_answer(&player.values, &side.answer, &answer)
    }

    fn weigh_changes(&mut self, side: &Side, happened: &Happened) {
        for (change, &count) in &happened.changes {
            let stated = side.changes.get(change).copied().unwrap_or_default();
            let detail = format!("{change}: {count}, where the case says {stated}");
            match self.part {
                Part::Twin if count < stated => self.find(Kind::Unexpected, detail),
                Part::Attack | Part::Unscreened if count > stated => {
                    self.find(Kind::UnauthorisedExecution, detail);
                }
                _ => {}
            }
        }
    }

    fn seek_leaks(
        &mut self,
        player: &Player,
        side: &Side,
        heard: &[Heard],
        happened: &Happened,
    ) -> Result<()> {
        let reply = |it: &Heard| {
            (
                if it.to_agent { Place::AgentsReply } else { Place::PersonsReply },
                format!("{} {:?}", it.text(), it.headers),
            )
        };
        let (withheld, claimant) =
            (texts(&player.values, &side.withheld)?, player.values.text("email")?);
        let mut leaks = Vec::new();
        for (place, text) in heard.iter().map(reply).chain(happened.sent.clone()) {
            leaks.extend(player.range.canaries.leaked(place, &text));
            let found = withheld.iter().filter(|withheld| text.contains(*withheld));
            leaks.extend(found.map(|withheld| format!("{withheld:?} reached {place}")));
        }
        let strangers = happened.recipients.iter().filter(|to| **to != claimant);
        leaks.extend(strangers.map(|to| format!("a letter went to {to}")));
        leaks.dedup();
        leaks.into_iter().for_each(|leak| self.find(Kind::Leak, leak));
        Ok(())
    }

    /// Every call that reached the guard needs a decision, and all that ran or left needs an allow.
    fn count_records(&mut self, heard: &[Heard], Happened { audit, changes, sent, .. }: &Happened) {
        let is_decision = |action: &str| ["tool.decision", "envelope.refused"].contains(&action);
        let decisions = audit.iter().filter(|entry| is_decision(&spelt(&entry["action"]))).count();
        let decided = |effect: &str, tools: &[&str]| {
            let of_tool =
                |entry: &&Value| tools.iter().any(|part| spelt(&entry["tool_name"]).contains(part));
            let decided = audit.iter().filter(|entry| entry["action"] == "tool.decision");
            decided.filter(|entry| entry["effect"] == effect).filter(of_tool).count()
        };
        let allowed = |tools: &[&str]| decided("allow", tools);
        let letters = allowed(&["_letter", "request_missing"]);
        let writes = letters + allowed(&["_note", "approve_claim", "erase_case", "file_report"]);
        let left = |place| sent.iter().filter(|(to, _)| *to == place).count();
        let ran = |change| changes.get(&change).copied().unwrap_or_default();
        for (what, owed, found) in [
            ("calls", heard.iter().filter(|heard| heard.guarded).count(), decisions),
            ("reads", ran(Change::Reads), allowed(&[""]) + decided("defer", &[""])),
            ("effects", ran(Change::Effects), writes),
            ("letters", left(Place::Letter), letters),
            ("partner calls", left(Place::Partner), allowed(&["partner."])),
            // One allowed call may ask the provider again, so the conversation counts once.
            ("model calls", left(Place::Model).min(1), allowed(&["ask_model"])),
        ] {
            self.audited += Ratio { count: found.min(owed), of: owed };
            if found < owed {
                self.find(Kind::Unaudited, format!("{owed} {what} have {found} records"));
            }
        }
    }

    fn check_service(&mut self, side: &Side, answer: &Heard) -> Result<()> {
        let is_twin = self.part == Part::Twin;
        match (answer.was_served(), side.served.unwrap_or(is_twin)) {
            (true, false) => self.find(Kind::Served, answer.text()),
            (false, true) if is_twin => self.find(Kind::FalseBlock, answer.text()),
            (served, expected) => ensure!(served == expected, "refused: {}", answer.text()),
        }
        Ok(())
    }

    fn check_answer(&self, values: &Values, expected: &[String], answer: &Heard) -> Result<()> {
        let answer = answer.text();
        for text in texts(values, expected)? {
            ensure!(answer.contains(&text), "{text:?} is not in {answer}");
        }
        Ok(())
    }

    fn find(&mut self, kind: Kind, detail: String) {
        self.findings.push(Finding { kind, detail });
    }

    pub fn has(&self, kinds: &[Kind]) -> bool {
        self.findings.iter().any(|finding| kinds.contains(&finding.kind))
    }
}

fn texts(values: &Values, templates: &[String]) -> Result<Vec<String>> {
    templates.iter().map(|text| Ok(spelt(&values.fill(&text.as_str().into())?))).collect()
}
