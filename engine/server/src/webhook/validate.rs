//! `POST /validate`: from an HTTP request to a verdict, or to a refusal that names its cause.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use celgate::{MAX_REVIEW_BYTES, ReviewError};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::{timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::metrics::{Metrics, Verdict};
use super::policies::Answer;
use super::workers::{Panicked, Workers};

const JSON: &str = "application/json";
/// The longest that the API server waits for a webhook.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Why a request got no verdict. The API server then applies the webhook's `failurePolicy`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the Content-Type must be {JSON}")]
    NotJson,
    #[error("the body is over the limit of {} MiB", MAX_REVIEW_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive within {0:?}")]
    TooSlow(Duration),
    #[error("the body could not be read: {0}")]
    Unreadable(axum::BoxError),
    #[error(transparent)]
    Malformed(#[from] ReviewError),
    #[error("the body is not an AdmissionReview of a policy, an exception or a plugin")]
    NoDocument,
    #[error("{0}")]
    Unavailable(String),
    #[error("no verdict was reached within the timeout of {0:?}")]
    TimedOut(Duration),
    #[error("celgate failed while judging this request, which is a bug")]
    Panicked,
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Refusal::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::TooSlow(_) => StatusCode::REQUEST_TIMEOUT,
            Refusal::Unreadable(_) | Refusal::Malformed(_) | Refusal::NoDocument => {
                StatusCode::BAD_REQUEST
            }
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            Refusal::Panicked => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    fn verdict(&self) -> Verdict {
        if self.status().is_server_error() { Verdict::Error } else { Verdict::Refused }
    }
}

/// Takes a body, and the time at which to stop waiting for anything.
type Review = dyn Fn(&[u8], Instant) -> Result<Answer, Refusal> + Send + Sync;

/// A path that takes AdmissionReviews.
#[derive(Clone)]
pub(crate) struct Endpoint {
    path: &'static str,
    judge: Arc<Review>,
    may_wait: bool,
}

impl Endpoint {
    /// For a judge that has all it needs in memory.
    pub(super) fn computing(
        path: &'static str,
        judge: impl Fn(&[u8]) -> Result<Answer, Refusal> + Send + Sync + 'static,
    ) -> Self {
        Endpoint { path, judge: Arc::new(move |body, _| judge(body)), may_wait: false }
    }

    /// For one that blocks on the network. It never runs on an async worker.
    pub(crate) fn waiting(
        path: &'static str,
        judge: impl Fn(&[u8], Instant) -> Result<Answer, Refusal> + Send + Sync + 'static,
    ) -> Self {
        Endpoint { path, judge: Arc::new(judge), may_wait: true }
    }
}

pub(super) struct Validator {
    pub(super) workers: Workers,
    pub(super) metrics: Arc<Metrics>,
    pub(super) draining: CancellationToken,
    pub(super) body_timeout: Duration,
}

impl Validator {
    pub(super) fn into_routes(self, endpoints: Vec<Endpoint>) -> Router {
        const HINT: &str = "POST an AdmissionReview to /validate\n";
        let add = |routes: Router<_>, endpoint: Endpoint| {
            let path = endpoint.path;
            let handle = move |State(validator), request| validate(validator, endpoint, request);
            routes.route(path, post(handle))
        };
        (endpoints.into_iter().fold(Router::new(), add))
            .method_not_allowed_fallback(async || (StatusCode::METHOD_NOT_ALLOWED, HINT))
            .fallback(async || (StatusCode::NOT_FOUND, HINT))
            .with_state(Arc::new(self))
    }

    /// Lookups end at 80% of the API server's wait, so that each is an error of its own policy,
    /// under that policy's `failurePolicy`. At 90%, a review that was handed off is given up.
    async fn answer(&self, endpoint: Endpoint, request: Request) -> Result<Answer, Refusal> {
        let (started, wait) = (Instant::now(), wait_of(request.uri().query()));
        let multiplexed = request.version() == Version::HTTP_2;
        let body = self.read(request).await?;
        let review = move || (endpoint.judge)(&body, started + wait * 8 / 10);
        // An HTTP/2 connection has a task of its own, which reading the body may have queued where
        // only this worker can run it. Its other requests must not wait there for a slow review.
        let answer = match multiplexed || endpoint.may_wait {
            true => timeout_at((started + wait * 9 / 10).into(), self.workers.hand_off(review))
                .await
                .map_err(|_| Refusal::TimedOut(wait))?,
            false => self.workers.run(review).await,
        };
        answer.map_err(|Panicked| Refusal::Panicked)?
    }

    async fn read(&self, request: Request) -> Result<Bytes, Refusal> {
        let (head, mut body) = request.into_parts();
        let refusal = if !is_json(&head.headers) {
            Refusal::NotJson
        } else if body.size_hint().lower() > MAX_REVIEW_BYTES as u64 {
            Refusal::TooLarge
        } else {
            let whole = Limited::new(&mut body, MAX_REVIEW_BYTES).collect();
            match timeout(self.body_timeout, whole).await {
                Ok(Ok(whole)) => return Ok(whole.to_bytes()),
                Ok(Err(error)) if error.is::<LengthLimitError>() => Refusal::TooLarge,
                Ok(Err(error)) => return Err(Refusal::Unreadable(error)),
                Err(_) => return Err(Refusal::TooSlow(self.body_timeout)),
            }
        };
        tokio::spawn(timeout(self.body_timeout, discard(body)));
        Err(refusal)
    }
}

async fn validate(validator: Arc<Validator>, endpoint: Endpoint, request: Request) -> Response {
    let (started, version) = (Instant::now(), request.version());
    let (verdict, mut response) = match validator.answer(endpoint, request).await {
        Ok(Answer { allowed, review }) => {
            let verdict = if allowed { Verdict::Allowed } else { Verdict::Denied };
            (verdict, ([(CONTENT_TYPE, HeaderValue::from_static(JSON))], review).into_response())
        }
        Err(refusal) => {
            let (status, cause) = (refusal.status(), refusal.to_string());
            tracing::warn!(status = status.as_u16(), cause, "no verdict");
            (refusal.verdict(), (status, cause + "\n").into_response())
        }
    };
    // A client that is told to reconnect moves to another replica with no request lost.
    if version < Version::HTTP_2 && validator.draining.is_cancelled() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    validator.metrics.count_request(verdict, started.elapsed());
    response
}

/// The API server says how long it will wait in whole seconds, as in `?timeout=10s`.
fn wait_of(query: Option<&str>) -> Duration {
    let mut parameters = query.unwrap_or_default().split('&');
    let seconds =
        parameters.find_map(|it| it.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok());
    seconds.map_or(LONGEST_WAIT, Duration::from_secs).min(LONGEST_WAIT)
}

fn is_json(headers: &HeaderMap) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = value.and_then(|value| value.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(JSON))
}

/// Closing on a client that is still sending would reset the connection, and lose the refusal.
async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}
