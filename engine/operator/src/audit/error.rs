//! The ways in which an audit fails, or falls short of covering everything.

use std::io;
use std::time::Duration;

use celgate::ReviewError;

use super::ListStatus;
use crate::client::{ApiError, ConnectError};
use crate::settings::SettingsError;

/// Why an audit could not start.
#[derive(Debug, thiserror::Error)]
pub(super) enum StartError {
    #[error(transparent)]
    TrustedRoot(#[from] celgate_oci::TrustedRootError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("cannot start a thread: {0}")]
    Thread(#[from] io::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot audit the cluster at {address}: {source}")]
    NoAnswer { address: String, source: ApiError },
}

/// Why a whole API or a kind of policy is missing from an audit. The audit goes on without it.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error("cannot list the cluster's APIs: {0}")]
    ApiGroups(ApiError),
    #[error("cannot tell what {api_version} serves: {source}")]
    Discovery { api_version: String, source: ApiError },
    #[error("cannot read {resource}: {source}")]
    Policies { resource: String, source: ApiError },
}

/// Why some objects of one resource were not listed or not evaluated.
#[derive(Debug, thiserror::Error)]
pub(super) enum ListError {
    #[error(transparent)]
    Api(ApiError),
    #[error("the API server gave no page within {0:?}")]
    Timeout(Duration),
    #[error("the API server gave the same page twice")]
    RepeatedPage,
    #[error("the list expired, and could not be taken up again")]
    Expired,
    /// The task that fetches the pages ended without a result.
    #[error("the listing was cut off")]
    Aborted,
    #[error("cannot judge {object}: {source}")]
    Evaluation { object: String, source: ReviewError },
}

/// Why a PolicyReport was not brought up to date.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReportError {
    #[error(transparent)]
    Discovery(ApiError),
    #[error(transparent)]
    List(ListError),
    #[error(transparent)]
    Apply(ApiError),
}

impl ListError {
    pub(super) fn status(&self) -> ListStatus {
        match self {
            ListError::Api(ApiError::Forbidden(_)) => ListStatus::Forbidden,
            _ => ListStatus::Failed,
        }
    }
}

impl From<ApiError> for ListError {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Timeout(timeout) => ListError::Timeout(timeout),
            error => ListError::Api(error),
        }
    }
}
