//! Endpoints as routes in another program's axum server.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::routing::post;
use tokio_util::sync::CancellationToken;

use super::Config;
use super::body::BodyReader;
use super::endpoint::Endpoint;
use super::executor::ReviewExecutor;
use super::handler::ReviewHandler;
use super::limiter::ConnectionState;
use super::metrics::Metrics;

/// Serves `endpoints` under the webhook's limits on bodies, reviews and time. The limits on
/// connections are left to the server, so all requests count as those of one connection.
pub fn router<S: Clone + Send + Sync + 'static>(
    metrics: Arc<Metrics>,
    endpoints: Vec<Endpoint>,
) -> Router<S> {
    let handler = Arc::new(ReviewHandler {
        executor: ReviewExecutor::always_offloading(),
        metrics,
        journal: None,
        draining: CancellationToken::new(),
        body_reader: BodyReader::new(Config::default().read_timeout),
        endpoints,
    });
    let connection = Arc::new(ConnectionState::new(std::time::Instant::now()));
    handler.endpoints.iter().enumerate().fold(Router::new(), |router, (index, endpoint)| {
        let (handler, connection) = (handler.clone(), connection.clone());
        let respond = move |request: Request| async move {
            handler.respond(&handler.endpoints[index], request, &connection).await
        };
        router.route(endpoint.path, post(respond))
    })
}
