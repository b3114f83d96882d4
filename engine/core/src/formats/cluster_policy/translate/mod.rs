//! Rules as CEL that gives Kyverno's results. Every value is `dyn`, and the `kyverno.…` functions
//! do the coercions, so this needs no schema.

mod check;
mod context;
mod functions;
mod images;
mod patch;
mod pattern;
mod query;
mod test_values;

use celgate_cel::Path;
use serde_json::{Map, Value as Json};

pub(crate) use self::test_values::{RuleValues, TestValues};
use super::selection::Selection;
use super::syntax::RuleError;
use crate::codegen::{Expr, bind, call, name};

/// A translation repeats some of its parts, so its size could grow exponentially with its depth.
const MAX_NODES: usize = 20_000;

/// Translates the parts of one rule or exception.
#[derive(Default)]
pub(crate) struct Translator<'a> {
    /// `None` for an exception.
    pub(super) selection: Option<&'a Selection>,
    /// Whether lookups may reach only the request's namespace.
    pub(super) is_namespaced: bool,
    /// What a test gives in place of lookups.
    pub(super) test_values: Map<String, Json>,
    /// The same, as a list with one value for each element of a foreach.
    pub(super) test_values_by_element: Map<String, Json>,
    /// What becomes the policy's `variables`, each with the field that it comes from.
    pub(super) variables: Vec<(String, Expr, Path)>,
    pub(super) warnings: Vec<RuleError>,
    /// Whether a message holds a value of the request or of a lookup.
    pub(super) message_has_values: bool,
    /// The names whose values come from a lookup.
    pub(super) looked_up: Vec<String>,
    pub(super) locals: usize,
    /// Those of the context entries so far.
    pub(super) registry_secrets: Vec<String>,
}

/// What names stand for at one place in a rule.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// Context entries and elements. A later one hides an earlier one.
    names: Vec<(String, Expr)>,
    /// What a pattern applies to, if that is not the object.
    element: Option<Expr>,
    /// How many loops enclose it.
    depth: usize,
    pattern_value: Option<Expr>,
    /// The predicate of an attestation, whose keys are variables.
    predicate: Option<Expr>,
    /// The field that is being translated.
    path: Path,
}

impl Scope {
    fn at(&self, path: &Path) -> Scope {
        Scope { path: path.clone(), ..self.clone() }
    }
}

impl Translator<'_> {
    /// A name that nothing else has.
    fn local(&mut self) -> String {
        self.locals += 1;
        format!("_{}", self.locals)
    }

    /// `body` of a name for `value`, which is so evaluated only once.
    fn with(&mut self, value: Expr, body: impl FnOnce(Expr) -> Expr) -> Expr {
        if matches!(value, Expr::Name(_) | Expr::Literal(_)) {
            return body(dynamic(value));
        }
        let local = self.local();
        bind(&local, dynamic(value), body(name(&local)))
    }

    fn looks_up(&self, expr: &Expr) -> bool {
        expr.contains(&|part| match part {
            Expr::Name(name) => self.looked_up.contains(name),
            Expr::Call(function, _) => {
                ["resource.", "http.", "image.", "globalContext.", "rbac.", "extractPayload"]
                    .iter()
                    .any(|it| function.starts_with(it))
            }
            _ => false,
        })
    }

    /// `otherwise` in place of an error. A failed lookup stays an error, or an outage would let
    /// requests through.
    fn or_else(&self, expr: Expr, otherwise: Expr) -> Expr {
        if can_fail(&expr) && !self.looks_up(&expr) {
            call("kyverno.orElse", [expr, otherwise])
        } else {
            expr
        }
    }
}

/// The same value with the type `dyn`, so that the type checker accepts any use of it.
fn dynamic(expr: Expr) -> Expr {
    match &expr {
        Expr::Name(_) | Expr::Call("dyn", _) => expr,
        _ => call("dyn", [expr]),
    }
}

/// `condition ? then : otherwise`, whose branches may have different types.
fn either(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    condition.then(dynamic(then), dynamic(otherwise))
}

fn can_fail(expr: &Expr) -> bool {
    expr.contains(&|part| match part {
        Expr::Name(name) => name.starts_with("variables.") || name.starts_with("_entry"),
        Expr::Call(function, _) => !matches!(
            function.trim_start_matches("kyverno."),
            "dyn"
                | "cel.bind"
                | "isTruthy"
                | "isList"
                | "isMap"
                | "equals"
                | "notEquals"
                | "compare"
                | "anyIn"
                | "anyNotIn"
                | "allIn"
                | "allNotIn"
        ),
        Expr::Method(_, method, _) => !matches!(*method, "orValue" | "filter" | "map" | "flatten"),
        _ => false,
    })
}

fn check_size(expr: Expr, path: &Path) -> Result<Expr, RuleError> {
    check_nodes(expr.size(), path).map(|()| expr)
}

fn check_nodes(nodes: usize, path: &Path) -> Result<(), RuleError> {
    match nodes > MAX_NODES {
        true => Err(RuleError::unsupported(path, "is too large; split the rule")),
        false => Ok(()),
    }
}
