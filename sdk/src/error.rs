//! Why a plugin could not give an answer.

use std::fmt;
use std::panic::Location;

/// The result of a check or a function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer. The policy's `failurePolicy` decides what follows; a broken rule is a
/// [`Finding`](crate::Finding) instead. `?` makes one from any standard error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(LocatedMessage);

/// Only the message counts in a comparison, so that a test can expect an error.
#[derive(Clone, Debug)]
struct LocatedMessage {
    message: String,
    #[cfg_attr(not(target_arch = "wasm32"), expect(dead_code))]
    location: &'static Location<'static>,
}

impl Error {
    /// An error with this message.
    #[track_caller]
    pub fn new(message: impl Into<String>) -> Error {
        Error(LocatedMessage { message: message.into(), location: Location::caller() })
    }

    /// The message for celgate, which starts with the place in the plugin's code that made the error.
    #[cfg(target_arch = "wasm32")]
    pub(crate) fn with_location(self) -> String {
        let LocatedMessage { message, location } = self.0;
        let file = location.file();
        let is_from_library =
            file.starts_with(file!().trim_end_matches("error.rs")) || file.starts_with("/rustc/");
        match is_from_library {
            true => message,
            false => format!("at {file}:{}: {message}", location.line()),
        }
    }
}

impl PartialEq for LocatedMessage {
    fn eq(&self, other: &LocatedMessage) -> bool {
        self.message == other.message
    }
}

impl Eq for LocatedMessage {}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Error {
        Error::new(error.to_string())
    }
}
