//! Puts the parts together, and takes them down in order.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use celgate::{Cluster, Diagnostic, Engine};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connections::Listener;
use super::metrics::Metrics;
use super::reload::Reloaders;
use super::validate::Validator;
use super::workers::{Threads, Workers};
use super::{Config, ServeError, Tls, ops, policies, tls};

/// A running webhook. Dropping it stops it at once.
pub(super) struct Server {
    config: Config,
    webhook: Listener,
    ops: Option<Listener>,
    draining: CancellationToken,
    ops_thread: Threads,
    _review_threads: Threads,
    _reloaders: Reloaders,
}

impl Server {
    /// Nothing listens until everything has loaded, so whatever answers is ready.
    pub(super) fn start<C: Cluster + 'static>(
        config: &Config,
        watched: Vec<PathBuf>,
        load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
    ) -> Result<Self, ServeError> {
        let metrics = Arc::new(Metrics::new());
        let mut reloaders = Reloaders::new(config.poll_interval, metrics.clone());
        let policies = policies::keep_loaded(&mut reloaders, watched, load)?;
        let acceptor = tls::acceptor(config, &mut reloaders)?;

        let draining = CancellationToken::new();
        let (review_threads, workers) = Workers::start()?;
        let validator = Validator {
            policies,
            workers,
            metrics: metrics.clone(),
            draining: draining.clone(),
            body_timeout: config.read_timeout,
        };
        let routes = validator.into_routes();
        let webhook = Listener::start(&review_threads, config.listen, routes, acceptor, config)?;

        let ops_thread = Threads::start("ops", 1)?;
        let routes = ops::routes(metrics, draining.clone());
        let start_ops = |address| Listener::start(&ops_thread, address, routes, None, config);
        Ok(Server {
            config: config.clone(),
            webhook,
            ops: config.ops_listen.map(start_ops).transpose()?,
            draining,
            ops_thread,
            _review_threads: review_threads,
            _reloaders: reloaders,
        })
    }

    pub(super) fn webhook_address(&self) -> SocketAddr {
        self.webhook.address
    }

    pub(super) fn ops_address(&self) -> Option<SocketAddr> {
        self.ops.as_ref().map(|ops| ops.address)
    }

    pub(super) fn webhook_url(&self) -> String {
        let scheme = if matches!(self.config.tls, Tls::Off) { "http" } else { "https" };
        format!("{scheme}://{}/validate", self.webhook_address())
    }

    pub(super) fn ops_url(&self) -> Option<String> {
        self.ops_address().map(|address| format!("http://{address}"))
    }

    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.ops_thread.handle().block_on(future)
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
