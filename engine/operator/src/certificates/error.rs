//! Why a certificate cannot be used or renewed. The messages name the Secret's entries, and never
//! quote their contents.

use super::secret::{BUNDLE, Slot};
use crate::client::ApiError;

/// Why the Secret holds no usable certificate in a [`Slot`].
#[derive(Debug, thiserror::Error)]
pub(super) enum CertificateError {
    #[error("it does not exist")]
    NoSecret,
    #[error("the watch of the Secret is stale")]
    StaleSecret,
    #[error("it is empty")]
    EmptySecret,
    #[error("{} holds no certificate in PEM form", .0.certificate)]
    NoCertificate(Slot),
    #[error("{} holds no unencrypted private key in PEM form", .0.key)]
    NoKey(Slot),
    #[error("{} is not valid yet", .0.certificate)]
    NotYetValid(Slot),
    #[error("{} has expired", .0.certificate)]
    Expired(Slot),
    #[error("{} is not a usable X.509 v3 certificate: {}", .0.certificate, .1)]
    Malformed(Slot, rustls::Error),
    #[error("{} does not name {}", .0.certificate, .1.join(" or "))]
    MissingNames(Slot, Vec<String>),
    #[error("{} is not trusted by {BUNDLE}: {}", .0.certificate, .1)]
    Untrusted(Slot, rustls::Error),
    #[error("{} is not the key of {}", .0.key, .0.certificate)]
    KeyMismatch(Slot),
    #[error("cannot use {}: {}", .0.key, .1)]
    UnusableKey(Slot, rustls::Error),
}

/// Why a managed certificate was not issued or renewed.
#[derive(Debug, thiserror::Error)]
pub(super) enum RenewalError {
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    /// The new certificate failed the checks that every replica would apply to it.
    #[error(transparent)]
    Unusable(#[from] CertificateError),
    #[error(transparent)]
    Write(ApiError),
    #[error("the API server did not answer in time")]
    Timeout,
}
