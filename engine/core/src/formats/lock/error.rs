//! Why a lock's patch cannot be computed.

use super::Reference;
use crate::patch::PatchError;

/// Why a lock's entry gives no patch.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum EntryError {
    #[error("{object} has no {path}")]
    MissingSourceField { object: Reference, path: String },
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("the patch is not YAML: {0}")]
    NotYaml(String),
    /// The run-time error of a `patchExpression`.
    #[error("{0}")]
    Expression(String),
    #[error("the patch is larger than the limit of 2 MiB")]
    TooLarge,
    #[error("the patch nests deeper than the limit of 128")]
    TooDeep,
    #[error(transparent)]
    Patch(#[from] PatchError),
    /// Replaces an error that may quote a source, where a source is a Secret.
    #[error("it gives no valid patch, for a cause that could show a Secret")]
    Redacted,
}

/// Why a `patchTemplate` cannot be parsed or rendered.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum TemplateError {
    #[error("the template is longer than the limit of 100,000 characters")]
    TooLong,
    /// The parser's message.
    #[error("{0}")]
    Syntax(String),
    /// Templates that call each other can take exponential time.
    #[error("`define`, `block` and `template` are not supported")]
    Nested,
    #[error("line {line}: there is no function `{name}`{}", help.as_ref().map_or(String::new(), |help| format!("; {help}")))]
    UnknownFunction { line: usize, name: String, help: Option<String> },
    #[error("the template reads a field that its sources lack")]
    MissingField,
    #[error("the template is past the limit, for its length, of {limit} turns of `range`")]
    TooManyIterations { limit: usize },
    /// The message of an action or function that failed.
    #[error("{0}")]
    Execution(String),
}
