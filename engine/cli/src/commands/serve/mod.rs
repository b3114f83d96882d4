//! `celgate serve`: the admission webhook.

mod cluster;
mod journal;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use celgate::{Diagnostic, Engine, State};
use celgate_journal::Journal;
use celgate_types::size_in_bytes;
use celgate_webhook::{Config, ServeError, Tls, serve};
use clap::Args;

use self::cluster::ClusterArgs;
use self::journal::JournalArgs;
use crate::exit::{Failure, Status};
use crate::inputs::PolicyArgs;
use crate::logging::{self, LogFormat, LogLevel};
use crate::outbound::{Lifetime, OutboundArgs};

#[derive(Args)]
pub(crate) struct Serve {
    /// Where to serve POST /validate; port 0 takes a free port
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    #[arg(default_value_t = Config::default().listen)]
    listen: SocketAddr,

    /// Where to serve /livez, /readyz and /metrics, in plain HTTP [default: nowhere]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    ops_listen: Option<SocketAddr>,

    /// The certificate chain in PEM [default: a temporary self-signed certificate]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Serve plain HTTP, for tests or behind a proxy
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_key"])]
    no_tls: bool,

    /// Answer only clients with a certificate from one of these CAs, in PEM
    #[arg(long, value_name = "FILE", conflicts_with = "no_tls")]
    client_ca: Option<PathBuf>,

    /// Revocation lists for the clients' certificates, in PEM
    #[arg(long, value_name = "FILE", requires = "client_ca")]
    client_crl: Option<PathBuf>,

    /// On SIGTERM, how long to keep accepting connections after /readyz fails [default: 0s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    drain_delay: Option<Duration>,

    /// How long requests in flight then get to finish [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    drain_timeout: Option<Duration>,

    /// The format of the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// The log level: requests with violations are logged at `info`, and others at `debug`
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LogLevel,

    #[command(flatten)]
    policies: PolicyArgs,

    #[command(flatten)]
    outbound: OutboundArgs,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    journal: JournalArgs,
}

impl Serve {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        #[cfg(not(feature = "cluster"))]
        if self.cluster.enabled {
            return Err(crate::features::missing("cluster", "serve --cluster").into());
        }
        let _log = logging::init(self.log_format, self.log_level)?;
        let config = self.config()?;
        let served = match self.cluster {
            #[cfg(feature = "cluster")]
            cluster if cluster.enabled => cluster.serve(&config, self.policies, self.outbound),
            _ => serve_files(&config, self.policies, &self.outbound),
        };
        config.journal.iter().for_each(Journal::close);
        match served {
            Ok(()) => Ok(Status::Clean),
            Err(ServeError::Load(diagnostics)) => Err(Failure(diagnostics)),
            Err(error) => Err(Diagnostic::error(error.to_string()).into()),
        }
    }

    fn config(&self) -> Result<Config, Diagnostic> {
        let mut config = Config::default();
        config.listen = self.listen;
        config.ops_listen = self.ops_listen;
        config.tls = match self.tls_cert.clone().zip(self.tls_key.clone()) {
            Some((certificate, key)) => Tls::Files { certificate, key },
            None if self.no_tls => Tls::Off,
            None => Tls::Throwaway,
        };
        config.client_ca = self.client_ca.clone();
        config.client_crl = self.client_crl.clone();
        config.drain_delay = self.drain_delay.unwrap_or(config.drain_delay);
        config.drain_timeout = self.drain_timeout.unwrap_or(config.drain_timeout);
        config.journal = self.journal.open()?;
        Ok(config)
    }
}

fn serve_files(
    config: &Config,
    inputs: PolicyArgs,
    outbound: &OutboundArgs,
) -> Result<(), ServeError> {
    // Every reload shares it, and so what it has verified.
    let remote =
        outbound.remote(Lifetime::Server).map_err(|error| ServeError::Load(vec![error]))?;
    let empty = move || remote.iter().cloned().fold(State::default(), State::with_remote);
    let watched = inputs.policies.iter().chain(&inputs.state).cloned().collect();
    serve(config, watched, move |current| {
        load(&inputs, empty(), current).map_err(|failure| failure.0)
    })
}

fn load(
    inputs: &PolicyArgs,
    empty: State,
    current: Option<&Engine>,
) -> Result<(Engine, State), Failure> {
    let mut builder = inputs.builder()?;
    if let Some(engine) = current {
        builder = builder.reusing(engine);
    }
    Ok((builder.build()?, inputs.load_state(empty)?))
}

pub(super) fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let host = if text.starts_with(':') { "0.0.0.0" } else { "" };
    let addresses = format!("{host}{text}").to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or("expected an address such as 127.0.0.1:8443")
}

/// A Kubernetes quantity, which may also end in `B`, as in `500MB`.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    size_in_bytes(text.strip_suffix('B').unwrap_or(text))
        .ok_or("expected a size such as 500Mi or 2Gi")
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<jiff::SignedDuration>().and_then(Duration::try_from);
    duration.map_err(|_| "expected a length of time such as 5s or 500ms")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_may_end_in_b() {
        for (text, bytes) in [("2Gi", 2 << 30), ("2GiB", 2 << 30), ("5MB", 5_000_000), ("9B", 9)] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn an_address_may_leave_out_its_host() {
        for (text, address) in [(":8443", "0.0.0.0:8443"), ("[::1]:0", "[::1]:0")] {
            assert_eq!(parse_address(text).unwrap().to_string(), address);
        }
    }
}
