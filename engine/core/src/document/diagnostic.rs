//! Messages about files: what is wrong, where, and what to try.

use std::fmt;

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The job cannot be done, or not completely.
    Error,
    /// The job goes on, but perhaps not as intended.
    Warning,
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The file's name, as it was given.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted in characters from 1.
    pub column: usize,
    /// How many characters to underline; at least 1.
    #[serde(skip)]
    pub width: usize,
    /// The text of the line. `None` where it could hold a Secret's data.
    #[serde(skip)]
    pub excerpt: Option<String>,
}

/// `file:line:column`.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// An error or warning about some input. It displays on one line, as `file:line:column: message;
/// help`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// What is wrong. If there is no location, the message names the file.
    pub message: String,
    /// A suggested fix, such as "did you mean".
    pub help: Option<String>,
    /// Where the problem is.
    pub location: Option<Box<Location>>,
    /// Names the document or rule, if the problem is only that celgate does not support it.
    pub(crate) unsupported: Option<Box<str>>,
}

impl Diagnostic {
    /// An error with no location.
    pub fn error(message: impl Into<String>) -> Self {
        Diagnostic {
            severity: Severity::Error,
            message: message.into(),
            help: None,
            location: None,
            unsupported: None,
        }
    }

    /// A warning with no location.
    pub fn warning(message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(message) }
    }

    pub(crate) fn at(self, location: Location) -> Self {
        Diagnostic { location: Some(Box::new(location)), ..self }
    }

    pub(crate) fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Diagnostic { help: help.into(), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(formatter, "{location}: ")?;
        }
        formatter.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(formatter, "; {help}"))
    }
}

impl std::error::Error for Diagnostic {}
