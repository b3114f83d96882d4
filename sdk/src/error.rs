//! Why a plugin could not give an answer.

use std::fmt;

/// The result of a check or a function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer. The policy's `failurePolicy` decides what follows; a broken rule is a
/// [`Finding`](crate::Finding) instead. `?` makes one from any standard error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Error {
        Error(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Error {
        Error(error.to_string())
    }
}
