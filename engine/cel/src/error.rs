//! What can go wrong: at compile time with a position, at run time with Kubernetes' wording.

use std::fmt;
use std::ops::Range;

pub(crate) const CANCELLED: &str = "operation cancelled: actual cost limit exceeded";
pub(crate) const PAST_DEADLINE: &str = "operation cancelled: the request's deadline has passed";

/// Why an expression is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct CompileError {
    /// The bytes of the expression at fault.
    pub span: Range<usize>,
    /// One plain line.
    pub message: String,
    /// A way out, such as "did you mean".
    pub help: Option<String>,
}

impl CompileError {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        CompileError { span: span.range(), message: message.into(), help: None }
    }

    pub(crate) fn with_help(self, help: Option<String>) -> Self {
        CompileError { help, ..self }
    }
}

/// A stretch of an expression's source, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

/// Why an evaluation gave no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Option<Box<Detail>>);

/// Boxed, since one word keeps every `Result<Value, _>` at three.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Detail {
    message: String,
    is_unknown: bool,
}

impl Error {
    /// What a function gives for arguments of types that it does not take. It costs no
    /// allocation, since the caller may go on to another function of that name.
    pub(crate) const NO_OVERLOAD: Error = Error(None);

    /// An error with this message.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Error(Some(Box::new(Detail { message: message.into(), is_unknown: false })))
    }

    /// The expression is sound, but its value depends on something that is not known.
    #[cold]
    pub fn unknown(message: impl Into<String>) -> Self {
        Error(Some(Box::new(Detail { message: message.into(), is_unknown: true })))
    }

    /// Whether it is an [`Error::unknown`].
    pub fn is_unknown(&self) -> bool {
        self.0.as_ref().is_some_and(|detail| detail.is_unknown)
    }

    /// Which of two errors in terms of one `&&` or `||` to report: the earlier, unless only this
    /// one is unknown, and so might have decided.
    #[cold]
    pub(crate) fn after(self, earlier: Option<Error>) -> Error {
        earlier.filter(|earlier| earlier.is_unknown() || !self.is_unknown()).unwrap_or(self)
    }

    /// Whether the evaluation was stopped at a limit, here or in a variable that it read.
    pub fn is_cancellation(&self) -> bool {
        let says = |text| self.0.as_ref().is_some_and(|detail| detail.message.contains(text));
        says(CANCELLED) || says(PAST_DEADLINE)
    }

    /// Whether a default may take its place. A limit holds, and what is not known, or what nobody
    /// answers here, may be no error in a cluster.
    pub(crate) fn is_catchable(&self) -> bool {
        let is_unanswered = self.0.as_ref().is_some_and(|it| it.message.contains("nobody answers"));
        !self.is_unknown() && !self.is_cancellation() && !is_unanswered
    }

    pub(crate) fn is_no_overload(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.as_ref().map_or("no such overload", |detail| &detail.message))
    }
}

impl std::error::Error for Error {}

/// "did you mean …?" for the candidate closest to `wrong`, if one is close.
pub fn did_you_mean<'c>(
    wrong: &str,
    candidates: impl IntoIterator<Item = &'c str>,
) -> Option<String> {
    let lower = wrong.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != wrong && candidate.len().abs_diff(wrong.len()) < 8)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (wrong.len() / 3).max(1))
        .min()
        .map(|(_, candidate)| format!("did you mean `{candidate}`?"))
}
