use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use axum::http::{HeaderMap, header, uri::Authority};

/// The names under which a server may be reached. Checking them stops a web page from using a
/// browser, through DNS rebinding or a cross-site request, to reach a server on loopback.
#[derive(Clone, Debug)]
pub struct Hosts(Arc<BTreeSet<String>>);

impl Hosts {
    /// `localhost` and IP addresses are always allowed, since no attacker's DNS stands behind them.
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        let names = names.into_iter().chain(["localhost".into()]);
        Self(Arc::new(names.map(|name| name.to_lowercase()).collect()))
    }

    /// Says which header is not acceptable.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !self.knows(host) {
            return Err("the Host header names a host that this server does not serve");
        }
        let own = |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest == host);
        match text(header::ORIGIN) {
            Some(origin) if !own(origin) => Err("requests from another origin are not allowed"),
            _ => Ok(()),
        }
    }

    fn knows(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.0.contains(&name.to_lowercase())
        })
    }
}
