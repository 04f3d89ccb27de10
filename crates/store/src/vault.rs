//! Claimants' personal fields, encrypted under a key that the database does not hold.

use std::fmt::Display;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use caseops_authority::Tenant;
use caseops_claims::{CaseId, Claimant};
use caseops_release::Known;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result, Store,
    sql::{damaged, json, sql},
};

pub(crate) struct Vault(RandomizedNonceKey);

/// Binds a sealed value to its row, so that it cannot be moved to another case or run.
fn place(tenant: &Tenant, row: &impl Display) -> Aad<String> {
    Aad::from(format!("{tenant}\0{row}"))
}

impl Vault {
    pub fn new(key: &[u8]) -> Result<Self> {
        let key = RandomizedNonceKey::new(&AES_256_GCM, key);
        key.map(Self).map_err(|_| damaged("the vault key is not 32 bytes long"))
    }

    pub fn seal(
        &self,
        tenant: &Tenant,
        row: &impl Display,
        value: &impl Serialize,
    ) -> Result<Vec<u8>> {
        let mut sealed = json(value)?.into_bytes();
        let nonce =
            self.0.seal_in_place_append_tag(place(tenant, row), &mut sealed).map_err(damaged)?;
        Ok([nonce.as_ref().as_slice(), &sealed].concat())
    }

    pub fn open<T: DeserializeOwned>(
        &self,
        tenant: &Tenant,
        row: &impl Display,
        mut sealed: Vec<u8>,
    ) -> Result<T> {
        let plain = sealed.split_first_chunk_mut::<NONCE_LEN>().and_then(|(nonce, rest)| {
            self.0.open_in_place(Nonce::from(&*nonce), place(tenant, row), rest).ok()
        });
        Ok(serde_json::from_slice(plain.ok_or_else(|| damaged("a vault entry does not open"))?)?)
    }
}

impl Store {
    /// What agents are given in place of the claimant.
    pub fn claimant_token(&self, tenant: &Tenant, case: &CaseId) -> String {
        format!("claimant-{}", self.0.pseudonyms.of(tenant, format!("claimant\0{case}")))
    }

    /// Reverses a token. The caller has authorised and audited that.
    pub async fn reveal(&self, tenant: &Tenant, token: &str) -> Result<Option<Claimant>> {
        let find = sql!(
            "SELECT case_id, sealed FROM vault WHERE tenant_id = $1 AND token = $2",
            tenant,
            token
        );
        let found = find.first(self.of(tenant)).await?;
        found.map(|row| self.0.vault.open(tenant, &row.text(0)?, row.bytes(1)?)).transpose()
    }

    pub async fn claimant(&self, tenant: &Tenant, case: &CaseId) -> Result<Claimant> {
        Ok(self.reveal(tenant, &self.claimant_token(tenant, case)).await?.unwrap_or_default())
    }

    /// The values that OutputGuard removes from this case's free text.
    pub async fn known(&self, tenant: &Tenant, case: &CaseId) -> Result<Known> {
        Ok(known(&self.claimant(tenant, case).await?))
    }
}

/// A claimant's details, as OutputGuard looks for them.
pub fn known(Claimant { name, email, phone }: &Claimant) -> Known {
    Known::new(name.as_deref(), email.as_deref(), phone.as_deref())
}
