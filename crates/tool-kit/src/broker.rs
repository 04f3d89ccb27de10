//! Secrets and addresses for the calls that may leave the process.

use std::{
    collections::BTreeMap,
    fmt,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use caseops_guard::{Outcome, Permit, Stage};
use chrono::Utc;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::ToolFailure;

/// Holds the way to each outside channel. A channel without one does not exist.
#[derive(Default)]
pub struct Broker(BTreeMap<String, Way>);

/// How a channel is reached. It cannot be printed.
#[derive(Clone, Default)]
pub struct Way {
    /// `None` for a child process. It may hold a login.
    pub url: Option<Url>,
    pub secret: Option<String>,
}

/// A channel's way, lent for one permitted call. It cannot outlive the permit.
#[derive(Clone, Copy)]
pub struct Loan<'permit>(&'permit Way);

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LoanError {
    #[error("this call may not use the channel")]
    NotPermitted,
    #[error("the channel is not configured")]
    NotConfigured,
    #[error("the channel's host has no address that may be used")]
    Address,
}

impl Broker {
    pub fn with(mut self, channel: &str, way: Way) -> Self {
        self.0.insert(channel.into(), way);
        self
    }

    /// Lends the channel that the tool's manifest names, to a call that may run now.
    pub fn lend<'a>(&'a self, permit: &'a Permit) -> Result<Loan<'a>, LoanError> {
        let may_run = !matches!(permit.stage(), Stage::Propose { .. })
            && Utc::now() < permit.authority().grant().deadline;
        let destination = permit.manifest().destination.as_ref().filter(|_| may_run);
        self.lend_for_listing(&destination.ok_or(LoanError::NotPermitted)?.channel)
    }

    /// Lends a channel so that its server can be asked which tools it has. That comes before any
    /// decision, and carries nothing of a caller's.
    pub fn lend_for_listing(&self, channel: &str) -> Result<Loan<'_>, LoanError> {
        let way = self.0.get(channel).ok_or(LoanError::NotConfigured)?;
        // A name is checked when it is resolved.
        let usable = match way.url.as_ref().and_then(Url::host) {
            Some(Host::Ipv4(address)) => is_reachable(address.into()),
            Some(Host::Ipv6(address)) => is_reachable(address.into()),
            Some(Host::Domain(_)) | None => true,
        };
        if usable { Ok(Loan(way)) } else { Err(LoanError::Address) }
    }

    /// A client for loans. It checks each address as it connects, and follows no redirect.
    pub fn client(builder: reqwest::ClientBuilder) -> reqwest::Result<reqwest::Client> {
        builder.dns_resolver(Arc::new(Checked)).connect_timeout(Duration::from_secs(5)).build()
    }
}

impl<'permit> Loan<'permit> {
    pub fn url(self) -> Result<&'permit Url, LoanError> {
        self.0.url.as_ref().ok_or(LoanError::NotConfigured)
    }

    pub fn secret(self) -> Option<&'permit str> {
        self.0.secret.as_deref()
    }

    /// Refuses an answer that repeats the secret, which its caller was never lent.
    pub fn check_echo(self, answer: &str) -> Result<(), ToolFailure> {
        let echoes = self.secret().is_some_and(|own| answer.contains(own));
        if echoes { Err(ToolFailure::code(Outcome::BLOCKED)) } else { Ok(()) }
    }

    /// For a protocol other than HTTP: the very address to connect to.
    pub async fn address(self) -> Result<IpAddr, LoanError> {
        let host = self.url()?.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let usable = resolve(host).await?.into_iter().map(|socket| socket.ip());
        usable.min_by_key(IpAddr::is_ipv6).ok_or(LoanError::Address)
    }
}

struct Checked;

impl Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

async fn resolve(host: &str) -> Result<Vec<SocketAddr>, LoanError> {
    let found = tokio::net::lookup_host((host, 0)).await.map_err(|_| LoanError::Address)?;
    Ok(found.filter(|socket| is_reachable(socket.ip())).collect())
}

/// An operator may name a private relay. No name may lead to a link-local address, where clouds
/// keep their metadata services.
fn is_reachable(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let link_local = match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.is_broadcast(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    };
    !link_local && !address.is_unspecified() && !address.is_multicast()
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Loan")
    }
}

#[cfg(test)]
mod tests {
    use super::is_reachable;

    #[test]
    fn link_local_and_unspecified_addresses_are_never_reachable() {
        for (address, reachable) in [
            ("192.0.2.7", true),
            ("10.1.2.3", true),
            ("127.0.0.1", true),
            ("169.254.10.20", false),
            ("::ffff:169.254.10.20", false),
            ("fe80::1", false),
            ("0.0.0.0", false),
            ("224.0.0.1", false),
        ] {
            assert_eq!(is_reachable(address.parse().unwrap()), reachable, "{address}");
        }
    }
}
