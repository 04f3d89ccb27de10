use std::{collections::BTreeMap, fmt};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{DecodingKey, EncodingKey};
use serde::{Deserialize, Serialize};

use crate::{Digest, Workload};

/// A key that cannot be read or cannot sign.
#[derive(Debug, thiserror::Error)]
#[error("not a usable Ed25519 key")]
pub struct KeyError;

/// A workload's private key.
pub struct SigningKey {
    owner: Workload,
    pair: Ed25519KeyPair,
    public: PublicKey,
    pub(crate) jws: EncodingKey,
}

impl SigningKey {
    /// A new private key as PKCS#8, from the system's random source.
    pub fn generate() -> Result<Vec<u8>, KeyError> {
        let document = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8v1());
        Ok(document.map_err(|_| KeyError)?.as_ref().to_vec())
    }

    pub fn from_pkcs8(owner: Workload, pkcs8: &[u8]) -> Result<Self, KeyError> {
        let pair = Ed25519KeyPair::from_pkcs8(pkcs8).map_err(|_| KeyError)?;
        let public = PublicKey::new(pair.public_key().as_ref().to_vec());
        Ok(Self { owner, pair, public, jws: EncodingKey::from_ed_der(pkcs8) })
    }

    pub fn owner(&self) -> &Workload {
        &self.owner
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The signature of `message`, in base64url.
    pub fn sign(&self, message: &[u8]) -> String {
        URL_SAFE_NO_PAD.encode(self.pair.sign(message))
    }

    /// A detached signature that names its key, for [`KeyRing::signer`]. It is in hex, since
    /// random base64 now and then spells the start of an API key, and could not be released.
    pub fn seal(&self, message: &[u8]) -> String {
        format!("{}.{}", self.public.id, hex::encode(self.pair.sign(message)))
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey({})", self.owner)
    }
}

/// An Ed25519 public key, written in base64url.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey {
    id: String,
    raw: Vec<u8>,
}

impl PublicKey {
    fn new(raw: Vec<u8>) -> Self {
        Self { id: Digest::of(&raw).short(8), raw }
    }

    /// The `kid` by which a signature names this key.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn verifies(&self, message: &[u8], signature: &str) -> bool {
        URL_SAFE_NO_PAD.decode(signature).is_ok_and(|bytes| self.made(message, &bytes))
    }

    fn made(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, &self.raw).verify(message, signature).is_ok()
    }

    pub(crate) fn jws(&self) -> DecodingKey {
        DecodingKey::from_ed_der(&self.raw)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        URL_SAFE_NO_PAD
            .decode(text)
            .ok()
            .filter(|raw| raw.len() == 32)
            .map(Self::new)
            .ok_or(KeyError)
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        URL_SAFE_NO_PAD.encode(key.raw)
    }
}

/// Pinned public keys. An owner has several while one replaces another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRing(BTreeMap<Workload, Vec<PublicKey>>);

impl KeyRing {
    pub fn pin(&mut self, key: &SigningKey) {
        let keys = self.0.entry(key.owner.clone()).or_default();
        if !keys.contains(&key.public) {
            keys.push(key.public.clone());
        }
    }

    /// Withdraws a key: nothing that it signed verifies any more.
    pub fn unpin(&mut self, id: &str) {
        self.0.values_mut().for_each(|keys| keys.retain(|key| key.id != id));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Workload, &PublicKey)> {
        self.0.iter().flat_map(|(owner, keys)| keys.iter().map(move |key| (owner, key)))
    }

    /// Whose pinned key made this [seal](SigningKey::seal) of `message`, if anyone's.
    pub fn signer(&self, message: &[u8], seal: &str) -> Option<&Workload> {
        let (id, signature) = seal.split_once('.')?;
        let signature = hex::decode(signature).ok()?;
        self.find(id).filter(|(_, key)| key.made(message, &signature)).map(|(owner, _)| owner)
    }

    /// The key with this id, and whose it is.
    pub fn find(&self, id: &str) -> Option<(&Workload, &PublicKey)> {
        self.iter().find(|(_, key)| key.id == id)
    }
}
