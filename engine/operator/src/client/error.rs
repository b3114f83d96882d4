//! The ways in which a call to the API server fails.

use std::error::Error as _;
use std::time::Duration;

use kube::core::Status;

/// Why a call to the API server failed. Where the API server answered, the variant follows the HTTP
/// status, and the message is the API server's own.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum ApiError {
    /// 403: RBAC or an admission check refused the call.
    #[error("{}", .0.message)]
    Forbidden(Box<Status>),
    /// 404: the object is missing, or its whole resource is. See [`ApiError::is_missing_object`].
    #[error("{}", .0.message)]
    NotFound(Box<Status>),
    /// 409: the object already exists, or has changed since it was read.
    #[error("{}", .0.message)]
    Conflict(Box<Status>),
    /// 410: a continue token or a resource version has expired.
    #[error("{}", .0.message)]
    Gone(Box<Status>),
    /// Any other HTTP status that is not a success.
    #[error("{}", .0.message)]
    OtherStatus(Box<Status>),
    /// No answer came in time. A write may still have taken effect.
    #[error("the API server did not answer within {0:?}")]
    Timeout(Duration),
    /// The connection could not be made, or was lost. Holds the root cause.
    #[error("cannot reach the API server: {0}")]
    Connection(String),
    /// kube's client failed for another reason, such as unusable credentials. Holds the root cause.
    #[error("cannot reach the API server: {0}")]
    Client(String),
    /// The response did not parse. The parser's message is dropped, since it can quote a Secret.
    #[error("the API server's answer could not be read")]
    InvalidResponse,
    /// The response to an access review has no `status.allowed`.
    #[error("the API server's answer has no verdict")]
    IncompleteReview,
    /// The body to send is not a Kubernetes object.
    #[error("the body is not an object")]
    InvalidBody,
    /// The objects would take more than their [budget](super::memory::MemoryBudget).
    #[error(
        "the objects do not fit in the memory for lookups; narrow the lookup, or raise --lookup-memory"
    )]
    OverBudget,
}

impl ApiError {
    /// The API server's response, if there was one.
    pub(crate) fn status(&self) -> Option<&Status> {
        match self {
            ApiError::Forbidden(status)
            | ApiError::NotFound(status)
            | ApiError::Conflict(status)
            | ApiError::Gone(status)
            | ApiError::OtherStatus(status) => Some(status),
            ApiError::Timeout(_)
            | ApiError::Connection(_)
            | ApiError::Client(_)
            | ApiError::InvalidResponse
            | ApiError::IncompleteReview
            | ApiError::InvalidBody
            | ApiError::OverBudget => None,
        }
    }

    /// Whether the API server says that the object `name` does not exist. A bare 404 does not prove
    /// that: an unserved resource gives one too, and so may a proxy.
    pub(crate) fn is_missing_object(&self, name: &str) -> bool {
        let ApiError::NotFound(status) = self else { return false };
        status.details.as_ref().is_some_and(|details| details.name == name)
    }
}

impl From<Box<Status>> for ApiError {
    fn from(status: Box<Status>) -> Self {
        match status.code {
            403 => ApiError::Forbidden(status),
            404 => ApiError::NotFound(status),
            409 => ApiError::Conflict(status),
            410 => ApiError::Gone(status),
            _ => ApiError::OtherStatus(status),
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => status.into(),
            kube::Error::SerdeError(_) => ApiError::InvalidResponse,
            kube::Error::HyperError(_) | kube::Error::Service(_) => {
                ApiError::Connection(root_cause(&error))
            }
            _ => ApiError::Client(root_cause(&error)),
        }
    }
}

fn root_cause(error: &kube::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().unwrap_or(error).to_string()
}
