//! regorus's errors, which are text, as errors with a line.

use celgate::internal::{RegoError, RegoErrorKind};

use crate::tree::Place;

pub(crate) fn invalid(place: Place, message: impl Into<String>) -> RegoError {
    RegoError { kind: RegoErrorKind::Invalid, place: Some(place), message: message.into() }
}

pub(crate) fn unsupported(place: Place, message: impl Into<String>) -> RegoError {
    RegoError { kind: RegoErrorKind::Unsupported, ..invalid(place, message) }
}

/// The name under which regorus knows any Rego that has lines worth reporting.
pub(crate) const FILE: &str = "rego";

/// The innermost line of [`FILE`] that `error` names, and its cause.
///
/// An error is `--> FILE:LINE:COLUMN`, an excerpt, and `error: ` with the cause or another error.
pub(crate) fn split(error: &anyhow::Error) -> (Option<usize>, String) {
    let text = error.to_string();
    let (mut line, mut cause) = (None, text.as_str());
    while let Some(header) = cause.trim_start().strip_prefix("--> ")
        && let Some((excerpt, rest)) = header.split_once("\nerror: ")
    {
        if let [FILE, number, ..] = Vec::from_iter(excerpt.splitn(3, ':'))[..] {
            line = number.parse().ok();
        }
        cause = rest;
    }
    // What follows is a second place, in text that the user did not write.
    for start in ["\n--> ", &format!(" at {FILE}:")] {
        cause = cause.split_once(start).map_or(cause, |(before, _)| before);
    }
    (line, cause.trim().to_owned())
}
