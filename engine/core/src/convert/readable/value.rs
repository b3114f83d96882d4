//! One value of a query: its CEL, its type, and whether it may be null.

use serde_json::{Value as Json, json};

use super::Shape;
use crate::codegen::{Expr, FALSE, NULL, TRUE, call, literal};
use crate::schema::SchemaIndex;

/// Fields whose values never hold `*` or `?`.
const NAME_FIELDS: [&str; 12] = [
    "name",
    "namespace",
    "kind",
    "apiVersion",
    "operation",
    "uid",
    "labels",
    "matchLabels",
    "type",
    "secretName",
    "serviceAccountName",
    "storageClassName",
];
/// Fields that hold a string in any custom resource.
const TEXT_FIELDS: [&str; 7] = ["name", "namespace", "kind", "group", "host", "image", "url"];
/// Fields in which `*` is a wildcard to Kubernetes too.
const WILDCARD_FIELDS: [&str; 8] = [
    "apiGroups",
    "resources",
    "verbs",
    "resourceNames",
    "nonResourceURLs",
    "host",
    "hosts",
    "dnsNames",
];

#[derive(Clone)]
pub(super) struct Value {
    /// It is an optional if it is a chain with a `?`.
    pub(super) expr: Expr,
    /// Unless this holds the value is null, and `expr` must not be evaluated.
    pub(super) guard: Expr,
    pub(super) shape: Shape,
    pub(super) wildcards: Wildcards,
    /// Whether it comes from a lookup or from the policy, rather than from the request.
    pub(super) is_configuration: bool,
    /// The last field that was read, after which a loop's variable is named.
    pub(super) hint: String,
}

/// What a `*` in a value means. To Kyverno it is nearly always a wildcard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wildcards {
    Impossible,
    /// It is an ordinary character to everyone else.
    Accidental,
    /// It is a wildcard to whoever uses the object, as in a Role's `verbs`.
    Meaningful,
    /// It was written as a pattern.
    Intended,
}

impl Value {
    pub(super) fn new(expr: Expr, shape: Shape) -> Value {
        Value {
            expr,
            guard: TRUE,
            shape,
            wildcards: Wildcards::Impossible,
            is_configuration: false,
            hint: String::new(),
        }
    }

    pub(super) fn constant(value: Json) -> Value {
        let wildcards = if value.to_string().contains(['*', '?']) {
            Wildcards::Intended
        } else {
            Wildcards::Impossible
        };
        Value {
            guard: literal(!value.is_null()),
            wildcards,
            is_configuration: true,
            ..Value::new(literal(value.clone()), Shape::of_literal(&value))
        }
    }

    pub(super) fn boolean(test: Expr) -> Value {
        Value::new(test, Shape::Bool)
    }

    /// Something that is computed from it, and is never null.
    pub(super) fn derived(&self, expr: Expr, shape: Shape) -> Value {
        Value { expr, shape, guard: TRUE, ..self.clone() }
    }

    pub(super) fn as_literal(&self) -> Option<&Json> {
        self.expr.as_literal().filter(|value| self.guard == TRUE || value.is_null())
    }

    /// A member of a map. Unless it `may_be_missing`, the CEL fails if it is missing.
    pub(super) fn field(&self, schemas: &SchemaIndex, key: Expr, may_be_missing: bool) -> Value {
        if let (Some(map), Some(key)) = (self.as_literal(), key.as_str()) {
            return Value::constant(map[key].clone());
        }
        if let Expr::Map(entries) = &self.expr
            && let Some((_, value)) =
                entries.iter().find(|(own, _)| *own == key && self.guard == TRUE)
        {
            return self.derived(value.clone(), self.shape.member(schemas, key.as_str()).0);
        }
        let (shape, is_always_set) = self.shape.member(schemas, key.as_str());
        let is_entry = matches!(self.shape, Shape::Map(_));
        let hint = if is_entry { &self.hint } else { key.as_str().unwrap_or_default() };
        let wildcards = match hint {
            _ if NAME_FIELDS.contains(&hint)
                || shape.is_number()
                || matches!(shape, Shape::Bool | Shape::Quantity) =>
            {
                Wildcards::Impossible
            }
            _ if WILDCARD_FIELDS.contains(&hint) => Wildcards::Meaningful,
            _ if self.is_configuration => Wildcards::Intended,
            _ => Wildcards::Accidental,
        };
        let hint = hint.to_owned();
        // `image.GetMetadata` has another name for it.
        let key = if hint == "configData" && matches!(self.shape, Shape::Record(_)) {
            literal("config")
        } else {
            key
        };
        let is_nullable = key.as_str().is_some_and(|key| self.shape.has_nullable(schemas, key));
        let expr = self.expr.clone().select(key, may_be_missing && !is_always_set);
        let member = Value { expr, shape, wildcards, hint, ..self.clone() };
        if !is_nullable {
            return member;
        }
        let is_not_null = member.required().expr.binary("!=", NULL);
        Value { guard: member.is_present().and(is_not_null), ..member.required() }
    }

    /// Whether a value with no schema is surely no list: it is a list's element, or is named like text.
    pub(super) fn is_scalar_by_name(&self) -> bool {
        match &self.expr {
            Expr::Name(name) => name.contains('#'),
            Expr::Select { key, .. } => key.as_str().is_some_and(|key| TEXT_FIELDS.contains(&key)),
            _ => false,
        }
    }

    pub(super) fn is_present(&self) -> Expr {
        let is_found = if self.expr.is_optional_chain() {
            Expr::Has(Box::new(last_optional(&self.expr).clone()))
        } else {
            TRUE
        };
        self.guard.clone().and(is_found)
    }

    /// The same value, for CEL that runs only where it is present or that should fail elsewhere.
    pub(super) fn required(&self) -> Value {
        self.derived(without_optionals(self.expr.clone()), self.shape.clone())
    }

    pub(super) fn or_value(&self, default: Expr) -> Expr {
        let found = if self.expr.is_optional_chain() {
            self.expr.clone().or_value(default.clone())
        } else {
            self.expr.clone()
        };
        match (self.guard.clone(), default) {
            (guard, default) if default == FALSE && self.shape == Shape::Bool => guard.and(found),
            (guard, default) if default == TRUE && self.shape == Shape::Bool => (!guard).or(found),
            (guard, default) => guard.then(found, default),
        }
    }

    /// `test` of the value, or `if_null`. Where a default gives the same result, it takes the place of
    /// a test for presence. `default` is such a candidate, with the result that `test` has for it.
    pub(super) fn test(
        &self,
        if_null: bool,
        default: Option<(Json, bool)>,
        test: impl FnOnce(&Value) -> Expr,
    ) -> Expr {
        match default.filter(|(_, result)| *result == if_null && self.guard == TRUE) {
            Some((default, _)) => {
                test(&self.derived(self.or_value(literal(default)), self.shape.clone()))
            }
            None if if_null => (!self.is_present()).or(test(&self.required())),
            None => self.is_present().and(test(&self.required())),
        }
    }

    /// The value that stands for a missing one most naturally.
    pub(super) fn zero(&self) -> Option<Json> {
        match self.shape {
            Shape::Text => Some(json!("")),
            Shape::Number => Some(json!(0)),
            _ => None,
        }
    }

    /// A test of a bool, from its results for true, for false and for null.
    pub(super) fn test_bool(&self, if_true: bool, if_false: bool, if_null: bool) -> Expr {
        match (if_true, if_false) {
            (true, false) => self.or_value(literal(if_null)),
            (false, true) => !self.or_value(literal(!if_null)),
            _ => self.test(if_null, None, |_| literal(if_true)),
        }
    }

    /// As a string, given that it is present.
    pub(super) fn text(&self) -> Expr {
        let expr = self.required().expr;
        match (&self.shape, expr.as_literal()) {
            (Shape::Text | Shape::Quantity, _) => expr,
            (_, Some(constant)) => literal(constant.to_string()),
            (shape, _) if shape.is_map() || matches!(shape, Shape::List(_)) => {
                call("json.marshal", [expr])
            }
            _ => call("string", [expr]),
        }
    }
}

/// The chain up to its last `?`. The fields after that are always set.
fn last_optional(chain: &Expr) -> &Expr {
    match chain {
        Expr::Select { of, is_optional: false, .. } => last_optional(of),
        _ => chain,
    }
}

pub(super) fn without_optionals(chain: Expr) -> Expr {
    match chain {
        Expr::Select { of, key, .. } => without_optionals(*of).select(*key, false),
        other => other,
    }
}
