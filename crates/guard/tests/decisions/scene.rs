use std::sync::{Arc, Mutex};

use caseops_authority::{
    Allowance, Authority, Ceiling, Class, Digest, Envelope, Grant, Handover, KeyRing, Live,
    Refusal, Registry, Resource, Right, Risk, Scope, SigningKey, Tenant, Verifier, Workload,
};
use caseops_guard::{
    Call, Controls, Decision, Definition, Denial, Effect, Label, Ledger, Lock, Manifest, Outcome,
    Permit, Policy, Reason, Request, SignedApproval, Switch, Target, ToolGuard,
};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

/// Everything that a decision depends on, set so that it allows.
pub struct Scene {
    pub definition: Definition,
    pub manifest: Manifest,
    pub grant: Grant,
    pub ceiling: Ceiling,
    pub name: &'static str,
    pub arguments: Value,
    /// The arguments that the envelope is signed for, if not those sent.
    pub signed: Option<Value>,
    pub cedar: &'static str,
    pub audit_works: bool,
    pub label: Label,
    pub switches: Vec<Switch>,
    pub approvals: Vec<SignedApproval>,
    pub now: DateTime<Utc>,
    /// Both are pinned.
    pub key: SigningKey,
    pub other_key: SigningKey,
}

/// A change to the scene, and the reasons that the caller then gets.
pub type Case = (fn(&mut Scene), &'static [Reason]);

/// Each decision is also recorded, once and with its effect.
pub async fn check(start: fn() -> Scene, cases: &[Case]) {
    for (number, (change, expected)) in cases.iter().enumerate() {
        let mut scene = start();
        change(&mut scene);
        let (decision, recorded) = scene.decide().await;
        let effect = if *expected == [Reason::PolicyAllow] { Effect::Allow } else { Effect::Deny };
        let reasons = decision.map_or_else(|denial| denial.reasons, |_| vec![Reason::PolicyAllow]);
        let effects = Vec::from_iter(recorded.iter().map(|(effect, _)| *effect));
        assert_eq!((&*reasons, effects), (*expected, vec![effect]), "case {number}");
    }
}

pub fn right(scope: &'static str, kind: &str, id: &str) -> Right {
    Right(Scope::fixed(scope), Resource { kind: kind.into(), id: id.into() })
}

fn key(owner: Workload) -> SigningKey {
    SigningKey::from_pkcs8(owner, &SigningKey::generate().unwrap()).unwrap()
}

impl Scene {
    pub fn new() -> Self {
        let definition = Definition {
            name: "read".parse().unwrap(),
            version: "1".into(),
            description: "Reads.".into(),
            input_schema: json!({
                "type": "object",
                "properties": { "id": { "type": "string" }, "part": { "type": "string" }, "more": {} },
                "required": ["id"],
                "additionalProperties": false,
            }),
            output_schema: json!({ "type": "object" }),
            scope: Some(Scope::fixed("read")),
            risk: Some(Risk::R0),
            remote: None,
        };
        let manifest = json!({
            "id": "read", "publisher": "us", "version": "1", "digest": definition.digest().unwrap(),
            "scope": "read", "purposes": ["case_investigation"], "callers": ["person"], "risk": "R0",
            "class": "confidential", "resource_type": "case", "resource_argument": "id",
            "parts": { "part": "page" }, "timeout_ms": 1000, "max_result_bytes": 1000,
        });
        let grant = Grant {
            tenant: "t".parse().unwrap(),
            user: "u".parse().unwrap(),
            credential: "k".into(),
            purpose: "case_investigation".parse().unwrap(),
            rights: [right("read", "case", "A"), right("write", "case", "B")].into(),
            tools: None,
            risk: Risk::R0,
            clearance: Class::Confidential,
            deadline: Utc::now() + TimeDelta::minutes(10),
            calls: 1,
            depth: 0,
        };
        Self {
            definition,
            manifest: serde_json::from_value(manifest).unwrap(),
            grant,
            ceiling: Ceiling {
                scopes: [Scope::fixed("read")].into(),
                risk: Risk::R3,
                clearance: Class::Restricted,
            },
            name: "read",
            arguments: json!({ "id": "A", "part": "own" }),
            signed: None,
            cedar: "",
            audit_works: true,
            label: Label::HANDED,
            switches: Vec::new(),
            approvals: Vec::new(),
            now: Utc::now(),
            key: key(Workload::AUTHORITY),
            other_key: key(Workload::SUPERVISOR),
        }
    }

    /// Makes the tool a write, as reviewed and as granted.
    pub fn writes(&mut self, risk: Risk) {
        (self.definition.risk, self.manifest.risk, self.grant.risk) = (Some(risk), risk, Risk::R3);
        self.manifest.digest = self.definition.digest().unwrap();
    }

    pub fn stop(&mut self, target: Target, name: impl ToString) -> &mut Switch {
        self.switches.push_mut(Switch {
            tenant: None,
            target,
            name: name.to_string(),
            reason: String::new(),
            owner: "admin".parse().unwrap(),
            by_operator: false,
            since: self.now,
            expires_at: None,
        })
    }

    pub fn guard(&self) -> (ToolGuard, Authority) {
        let mut ring = KeyRing::default();
        [&self.key, &self.other_key].iter().for_each(|key| ring.pin(key));
        let (ring, now, grant) = (Live::new(ring), self.now, self.grant.clone());
        let payload =
            Digest::of_call(self.name, self.signed.as_ref().unwrap_or(&self.arguments)).ok();
        let handover =
            Handover { to: Workload::TOOLS, grant, task: None, payload, nonce: Uuid::nil(), now };
        let envelope = Envelope::issue(&self.key, Uuid::nil(), handover).unwrap();
        let registry = Registry([(Workload::PERSON, self.ceiling.clone())].into());
        let verifier = Verifier::new(Workload::TOOLS, ring.clone(), registry);
        let lock = Lock([(self.definition.name.clone(), self.manifest.clone())].into());
        let guard = ToolGuard::new([self.definition.clone()], &lock, "test".into(), ring);
        (guard.unwrap(), verifier.verify(envelope.token(), now).unwrap())
    }

    /// What the caller gets, and each recorded effect with what was charged for it.
    pub async fn decide(&self) -> (Result<Permit, Denial>, Vec<(Effect, Vec<Allowance>)>) {
        let source =
            Policy::DEFAULT.replacen("cedar = '''", &format!("cedar = '''{}", self.cedar), 1);
        let policy = Arc::new(Policy::load("v1".into(), &source).unwrap());
        let controls =
            Arc::new(Controls { switches: self.switches.iter().cloned().collect(), policy });
        let ledger = Memory { controls, scene: self, recorded: Mutex::default() };
        let call = Call { name: self.name, arguments: &self.arguments, approvals: &self.approvals };
        let (guard, authority) = self.guard();
        let decision =
            guard.authorize(Request { authority: &authority, call, now: self.now }, &ledger).await;
        (decision, ledger.recorded.into_inner().unwrap())
    }
}

struct Memory<'a> {
    controls: Arc<Controls>,
    scene: &'a Scene,
    recorded: Mutex<Vec<(Effect, Vec<Allowance>)>>,
}

impl Ledger for Memory<'_> {
    type Error = std::fmt::Error;

    async fn controls(&self) -> Result<Arc<Controls>, Self::Error> {
        Ok(self.controls.clone())
    }

    async fn holds(
        &self,
        _: &Tenant,
        _: &Resource,
        _: &str,
        id: &str,
    ) -> Result<bool, Self::Error> {
        Ok(id == "own")
    }

    async fn label(&self, _: &Authority) -> Result<Label, Self::Error> {
        Ok(self.scene.label)
    }

    async fn commit(
        &self,
        decision: &Decision<'_>,
        charge: Vec<Allowance>,
    ) -> Result<Option<Reason>, Self::Error> {
        self.scene
            .audit_works
            .then(|| self.recorded.lock().unwrap().push((decision.effect, charge)))
            .map(|()| None)
            .ok_or(std::fmt::Error)
    }

    async fn settle(&self, _: &Permit, _: Outcome) -> Result<(), Self::Error> {
        Err(std::fmt::Error)
    }

    async fn refuse(&self, _: Refusal) -> Result<(), Self::Error> {
        Err(std::fmt::Error)
    }
}
