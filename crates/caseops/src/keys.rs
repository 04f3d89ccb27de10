//! The key folder: one subfolder for each role, so that a container can be given only its own.
//!
//! Whoever can read it is the deployment's root of trust.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use caseops_authority::{KeyRing, Live, SigningKey, Workload};
use caseops_store::Secrets;

pub const API: &str = "api";
pub const TOOLS: &str = "tools";
/// Owns the PostgreSQL database, and is used only to set it up.
pub const OWNER: &str = "owner";
const AUDIT_API: Workload = Workload::fixed("audit-api");
const AUDIT_TOOLS: Workload = Workload::fixed("audit-tools");

/// The keys that a process has loaded. [`Keys::reload`] brings them all up to date.
pub struct Keys {
    folder: PathBuf,
    pub ring: Live<KeyRing>,
    loaded: Vec<Live<SigningKey>>,
}

impl Keys {
    /// Opens a data folder's keys, and first makes any that it lacks.
    pub fn open(data_dir: &Path, agents: &[Workload]) -> Result<Self> {
        let folder = data_dir.join("keys");
        let owners = [Workload::AUTHORITY, Workload::SUPERVISOR, AUDIT_API, AUDIT_TOOLS];
        // An investigator's name is also the name of its folder.
        let taken = ["public", API, TOOLS, OWNER];
        let unfit = |it: &&Workload| {
            owners.contains(it) || taken.contains(&it.as_str()) || it.as_str().starts_with('.')
        };
        if let Some(name) = agents.iter().find(unfit) {
            anyhow::bail!("an investigator cannot be named {name}");
        }
        let lacking = |ring: &KeyRing| -> Vec<_> {
            owners
                .iter()
                .chain(agents)
                .filter(|one| !ring.iter().any(|(owner, _)| owner == *one))
                .collect()
        };
        if !lacking(&read_ring(&folder)?).is_empty() {
            let _alone = lock(data_dir)?;
            let mut ring = read_ring(&folder)?;
            if ring == KeyRing::default() {
                generate_secrets(&folder)?;
            }
            for owner in lacking(&ring) {
                let pkcs8 = SigningKey::generate()?;
                ring.pin(&SigningKey::from_pkcs8(owner.clone(), &pkcs8)?);
                write(&key_file(&folder, owner), &pkcs8)?;
            }
            write_ring(&folder, &ring)?;
        }
        Ok(Self { ring: Live::new(read_ring(&folder)?), folder, loaded: Vec::new() })
    }

    pub fn signing(&mut self, owner: Workload) -> Result<Live<SigningKey>> {
        Ok(self.loaded.push_mut(Live::new(read_key(&self.folder, &owner)?)).clone())
    }

    /// What the store needs, from the folder of `API` or `TOOLS`.
    pub fn secrets(&mut self, role: &str) -> Result<Secrets> {
        Ok(Secrets {
            audit_key: self.signing(if role == API { AUDIT_API } else { AUDIT_TOOLS })?,
            ring: self.ring.clone(),
            pseudonym_key: read(&self.folder.join(role).join("pseudonym.secret"))?,
            vault_key: read(&self.folder.join(role).join("vault.secret"))?,
        })
    }

    pub fn database_password(&self, role: &str) -> Result<String> {
        Ok(String::from_utf8(read(&self.folder.join(role).join("database.password"))?)?)
    }

    /// The ring first, so that no key is used here before this process would accept it.
    pub fn reload(&self) -> Result<()> {
        self.ring.set(read_ring(&self.folder)?);
        for key in &self.loaded {
            key.set(read_key(&self.folder, key.get().owner())?);
        }
        Ok(())
    }

    /// The first half of a rotation: pins a new key beside the old, and gives it for [`Self::adopt`].
    pub fn stage(&self, owner: &Workload) -> Result<Vec<u8>> {
        read_key(&self.folder, owner).with_context(|| {
            format!("{owner} has no key here; `key pinned` lists the workloads")
        })?;
        let pkcs8 = SigningKey::generate()?;
        let key = SigningKey::from_pkcs8(owner.clone(), &pkcs8)?;
        self.change_ring(|ring| ring.pin(&key))?;
        Ok(pkcs8)
    }

    pub fn adopt(&self, owner: &Workload, pkcs8: &[u8]) -> Result<()> {
        write(&key_file(&self.folder, owner), pkcs8)
    }

    /// Withdraws a key that is no longer in use. An audit key stays, to verify what it signed.
    pub fn retire(&self, id: &str) -> Result<()> {
        let ring = self.ring.get();
        let (owner, _) =
            ring.find(id).with_context(|| format!("no signing key has the id {id}"))?;
        ensure!(
            ![AUDIT_API, AUDIT_TOOLS].contains(owner),
            "an audit key stays pinned, or its records would not verify"
        );
        ensure!(!self.is_current(owner, id), "{owner} still signs with this key; rotate it first");
        self.change_ring(|ring| ring.unpin(id))
    }

    pub fn is_current(&self, owner: &Workload, id: &str) -> bool {
        read_key(&self.folder, owner).is_ok_and(|key| key.public().id() == id)
    }

    fn change_ring(&self, change: impl FnOnce(&mut KeyRing)) -> Result<()> {
        let _alone = lock(self.folder.parent().unwrap_or(&self.folder))?;
        let mut ring = read_ring(&self.folder)?;
        change(&mut ring);
        write_ring(&self.folder, &ring)?;
        self.ring.set(ring);
        Ok(())
    }
}

/// Keeps other processes from setting up the same data folder until it is dropped.
pub(crate) fn lock(data_dir: &Path) -> Result<File> {
    make_private(data_dir)?;
    let path = data_dir.join("setup.lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    file.lock()?;
    Ok(file)
}

fn generate_secrets(folder: &Path) -> Result<()> {
    let random = || {
        let mut secret = [0; 32];
        aws_lc_rs::rand::fill(&mut secret).map(|()| secret)
    };
    for name in ["pseudonym.secret", "vault.secret"] {
        // Made anew beside a lost ring, these would shut the database's vault for good.
        let first = folder.join(API).join(name);
        let secret = if first.exists() { read(&first)? } else { random()?.into() };
        [API, TOOLS].iter().try_for_each(|role| write(&folder.join(role).join(name), &secret))?;
    }
    for role in [API, TOOLS, OWNER] {
        write(&folder.join(role).join("database.password"), hex::encode(random()?).as_bytes())?;
    }
    Ok(())
}

fn key_file(folder: &Path, owner: &Workload) -> PathBuf {
    let role = match owner {
        _ if [Workload::AUTHORITY, Workload::SUPERVISOR, AUDIT_API].contains(owner) => API,
        _ if *owner == AUDIT_TOOLS => TOOLS,
        agent => agent.as_str(),
    };
    folder.join(role).join(format!("{owner}.key"))
}

fn read_key(folder: &Path, owner: &Workload) -> Result<SigningKey> {
    let file = key_file(folder, owner);
    SigningKey::from_pkcs8(owner.clone(), &read(&file)?).with_context(|| file.display().to_string())
}

fn ring_file(folder: &Path) -> PathBuf {
    folder.join("public").join("keyring.json")
}

fn read_ring(folder: &Path) -> Result<KeyRing> {
    let file = ring_file(folder);
    if !file.try_exists()? {
        return Ok(KeyRing::default());
    }
    serde_json::from_slice(&read(&file)?).with_context(|| file.display().to_string())
}

fn write_ring(folder: &Path, ring: &KeyRing) -> Result<()> {
    write(&ring_file(folder), &serde_json::to_vec_pretty(ring)?)
}

pub(crate) fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// The file appears whole, and readable by its owner only.
fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    let folder = file.parent().context("a key file has no folder")?;
    make_private(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

fn make_private(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .with_context(|| format!("cannot create {}", folder.display()))
}
