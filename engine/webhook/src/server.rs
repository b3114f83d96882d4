//! Starts the listeners, and drains them on shutdown.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use celgate::{Cluster, Diagnostic, Engine};
use prometheus_client::metrics::counter::Counter;
use rustls::server::ResolvesServerCert;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::body::BodyReader;
use super::connections::{Listener, handler_for};
use super::endpoint::Endpoint;
use super::executor::ReviewExecutor;
use super::handler::ReviewHandler;
use super::limiter::ConnectionLimiter;
use super::metrics::Metrics;
use super::reload::FileReloader;
use super::runtime::BackgroundRuntime;
use super::signals::StopSignals;
use super::tls::TlsError;
use super::{Config, ServeError, ops, policies, recording, tls};

const MAX_CONNECTIONS: usize = 1024;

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
    ops_runtime: BackgroundRuntime,
    _review_runtime: BackgroundRuntime,
    _reloader: FileReloader,
}

impl Server {
    /// Loads the policies and the certificate, and only then listens, so the server starts out
    /// ready.
    pub(super) fn from_files<C: Cluster + 'static>(
        config: &Config,
        watched: Vec<PathBuf>,
        load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
    ) -> Result<Self, ServeError> {
        let metrics = Arc::new(Metrics::new(config, |_| {}));
        let mut reloader = FileReloader::new(config, metrics.clone());
        let endpoints =
            policies::load_and_watch(config, &mut reloader, metrics.clone(), watched, load)?;
        let certificate = tls::resolver(config, &mut reloader)?;
        let (_, waiting_for) = watch::channel(None);
        Server::start(
            config,
            ServerComponents { metrics, reloader, endpoints, certificate, waiting_for },
        )
    }

    /// Binds the addresses in `config`, and serves them on threads of its own.
    pub fn start(config: &Config, components: ServerComponents) -> Result<Self, ServeError> {
        let ServerComponents { metrics, mut reloader, endpoints, certificate, waiting_for } =
            components;
        let ca = config.client_ca.as_deref();
        let revocations = config.client_crl.as_deref();
        let acceptor = match certificate {
            Some(certificate) => {
                Some(tls::acceptor_for(certificate, ca, revocations, &mut reloader)?)
            }
            None if ca.or(revocations).is_none() => None,
            None => return Err(TlsError::ClientAuthWithoutTls.into()),
        };
        let scheme = if acceptor.is_some() { "https" } else { "http" };

        let draining = CancellationToken::new();
        let (review_runtime, executor) = ReviewExecutor::start()?;
        let review_handler = ReviewHandler {
            executor,
            metrics: metrics.clone(),
            journal: config.journal.clone(),
            draining: draining.clone(),
            body_reader: BodyReader::new(config.read_timeout),
            endpoints,
        };
        let handler = review_handler.into_handler();
        let limiter = ConnectionLimiter::new(MAX_CONNECTIONS, metrics.connections_shed.clone());
        let webhook =
            Listener::start(&review_runtime, config.listen, handler, limiter, acceptor, config)?;

        let ops_runtime = BackgroundRuntime::start("ops", 1)?;
        if let Some(journal) = config.journal.clone() {
            ops_runtime.handle().spawn(recording::start_when_ready(journal, waiting_for.clone()));
        }
        let handler = handler_for(ops::routes(metrics, waiting_for, draining.clone()));
        let limiter = ConnectionLimiter::new(ops::MAX_OPS_CONNECTIONS, Counter::default());
        let start_ops =
            |address| Listener::start(&ops_runtime, address, handler, limiter, None, config);
        Ok(Server {
            config: config.clone(),
            scheme,
            webhook,
            ops: config.ops_listen.map(start_ops).transpose()?,
            draining,
            ops_runtime,
            _review_runtime: review_runtime,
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

    /// Serves until SIGTERM or SIGINT, then drains and awaits `on_shutdown` concurrently. A second
    /// signal cuts both short.
    pub fn run(&self, on_shutdown: impl Future<Output = ()>) -> Result<(), ServeError> {
        self.ops_runtime.handle().block_on(async {
            let mut signals = StopSignals::listen()?;
            // Logged after the handlers are installed, so that a script that waits for this line
            // and then sends a signal gets a drain.
            tracing::info!(webhook = self.webhook_url(), ops = self.ops_url(), "listening");
            signals.next().await;
            tokio::select! {
                _ = async { tokio::join!(self.drain(), on_shutdown) } => {}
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
