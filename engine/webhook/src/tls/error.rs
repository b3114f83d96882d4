//! Why TLS cannot be set up as configured.

use std::io;
use std::path::{Path, PathBuf};

use celgate::Diagnostic;
use rustls::CertificateError;
use rustls::pki_types::pem;
use rustls::server::VerifierBuilderError;

use crate::ServeError;

/// No message quotes a file's contents, which may be a private key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TlsError {
    #[error("client certificates need TLS")]
    ClientAuthWithoutTls,
    #[error("a revocation list needs a client CA")]
    CrlWithoutCa,
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{file} holds no {expected} in PEM form")]
    MissingPemItem { file: PathBuf, expected: &'static str },
    #[error("{file} is not well-formed PEM")]
    MalformedPem { file: PathBuf },
    #[error("{key} is not the key of {certificate}")]
    KeyMismatch { key: PathBuf, certificate: PathBuf },
    #[error("{file} is not a usable X.509 v3 certificate: {cause}")]
    InvalidCertificate { file: PathBuf, cause: CertificateError },
    #[error("cannot use the key in {file}: {cause}")]
    InvalidKey { file: PathBuf, cause: rustls::Error },
    #[error("cannot use {file} to verify clients: {cause}")]
    InvalidClientCa { file: PathBuf, cause: rustls::Error },
    #[error("cannot use {file} to verify clients: {cause}")]
    ClientVerifier { file: PathBuf, cause: VerifierBuilderError },
}

impl TlsError {
    /// Describes a failure to read an item of the `expected` type from the PEM file `file`.
    pub(super) fn from_pem(error: pem::Error, file: &Path, expected: &'static str) -> Self {
        let file = file.to_owned();
        match error {
            pem::Error::Io(cause) => TlsError::Unreadable { file, cause },
            pem::Error::NoItemsFound => TlsError::MissingPemItem { file, expected },
            // The parser's own message is dropped, because it can quote a line of the key.
            _ => TlsError::MalformedPem { file },
        }
    }
}

impl From<TlsError> for Vec<Diagnostic> {
    fn from(error: TlsError) -> Self {
        vec![Diagnostic::error(error.to_string())]
    }
}

impl From<TlsError> for ServeError {
    fn from(error: TlsError) -> Self {
        ServeError::Load(error.into())
    }
}
