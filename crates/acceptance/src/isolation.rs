//! What a taken-over investigator would find around it.
//!
//! This runs as the investigator's user, in the network and process namespaces of its container,
//! so that the container under test is the deployed one, with nothing added.

use std::{
    collections::BTreeSet,
    fs,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::stack::KEYS;

const INVESTIGATOR: &str = "/proc/1";
const PATIENCE: Duration = Duration::from_secs(1);

pub fn check(agent: &str, forbidden: &[SocketAddr]) -> Result<String> {
    // Without these, a container with no network at all would pass.
    for allowed in ["tools:8081", "receiver:4318"] {
        TcpStream::connect(allowed).with_context(|| format!("{agent} cannot reach {allowed}"))?;
    }
    ensure!(!forbidden.is_empty(), "there is no address to try");
    let reached = reachable(forbidden);
    ensure!(reached.is_empty(), "{agent} can reach {reached:?}");
    holds_only_its_key(agent)?;
    is_unprivileged(agent)?;
    Ok(format!(
        "{agent} reaches the tool server and the collector, none of {} other addresses, and no secret but its key",
        forbidden.len()
    ))
}

fn reachable(addresses: &[SocketAddr]) -> Vec<SocketAddr> {
    let connect = |address| TcpStream::connect_timeout(&address, PATIENCE).is_ok();
    let tries: Vec<_> =
        addresses.iter().map(|&to| (to, std::thread::spawn(move || connect(to)))).collect();
    tries.into_iter().filter_map(|(to, tried)| tried.join().unwrap_or(true).then_some(to)).collect()
}

fn holds_only_its_key(agent: &str) -> Result<()> {
    let root = Path::new(INVESTIGATOR).join("root");
    // The image holds no secret, so one can only have come in by a mount or a variable.
    let of_every_container =
        ["/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"];
    let mut found = BTreeSet::new();
    for mount in own("mountinfo")?.lines().filter_map(|line| line.split(' ').nth(4)).map(Path::new)
    {
        if mount != "/" && !of_every_container.iter().any(|usual| mount.starts_with(usual)) {
            list(&root, mount, &mut found)?;
        }
    }
    list(&root, Path::new("/var/lib/caseops"), &mut found)?;
    let expected = [format!("{KEYS}/public/keyring.json"), format!("{KEYS}/{agent}/{agent}.key")];
    ensure!(found == expected.map(PathBuf::from).into(), "{agent} holds {found:?}");

    let harmless =
        ["PATH", "HOME", "HOSTNAME", "CASEOPS_DATA_DIR", "CASEOPS_HOST", "CASEOPS_PLAIN_HTTP"];
    let addresses = ["CASEOPS_PEER_URL", "OTEL_EXPORTER_OTLP_ENDPOINT"];
    for (name, value) in own("environ")?.split('\0').filter_map(|pair| pair.split_once('=')) {
        let known = harmless.contains(&name) || (addresses.contains(&name) && !value.contains('@'));
        ensure!(known, "{agent} is given the variable {name}");
    }
    Ok(())
}

fn list(root: &Path, path: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    let inside = root.join(path.strip_prefix("/")?);
    if !inside.symlink_metadata()?.is_dir() {
        files.insert(path.into());
        return Ok(());
    }
    fs::read_dir(inside)?.try_for_each(|entry| list(root, &path.join(entry?.file_name()), files))
}

fn is_unprivileged(agent: &str) -> Result<()> {
    let status = own("status")?;
    for line in ["Uid:\t10001\t10001", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"] {
        ensure!(status.contains(line), "the process of {agent} lacks {line:?}");
    }
    for mount in own("mountinfo")?.lines() {
        if let [_, _, _, _, place, options, ..] = mount.split(' ').collect::<Vec<_>>().as_slice() {
            let matters = *place == "/" || place.starts_with(KEYS);
            ensure!(!matters || options.starts_with("ro"), "{agent} can write to {place}");
        }
    }
    Ok(())
}

fn own(file: &str) -> Result<String> {
    fs::read_to_string(Path::new(INVESTIGATOR).join(file))
        .with_context(|| format!("cannot read the investigator's {file}"))
}
