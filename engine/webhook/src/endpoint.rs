//! A URL path, and the function that answers the AdmissionReviews posted to it.

use std::sync::Arc;
use std::time::Instant;

use super::error::RequestError;
use super::reviewer::ReviewResponse;

/// Answers a request body. The `Instant` is the deadline for any lookups.
type ReviewFn = dyn Fn(&[u8], Instant) -> Result<ReviewResponse, RequestError> + Send + Sync;

/// A path that takes AdmissionReviews.
pub struct Endpoint {
    pub(super) path: &'static str,
    pub(super) review_fn: Arc<ReviewFn>,
    pub(super) may_block: bool,
}

impl Endpoint {
    /// Creates an endpoint whose function does no I/O, and so may run on an async worker.
    pub(super) fn non_blocking(
        path: &'static str,
        review_fn: impl Fn(&[u8], Instant) -> Result<ReviewResponse, RequestError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Endpoint { path, review_fn: Arc::new(review_fn), may_block: false }
    }

    /// Creates an endpoint whose function may block on the network, and so never runs on an async
    /// worker. The function gets the request body and the deadline for its lookups.
    pub fn blocking(
        path: &'static str,
        review_fn: impl Fn(&[u8], Instant) -> Result<ReviewResponse, RequestError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Endpoint { path, review_fn: Arc::new(review_fn), may_block: true }
    }
}
