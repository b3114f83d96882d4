//! Routes an HTTP request to its endpoint, and responds with a verdict or the cause of an error.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header::{ALLOW, CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use celgate_journal::Journal;
use hyper::body::Incoming;
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use super::body::{BodyReader, BufferedBody, RequestBody};
use super::connections::Handler;
use super::endpoint::Endpoint;
use super::error::RequestError;
use super::executor::ReviewExecutor;
use super::limiter::ConnectionState;
use super::metrics::{Metrics, Verdict};
use super::reviewer::ReviewResponse;

const USAGE: &str = "POST an AdmissionReview to /validate or /mutate\n";
const JSON: &str = "application/json";
/// The largest `timeoutSeconds` that Kubernetes allows for a webhook.
const MAX_WEBHOOK_TIMEOUT: Duration = Duration::from_secs(30);

/// Handles every request to the webhook's address.
pub(super) struct ReviewHandler {
    pub(super) executor: ReviewExecutor,
    pub(super) metrics: Arc<Metrics>,
    pub(super) journal: Option<Journal>,
    pub(super) draining: CancellationToken,
    pub(super) body_reader: BodyReader,
    pub(super) endpoints: Vec<Endpoint>,
}

impl ReviewHandler {
    pub(super) fn into_handler(self) -> Handler {
        let handler = Arc::new(self);
        Box::new(move |request, state| {
            let handler = handler.clone();
            let state = state.clone();
            Box::pin(async move { Ok(handler.route(request, &state).await) })
        })
    }

    async fn route(&self, request: Request<Incoming>, state: &ConnectionState) -> Response {
        match self.endpoints.iter().find(|endpoint| endpoint.path == request.uri().path()) {
            None => (StatusCode::NOT_FOUND, USAGE).into_response(),
            Some(_) if request.method() != Method::POST => {
                (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")], USAGE).into_response()
            }
            Some(endpoint) => self.respond(endpoint, request, state).await,
        }
    }

    pub(super) async fn respond(
        &self,
        endpoint: &Endpoint,
        request: Request<impl RequestBody>,
        state: &ConnectionState,
    ) -> Response {
        let started = Instant::now();
        let version = request.version();
        let (verdict, mut response) = match self.review(endpoint, request, state).await {
            Ok(ReviewResponse { allowed, body }) => {
                let mut response = Response::new(body.into());
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
                (if allowed { Verdict::Allowed } else { Verdict::Denied }, response)
            }
            Err(error) => {
                if let Some(journal) = &self.journal
                    && error.status().is_server_error()
                {
                    journal.record_no_verdict();
                }
                let status = error.status().as_u16();
                let cause = error.to_string();
                tracing::warn!(status, cause, "no verdict");
                (error.verdict(), error.to_response())
            }
        };
        // During a drain, tell HTTP/1.1 clients to reconnect, so that they move to another replica
        // without losing a request.
        if version < Version::HTTP_2 && self.draining.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        self.metrics.count_request(verdict, started.elapsed());
        response
    }

    /// Reads the body and reviews it within the API server's timeout.
    ///
    /// Lookups stop at 80% of the timeout, so that a slow lookup is an error of the policy that
    /// made it, under that policy's `failurePolicy`. At 90%, an offloaded review is abandoned.
    async fn review(
        &self,
        endpoint: &Endpoint,
        request: Request<impl RequestBody>,
        state: &ConnectionState,
    ) -> Result<ReviewResponse, RequestError> {
        let started = Instant::now();
        let timeout = webhook_timeout(request.uri().query());
        let multiplexed = request.version() == Version::HTTP_2;
        let body = self.read(request, state).await?;
        let _guard = state.begin_review();
        let deadline = started + timeout * 8 / 10;
        // HTTP/2 reviews are never run inline. Reading the body may have queued the connection's
        // task where only this worker can run it, and then a slow review would stall the
        // connection's other requests.
        let length = body.bytes().len();
        if !(multiplexed || endpoint.may_block)
            && let Some(permit) = self.executor.try_inline(length).await
        {
            return permit.run(|| (endpoint.review_fn)(body.bytes(), deadline));
        }
        let review_fn = endpoint.review_fn.clone();
        let offloaded = self.executor.offload(length, move || review_fn(body.bytes(), deadline));
        let review = timeout_at((started + timeout * 9 / 10).into(), offloaded).await;
        review.map_err(|_| RequestError::TimedOut(timeout))?
    }

    async fn read(
        &self,
        request: Request<impl RequestBody>,
        state: &ConnectionState,
    ) -> Result<BufferedBody, RequestError> {
        state.mark_active();
        let version = request.version();
        let is_json = is_json(request.headers());
        let mut body = request.into_body();
        let received = match is_json {
            true => self.body_reader.read(&mut body, &state.budget).await,
            false => Err(RequestError::NotJson),
        };
        if version < Version::HTTP_2
            && let Err(
                RequestError::NotJson | RequestError::TooLarge | RequestError::TooManyLargeBodies,
            ) = received
        {
            self.body_reader.discard(body);
        }
        received
    }
}

/// Reads the API server's timeout, which it sends in whole seconds, as in `?timeout=10s`.
fn webhook_timeout(query: Option<&str>) -> Duration {
    let mut parameters = query.unwrap_or_default().split('&');
    let seconds =
        parameters.find_map(|it| it.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok());
    seconds.map_or(MAX_WEBHOOK_TIMEOUT, Duration::from_secs).min(MAX_WEBHOOK_TIMEOUT)
}

fn is_json(headers: &HeaderMap) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = value.and_then(|value| value.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(JSON))
}
