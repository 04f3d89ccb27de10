//! Who is calling, and what follows from that.

use std::{
    collections::BTreeSet,
    str::FromStr,
    sync::{Arc, OnceLock},
};

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::{Method, request::Parts},
};
use caseops_audit::{Entry, SecurityEvent};
use caseops_authority::{Class, Tenant};
use caseops_claims::{CaseId, Dossier};
use caseops_release::{Channel, Known, Reader, check_text};
use caseops_store::{Role, Store};
use caseops_supervisor::{Ask, Principal};
use caseops_telemetry::http::header;
use caseops_words::Language;
use chrono::{DateTime, Utc};

use super::{
    Problem, Result,
    envelope::{Deadline, is_token},
    identity::{Credential, SignedIn},
    limits::Admission,
};
use crate::Api;

/// A request whose caller is known and may use its route.
#[derive(Clone)]
pub(crate) struct Cx(Arc<Request>);

pub(crate) struct Request {
    pub api: Arc<Api>,
    pub who: Principal,
    pub roles: BTreeSet<Role>,
    /// When the credential expires, if it does.
    pub signed_in_until: Option<DateTime<Utc>>,
    pub language: Language,
    pub deadline: DateTime<Utc>,
    /// Empty for a GET.
    pub idempotency_key: String,
    /// A command's id, which is the same at every attempt with its idempotency key.
    pub command: OnceLock<uuid::Uuid>,
    params: RawPathParams,
    _admission: Admission,
}

impl std::ops::Deref for Cx {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.0
    }
}

impl Cx {
    pub(super) async fn admit(
        api: Arc<Api>,
        parts: &mut Parts,
        allowed: &[Role],
        route: &str,
    ) -> Result<Self> {
        let SignedIn { who, roles, until } = Credential::of(&parts.headers).check(&api).await?;
        let admission = api.limits.admit(api.store(), &who).await?;
        if !allowed.iter().any(|role| roles.contains(role)) {
            let names: Vec<_> = allowed.iter().map(Role::to_string).collect();
            let refusal = Problem::forbidden(format!("this needs the role {}", names.join(" or ")));
            return Err(recorded(refusal, &api, &who, route).await);
        }
        let idempotency_key = match header(&parts.headers, "idempotency-key") {
            _ if parts.method != Method::POST => String::new(),
            Some(key) if is_token(key, 120) => key.into(),
            _ => {
                return Err(Problem::invalid(
                    "Idempotency-Key",
                    "send 8 to 120 of A-Z a-z 0-9 . _ : -",
                ));
            }
        };
        let params = RawPathParams::from_request_parts(parts, &())
            .await
            .map_err(|e| Problem::invalid("path", e))?;
        let deadline =
            parts.extensions.get::<Deadline>().map_or_else(Utc::now, |deadline| deadline.0);
        Ok(Self(Arc::new(Request {
            api,
            who,
            roles,
            signed_in_until: until,
            language: Language::accepted(
                header(&parts.headers, "accept-language").unwrap_or_default(),
            ),
            deadline,
            idempotency_key,
            command: OnceLock::new(),
            params,
            _admission: admission,
        })))
    }

    pub fn store(&self) -> &Store {
        self.api.store()
    }

    pub fn tenant(&self) -> &Tenant {
        &self.who.tenant
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    /// A part of the path, if the route has it and it is well formed.
    pub fn param<T: FromStr>(&self, name: &str) -> Option<T> {
        self.params.iter().find(|(key, _)| *key == name)?.1.parse().ok()
    }

    pub fn case(&self) -> Result<CaseId> {
        self.param("case_id").ok_or_else(Problem::no_case)
    }

    pub async fn dossier(&self, case: &CaseId) -> Result<Arc<Dossier>> {
        self.store().dossier(self.tenant(), case).await?.ok_or_else(Problem::no_case)
    }

    pub fn ask(&self) -> Result<Ask> {
        let (who, idempotency_key) = (self.who.clone(), self.idempotency_key.clone());
        Ok(Ask::new(who, self.case()?, idempotency_key, self.deadline))
    }

    /// A caller's own remark, without personal data or secrets, fit to be stored.
    pub fn minimised(&self, text: &str) -> String {
        let verdict = check_text(text, Class::Internal, self.reader(), &Known::default());
        verdict.text.unwrap_or("[BLOCKED]".into())
    }

    pub fn reader(&self) -> Reader {
        let personal = self.has(Role::Handler) || self.has(Role::Approver);
        let clearance = match (personal, self.has(Role::Viewer)) {
            (true, _) => Class::Restricted,
            (false, true) => Class::Confidential,
            (false, false) => Class::Internal,
        };
        Reader { clearance, channel: Channel::Internal, personal }
    }
}

/// Audits a problem that says that its caller had no standing, and gives any problem back.
pub(super) async fn recorded(problem: Problem, api: &Api, who: &Principal, route: &str) -> Problem {
    if problem.code != Problem::FORBIDDEN {
        return problem;
    }
    let denial = Entry {
        subject: Some(route.into()),
        effect: Some("deny".into()),
        security_event: Some(SecurityEvent::Denial),
        ..who.entry("route.decision")
    };
    api.store().audit(denial).await.map_or_else(Problem::from, |()| problem)
}
