//! Secrets and addresses for the calls that may leave the process.

use std::{collections::BTreeMap, fmt, net::IpAddr};

use caseops_guard::{Permit, Stage};
use chrono::Utc;
use url::Url;

/// Holds each outside channel's URL, credentials included. A channel without one does not exist.
#[derive(Default)]
pub struct Broker(BTreeMap<String, Url>);

/// A channel's URL, lent for one permitted call. It cannot outlive the permit or be printed.
pub struct Loan<'permit> {
    url: &'permit Url,
    address: IpAddr,
}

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
    pub fn with(mut self, channel: &str, url: Url) -> Self {
        self.0.insert(channel.into(), url);
        self
    }

    /// Lends the channel that the tool's manifest names, to a call that may run now. The host is
    /// resolved here, and the caller connects to that very address.
    pub async fn lend<'a>(&'a self, permit: &'a Permit) -> Result<Loan<'a>, LoanError> {
        let may_run = !matches!(permit.stage(), Stage::Propose { .. })
            && Utc::now() < permit.authority().grant().deadline;
        let destination = permit.manifest().destination.as_ref().filter(|_| may_run);
        let channel = &destination.ok_or(LoanError::NotPermitted)?.channel;
        let url = self.0.get(channel).ok_or(LoanError::NotConfigured)?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let found = tokio::net::lookup_host((host, 0)).await.map_err(|_| LoanError::Address)?;
        let usable = found.map(|socket| socket.ip()).filter(|ip| is_reachable(*ip));
        Ok(Loan { url, address: usable.min_by_key(IpAddr::is_ipv6).ok_or(LoanError::Address)? })
    }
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

impl Loan<'_> {
    pub fn url(&self) -> &Url {
        self.url
    }

    pub fn address(&self) -> IpAddr {
        self.address
    }
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Loan({})", self.address)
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
