//! Errors from decoding a node into a Rust type. Each message names the field's path.

use std::fmt;

use celgate_cel::{Path, Segment, did_you_mean};
use serde::de::{self, Expected, Unexpected};

use crate::document::{Content, Diagnostic, Node, Position, Source};

#[derive(Debug, thiserror::Error)]
#[error("{problem:?}")]
pub(super) struct Error {
    problem: Problem,
    /// The field's path, innermost segment first, because it is built as the error propagates.
    segments: Vec<Segment>,
    /// Where the error is, and how many characters to underline.
    span: Option<(Position, usize)>,
}

#[derive(Debug)]
enum Problem {
    UnknownField { help: String },
    MissingField(&'static str),
    Must { be: String, help: Option<String> },
    Other(String),
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Error { problem, segments: Vec::new(), span: None }
    }
}

impl Error {
    pub(super) fn wrong_type(expected: &str, node: &Node) -> Self {
        let quotable =
            matches!(node.content, Content::Bool(_) | Content::Int(_) | Content::Double(_));
        let help = (expected == "a string" && quotable).then(|| "put it in quotes".to_owned());
        let be = format!("{expected}, not {}", node.content.description());
        Problem::Must { be, help }.into()
    }

    pub(super) fn within(mut self, segment: Segment) -> Self {
        self.segments.push(segment);
        self
    }

    /// Sets the position, unless a more deeply nested node has set it already.
    pub(super) fn at(self, position: Option<Position>, width: usize) -> Self {
        Error { span: self.span.or(position.map(|position| (position, width))), ..self }
    }

    /// Points the error at `node` if that is a scalar. An error in a list or map is clearer at its
    /// key.
    pub(super) fn at_scalar(self, node: &Node) -> Self {
        match &node.content {
            Content::Null | Content::List(_) | Content::Map(_) => self,
            Content::String(text) => self.at(node.position, text.chars().count()),
            _ => self.at(node.position, 1),
        }
    }

    pub(super) fn into_diagnostic(self, source: &Source) -> Diagnostic {
        let path = Path(self.segments.into_iter().rev().collect());
        let subject = if path.0.is_empty() { "the document".into() } else { format!("`{path}`") };
        let (message, help) = match self.problem {
            Problem::UnknownField { help } => (format!("unknown field {subject}"), Some(help)),
            Problem::MissingField(name) => (format!("missing field `{}`", path.key(name)), None),
            Problem::Must { be, help } => (format!("{subject} must be {be}"), help),
            Problem::Other(cause) => (format!("{subject} is invalid: {cause}"), None),
        };
        match self.span {
            Some((position, width)) => {
                Diagnostic::error(message).at(source.locate(position, width))
            }
            None => Diagnostic::error(format!("{}: {message}", source.name())),
        }
        .with_help(help)
    }
}

fn listed(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ")
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::Other(message.to_string()).into()
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Problem::Must { be: expected.to_string(), help: None }.into()
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        let help = did_you_mean(variant, expected.iter().copied());
        Problem::Must { be: format!("one of {}", listed(expected)), help }.into()
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        let help =
            did_you_mean(field, expected.iter().copied()).unwrap_or_else(|| match expected {
                [] => "no fields belong here".to_owned(),
                _ => format!("the fields here are {}", listed(expected)),
            });
        Problem::UnknownField { help }.into()
    }

    fn missing_field(field: &'static str) -> Self {
        Problem::MissingField(field).into()
    }
}
