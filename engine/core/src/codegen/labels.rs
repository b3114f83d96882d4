//! Label selectors, as CEL.

use celgate_types::{Glob, Operator, Requirement};

use super::{Expr, literal, matches_any_glob};

/// Whether the optional `map` has `key`, with a value that one of `globs` matches.
pub(crate) fn has_value(map: &Expr, key: &str, globs: &[impl AsRef<str>]) -> Expr {
    let test =
        matches_any_glob(map.clone().select(literal(key), true).or_value(literal("")), globs);
    match globs.iter().any(|glob| Glob::new(glob.as_ref()).matches("")) {
        true => map.clone().has(literal(key)).and(test),
        false => test,
    }
}

/// Whether the optional `labels` meet all of `requirements`.
pub(crate) fn meets_all(labels: &Expr, requirements: &[Requirement]) -> Expr {
    Expr::all(requirements.iter().map(|Requirement { key, operator, values }| match operator {
        Operator::In => has_value(labels, key, values),
        Operator::NotIn => !has_value(labels, key, values),
        Operator::DoesNotExist => !labels.clone().has(literal(&**key)),
        _ => labels.clone().has(literal(&**key)),
    }))
}
