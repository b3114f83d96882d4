//! The probes, metrics and signals of a process that answers no reviews.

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
use super::ops::OPEN_METRICS;
use super::seats::Seats;
use super::signals::StopSignals;
use super::workers::BackgroundRuntime;
use super::{Config, ServeError};

const MOST_CONNECTIONS: usize = 64;

/// Runs `work` on `threads`, and serves probes and `registry` at `ops_listen` until `work` returns.
///
/// SIGTERM or SIGINT cancels the token that `work` is given. A second signal drops `work`.
pub fn run_controller(
    threads: &BackgroundRuntime,
    ops_listen: Option<SocketAddr>,
    registry: Registry,
    work: impl AsyncFnOnce(CancellationToken),
) -> Result<(), ServeError> {
    let (ops_thread, handler) =
        (BackgroundRuntime::start("ops", 1)?, handler_for(routes(Arc::new(registry))));
    let seats = Seats::new(MOST_CONNECTIONS, Counter::default());
    let listen =
        |address| Listener::start(&ops_thread, address, handler, seats, None, &Config::default());
    let ops = ops_listen.map(listen).transpose()?;
    threads.handle().block_on(async {
        let (mut signals, stop) = (StopSignals::listen()?, CancellationToken::new());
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
