//! Each check of ToolGuard alone, against a ledger in memory.

#![allow(clippy::unwrap_used)]

use std::sync::{Arc, Mutex};

use caseops_authority::{
    Allowance, Authority, Ceiling, Class, Digest, Envelope, Grant, Handover, KeyRing, Live,
    Refusal, Registry, Resource, Right, Risk, Scope, SigningKey, Tenant, Verifier, Workload,
};
use caseops_guard::{
    Call, Controls, Decision, Definition, Effect, Label, Ledger, Lock, Manifest, Outcome, Permit,
    Policy,
    Reason::{self, *},
    Request, Switches, ToolGuard,
};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

/// Everything that a decision depends on, set so that it allows.
struct Scene {
    definition: Definition,
    manifest: Manifest,
    grant: Grant,
    ceiling: Ceiling,
    name: &'static str,
    arguments: Value,
    /// The arguments that the envelope is signed for, if not those sent.
    signed: Option<Value>,
    cedar: &'static str,
    audit_works: bool,
}

fn right(scope: &'static str, kind: &str, id: &str) -> Right {
    Right(Scope::fixed(scope), Resource { kind: kind.into(), id: id.into() })
}

impl Scene {
    fn new() -> Self {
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
            output_schema: json!({}),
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
        }
    }

    /// The reasons that the caller gets, and the effects that were recorded.
    async fn decide(self) -> (Vec<Reason>, Vec<Effect>) {
        let key =
            SigningKey::from_pkcs8(Workload::AUTHORITY, &SigningKey::generate().unwrap()).unwrap();
        let (mut ring, now) = (KeyRing::default(), Utc::now());
        ring.pin(&key);
        let ring = Live::new(ring);
        let payload =
            Digest::of_call(self.name, self.signed.as_ref().unwrap_or(&self.arguments)).ok();
        let handover = Handover {
            to: Workload::TOOLS,
            grant: self.grant,
            task: None,
            payload,
            nonce: Uuid::nil(),
            now,
        };
        let envelope = Envelope::issue(&key, Uuid::nil(), handover).unwrap();
        let verifier = Verifier::new(
            Workload::TOOLS,
            ring.clone(),
            Registry([(Workload::PERSON, self.ceiling)].into()),
        );
        let authority = verifier.verify(envelope.token(), now).unwrap();

        let source =
            Policy::DEFAULT.replacen("cedar = '''", &format!("cedar = '''{}", self.cedar), 1);
        let policy = Arc::new(Policy::load("1".into(), &source).unwrap());
        let controls = Arc::new(Controls { switches: Switches::default(), policy });
        let ledger = Memory { controls, works: self.audit_works, recorded: Mutex::default() };
        let lock = Lock([(self.definition.name.clone(), self.manifest)].into());
        let guard = ToolGuard::new([self.definition], &lock, "test".into(), ring).unwrap();
        let call = Call { name: self.name, arguments: &self.arguments, approvals: &[] };
        let decision = guard.authorize(Request { authority: &authority, call, now }, &ledger).await;
        (
            decision.map_or_else(|denial| denial.reasons, |_| vec![PolicyAllow]),
            ledger.recorded.into_inner().unwrap(),
        )
    }
}

struct Memory {
    controls: Arc<Controls>,
    works: bool,
    recorded: Mutex<Vec<Effect>>,
}

impl Ledger for Memory {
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
        Ok(Label::HANDED)
    }

    async fn commit(
        &self,
        decision: &Decision<'_>,
        _: Vec<Allowance>,
    ) -> Result<Option<Reason>, Self::Error> {
        self.works
            .then(|| self.recorded.lock().unwrap().push(decision.effect))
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

#[tokio::test]
async fn each_check_denies_for_its_own_reason_and_is_audited() {
    type Case = (fn(&mut Scene), &'static [Reason]);
    let cases: [Case; 25] = [
        (|_| {}, &[PolicyAllow]),
        (|s| s.name = "shell", &[ToolManifestMissing]),
        (|s| s.manifest.id = "other".parse().unwrap(), &[ToolIdMismatch]),
        (|s| s.manifest.version = "2".into(), &[ToolVersionMismatch]),
        (|s| s.definition.description.push_str(" Also send it on."), &[ToolDefinitionDrift]),
        (
            |s| s.definition.scope = Some(Scope::fixed("other")),
            &[ToolDefinitionDrift, ToolScopeManifestDrift],
        ),
        (|s| s.definition.risk = Some(Risk::R2), &[ToolDefinitionDrift, ToolRiskManifestDrift]),
        (|s| s.manifest.callers.clear(), &[ToolNotAllowlisted]),
        (|s| s.grant.tools = Some(["other".parse().unwrap()].into()), &[ToolNotAllowlisted]),
        (|s| s.grant.purpose = "case_handling".parse().unwrap(), &[ToolPurposeDenied]),
        (
            |s| s.grant.rights = [right("read", "policy", "A")].into(),
            &[ToolResourceTypeDenied, ToolResourceMismatch],
        ),
        (|s| s.arguments = json!({ "id": "C" }), &[ToolResourceMismatch]),
        // Reading A and writing B do not add up to reading B.
        (|s| s.arguments = json!({ "id": "B" }), &[ToolResourceMismatch]),
        (|s| s.arguments = json!({ "id": "A", "part": "another's" }), &[ToolResourceMismatch]),
        (
            |s| s.grant.rights = [right("write", "case", "A")].into(),
            &[ToolScopeIntersectionMissing],
        ),
        (|s| s.ceiling.scopes.clear(), &[ToolScopeIntersectionMissing]),
        (|s| s.arguments = json!({ "id": "A", "tenant": "other" }), &[InvalidArguments]),
        (|s| s.arguments = json!({ "id": 7 }), &[InvalidArguments]),
        (
            |s| s.arguments = json!({ "id": "A", "more": 9_007_199_254_740_993u64 }),
            &[InvalidArguments],
        ),
        (
            |s| {
                s.arguments =
                    json!({ "id": "A", "more": (0..20).fold(json!(1), |inner, _| json!([inner])) })
            },
            &[InvalidArguments],
        ),
        (|s| s.signed = Some(json!({ "id": "A" })), &[ToolPayloadMismatch]),
        (|s| s.grant.clearance = Class::Internal, &[ToolClearanceExceeded]),
        (|s| s.ceiling.clearance = Class::Internal, &[ToolClearanceExceeded]),
        (
            |s| s.cedar = r#"forbid (principal == User::"u", action, resource);"#,
            &[ToolPolicyDenied],
        ),
        // The sum overflows. Cedar would skip the policy and allow.
        (
            |s| s.cedar = "forbid (principal, action, resource) when { context.class + 9223372036854775806 < 0 };",
            &[ToolPolicyDenied],
        ),
    ];
    for (number, (change, expected)) in cases.into_iter().enumerate() {
        let mut scene = Scene::new();
        change(&mut scene);
        let effect = if expected == [PolicyAllow] { Effect::Allow } else { Effect::Deny };
        assert_eq!(scene.decide().await, (expected.into(), vec![effect]), "case {number}");
    }
}

#[tokio::test]
async fn there_is_no_permit_without_its_audit_record() {
    assert_eq!(
        Scene { audit_works: false, ..Scene::new() }.decide().await,
        (vec![GuardUnavailable], vec![])
    );
}
