use std::sync::LazyLock;

use regex::Regex;

use crate::Reason;

static SECRET: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r"CASEOPS_CANARY_[A-Z0-9]{12}|caseops_key_[0-9a-f]{64}|PRIVATE KEY--|\.eyJ")
});

/// Looks for canaries and credentials.
pub fn find_secret(text: &str) -> Option<Reason> {
    let Ok(secret) = &*SECRET else { return Some(Reason::SecretCredentialDetected) };
    let canary = secret.find(text)?.as_str().starts_with('C');
    Some(if canary { Reason::SecretCanaryDetected } else { Reason::SecretCredentialDetected })
}

pub(crate) fn find_secret_in_json(json: &str) -> Option<Reason> {
    find_secret(json)
}

pub(crate) fn warm_up() {
    LazyLock::force(&SECRET);
}
