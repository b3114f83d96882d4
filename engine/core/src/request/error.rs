//! Why a request cannot be judged.

use celgate_cel::json::JsonError;

use crate::document::UnknownPathError;

/// Why some bytes are not an AdmissionReview. It names the cause, and quotes nothing of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid AdmissionReview: {0}")]
pub struct ReviewError(pub(crate) RequestError);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("it is larger than the limit of 16 MiB")]
    TooLarge,
    #[error("not UTF-8 at byte {offset}")]
    NotUtf8 { offset: usize },
    #[error(transparent)]
    NotJson(#[from] JsonError),
    #[error("expected `apiVersion` admission.k8s.io/v1 and `kind` AdmissionReview")]
    NotAReview,
    #[error("`request` is missing")]
    NoRequest,
    #[error("`request.{0}` is missing")]
    MissingField(&'static str),
    #[error("`request.{field}` {problem}")]
    InvalidField { field: &'static str, problem: &'static str },
    #[error(transparent)]
    UnknownPath(#[from] UnknownPathError),
}
