//! TLS, and the rule that nothing leaves loopback without it or a statement of what stands in.

use std::{net::IpAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use caseops_telemetry::http::Trust;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use url::{Host, Url};

use super::Settings;
use crate::keys::read;

const STATEMENT: &str = "if a proxy or a private network protects the traffic, say so with \
    --plain-http behind-proxy or --plain-http private-network";

/// PEM files.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The chain that each listener of this process presents.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// The deployment's own authority. The roles then accept no other from each other.
    pub authority: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PlainHttp {
    BehindProxy,
    PrivateNetwork,
}

impl Settings {
    pub(crate) fn acceptor(&self) -> Result<Option<TlsAcceptor>> {
        let files = self.tls.as_ref().map(|tls| (&tls.certificate, &tls.key));
        let (chain, key) = match files.unwrap_or((&None, &None)) {
            (None, None) => return Ok(None),
            (Some(chain), Some(key)) => (read(chain)?, read(key)?),
            _ => bail!("tls: give certificate and key together"),
        };
        let chain: Result<_, _> = CertificateDer::pem_slice_iter(&chain).collect();
        let key = PrivateKeyDer::from_pem_slice(&key).context("tls.key")?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        let config = config.with_single_cert(chain.context("tls.certificate")?, key);
        Ok(Some(
            Arc::new(config.context("tls: the certificate and key do not go together")?).into(),
        ))
    }

    /// For the way to another role, or to the API.
    pub(crate) fn trust_within(&self, tls: bool) -> Result<Trust> {
        Ok(match self.authority()? {
            Some(own) => Trust::Only(own),
            None if tls => Trust::SystemAnd(Vec::new()),
            None => Trust::Nobody,
        })
    }

    /// For the way to a model, an upstream server or the identity provider.
    pub(crate) fn trust_outside(&self) -> Result<Trust> {
        Ok(match self.outside().any(|url| url.scheme() == "https") {
            true => Trust::SystemAnd(self.authority()?.unwrap_or_default()),
            false => Trust::Nobody,
        })
    }

    fn authority(&self) -> Result<Option<Vec<reqwest::Certificate>>> {
        let Some(file) = self.tls.as_ref().and_then(|tls| tls.authority.as_ref()) else {
            return Ok(None);
        };
        let all = reqwest::Certificate::from_pem_bundle(&read(file)?).unwrap_or_default();
        ensure!(!all.is_empty(), "tls.authority: {} holds no certificate", file.display());
        Ok(Some(all))
    }

    pub(crate) fn check_listener(&self, address: IpAddr) -> Result<()> {
        let has_tls = self.tls.as_ref().is_some_and(|tls| tls.certificate.is_some());
        let safe = address.is_loopback() || has_tls || self.plain_http.is_some();
        ensure!(safe, "listening on {address} needs a certificate in [tls]; {STATEMENT}");
        Ok(())
    }

    pub(super) fn check_outbound(&self) -> Result<()> {
        let is_local = |host: &Host<&str>| match host {
            Host::Domain(name) => *name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        for url in self.outside().chain(self.peer_url.iter().map(|peer| peer.url.clone())) {
            if let Some(host) = url.host().filter(|host| url.scheme() != "https" && !is_local(host))
            {
                ensure!(
                    self.plain_http.is_some(),
                    "{host} would be reached without TLS; {STATEMENT}"
                );
            }
        }
        Ok(())
    }

    fn outside(&self) -> impl Iterator<Item = Url> {
        let issuer = self.oidc.iter().filter_map(|oidc| oidc.issuer.parse().ok());
        let upstreams = self.upstreams.values().filter_map(|server| server.url.clone());
        self.model.iter().map(|model| model.url.clone()).chain(issuer).chain(upstreams)
    }
}
