//! From a request's credential to the person behind it.

use std::collections::BTreeSet;

use axum::http::{HeaderMap, StatusCode};
use caseops_authority::Digest;
use caseops_guard::Target;
use caseops_store::{ApiKey, Role};
use caseops_supervisor::Principal;
use caseops_telemetry::http::{bearer, header};
use chrono::{DateTime, Utc};
use strum::VariantArray;

use super::{Problem, Result};
use crate::{Api, oidc::TokenError};

pub(crate) struct SignedIn {
    pub who: Principal,
    pub roles: BTreeSet<Role>,
    /// When the credential expires, if it does. Nothing that it is exchanged for lasts longer.
    pub until: Option<DateTime<Utc>>,
}

pub(crate) enum Credential<'a> {
    /// An API key, or a session's secret.
    Key(&'a str),
    /// A token of the identity provider.
    Token(&'a str),
}

impl<'a> Credential<'a> {
    pub fn of(headers: &'a HeaderMap) -> Self {
        match (header(headers, "x-api-key"), bearer(headers)) {
            (None, Some(token)) => Self::Token(token),
            (key, _) => Self::Key(key.unwrap_or_default()),
        }
    }

    pub async fn check(self, api: &Api) -> Result<SignedIn> {
        let (key, until) = match self {
            Self::Key(secret) if let Some(local) = local(api, secret) => return Ok(local),
            Self::Key(secret) => by_key(api, secret).await?,
            Self::Token(token) => by_token(api, token).await?,
        };
        let (switches, now) = (&api.store().current_controls().await?.switches, Utc::now());
        if switches.stops(&key.tenant, Target::User, key.user.as_str(), now)
            || switches.stops(&key.tenant, Target::ApiKey, &key.key_id, now)
        {
            return Err(no_key());
        }
        let who = Principal { tenant: key.tenant, user: key.user, credential: key.key_id };
        Ok(SignedIn { who, roles: key.roles, until })
    }
}

fn local(api: &Api, secret: &str) -> Option<SignedIn> {
    // Hashes are compared, so the time taken says nothing of the secret.
    let (_, tenant) =
        api.local.as_ref().filter(|(own, _)| Digest::of(own) == Digest::of(secret))?;
    let roles = Role::VARIANTS.iter().copied().filter(|role| *role != Role::Approver).collect();
    Some(SignedIn { who: Principal::local(tenant.clone()), roles, until: None })
}

type Found = (ApiKey, Option<DateTime<Utc>>);

async fn by_key(api: &Api, secret: &str) -> Result<Found> {
    let found = match secret {
        "" => None,
        _ if secret.starts_with(ApiKey::SESSION) => {
            api.store().session(secret).await?.map(|(key, until)| (key, Some(until)))
        }
        _ => api.store().authenticate(secret).await?.map(|key| (key, None)),
    };
    found.ok_or_else(no_key)
}

/// The person's roles are kept as a key's are, so that they can be looked up when an action that
/// they proposed is approved.
async fn by_token(api: &Api, token: &str) -> Result<Found> {
    let provider = api.identity.as_ref().ok_or_else(no_key)?;
    let identity = provider.verify(token).await.map_err(|why| match why {
        TokenError::Unavailable => Problem::unavailable("IDENTITY_PROVIDER_UNAVAILABLE", why),
        _ => Problem::new(StatusCode::UNAUTHORIZED, "AUTHENTICATION_FAILED", why),
    })?;
    api.store().note_identity(&identity.key).await?;
    Ok((identity.key, Some(identity.expires_at)))
}

fn no_key() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "AUTHENTICATION_FAILED", "send a valid X-API-Key")
}
