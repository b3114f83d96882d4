//! The plainest test for a glob.

use celgate_types::Glob;

use super::{Expr, TRUE, literal};

/// Whether the string `text` matches `pattern`.
pub(crate) fn matches_glob(text: Expr, pattern: &str) -> Expr {
    match Glob::new(pattern) {
        glob if let Some(constant) = text.as_str() => literal(glob.matches(constant)),
        Glob::Exact(whole) => text.equals(literal(whole)),
        Glob::Prefix("") => TRUE,
        Glob::Prefix(start) => text.method("startsWith", [literal(start)]),
        Glob::Suffix(end) => text.method("endsWith", [literal(end)]),
        Glob::Infix(part) => text.method("contains", [literal(part)]),
        Glob::NonEmpty => text.binary("!=", literal("")),
        Glob::General(pattern) => text.method("matchesGlob", [literal(pattern)]),
    }
}

/// Whether the string `text` matches one of `patterns`.
pub(crate) fn matches_any_glob(text: Expr, patterns: &[impl AsRef<str>]) -> Expr {
    let (exact, others): (Vec<_>, Vec<_>) =
        patterns.iter().map(AsRef::as_ref).partition(|pattern| Glob::new(pattern).is_exact());
    let others = others.into_iter().map(|pattern| matches_glob(text.clone(), pattern));
    Expr::any([text.clone().binary("in", literal(exact))].into_iter().chain(others))
}
