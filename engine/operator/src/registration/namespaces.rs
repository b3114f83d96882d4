//! The namespaces whose requests one webhook gets.

use std::collections::BTreeSet;

use celgate::internal;
use celgate_types::names::{is_label_value, is_qualified_name};
use celgate_types::{Operator, Requirement};
use serde_json::{Value, json};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// In the order in which webhooks get to keep their selection, so that tenants cannot displace an
/// administrator's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Namespaces {
    All,
    Selected(BTreeSet<Expression>),
    Named(BTreeSet<String>),
    /// Those of namespaced policies.
    Tenants(BTreeSet<String>),
}

/// An item of `matchExpressions`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Expression {
    key: String,
    operator: &'static str,
    values: BTreeSet<String>,
}

impl Namespaces {
    /// A policy's namespaces. A list of names gives one for each name, so that no two webhooks for
    /// names overlap.
    pub(super) fn of(namespaces: &internal::Namespaces) -> Vec<Namespaces> {
        let selector = match namespaces {
            internal::Namespaces::Selected(selector) => selector,
            internal::Namespaces::Own(name) if is_label_value(name) => {
                return vec![Namespaces::Tenants([name.clone()].into())];
            }
            // No namespace has such a name.
            internal::Namespaces::Own(_) => return Vec::new(),
        };
        let expressions =
            BTreeSet::from_iter(selector.requirements.iter().filter_map(Expression::of));
        match Vec::from_iter(&expressions)[..] {
            [] => vec![Namespaces::All],
            [Expression { key, operator: "In", values }] if key == NAME_LABEL => {
                values.iter().map(|name| Namespaces::Named([name.clone()].into())).collect()
            }
            _ => vec![Namespaces::Selected(expressions)],
        }
    }

    /// The same variant, with no names if it has any.
    pub(super) fn without_names(&self) -> Namespaces {
        match self {
            Namespaces::Named(_) => Namespaces::Named(BTreeSet::new()),
            Namespaces::Tenants(_) => Namespaces::Tenants(BTreeSet::new()),
            Namespaces::All | Namespaces::Selected(_) => self.clone(),
        }
    }

    pub(super) fn add_names(&mut self, other: Namespaces) {
        if let (
            Namespaces::Named(names) | Namespaces::Tenants(names),
            Namespaces::Named(more) | Namespaces::Tenants(more),
        ) = (self, other)
        {
            names.extend(more);
        }
    }

    /// The `matchExpressions` that select these namespaces.
    pub(super) fn to_json(&self) -> Vec<Value> {
        match self {
            Namespaces::All => Vec::new(),
            Namespaces::Selected(expressions) => {
                expressions.iter().map(Expression::to_json).collect()
            }
            Namespaces::Named(names) | Namespaces::Tenants(names) => vec![by_name("In", names)],
        }
    }
}

impl Expression {
    /// The expression that selects every other namespace.
    pub(super) fn negated(&self) -> Expression {
        let operator = match self.operator {
            "In" => "NotIn",
            "NotIn" => "In",
            "Exists" => "DoesNotExist",
            _ => "Exists",
        };
        Expression { operator, ..self.clone() }
    }

    /// `None` for one that the API server would refuse, as a stored policy that is invalid can have.
    fn of(Requirement { key, operator, values }: &Requirement) -> Option<Expression> {
        let operator = match operator {
            Operator::In => "In",
            Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
        };
        (is_qualified_name(key) && values.iter().all(|value| is_label_value(value))).then(|| {
            Expression { key: key.clone(), operator, values: values.iter().cloned().collect() }
        })
    }

    fn to_json(&self) -> Value {
        let mut expression = json!({"key": self.key, "operator": self.operator});
        if !self.values.is_empty() {
            expression["values"] = json!(self.values);
        }
        expression
    }
}

/// An item of `matchExpressions` on the namespace's name.
pub(super) fn by_name<'n>(operator: &str, names: impl IntoIterator<Item = &'n String>) -> Value {
    json!({"key": NAME_LABEL, "operator": operator, "values": Vec::from_iter(names)})
}
