//! `POST /validate`: from an HTTP request to a verdict, or to a refusal that names its cause.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header::{ALLOW, CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use celgate::{MAX_REVIEW_BYTES, ReviewError};
use hyper::body::Incoming;
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use super::bodies::{Bodies, Received};
use super::connections::Handler;
use super::metrics::{Metrics, Verdict};
use super::policies::ReviewResponse;
use super::seats::Occupant;
use super::workers::Workers;
use celgate_journal::Journal;

const HINT: &str = "POST an AdmissionReview to /validate\n";
const JSON: &str = "application/json";
/// The longest that the API server waits for a webhook.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Why a request got no verdict. The API server then applies the webhook's `failurePolicy`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The `Content-Type` is missing or is not JSON.
    #[error("the Content-Type must be {JSON}")]
    NotJson,
    /// The body is larger than [`MAX_REVIEW_BYTES`].
    #[error("the body is over the limit of {} MiB", MAX_REVIEW_BYTES >> 20)]
    TooLarge,
    /// The client did not finish sending the body within the read timeout.
    #[error("the body did not arrive within {0:?}")]
    TooSlow(Duration),
    /// The connection failed while the body was being read.
    #[error("the body could not be read: {0}")]
    Unreadable(hyper::Error),
    /// The body is not a valid AdmissionReview.
    #[error(transparent)]
    Malformed(#[from] ReviewError),
    /// The endpoint that validates celgate's own resources got some other request.
    #[error("the body is not an AdmissionReview of a policy, an exception or a plugin")]
    NotAPolicyDocument,
    /// An endpoint lacks something that it needs, such as its policies. The text says what.
    #[error("{0}")]
    Unavailable(String),
    /// A limit on memory or on concurrent reviews was reached. The client may retry.
    #[error("celgate is overloaded: {0}")]
    Overloaded(&'static str),
    /// The review was still running near the end of the API server's timeout.
    #[error("no verdict was reached within the timeout of {0:?}")]
    TimedOut(Duration),
    /// The review panicked.
    #[error("celgate failed while judging this request, which is a bug")]
    Panicked,
}

impl RequestError {
    fn status(&self) -> StatusCode {
        match self {
            RequestError::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            RequestError::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            RequestError::TooSlow(_) => StatusCode::REQUEST_TIMEOUT,
            RequestError::Unreadable(_)
            | RequestError::Malformed(_)
            | RequestError::NotAPolicyDocument => StatusCode::BAD_REQUEST,
            RequestError::Unavailable(_) | RequestError::Overloaded(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            RequestError::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            RequestError::Panicked => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    fn verdict(&self) -> Verdict {
        if self.status().is_server_error() { Verdict::Error } else { Verdict::Refused }
    }

    fn to_response(&self) -> Response {
        let is_passing = matches!(self, RequestError::Overloaded(_));
        let retry = is_passing.then_some([(RETRY_AFTER, "1")]);
        (self.status(), retry, format!("{self}\n")).into_response()
    }
}

/// Takes a body, and the time at which to stop waiting for anything.
type Review = dyn Fn(&[u8], Instant) -> Result<ReviewResponse, RequestError> + Send + Sync;

/// A path that takes AdmissionReviews.
pub struct Endpoint {
    path: &'static str,
    judge: Arc<Review>,
    may_wait: bool,
}

impl Endpoint {
    /// For a judge that has all it needs in memory.
    pub(super) fn non_blocking(
        path: &'static str,
        judge: impl Fn(&[u8]) -> Result<ReviewResponse, RequestError> + Send + Sync + 'static,
    ) -> Self {
        Endpoint { path, judge: Arc::new(move |body, _| judge(body)), may_wait: false }
    }

    /// For one that blocks on the network. It never runs on an async worker.
    pub fn blocking(
        path: &'static str,
        judge: impl Fn(&[u8], Instant) -> Result<ReviewResponse, RequestError> + Send + Sync + 'static,
    ) -> Self {
        Endpoint { path, judge: Arc::new(judge), may_wait: true }
    }
}

pub(super) struct Validator {
    pub(super) workers: Workers,
    pub(super) metrics: Arc<Metrics>,
    pub(super) journal: Option<Journal>,
    pub(super) draining: CancellationToken,
    pub(super) bodies: Bodies,
    pub(super) endpoints: Vec<Endpoint>,
}

impl Validator {
    pub(super) fn into_handler(self) -> Handler {
        let validator = Arc::new(self);
        Box::new(move |request, occupant| {
            let (validator, occupant) = (validator.clone(), occupant.clone());
            Box::pin(async move { Ok(validator.route(request, &occupant).await) })
        })
    }

    async fn route(&self, request: Request<Incoming>, occupant: &Occupant) -> Response {
        match self.endpoints.iter().find(|endpoint| endpoint.path == request.uri().path()) {
            None => (StatusCode::NOT_FOUND, HINT).into_response(),
            Some(_) if request.method() != Method::POST => {
                (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")], HINT).into_response()
            }
            Some(endpoint) => self.validate(endpoint, request, occupant).await,
        }
    }

    async fn validate(
        &self,
        endpoint: &Endpoint,
        request: Request<Incoming>,
        occupant: &Occupant,
    ) -> Response {
        let (started, version) = (Instant::now(), request.version());
        let (verdict, mut response) = match self.answer(endpoint, request, occupant).await {
            Ok(ReviewResponse { allowed, body }) => {
                let mut response = Response::new(body.into());
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
                (if allowed { Verdict::Allowed } else { Verdict::Denied }, response)
            }
            Err(refusal) => {
                if let Some(journal) = &self.journal
                    && refusal.status().is_server_error()
                {
                    journal.record_no_verdict();
                }
                let (status, cause) = (refusal.status().as_u16(), refusal.to_string());
                tracing::warn!(status, cause, "no verdict");
                (refusal.verdict(), refusal.to_response())
            }
        };
        // A client that is told to reconnect moves to another replica with no request lost.
        if version < Version::HTTP_2 && self.draining.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        self.metrics.count_request(verdict, started.elapsed());
        response
    }

    /// Lookups end at 80% of the API server's wait, so that each is an error of its own policy,
    /// under that policy's `failurePolicy`. At 90%, a review that was handed off is given up.
    async fn answer(
        &self,
        endpoint: &Endpoint,
        request: Request<Incoming>,
        occupant: &Occupant,
    ) -> Result<ReviewResponse, RequestError> {
        let (started, wait) = (Instant::now(), wait_of(request.uri().query()));
        let multiplexed = request.version() == Version::HTTP_2;
        let body = self.read(request, occupant).await?;
        let _reviewing = occupant.reviewing();
        let deadline = started + wait * 8 / 10;
        // An HTTP/2 connection has a task of its own, which reading the body may have queued where
        // only this worker can run it. Its other requests must not wait there for a slow review.
        let length = body.bytes().len();
        if !(multiplexed || endpoint.may_wait)
            && let Some(place) = self.workers.place_for(length)
        {
            return place.run(|| (endpoint.judge)(body.bytes(), deadline));
        }
        let judge = endpoint.judge.clone();
        let handed_off = self.workers.hand_off(length, move || judge(body.bytes(), deadline));
        let answer = timeout_at((started + wait * 9 / 10).into(), handed_off).await;
        answer.map_err(|_| RequestError::TimedOut(wait))?
    }

    async fn read(
        &self,
        request: Request<Incoming>,
        occupant: &Occupant,
    ) -> Result<Received, RequestError> {
        occupant.mark_active();
        let (version, is_json) = (request.version(), is_json(request.headers()));
        let mut body = request.into_body();
        let received = match is_json {
            true => self.bodies.read(&mut body, &occupant.allowance).await,
            false => Err(RequestError::NotJson),
        };
        if version < Version::HTTP_2
            && let Err(RequestError::NotJson | RequestError::TooLarge | RequestError::Overloaded(_)) =
                received
        {
            self.bodies.discard(body);
        }
        received
    }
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
