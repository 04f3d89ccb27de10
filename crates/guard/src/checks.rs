//! The steps of a decision. Each adds the reasons that it finds against the call.

use std::collections::BTreeSet;

use caseops_authority::{Digest, KeyRing, Resource, Right, Risk};

use crate::{
    Approval, Controls, Denial, Label, Ledger, Permit, Question, Reason, Request, Stage, Target,
    arguments, authorize::Tool,
};

pub(crate) struct Checks<'a> {
    request: Request<'a>,
    call: Digest,
    tool: &'a Tool,
    controls: &'a Controls,
    resource: Option<Resource>,
    label: Label,
    risk: Risk,
    stage: Stage,
    against: BTreeSet<Reason>,
    detail: Option<String>,
}

impl<'a> Checks<'a> {
    pub fn new(request: Request<'a>, call: Digest, tool: &'a Tool, controls: &'a Controls) -> Self {
        Self {
            resource: tool.resource(request.authority, request.call.arguments),
            request,
            call,
            tool,
            controls,
            label: Label::HANDED,
            risk: tool.manifest.risk,
            stage: Stage::Run,
            against: BTreeSet::new(),
            detail: None,
        }
    }

    /// The tool that would run is the one that was reviewed.
    pub fn match_manifest(&mut self) {
        self.against.extend(&self.tool.drift);
    }

    /// So is the one that a third party serves now. Its server is asked last, so that a call which
    /// is denied anyway reaches nothing.
    pub async fn match_remote_definition(&mut self) {
        let Tool { definition, manifest, .. } = self.tool;
        let Some(remote) = definition.remote.as_ref().filter(|_| self.against.is_empty()) else {
            return;
        };
        match remote.digest(&definition.name).await {
            Ok(now) => self.require(now == manifest.digest, Reason::ToolDefinitionDrift),
            Err(reason) => self.require(false, reason),
        }
    }

    /// A single-use envelope was signed for this very call.
    pub fn match_envelope(&mut self) {
        let authority = self.request.authority;
        let matches = authority.is_reusable() || authority.is_for(&self.call);
        self.require(matches, Reason::ToolPayloadMismatch);
    }

    pub fn validate_arguments(&mut self) {
        self.detail = arguments::check(&self.tool.input, self.request.call.arguments).err();
        self.require(self.detail.is_none() && self.resource.is_some(), Reason::InvalidArguments);
    }

    /// User, workload and delegation all hold the scope, and hold it on this resource.
    pub fn intersect_authority(&mut self) {
        let authority = self.request.authority;
        self.against.extend(self.tool.beyond(authority));
        for (argument, allowed) in &self.tool.manifest.allowed {
            let given = self.request.call.arguments.get(argument).and_then(|value| value.as_str());
            self.require(given.is_some_and(|v| allowed.contains(v)), Reason::ToolResourceMismatch);
        }
        let Some(resource) = self.resource.clone() else { return };
        let rights = &authority.grant().rights;
        let scope = &self.tool.manifest.scope;
        let named = rights.is_empty() || rights.iter().any(|right| right.1 == resource);
        let paired = rights.contains(&Right(scope.clone(), resource));
        // A scope that is held on nothing is already reported as missing.
        let scope_held = rights.iter().any(|right| right.0 == *scope);
        self.require(named && (paired || !scope_held), Reason::ToolResourceMismatch);
    }

    /// Every other object that the arguments name belongs to that resource.
    pub async fn resolve_objects(&mut self, ledger: &impl Ledger) -> Result<(), Reason> {
        // A caller with no right to the resource must not learn what it holds.
        let Some(resource) = self.resource.clone().filter(|_| self.against.is_empty()) else {
            return Ok(());
        };
        let tenant = &self.request.authority.grant().tenant;
        for (argument, kind) in &self.tool.manifest.parts {
            let Some(id) = self.request.call.arguments.get(argument) else { continue };
            let held = ledger.holds(tenant, &resource, kind, id.as_str().unwrap_or_default()).await;
            self.require(held.map_err(|_| Reason::GuardUnavailable)?, Reason::ToolResourceMismatch);
        }
        Ok(())
    }

    /// What the task has read decides where it may send, whatever its arguments look like.
    pub async fn check_data_flow(&mut self, ledger: &impl Ledger) -> Result<(), Reason> {
        let destination = self.tool.manifest.destination.as_ref().filter(|to| !to.ids_only);
        if destination.is_none() && !self.tool.has_effect() {
            return Ok(());
        }
        let read = ledger.label(self.request.authority).await;
        self.label = self.label.raise(read.map_err(|_| Reason::GuardUnavailable)?);
        let cleared = destination.is_none_or(|to| self.label.class <= to.clearance);
        self.require(cleared, Reason::ToolDestinationDenied);
        if self.label.untrusted && self.tool.has_effect() {
            self.risk = self.risk.max(Risk::R2);
        }
        Ok(())
    }

    pub fn apply_policy(&mut self) {
        let manifest = &*self.tool.manifest;
        let Request { authority, call, .. } = self.request;
        let question = Question::of_call(authority, manifest, self.label, call.arguments);
        let policy = &self.controls.policy;
        self.require(policy.allows_call(&question), Reason::ToolPolicyDenied);
        if self.tool.has_effect() {
            self.risk = self.risk.max(policy.tier(&question));
        }
    }

    pub fn apply_switches(&mut self, environment: &str) {
        let (authority, manifest) = (self.request.authority, &*self.tool.manifest);
        let grant = authority.grant();
        let stopped = self.is_on(Target::Global, "")
            || self.is_on(Target::Environment, environment)
            || self.is_on(Target::Tenant, grant.tenant.as_str())
            || self.is_on(Target::Agent, authority.caller().as_str())
            || authority.links().any(|link| self.is_on(Target::Agent, link.iss.as_str()))
            || self.is_on(Target::Tool, manifest.id.as_str())
            || self.is_on(Target::Publisher, &manifest.publisher)
            || self.is_on(Target::Risk, &manifest.risk.to_string())
            || self.is_on(Target::Risk, &self.risk.to_string())
            || self.is_on(Target::Class, &manifest.class.to_string())
            || manifest.destination.iter().any(|to| self.is_on(Target::Channel, &to.channel));
        let revoked = self.is_on(Target::ApiKey, &grant.credential)
            || self.is_on(Target::User, grant.user.as_str())
            || self.is_on(Target::Run, &authority.run().to_string())
            || authority.signing_keys().any(|key| self.is_on(Target::SigningKey, key));
        self.require(!stopped, Reason::ToolDisabled);
        self.require(!revoked, Reason::AuthorityRevoked);
    }

    /// Without approvals, a call that needs them becomes a proposal. With them, all must be good.
    pub fn check_approvals(&mut self, keys: &KeyRing) {
        let needed = match self.risk {
            Risk::R0 | Risk::R1 => 0,
            Risk::R2 => 1,
            Risk::R3 => 2,
        };
        let presented = self.request.call.approvals;
        if presented.is_empty() {
            if needed > 0 {
                self.stage = Stage::Propose { approvers: needed };
            }
            return;
        }
        let approvals: Option<Vec<_>> = presented.iter().map(|one| one.verify(keys)).collect();
        let approvals = approvals.unwrap_or_default();
        let Some(first) = approvals.first() else {
            return self.require(false, Reason::ApprovalInvalid);
        };
        let valid = |one: &Approval| {
            (one.action_id, one.action_hash) == (first.action_id, first.action_hash)
                && self.counts(one)
        };
        self.require(approvals.iter().all(valid), Reason::ApprovalInvalid);
        let revoked = presented.iter().any(|one| self.is_on(Target::SigningKey, one.key_id()));
        self.require(!revoked, Reason::ApprovalInvalid);
        self.require(!self.is_on(Target::Agent, first.proposed_by.as_str()), Reason::ToolDisabled);
        self.require(
            !self.is_on(Target::Run, &first.proposed_in.to_string()),
            Reason::AuthorityRevoked,
        );
        let current = |one: &Approval| one.policy_version == self.controls.policy.version();
        self.require(approvals.iter().all(current), Reason::ApprovalStale);
        let people: BTreeSet<_> = approvals.iter().map(|one| &one.approver).collect();
        let enough = people.len() >= usize::from(needed.max(first.required));
        self.require(enough, Reason::ToolSideEffectNotApproved);
        self.stage = Stage::Approved(Box::new(first.clone()));
    }

    fn counts(&self, approval: &Approval) -> bool {
        let grant = self.request.authority.grant();
        let question =
            Question::of_approval(approval, &self.tool.manifest, self.request.call.arguments);
        approval.call == self.call
            && approval.tenant == grant.tenant
            && Some(&approval.resource) == self.resource.as_ref()
            && approval.proposer == grant.user
            && approval.approver != grant.user
            && self.request.now < approval.expires_at
            && !self.is_on(Target::ApiKey, &approval.credential)
            && !self.is_on(Target::User, approval.approver.as_str())
            && self.controls.policy.allows_approval(&question)
    }

    pub fn conclude(self) -> Result<Permit, Denial> {
        let Some(resource) = self.resource.filter(|_| self.against.is_empty()) else {
            return Err(Denial {
                reasons: self.against.into_iter().collect(),
                detail: self.detail,
            });
        };
        Ok(Permit {
            authority: self.request.authority.clone(),
            manifest: self.tool.manifest.clone(),
            resource,
            call: self.call,
            arguments: self.request.call.arguments.clone(),
            policy_version: self.controls.policy.version().into(),
            label: self.label,
            risk: self.risk,
            stage: self.stage,
        })
    }

    fn is_on(&self, target: Target, name: &str) -> bool {
        let tenant = &self.request.authority.grant().tenant;
        self.controls.switches.stops(tenant, target, name, self.request.now)
    }

    fn require(&mut self, holds: bool, otherwise: Reason) {
        if !holds {
            self.against.insert(otherwise);
        }
    }
}
