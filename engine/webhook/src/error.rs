//! Why the server did not start, and why a request got no verdict.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use celgate::{Diagnostic, MAX_REVIEW_BYTES, ReviewError};

use super::metrics::Verdict;

/// Why the server did not start. After the start, errors are logged and the server keeps running.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The policies, the state or the certificate could not be loaded.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Load(Vec<Diagnostic>),
    /// There is no cluster to talk to, or a setting for it is invalid.
    #[error("{0}")]
    Cluster(String),
    /// An address could not be bound.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address, as it was given.
        address: SocketAddr,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The operating system refused another resource, such as a thread.
    #[error("cannot start the server: {0}")]
    System(#[from] io::Error),
}

/// Why a request got no verdict. The API server then applies the webhook's `failurePolicy`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The `Content-Type` is missing or is not JSON.
    #[error("the Content-Type must be application/json")]
    NotJson,
    /// The body is larger than [`MAX_REVIEW_BYTES`].
    #[error("the body is over the limit of {} MiB", MAX_REVIEW_BYTES >> 20)]
    TooLarge,
    /// The client did not finish sending the body within the read timeout.
    #[error("the body did not arrive within {0:?}")]
    TooSlow(Duration),
    /// The connection failed while the body was being read.
    #[error("the body could not be read: {0}")]
    Unreadable(axum::BoxError),
    /// The body is not a valid AdmissionReview.
    #[error(transparent)]
    Malformed(#[from] ReviewError),
    /// The endpoint that validates celgate's own resources got some other request.
    #[error("the body is not an AdmissionReview of a policy, an exception or a plugin")]
    NotAPolicyDocument,
    /// An endpoint lacks something that it needs, such as its policies. The text says what.
    #[error("{0}")]
    Unavailable(String),
    /// The memory for request bodies is used up. The client may retry.
    #[error("celgate is overloaded: too many large bodies are in flight")]
    TooManyLargeBodies,
    /// No thread became free for the review in time. The client may retry.
    #[error("celgate is overloaded: too many slow reviews are running")]
    TooManySlowReviews,
    /// The review was still running near the end of the API server's timeout.
    #[error("no verdict was reached within the timeout of {0:?}")]
    TimedOut(Duration),
    /// The review panicked.
    #[error("celgate failed while judging this request, which is a bug")]
    Panicked,
}

impl RequestError {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Unreadable(_) | Self::Malformed(_) | Self::NotAPolicyDocument => {
                StatusCode::BAD_REQUEST
            }
            Self::Unavailable(_) | Self::TooManyLargeBodies | Self::TooManySlowReviews => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            Self::Panicked => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub(super) fn verdict(&self) -> Verdict {
        if self.status().is_server_error() { Verdict::Error } else { Verdict::Refused }
    }

    pub(super) fn to_response(&self) -> Response {
        let is_overload = matches!(self, Self::TooManyLargeBodies | Self::TooManySlowReviews);
        let retry = is_overload.then_some([(RETRY_AFTER, "1")]);
        (self.status(), retry, format!("{self}\n")).into_response()
    }
}
