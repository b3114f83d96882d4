//! Puts the parts together, and takes them down in order.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use celgate::{Cluster, Diagnostic, Engine};
use prometheus_client::metrics::counter::Counter;
use rustls::server::ResolvesServerCert;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::bodies::Bodies;
use super::connections::{Listener, handler_for};
use super::metrics::Metrics;
use super::reload::{FileReloader, fault};
use super::seats::Seats;
use super::signals::StopSignals;
use super::validate::{Endpoint, Validator};
use super::workers::{BackgroundRuntime, Workers};
use super::{Config, ServeError, ops, policies, recording, tls};

const MOST_CONNECTIONS: usize = 1024;
const MOST_OPS_CONNECTIONS: usize = 64;

/// What [`Server::start`] needs, wherever the policies come from.
pub struct ServerComponents {
    /// Served at `/metrics`.
    pub metrics: Arc<Metrics>,
    /// Keeps polling for as long as the server runs.
    pub reloader: FileReloader,
    /// The paths that answer AdmissionReviews.
    pub endpoints: Vec<Endpoint>,
    /// The serving certificate, or `None` for plain HTTP.
    pub certificate: Option<Arc<dyn ResolvesServerCert>>,
    /// What `/readyz` says that it is waiting for. `None` means that the server is ready.
    pub waiting_for: watch::Receiver<Option<&'static str>>,
}

/// A running webhook. Dropping it stops it at once.
pub struct Server {
    config: Config,
    scheme: &'static str,
    webhook: Listener,
    ops: Option<Listener>,
    draining: CancellationToken,
    ops_thread: BackgroundRuntime,
    _review_threads: BackgroundRuntime,
    _reloader: FileReloader,
}

impl Server {
    /// Nothing listens until everything has loaded, so whatever answers is ready.
    pub(super) fn from_files<C: Cluster + 'static>(
        config: &Config,
        watched: Vec<PathBuf>,
        load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
    ) -> Result<Self, ServeError> {
        let metrics = Arc::new(Metrics::new(config, |_| {}));
        let mut reloader = FileReloader::new(config, metrics.clone());
        let endpoints =
            vec![policies::keep_loaded(config, &mut reloader, metrics.clone(), watched, load)?];
        let certificate = tls::resolver(config, &mut reloader)?;
        let (_, waiting_for) = watch::channel(None);
        Server::start(
            config,
            ServerComponents { metrics, reloader, endpoints, certificate, waiting_for },
        )
    }

    /// Binds the addresses in `config`, and serves them on threads of its own.
    pub fn start(config: &Config, parts: ServerComponents) -> Result<Self, ServeError> {
        let ServerComponents { metrics, mut reloader, endpoints, certificate, waiting_for } = parts;
        let (ca, revocations) = (config.client_ca.as_deref(), config.client_crl.as_deref());
        let acceptor = match certificate {
            Some(certificate) => {
                Some(tls::acceptor_for(certificate, ca, revocations, &mut reloader)?)
            }
            None if ca.or(revocations).is_none() => None,
            None => return Err(ServeError::Load(fault("client certificates need TLS".into()))),
        };
        let scheme = if acceptor.is_some() { "https" } else { "http" };

        let draining = CancellationToken::new();
        let (review_threads, workers) = Workers::start()?;
        let validator = Validator {
            workers,
            metrics: metrics.clone(),
            journal: config.journal.clone(),
            draining: draining.clone(),
            bodies: Bodies::new(config.read_timeout),
            endpoints,
        };
        let handler = validator.into_handler();
        let seats = Seats::new(MOST_CONNECTIONS, metrics.connections_shed.clone());
        let webhook =
            Listener::start(&review_threads, config.listen, handler, seats, acceptor, config)?;

        let ops_thread = BackgroundRuntime::start("ops", 1)?;
        if let Some(journal) = config.journal.clone() {
            ops_thread.handle().spawn(recording::start_when_ready(journal, waiting_for.clone()));
        }
        let handler = handler_for(ops::routes(metrics, waiting_for, draining.clone()));
        let seats = Seats::new(MOST_OPS_CONNECTIONS, Counter::default());
        let start_ops =
            |address| Listener::start(&ops_thread, address, handler, seats, None, config);
        Ok(Server {
            config: config.clone(),
            scheme,
            webhook,
            ops: config.ops_listen.map(start_ops).transpose()?,
            draining,
            ops_thread,
            _review_threads: review_threads,
            _reloader: reloader,
        })
    }

    pub(super) fn webhook_address(&self) -> SocketAddr {
        self.webhook.address
    }

    pub(super) fn ops_address(&self) -> Option<SocketAddr> {
        self.ops.as_ref().map(|ops| ops.address)
    }

    pub(super) fn webhook_url(&self) -> String {
        format!("{}://{}/validate", self.scheme, self.webhook_address())
    }

    pub(super) fn ops_url(&self) -> Option<String> {
        self.ops_address().map(|address| format!("http://{address}"))
    }

    /// Serves until a signal, and then drains while it awaits `at_stop`.
    pub fn run(&self, at_stop: impl Future<Output = ()>) -> Result<(), ServeError> {
        self.ops_thread.handle().block_on(async {
            let mut signals = StopSignals::listen()?;
            // Only now, so that whoever waits for this line can count on a drain.
            tracing::info!(webhook = self.webhook_url(), ops = self.ops_url(), "listening");
            signals.next().await;
            tokio::select! {
                _ = async { tokio::join!(self.drain(), at_stop) } => {}
                () = signals.next() => tracing::warn!("stopping at once on a second signal"),
            }
            Ok(())
        })
    }

    /// Fails readiness, waits for clients to notice, then lets the requests in flight finish.
    pub(super) async fn drain(&self) {
        self.draining.cancel();
        tracing::info!(delay_seconds = self.config.drain_delay.as_secs_f64(), "draining");
        sleep(self.config.drain_delay).await;
        match timeout(self.config.drain_timeout, self.webhook.close()).await {
            Ok(()) => tracing::info!("drained"),
            Err(_) => tracing::warn!("the drain timed out; cutting off the remaining connections"),
        }
    }
}
