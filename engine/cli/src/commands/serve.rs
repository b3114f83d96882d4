//! `celgate serve`: the admission webhook's options and its log.

mod cluster;
mod journal;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use celgate::{Diagnostic, Engine, State};
use celgate_server::cluster::LocalPolicies;
use celgate_server::journal::Journal;
use celgate_server::webhook::{Config, ServeError, Tls, serve};
use clap::{Args, ValueEnum};
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::cluster::ClusterArgs;
use self::journal::JournalArgs;
use super::{Failure, Status};
use crate::inputs::PolicyArgs;

#[derive(Args)]
pub(crate) struct Serve {
    /// Where to serve POST /validate; port 0 takes a free port
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    #[arg(default_value_t = Config::default().listen)]
    listen: SocketAddr,

    /// Where to serve /livez, /readyz and /metrics, in plain HTTP [default: nowhere]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    ops_listen: Option<SocketAddr>,

    /// The certificate chain in PEM [default: a throwaway certificate]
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

    /// The form of the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// Denials are logged from `info`, and allowed requests from `debug`
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LogLevel,

    #[command(flatten)]
    policies: PolicyArgs,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    journal: JournalArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

impl Serve {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        start_logging(self.log_format, self.log_level);
        let (config, inputs) = (self.config()?, self.policies);
        let served = match self.cluster.settings() {
            Some(settings) => celgate_server::cluster::serve(&config, &settings, local(inputs)),
            None => {
                let watched = inputs.policies.iter().chain(&inputs.state).cloned().collect();
                serve(&config, watched, move |in_force| {
                    load(&inputs, in_force).map_err(|all| all.0)
                })
            }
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

fn load(inputs: &PolicyArgs, in_force: Option<&Engine>) -> Result<(Engine, State), Failure> {
    let mut builder = inputs.builder()?;
    if let Some(engine) = in_force {
        builder = builder.reusing(engine);
    }
    Ok((builder.build()?, inputs.fill(State::default())?))
}

fn local(inputs: PolicyArgs) -> LocalPolicies {
    let mut local = LocalPolicies::default();
    local.paths = inputs.policies;
    local.packs = inputs.packs;
    local.settings = inputs.settings;
    #[cfg(feature = "plugins")]
    {
        local.plugins = Some(std::sync::Arc::new(celgate_wasm::Loader::default()));
    }
    local
}

pub(super) fn start_logging(format: LogFormat, level: LogLevel) {
    let own_level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Libraries' debug output is no help to a user, and nothing keeps requests' bytes out of it.
    let filter =
        Targets::new().with_default(own_level.min(Level::WARN)).with_target("celgate", own_level);
    // kube logs a body that it cannot parse, which may be a Secret. celgate reports its errors.
    let filter = filter.with_target("kube", LevelFilter::OFF);
    // With stderr gone, reporting that a line was lost would panic.
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false);
    let lines = lines.with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
    // A panic's message can quote an object, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(place = panic.location().map(ToString::to_string), "panic");
    }));
}

pub(super) fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let host = if text.starts_with(':') { "0.0.0.0" } else { "" };
    let addresses = format!("{host}{text}").to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or("expected an address such as 127.0.0.1:8443")
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<jiff::SignedDuration>().and_then(Duration::try_from);
    duration.map_err(|_| "expected a length of time such as 5s or 500ms")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_leave_out_its_host() {
        for (text, address) in [(":8443", "0.0.0.0:8443"), ("[::1]:0", "[::1]:0")] {
            assert_eq!(parse_address(text).unwrap().to_string(), address);
        }
    }
}
