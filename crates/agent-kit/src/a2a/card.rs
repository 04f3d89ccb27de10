//! Agent cards, signed and checked against pinned keys.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use caseops_authority::{KeyRing, SigningKey, Workload};
use caseops_telemetry::VERSION;
use serde_json::{Value, json};

use super::{REST_PATH, RPC_PATH};
use crate::Profile;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum CardError {
    #[error("its card could not be fetched")]
    Unreachable,
    #[error("its card is not signed by its pinned key")]
    Untrusted,
}

/// No field is empty or at its default, so every SDK canonicalises the card alike.
pub(super) fn signed(profile: &Profile, public_url: &str, key: &SigningKey) -> Option<Value> {
    let Profile { id, description, scopes, .. } = profile;
    let interface = |path, binding| {
        let url = format!("{}{path}", public_url.trim_end_matches('/'));
        json!({ "url": url, "protocolBinding": binding, "protocolVersion": a2a::VERSION })
    };
    let mut card = json!({
        "name": format!("CaseOps {id} investigator"),
        "description": description,
        "version": VERSION,
        "supportedInterfaces": [interface(REST_PATH, "HTTP+JSON"), interface(RPC_PATH, "JSONRPC")],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{ "id": format!("caseops_{id}"), "name": id, "description": description, "tags": scopes }],
        "securitySchemes": { "envelope": { "httpAuthSecurityScheme": {
            "scheme": "Bearer", "bearerFormat": "CaseOps envelope"
        } } },
        "securityRequirements": [{ "schemes": { "envelope": { "list": scopes } } }],
    });
    let header = json!({ "alg": "EdDSA", "kid": key.public().id(), "typ": "JOSE" });
    let protected = URL_SAFE_NO_PAD.encode(header.to_string());
    let signature = key.sign(signing_input(&protected, &card)?.as_bytes());
    let signatures = json!([{ "protected": protected, "signature": signature }]);
    card.as_object_mut()?.insert("signatures".into(), signatures);
    Some(card)
}

pub(super) fn is_signed_by(mut card: Value, agent: &Workload, keys: &KeyRing) -> bool {
    let signatures = card.as_object_mut().and_then(|card| card.remove("signatures"));
    let signatures: Vec<a2a::AgentCardSignature> =
        signatures.and_then(|all| serde_json::from_value(all).ok()).unwrap_or_default();
    let verifies = |one: &a2a::AgentCardSignature| {
        let header: Value =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(&one.protected).ok()?).ok()?;
        let (owner, key) = keys.find(header.get("kid")?.as_str()?)?;
        let input = signing_input(&one.protected, &card)?;
        Some(owner == agent && key.verifies(input.as_bytes(), &one.signature))
    };
    signatures.iter().take(8).any(|one| verifies(one) == Some(true))
}

fn signing_input(protected: &str, card: &Value) -> Option<String> {
    let payload = serde_json_canonicalizer::to_vec(card).ok()?;
    Some(format!("{protected}.{}", URL_SAFE_NO_PAD.encode(payload)))
}
