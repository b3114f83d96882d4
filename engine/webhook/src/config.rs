//! The server's settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use celgate_journal::Journal;

/// How the webhook runs. Start from [`Config::default`] and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Where `/validate` is served; `127.0.0.1:8443` by default. Port 0 takes any free port.
    pub listen: SocketAddr,
    /// Where `/livez`, `/readyz` and `/metrics` are served, without TLS. By default nowhere.
    pub ops_listen: Option<SocketAddr>,
    /// The certificate for `listen`.
    pub tls: Tls,
    /// A PEM file of CAs. If set, a client of `listen` must present a certificate from one of them.
    pub client_ca: Option<PathBuf>,
    /// A PEM file of revocation lists for client certificates. This file and `client_ca` are
    /// reloaded when they change.
    pub client_crl: Option<PathBuf>,
    /// How long new connections are still accepted after readiness starts to fail; zero by default.
    pub drain_delay: Duration,
    /// How long requests in flight get to finish after `drain_delay`; 20 seconds by default.
    pub drain_timeout: Duration,
    /// Where requests are recorded; by default nowhere. Close it once the server has returned.
    pub journal: Option<Journal>,
    /// How often files are checked for changes.
    pub(crate) poll_interval: Duration,
    /// The timeout for a TLS handshake, for a connection's first headers, and for each body.
    pub(super) read_timeout: Duration,
    /// How long a connection may wait between requests.
    pub(super) idle_timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            listen: (Ipv4Addr::LOCALHOST, 8443).into(),
            ops_listen: None,
            tls: Tls::Throwaway,
            client_ca: None,
            client_crl: None,
            drain_delay: Duration::ZERO,
            drain_timeout: Duration::from_secs(20),
            journal: None,
            poll_interval: Duration::from_millis(500),
            // The longest that the API server waits for a webhook.
            read_timeout: Duration::from_secs(30),
            // The API server closes an idle connection after 90 seconds. If the webhook closed
            // first, a request sent at that moment would fail.
            idle_timeout: Duration::from_secs(120),
        }
    }
}

/// Where the serving certificate comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Tls {
    /// A self-signed certificate, generated at startup and logged. Its key stays in memory.
    Throwaway,
    /// PEM files, reloaded when they change.
    Files {
        /// The chain, the server's own certificate first.
        certificate: PathBuf,
        /// The private key.
        key: PathBuf,
    },
    /// Plain HTTP, for tests and proxies. The API server calls webhooks only over HTTPS.
    Off,
}
