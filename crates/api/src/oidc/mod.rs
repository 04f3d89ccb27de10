//! Bearer tokens of an OpenID Connect provider.

mod config;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use caseops_authority::{Digest, Live, Tenant, User};
use caseops_store::{ApiKey, Role};
use caseops_supervisor::Principal;
use caseops_telemetry::http::read_body;
use chrono::{DateTime, Utc};
pub use config::Oidc;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};
use url::Url;

/// How long a key that the provider has withdrawn can still be accepted.
const MAX_AGE: Duration = Duration::from_secs(300);
/// So that made-up key ids cannot make us flood the provider.
const MIN_AGE: Duration = Duration::from_secs(2);

/// The configured provider.
pub struct IdentityProvider {
    pub config: Oidc,
    http: reqwest::Client,
    /// When it last answered, and what it published.
    published: Live<Option<(Instant, Arc<Published>)>>,
    /// When it last did not. Held while it is asked.
    failed: Mutex<Option<Instant>>,
}

/// What discovery found.
pub struct Published {
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    keys: Vec<Jwk>,
}

/// Whom a token stands for.
pub(crate) struct Identity {
    pub key: ApiKey,
    pub expires_at: DateTime<Utc>,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("the identity provider cannot be reached")]
    Unavailable,
    #[error("the token is not valid for this service")]
    Invalid,
    #[error("the token's claims name no {0}")]
    Lacks(&'static str),
}

impl IdentityProvider {
    pub fn new(config: Oidc, http: reqwest::Client) -> Self {
        Self { config, http, published: Live::new(None), failed: Mutex::default() }
    }

    pub(crate) async fn verify(&self, token: &str) -> Result<Identity, TokenError> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| TokenError::Invalid)?;
        // With a shared-secret algorithm, a public key would serve as the secret.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(TokenError::Invalid);
        }
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&self.config.issuer]);
        validation.set_audience(&Vec::from_iter(
            [&self.config.audience].into_iter().chain(&self.config.client_id),
        ));
        (validation.leeway, validation.validate_nbf) = (3, true);
        // A token that no known key fits may be signed with a new one.
        for age in [MAX_AGE, MIN_AGE] {
            let published = self.published_within(age).await?;
            let named = published
                .keys
                .iter()
                .filter(|key| header.kid.is_none() || key.common.key_id == header.kid);
            let mut keys = named.filter_map(|key| DecodingKey::from_jwk(key).ok());
            if let Some(token) =
                keys.find_map(|key| jsonwebtoken::decode(token, &key, &validation).ok())
            {
                return self.identify(&token.claims);
            }
        }
        Err(TokenError::Invalid)
    }

    fn identify(&self, claims: &Value) -> Result<Identity, TokenError> {
        let config = &self.config;
        let claim = |name: &str| claims.get(name).or_else(|| claims.pointer(name));
        let text = |name: &str| claim(name).and_then(Value::as_str);
        let unverified =
            config.user_claim == "email" && claim("email_verified") != Some(&true.into());
        let user = text(&config.user_claim).filter(|name| *name != Principal::LOCAL && !unverified);
        let user: User = user.and_then(|it| it.parse().ok()).ok_or(TokenError::Lacks("user"))?;
        let tenant: Option<Tenant> = match &config.tenant_claim {
            Some(name) => text(name).and_then(|tenant| tenant.parse().ok()),
            None => Some(config.tenant.clone()),
        };
        let tenant = tenant.ok_or(TokenError::Lacks("tenant"))?;
        let groups: Vec<_> = match claim(&config.roles_claim) {
            Some(Value::Array(all)) => all.iter().filter_map(Value::as_str).collect(),
            one => one.and_then(Value::as_str).into_iter().collect(),
        };
        let held = groups.into_iter().filter_map(|group| config.roles.get(group));
        let roles: BTreeSet<Role> = held.flatten().copied().collect();
        let expiry = claim("exp").and_then(Value::as_f64).map(|seconds| seconds as i64);
        let expires_at = expiry.and_then(|at| DateTime::from_timestamp(at, 0));
        let id = Digest::of(format!("{}\0{tenant}\0{user}", config.issuer)).short(12);
        let key_id = format!("{}{id}", ApiKey::OIDC);
        let key = ApiKey { key_id, ..ApiKey::new("", tenant, user, roles) };
        Ok(Identity { key, expires_at: expires_at.ok_or(TokenError::Invalid)? })
    }

    pub async fn published(&self) -> Result<Arc<Published>, TokenError> {
        self.published_within(MAX_AGE).await
    }

    async fn published_within(&self, age: Duration) -> Result<Arc<Published>, TokenError> {
        let asked = Instant::now();
        let fresh = || Option::clone(&self.published.get()).filter(|(at, _)| *at + age > asked);
        // One bad token during an outage must not hold up everyone whose key is still fresh.
        if let Some((_, published)) = fresh() {
            return Ok(published);
        }
        let mut failed = self.failed.lock().await;
        if let Some((_, published)) = fresh() {
            return Ok(published);
        }
        if failed.is_some_and(|at| at + MIN_AGE > asked) {
            return Err(TokenError::Unavailable);
        }
        let Some(published) = self.discover().await.map(Arc::new) else {
            *failed = Some(Instant::now());
            return Err(TokenError::Unavailable);
        };
        self.published.set(Some((Instant::now(), published.clone())));
        Ok(published)
    }

    async fn discover(&self) -> Option<Published> {
        #[derive(Deserialize)]
        struct Metadata {
            issuer: String,
            jwks_uri: Url,
            authorization_endpoint: Option<Url>,
            token_endpoint: Option<Url>,
        }
        #[derive(Deserialize)]
        struct Keys {
            keys: Vec<Value>,
        }
        let issuer = &self.config.issuer;
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let Metadata { issuer: named, jwks_uri, authorization_endpoint, token_endpoint } =
            self.fetch(&url).await?;
        if named != *issuer || (issuer.starts_with("https:") && jwks_uri.scheme() != "https") {
            tracing::warn!("the identity provider names another issuer, or keys without TLS");
            return None;
        }
        let Keys { keys } = self.fetch(jwks_uri.as_str()).await?;
        let signs = |key: &Value| key.get("use").is_none_or(|purpose| purpose == "sig");
        let keys =
            keys.into_iter().filter(signs).filter_map(|key| serde_json::from_value(key).ok());
        Some(Published { authorization_endpoint, token_endpoint, keys: keys.collect() })
    }

    async fn fetch<T: DeserializeOwned>(&self, url: &str) -> Option<T> {
        let response = self.http.get(url).timeout(Duration::from_secs(5)).send().await;
        let response = response.and_then(reqwest::Response::error_for_status);
        let warn = |error: &_| tracing::warn!(%error, "the identity provider did not answer");
        serde_json::from_slice(&read_body(response.inspect_err(warn).ok()?, 1 << 20).await.ok()?)
            .ok()
    }
}
