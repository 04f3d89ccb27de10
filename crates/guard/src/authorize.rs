use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use caseops_authority::{Authority, Digest, KeyRing, Live, Resource, Risk, ToolName};
use chrono::{DateTime, Utc};
use jsonschema::Validator;
use serde_json::Value;

use crate::{
    Controls, Decision, Definition, Denial, Effect, Ledger, Lock, LockError, Manifest, Permit,
    Reason, SignedApproval, Stage, arguments, checks::Checks,
};

/// The closed set of tools that may be called, and the judge of each call.
pub struct ToolGuard {
    tools: BTreeMap<String, Tool>,
    environment: String,
    keys: Live<KeyRing>,
}

/// A tool that has both a definition and a manifest.
pub(crate) struct Tool {
    pub definition: Definition,
    pub manifest: Arc<Manifest>,
    /// The ways in which the two disagree.
    pub drift: Vec<Reason>,
    pub input: Validator,
    output: Validator,
}

/// A tool call as it arrived.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a Value,
    pub approvals: &'a [SignedApproval],
}

/// A call, who makes it, and when.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub authority: &'a Authority,
    pub call: Call<'a>,
    pub now: DateTime<Utc>,
}

impl ToolGuard {
    /// Decides a call and commits the decision. Whatever fails on the way denies.
    pub async fn authorize(
        &self,
        request: Request<'_>,
        ledger: &impl Ledger,
    ) -> Result<Permit, Denial> {
        let controls = ledger.controls().await.map_err(|_| Reason::GuardUnavailable)?;
        let call = Digest::of_call(request.call.name, request.call.arguments)
            .map_err(|_| Reason::InvalidArguments)?;
        let verdict = match self.tools.get(request.call.name) {
            Some(tool) => self.decide(Checks::new(request, call, tool, &controls), ledger).await,
            None => Err(Reason::ToolManifestMissing.into()),
        };
        self.commit(request, call, &controls, verdict, ledger).await
    }

    /// Every step runs, so that a denial lists all of its reasons.
    async fn decide(&self, mut call: Checks<'_>, ledger: &impl Ledger) -> Result<Permit, Denial> {
        call.match_manifest();
        call.match_envelope();
        call.validate_arguments();
        call.intersect_authority();
        call.resolve_objects(ledger).await?;
        call.check_data_flow(ledger).await?;
        call.apply_policy();
        call.apply_switches(&self.environment);
        call.check_approvals(&self.keys.get());
        call.match_remote_definition().await;
        call.conclude()
    }

    /// A permit leaves this crate only after its record, its nonce and its budget have committed.
    async fn commit(
        &self,
        request: Request<'_>,
        call: Digest,
        controls: &Controls,
        verdict: Result<Permit, Denial>,
        ledger: &impl Ledger,
    ) -> Result<Permit, Denial> {
        let Request { authority, call: Call { name, arguments, approvals }, now } = request;
        let mut charge = authority.allowances();
        let (effect, reasons) = match verdict.as_ref().map(Permit::stage) {
            Ok(Stage::Run) => (Effect::Allow, &[Reason::PolicyAllow][..]),
            Ok(Stage::Approved(approval)) => {
                charge.push(approval.allowance());
                (Effect::Allow, &[Reason::PolicyAllow][..])
            }
            Ok(Stage::Propose { .. }) => (Effect::Defer, &[Reason::ToolSideEffectNotApproved][..]),
            Err(denial) => {
                charge.clear();
                (Effect::Deny, &denial.reasons[..])
            }
        };
        let tool = self.tools.get(name);
        let approvers = approvals.iter().filter_map(|signed| signed.verify(&self.keys.get()));
        let resource = tool.and_then(|tool| tool.resource(authority, arguments));
        let decision = Decision {
            authority,
            tool: name,
            manifest: tool.map(|tool| &*tool.manifest),
            resource: resource.as_ref(),
            call,
            policy_version: controls.policy.version(),
            effect,
            reasons,
            approvers: approvers.map(|approval| approval.approver).collect(),
            at: now,
        };
        match ledger.commit(&decision, charge).await {
            Ok(None) => verdict,
            Ok(Some(shortfall)) => Err(shortfall.into()),
            Err(_) => Err(Reason::GuardUnavailable.into()),
        }
    }

    /// Pairs definitions with manifests. A tool that lacks either does not exist.
    pub fn new(
        definitions: impl IntoIterator<Item = Definition>,
        lock: &Lock,
        environment: String,
        keys: Live<KeyRing>,
    ) -> Result<Self, LockError> {
        let (mut tools, mut names) = (BTreeMap::new(), BTreeSet::<ToolName>::new());
        for definition in definitions {
            if !names.insert(definition.name.clone()) {
                return Err(LockError::Collision(definition.name));
            }
            if let Some(manifest) = lock.0.get(&definition.name) {
                tools.insert(definition.name.to_string(), Tool::new(definition, manifest)?);
            }
        }
        Ok(Self { tools, environment, keys })
    }

    /// The tools that `authority` could call, in a stable order.
    pub fn visible<'a>(
        &'a self,
        to: &'a Authority,
    ) -> impl Iterator<Item = (&'a Definition, &'a Manifest)> {
        let usable = |tool: &&Tool| tool.drift.is_empty() && tool.beyond(to).next().is_none();
        self.tools.values().filter(usable).map(|tool| (&tool.definition, &*tool.manifest))
    }

    /// Checks a tool's result against its exact schema.
    pub fn check_result(&self, permit: &Permit, result: &Value) -> Result<(), String> {
        let tool = self.tools.get(permit.manifest.id.as_str()).ok_or("no such tool")?;
        arguments::check(&tool.output, result)
    }
}

impl Tool {
    fn new(definition: Definition, manifest: &Manifest) -> Result<Self, LockError> {
        let (input, output) = definition.validators()?;
        let drift = failing([
            (Reason::ToolIdMismatch, definition.name == manifest.id),
            (Reason::ToolVersionMismatch, definition.version == manifest.version),
            (Reason::ToolDefinitionDrift, definition.digest().ok() == Some(manifest.digest)),
            (
                Reason::ToolScopeManifestDrift,
                definition.scope.iter().all(|own| *own == manifest.scope),
            ),
            (Reason::ToolRiskManifestDrift, definition.risk.is_none_or(|own| own == manifest.risk)),
        ])
        .collect();
        Ok(Self { definition, manifest: Arc::new(manifest.clone()), drift, input, output })
    }

    pub fn resource(&self, authority: &Authority, arguments: &Value) -> Option<Resource> {
        let kind = self.manifest.resource_type.clone();
        let Some(argument) = &self.manifest.resource_argument else {
            let mut named = authority.grant().rights.iter().map(|right| &right.1);
            return named.find(|resource| resource.kind == kind).cloned();
        };
        Some(Resource { kind, id: arguments.get(argument)?.as_str()?.into() })
    }

    pub fn has_effect(&self) -> bool {
        self.manifest.risk > Risk::R0
    }

    /// The ways in which this tool lies beyond `authority`, whatever its arguments.
    pub fn beyond(&self, authority: &Authority) -> impl Iterator<Item = Reason> {
        let (manifest, grant, ceiling) = (&*self.manifest, authority.grant(), authority.ceiling());
        let named = grant.tools.as_ref().is_none_or(|tools| tools.contains(&manifest.id));
        let granted = grant.rights.iter().any(|right| right.0 == manifest.scope);
        let of_type = |kind: &String| *kind == manifest.resource_type;
        failing([
            (Reason::ToolNotAllowlisted, named && manifest.callers.contains(authority.caller())),
            (Reason::ToolPurposeDenied, manifest.purposes.contains(&grant.purpose)),
            (
                Reason::ToolResourceTypeDenied,
                grant.rights.is_empty() || grant.rights.iter().any(|right| of_type(&right.1.kind)),
            ),
            (
                Reason::ToolScopeIntersectionMissing,
                granted && ceiling.scopes.contains(&manifest.scope),
            ),
            (Reason::ToolRiskCeilingExceeded, manifest.risk <= grant.risk.min(ceiling.risk)),
            (
                Reason::ToolClearanceExceeded,
                manifest.class <= grant.clearance.min(ceiling.clearance),
            ),
        ])
    }
}

fn failing<const N: usize>(checks: [(Reason, bool); N]) -> impl Iterator<Item = Reason> {
    checks.into_iter().filter(|(_, holds)| !holds).map(|(reason, _)| reason)
}
