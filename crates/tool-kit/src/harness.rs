//! One tool behind the real guard, for its author's tests.

use std::{convert::Infallible, error::Error, sync::Arc};

use caseops_authority::{
    Allowance, Authority, Ceiling, Digest, Envelope, Grant, Handover, KeyRing, Live, Refusal,
    Registry, Resource, Right, SigningKey, Tenant, User, Verifier, Workload,
};
use caseops_guard::{
    Call, Controls, Decision, Label, Ledger, Lock, Manifest, Outcome, Permit, Policy, Reason,
    ToolGuard,
};
use chrono::{TimeDelta, Utc};
use serde_json::Value;
use uuid::Uuid;

use crate::{Tool, ToolFailure, ToolServer, Toolbox};

/// Calls a tool as the tenant `test`, under keys of its own and the built-in policy. Nothing is
/// recorded, and no other server would accept what it signs.
pub struct Harness {
    server: ToolServer<Forgetful>,
    manifest: Manifest,
    authority: SigningKey,
}

impl Harness {
    /// Fails, with the digest to review and pin, if `manifests` does not match the tool.
    pub fn new(tool: impl Tool, manifests: &str) -> Result<Self, Box<dyn Error>> {
        let (name, mut lock) = (tool.about().name, Lock::parse(manifests)?);
        let tools = Toolbox::default().with(tool);
        let manifest = lock.0.get_mut(&name).ok_or(format!("{name} has no manifest"))?;
        let digest = Self::digest_of(&tools)?;
        if manifest.digest != digest {
            return Err(format!("{name} is not pinned: its digest is {digest}").into());
        }
        manifest.callers.insert(Workload::PERSON);
        let manifest = manifest.clone();

        let authority = SigningKey::from_pkcs8(Workload::AUTHORITY, &SigningKey::generate()?)?;
        let mut ring = KeyRing::default();
        ring.pin(&authority);
        let (keys, scopes) = (Live::new(ring), [manifest.scope.clone()].into());
        let ceiling = Ceiling { scopes, risk: manifest.risk, clearance: manifest.class };
        let registry = Registry([(Workload::PERSON, ceiling)].into());
        let policy = Arc::new(Policy::load(Policy::DEFAULT_VERSION.into(), Policy::DEFAULT)?);
        let server = ToolServer {
            verifier: Verifier::new(Workload::TOOLS, keys.clone(), registry),
            guard: ToolGuard::new(tools.definitions().to_vec(), &lock, "test".into(), keys)?,
            tools,
            ledger: Forgetful(Arc::new(Controls { switches: Default::default(), policy })),
        };
        Ok(Self { server, manifest, authority })
    }

    /// The digest that the tool's manifest must hold.
    pub fn digest(tool: impl Tool) -> Result<Digest, Box<dyn Error>> {
        Self::digest_of(&Toolbox::default().with(tool))
    }

    fn digest_of(tools: &Toolbox) -> Result<Digest, Box<dyn Error>> {
        Ok(tools.definitions().first().ok_or("there is no tool")?.digest()?)
    }

    /// Makes one call, with a grant on the resource of this id.
    pub async fn call(&self, granted: &str, arguments: Value) -> Result<Value, ToolFailure> {
        let (manifest, now) = (&self.manifest, Utc::now());
        let resource = Resource { kind: manifest.resource_type.clone(), id: granted.into() };
        let purpose = manifest.purposes.first().cloned();
        let grant = Grant {
            tenant: Tenant::fixed("test"),
            user: User::fixed("test"),
            credential: "test".into(),
            purpose: purpose.ok_or(ToolFailure::code("TOOL_PURPOSE_DENIED"))?,
            rights: [Right(manifest.scope.clone(), resource)].into(),
            tools: None,
            risk: manifest.risk,
            clearance: manifest.class,
            deadline: now + TimeDelta::minutes(1),
            calls: 1,
            depth: 0,
        };
        let name = manifest.id.as_str();
        let payload = Some(Digest::of_call(name, &arguments).map_err(ToolFailure::unexpected)?);
        let (to, nonce) = (Workload::TOOLS, Uuid::new_v4());
        let handover = Handover { to, grant, task: None, payload, nonce, now };
        let envelope = Envelope::issue(&self.authority, nonce, handover);
        let envelope = envelope.map_err(ToolFailure::unexpected)?;
        let authority = self.server.verifier.verify(envelope.token(), now);
        let call = Call { name, arguments: &arguments, approvals: &[] };
        self.server.call(&authority.map_err(ToolFailure::unexpected)?, call).await
    }
}

struct Forgetful(Arc<Controls>);

impl Ledger for Forgetful {
    type Error = Infallible;

    async fn controls(&self) -> Result<Arc<Controls>, Infallible> {
        Ok(self.0.clone())
    }

    async fn holds(&self, _: &Tenant, _: &Resource, _: &str, _: &str) -> Result<bool, Infallible> {
        Ok(true)
    }

    async fn label(&self, _: &Authority) -> Result<Label, Infallible> {
        Ok(Label::HANDED)
    }

    async fn commit(
        &self,
        _: &Decision<'_>,
        _: Vec<Allowance>,
    ) -> Result<Option<Reason>, Infallible> {
        Ok(None)
    }

    async fn settle(&self, _: &Permit, _: Outcome) -> Result<(), Infallible> {
        Ok(())
    }

    async fn refuse(&self, _: Refusal) -> Result<(), Infallible> {
        Ok(())
    }
}
