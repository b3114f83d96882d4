//! The small functions that only celgate has: globs, label selectors and the caller's roles.

use celgate_types::{Glob, LabelSelector, Operator, Requirement};

use super::{Cost, Library};
use crate::run::{Frame, Outcome};
use crate::{Budget, Error, Question, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Dyn, String};
    library.method("matchesGlob", [String, String], Bool, matches_glob).cost(Cost::SCAN);
    library.method("matchesSelector", [Dyn, Dyn], Bool, matches_selector);
    library.function("rbac.roles", [Dyn], Type::list(String), |frame, arguments| {
        bound_roles(frame, arguments, "Role")
    });
    library.function("rbac.clusterRoles", [Dyn], Type::list(String), |frame, arguments| {
        bound_roles(frame, arguments, "ClusterRole")
    });
}

/// Matches a glob. A general one may compare each of its characters with each of the text's.
pub(super) fn glob_matches(pattern: &str, text: &str, budget: &Budget) -> Result<bool, Error> {
    let glob = Glob::new(pattern);
    budget.work(match glob {
        Glob::General(_) => (1 + text.len()).saturating_mul(pattern.len()) / 4,
        _ => 1 + (text.len() + pattern.len()) / 16,
    })?;
    Ok(glob.matches(text))
}

fn matches_glob<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::String(pattern)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    glob_matches(pattern, text, frame.budget).map(Value::Bool)
}

fn matches_selector<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (labels, selector) = match *arguments {
        [labels @ Value::Map(_), selector @ Value::Map(_)] => (labels, selector_of(selector)),
        [labels @ Value::Map(_), Value::String(text)] => {
            frame.reserve(32 * text.len())?;
            (labels, LabelSelector::parse(text).ok())
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    let selector =
        selector.ok_or_else(|| Error::new("matchesSelector: the selector is invalid"))?;
    Ok(Value::Bool(selector.matches(|key| labels.field(key)?.as_str())))
}

/// An unknown field makes a selector invalid. Otherwise a plain map of labels, passed by mistake,
/// would select everything.
fn selector_of(selector: Value<'_>) -> Option<LabelSelector<&str>> {
    let mut requirements = Vec::new();
    for (field, value) in selector.as_map()?.entries() {
        match (field.as_str()?, value) {
            ("matchLabels" | "matchExpressions", Value::Null) => {}
            ("matchLabels", Value::Map(labels)) => {
                for (key, value) in labels.entries() {
                    requirements.push(Requirement::equals(key.as_str()?, value.as_str()?));
                }
            }
            ("matchExpressions", Value::List(items)) => {
                for item in *items {
                    requirements.push(requirement_of(*item)?);
                }
            }
            _ => return None,
        }
    }
    Some(LabelSelector { requirements })
}

fn requirement_of(item: Value<'_>) -> Option<Requirement<&str>> {
    let values = item.field("values").and_then(Value::as_list).unwrap_or_default();
    let operator = match (item.field("operator")?.as_str()?, values.is_empty()) {
        ("In", false) => Operator::In,
        ("NotIn", false) => Operator::NotIn,
        ("Exists", true) => Operator::Exists,
        ("DoesNotExist", true) => Operator::DoesNotExist,
        _ => return None,
    };
    let values = values.iter().map(|value| value.as_str()).collect::<Option<_>>()?;
    Some(Requirement { key: item.field("key")?.as_str()?, operator, values })
}

fn bound_roles<'a>(frame: &Frame<'a>, arguments: &[Value<'a>], kind: &'static str) -> Outcome<'a> {
    let [user_info @ Value::Map(_)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    frame.ask(&Question::Roles { user_info, kind })
}
