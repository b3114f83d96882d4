//! Probes, metrics and signal handling for a process that answers no reviews.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use super::connections::{Listener, handler_for};
use super::limiter::ConnectionLimiter;
use super::ops::{MAX_OPS_CONNECTIONS, OPEN_METRICS};
use super::runtime::BackgroundRuntime;
use super::signals::StopSignals;
use super::{Config, ServeError};

/// Runs `work` on `runtime`, and serves probes and `registry` at `ops_listen` until `work` returns.
///
/// SIGTERM or SIGINT cancels the token that `work` is given. A second signal drops `work`.
pub fn run_controller(
    runtime: &BackgroundRuntime,
    ops_listen: Option<SocketAddr>,
    registry: Registry,
    work: impl AsyncFnOnce(CancellationToken),
) -> Result<(), ServeError> {
    let ops_runtime = BackgroundRuntime::start("ops", 1)?;
    let handler = handler_for(routes(Arc::new(registry)));
    let limiter = ConnectionLimiter::new(MAX_OPS_CONNECTIONS, Counter::default());
    let listen = |address| {
        Listener::start(&ops_runtime, address, handler, limiter, None, &Config::default())
    };
    let ops = ops_listen.map(listen).transpose()?;
    runtime.handle().block_on(async {
        let mut signals = StopSignals::listen()?;
        let stop = CancellationToken::new();
        match &ops {
            Some(ops) => tracing::info!(ops = format!("http://{}", ops.address), "listening"),
            None => tracing::info!("started"),
        }
        let mut work = pin!(work(stop.clone()));
        loop {
            tokio::select! {
                () = &mut work => return Ok(()),
                () = signals.next() => match stop.is_cancelled() {
                    true => return Ok(()),
                    false => stop.cancel(),
                },
            }
        }
    })
}

fn routes(registry: Arc<Registry>) -> Router {
    let scrape = move || async move {
        let mut text = String::new();
        let encoded = encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
    };
    let ok = get(async || "ok\n");
    Router::new().route("/livez", ok.clone()).route("/readyz", ok).route("/metrics", get(scrape))
}
