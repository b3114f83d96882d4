//! Why a request failed.

use http::{HeaderName, StatusCode};

/// Why a request or a registry operation failed.
///
/// A rule may put a Secret's values into a URL or a header, so no message quotes either.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL cannot be parsed.
    #[error("the URL is malformed")]
    MalformedUrl,
    /// The URL's path would be rewritten before it is sent.
    #[error("the URL's path must have no `.` or `..` segment, and no backslash")]
    AmbiguousPath,
    /// The URL has no host, or a scheme other than HTTP's.
    #[error("the URL must start with https:// or http://")]
    UnsupportedScheme,
    /// A header's name is not valid.
    #[error("a header's name is malformed")]
    MalformedHeaderName,
    /// The value of this header is not valid.
    #[error("the header {0} has a malformed value")]
    MalformedHeaderValue(HeaderName),
    /// The first URL, a redirect or a token service is on a host that is not listed.
    #[error("{host}:{port} is not among the hosts that {flag} lists")]
    HostNotAllowed {
        /// The host, in lower case.
        host: String,
        /// The port, or the scheme's default one.
        port: u16,
        /// The flag that sets the list.
        flag: &'static str,
    },
    /// A redirect's `Location` cannot be parsed.
    #[error("it was redirected to a malformed URL")]
    MalformedRedirect,
    /// A redirect would give up TLS.
    #[error("it was redirected from HTTPS to plain HTTP")]
    InsecureRedirect,
    /// There were more redirects than this limit.
    #[error("it was redirected more than the limit of {0} times")]
    TooManyRedirects(usize),
    /// The response's body has more bytes than this limit.
    #[error("the answer is larger than the limit of {} MiB", .0 >> 20)]
    BodyTooLarge(usize),
    /// A CA bundle was given, but has no usable certificate.
    #[error("the CA bundle holds no PEM certificate")]
    EmptyCaBundle,
    /// TLS could not be set up.
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    /// The connection failed. The message is that of the innermost cause.
    #[error("{}", root_cause(.0))]
    Transport(reqwest::Error),
    /// The registry answered with an error status.
    #[error("the registry answers {status}")]
    Status {
        /// The HTTP status.
        status: StatusCode,
        /// The `code` of the registry's first error, such as `MANIFEST_UNKNOWN`, or empty.
        code: String,
        /// The `message` of that error, or empty.
        message: String,
    },
    /// The registry's token service answered with this error status.
    #[error("the registry answers {0}")]
    TokenRefused(StatusCode),
    /// The registry offers no anonymous token, and there are no credentials.
    #[error("the registry wants credentials, and there are none for it")]
    CredentialsRequired,
    /// A token or a manifest is not JSON.
    #[error("the registry's answer is not JSON")]
    NotJson,
    /// A list of referrers has more pages than this limit.
    #[error("the image's referrers have more pages than the limit of {0}")]
    TooManyPages(usize),
    /// The registry accepted an upload, but did not say where to send it.
    #[error("the registry gave no location for the upload")]
    NoUploadLocation,
    /// A blob's digest is malformed, or its algorithm is not SHA-2.
    #[error("the manifest has a digest that is not supported")]
    UnsupportedDigest,
    /// Content that was asked for by digest has another digest.
    #[error("the registry's answer does not have the digest {expected}")]
    DigestMismatch {
        /// The digest that was asked for.
        expected: String,
        /// The digest of what came.
        actual: String,
    },
}

impl Error {
    /// Whether the registry says that what was asked for does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Error::Status { status: StatusCode::NOT_FOUND, .. })
    }

    /// Whether the registry refused the credentials, or their absence.
    pub fn is_unauthorized(&self) -> bool {
        match self {
            Error::CredentialsRequired => true,
            Error::TokenRefused(status) => status.is_client_error(),
            Error::Status { status, code, .. } => {
                *status == StatusCode::UNAUTHORIZED || code == "UNAUTHORIZED"
            }
            _ => false,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Error {
        Error::Transport(error.without_url())
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
