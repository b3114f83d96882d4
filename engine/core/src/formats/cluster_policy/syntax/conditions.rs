//! `preconditions`, and the `conditions` of `deny` and of an exception.

use celgate_cel::{Path, did_you_mean};

use super::limits::check_conditions;
use super::{Query, RuleError};
use crate::codegen::{Expr, call, literal};
use crate::document::{Content, Node};

/// They hold if one of `any` does, unless there are none, and all of `all` do.
#[derive(Default)]
pub(crate) struct Conditions {
    pub(crate) any: Option<Vec<Condition>>,
    pub(crate) all: Vec<Condition>,
}

pub(crate) struct Condition {
    pub(crate) path: Path,
    pub(crate) key: Query,
    pub(crate) operator: Operator,
    pub(crate) value: Query,
    pub(crate) message: Query,
    /// The key, the operator and the value as they are written.
    pub(crate) text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Equals,
    NotEquals,
    AnyIn,
    AllIn,
    AnyNotIn,
    AllNotIn,
    In,
    NotIn,
    /// With the comparison's symbol.
    Compare(&'static str),
    CompareDurations(&'static str),
}

const OPERATORS: [(&str, Operator); 18] = [
    ("Equals", Operator::Equals),
    ("Equal", Operator::Equals),
    ("NotEquals", Operator::NotEquals),
    ("NotEqual", Operator::NotEquals),
    ("AnyIn", Operator::AnyIn),
    ("AllIn", Operator::AllIn),
    ("AnyNotIn", Operator::AnyNotIn),
    ("AllNotIn", Operator::AllNotIn),
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
    ("GreaterThan", Operator::Compare(">")),
    ("GreaterThanOrEquals", Operator::Compare(">=")),
    ("LessThan", Operator::Compare("<")),
    ("LessThanOrEquals", Operator::Compare("<=")),
    ("DurationGreaterThan", Operator::CompareDurations(">")),
    ("DurationGreaterThanOrEquals", Operator::CompareDurations(">=")),
    ("DurationLessThan", Operator::CompareDurations("<")),
    ("DurationLessThanOrEquals", Operator::CompareDurations("<=")),
];

impl Operator {
    /// The call that does exactly what Kyverno does.
    pub(crate) fn to_call(self, key: Expr, value: Expr) -> Expr {
        match self {
            Operator::Equals => call("kyverno.equals", [key, value]),
            Operator::NotEquals => call("kyverno.notEquals", [key, value]),
            Operator::AnyIn => call("kyverno.anyIn", [key, value]),
            Operator::AllIn => call("kyverno.allIn", [key, value]),
            Operator::AnyNotIn => call("kyverno.anyNotIn", [key, value]),
            Operator::AllNotIn => call("kyverno.allNotIn", [key, value]),
            Operator::In => call("kyverno.isIn", [key, value]),
            Operator::NotIn => call("kyverno.isNotIn", [key, value]),
            Operator::Compare(symbol) => call("kyverno.compare", [key, literal(symbol), value]),
            Operator::CompareDurations(symbol) => {
                call("kyverno.compareDurations", [key, literal(symbol), value])
            }
        }
    }
}

impl Conditions {
    /// Reads the field `key` of `parent`, which is at `path`. Absent conditions hold.
    pub(super) fn read(parent: &Node, path: &Path, key: &str) -> Result<Conditions, RuleError> {
        let node = parent.get(key).filter(|node| !node.is_null());
        node.map_or(Ok(Conditions::default()), |node| Conditions::of(node, path.key(key)))
    }

    pub(super) fn of(node: &Node, path: Path) -> Result<Conditions, RuleError> {
        check_conditions(node, &path)?;
        if matches!(node.content, Content::List(_)) {
            return Ok(Conditions { any: None, all: read_list(node, &path)? });
        }
        check_fields(node, &path, &["any", "all"])?;
        let list = |key| {
            let list = node.get(key).filter(|node| !node.is_null());
            list.map(|list| read_list(list, &path.key(key))).transpose()
        };
        Ok(Conditions { any: list("any")?, all: list("all")?.unwrap_or_default() })
    }
}

fn read_list(node: &Node, path: &Path) -> Result<Vec<Condition>, RuleError> {
    let Content::List(items) = &node.content else {
        return Err(RuleError::invalid(path, "must be a list"));
    };
    items.iter().enumerate().map(|(index, item)| read_one(item, path.index(index))).collect()
}

fn read_one(node: &Node, path: Path) -> Result<Condition, RuleError> {
    check_fields(node, &path, &["key", "operator", "value", "message"])?;
    let written = node.text_at(&["operator"]);
    let Some((name, operator)) =
        OPERATORS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(written))
    else {
        let help = did_you_mean(written, OPERATORS.map(|(name, _)| name));
        let help = help.map_or(String::new(), |help| format!("; {help}"));
        return Err(RuleError::invalid(
            &path.key("operator"),
            format!("must be an operator such as Equals or AnyIn{help}"),
        ));
    };
    let null = Node::from(Content::Null);
    let key = node.get("key").ok_or_else(|| RuleError::invalid(&path.key("key"), "is required"))?;
    let key = Query::of_value(key, &path.key("key"))?;
    let value = Query::of_value(node.get("value").unwrap_or(&null), &path.key("value"))?;
    let message = Query::of_text(node.text_at(&["message"]), &path.key("message"))?;
    let text = format!("{} {name} {}", key.written(), value.written());
    Ok(Condition { path, key, operator, value, message, text })
}

/// A misspelt field would switch a condition off.
fn check_fields(node: &Node, path: &Path, known: &[&str]) -> Result<(), RuleError> {
    let fields = known.join("`, `");
    let Content::Map(entries) = &node.content else {
        return Err(RuleError::invalid(path, format!("must be a map of `{fields}`")));
    };
    match entries.iter().find(|entry| !known.contains(&entry.key.as_str())) {
        Some(unknown) => Err(RuleError::invalid(
            &path.key(&unknown.key),
            format!("is an unknown field; the fields here are `{fields}`"),
        )),
        None => Ok(()),
    }
}
