//! Probes and metrics.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;

pub(super) const MAX_OPS_CONNECTIONS: usize = 64;
pub(super) const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn routes(
    metrics: Arc<Metrics>,
    waiting_for: watch::Receiver<Option<&'static str>>,
    draining: CancellationToken,
) -> Router {
    let readiness = move || async move {
        match (draining.is_cancelled(), *waiting_for.borrow()) {
            (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n".to_owned()),
            (_, Some(what)) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {what}\n")),
            (false, None) => (StatusCode::OK, "ok\n".to_owned()),
        }
    };
    let scrape = move || async move {
        match metrics.to_text() {
            Ok(text) => Ok(([(CONTENT_TYPE, OPEN_METRICS)], text)),
            Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
        }
    };
    Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .fallback(async || (StatusCode::NOT_FOUND, "GET /livez, /readyz or /metrics\n"))
}
