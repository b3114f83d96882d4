//! JMESPath, and the YAML values that hold it.

use celgate_cel::Path;
use serde_json::Value as Json;

use super::limits::check_depth;
use super::{Function, RuleError, template};
use crate::document::{Content, Node};

/// A value that is computed from a current value, which at the start is the map of all variables.
#[derive(Clone)]
pub(crate) enum Query {
    Literal(Json),
    /// `@`.
    Current,
    /// `{{ … }}` with its text. It starts from the variables wherever it stands.
    Variable(Box<Query>, String),
    /// `{{@}}`: the object's value at this place in a pattern.
    PatternValue,
    /// Parts that are joined as text. The result is never scanned for variables.
    Text(Vec<Query>),
    /// A variable between backticks, whose text is JSON.
    ParsedJson(Box<Query>),
    /// A variable that is a whole plain scalar of `patchesJson6902`. Text such as `3` is then a number.
    Unquoted(Box<Query>),
    Field(Box<Query>),
    Index(Box<Query>),
    /// `a.b`.
    Chain(Box<Query>, Box<Query>),
    /// `a | b`.
    Pipe(Box<Query>, Box<Query>),
    /// The values of `each` that are not null, for the elements of `list` that pass `filter`.
    Projection {
        list: Box<Query>,
        filter: Option<Box<Query>>,
        each: Box<Query>,
    },
    Flatten(Box<Query>),
    /// The values of a map, as in `a.*`.
    Values(Box<Query>),
    Slice {
        start: Option<i32>,
        stop: Option<i32>,
        step: i32,
    },
    List(Vec<Query>),
    Map(Vec<(Query, Query)>),
    Compare(Box<Query>, &'static str, Box<Query>),
    And(Box<Query>, Box<Query>),
    Or(Box<Query>, Box<Query>),
    Not(Box<Query>),
    /// An argument that is written `&expression` is evaluated for each element.
    Call(&'static Function, Vec<Query>),
}

impl Query {
    /// The key that stands for `object` in the text `request.object.spec` or `request.object.metadata`.
    /// For a controller Kyverno points exactly those words at the Pod template. Any other spelling,
    /// such as `request."object".metadata`, reads the controller itself, and policies rely on that.
    pub(crate) const POD: &str = "__celgate_pod";
    pub(crate) const OLD_POD: &str = "__celgate_old_pod";

    /// Any YAML, in whose keys and strings variables may stand.
    pub(super) fn of_value(node: &Node, path: &Path) -> Result<Query, RuleError> {
        check_depth(path)?;
        let query = match &node.content {
            Content::String(text) => return Query::of_string(text, path),
            Content::List(items) => Query::List(
                (items.iter().enumerate())
                    .map(|(index, item)| Query::of_value(item, &path.index(index)))
                    .collect::<Result<_, _>>()?,
            ),
            Content::Map(entries) => {
                let entries = entries.iter().map(|entry| {
                    let path = path.key(&entry.key);
                    Ok((Query::of_text(&entry.key, &path)?, Query::of_value(&entry.value, &path)?))
                });
                Query::Map(entries.collect::<Result<_, _>>()?)
            }
            _ => Query::Literal(node.to_json()),
        };
        Ok(query.as_constant().map_or(query, Query::Literal))
    }

    /// A variable that is the whole string keeps its type.
    pub(super) fn of_string(text: &str, path: &Path) -> Result<Query, RuleError> {
        template::refuse_reference(text, path)?;
        let mut parts = template::parse(&text.replace("\\$(", "$("), path)?;
        Ok(if parts.len() == 1 { parts.swap_remove(0) } else { Query::joined(parts) })
    }

    /// A string whose value is always text, such as a message.
    pub(super) fn of_text(text: &str, path: &Path) -> Result<Query, RuleError> {
        template::parse(text, path).map(Query::joined)
    }

    pub(super) fn joined(parts: Vec<Query>) -> Query {
        match parts.iter().map(Query::as_str).collect::<Option<String>>() {
            Some(text) => Query::Literal(text.into()),
            None => Query::Text(parts),
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Query::Literal(Json::String(text)) = self { Some(text) } else { None }
    }

    fn as_constant(&self) -> Option<Json> {
        match self {
            Query::Literal(value) => Some(value.clone()),
            Query::List(items) => items.iter().map(Query::as_constant).collect(),
            Query::Map(entries) => (entries.iter())
                .map(|(key, value)| Some((key.as_str()?, value.as_constant()?)))
                .collect(),
            _ => None,
        }
    }

    /// As it is written, for a value of a document; a whole list or map is only hinted at.
    pub(crate) fn written(&self) -> String {
        match self {
            Query::Literal(Json::String(text)) => text.clone(),
            Query::Literal(value) => value.to_string(),
            Query::Variable(_, text) => text.clone(),
            Query::PatternValue => "{{@}}".to_owned(),
            Query::Text(parts) => parts.iter().map(Query::written).collect(),
            Query::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Query::written)).join(", "))
            }
            _ => "…".to_owned(),
        }
    }

    /// Whether it starts by taking a member of the current value, which gives null for null.
    pub(crate) fn starts_with_member(&self) -> bool {
        match self {
            Query::Field(_) | Query::Index(_) | Query::Slice { .. } | Query::Current => true,
            Query::Chain(first, _) | Query::Projection { list: first, .. } => {
                first.starts_with_member()
            }
            Query::Flatten(first) | Query::Values(first) => first.starts_with_member(),
            _ => false,
        }
    }
}
