use caseops_authority::{Digest, Tenant};
use caseops_claims::{Rulebook, RulebookId};

use crate::{
    Error, Result, Store,
    sql::{damaged, json, sql},
};

impl Store {
    /// Whether the version is new. A stored version never changes.
    pub async fn add_rulebook(&self, tenant: &Tenant, rulebook: &Rulebook) -> Result<bool> {
        let (id, version, body) = (&rulebook.id, rulebook.version.as_str(), json(rulebook)?);
        let mut transaction = self.0.database.lock(tenant).await?;
        let stored = sql!(
            "SELECT body FROM rulebooks WHERE tenant_id = $1 AND rulebook_id = $2",
            tenant,
            id
        );
        let stored: Vec<Rulebook> = stored.bodies(&mut *transaction).await?;
        match stored.iter().find(|old| old.version == rulebook.version) {
            Some(old) if old == rulebook => return Ok(false),
            Some(_) => {
                return Err(Error::Conflict(format!(
                    "version {version} of rulebook {id} is already stored and differs; give the change a new version"
                )));
            }
            None => {}
        }
        let (position, digest) = (stored.len() as i64, Digest::of(&body));
        sql!(
            "INSERT INTO rulebooks VALUES ($1, $2, $3, $4, $5, $6)",
            tenant,
            id,
            version,
            position,
            body,
            digest
        )
        .run(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// The versions of one rulebook, or of all, oldest import first.
    pub async fn rulebooks(
        &self,
        tenant: &Tenant,
        id: Option<&RulebookId>,
    ) -> Result<Vec<Rulebook>> {
        let rows = sql!(
            "SELECT body, digest FROM rulebooks WHERE tenant_id = $1 AND ($2 = '' OR rulebook_id = $2)
             ORDER BY rulebook_id, position",
            tenant,
            id.map_or("", RulebookId::as_str)
        );
        let mut versions = Vec::new();
        for row in rows.all(self.of(tenant)).await? {
            if Digest::of(row.text(0)?) != row.parse(1)? {
                return Err(damaged("a rulebook does not match its hash"));
            }
            versions.push(row.json(0)?);
        }
        Ok(versions)
    }
}
