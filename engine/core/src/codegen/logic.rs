//! Logic, comparisons and quantifiers, simplified as they are built.

use std::ops::Not;

use serde_json::Value as Json;

use super::{Expr, FALSE, TRUE, literal, name};

/// Looking for repeated terms takes quadratic time, and only makes a short run easier to read.
const MAX_COMPARED_TERMS: usize = 32;
const OPPOSITES: [(&str, &str); 3] = [("==", "!="), ("<", ">="), (">", "<=")];

impl Expr {
    pub(crate) fn all(terms: impl IntoIterator<Item = Expr>) -> Expr {
        junction(terms, false)
    }

    pub(crate) fn any(terms: impl IntoIterator<Item = Expr>) -> Expr {
        junction(terms, true)
    }

    pub(crate) fn and(self, other: Expr) -> Expr {
        Expr::all([self, other])
    }

    pub(crate) fn or(self, other: Expr) -> Expr {
        Expr::any([self, other])
    }

    /// The terms that must all hold for it to hold.
    pub(crate) fn into_conjuncts(self) -> Vec<Expr> {
        match self {
            Expr::And(terms) => terms,
            always if always == TRUE => Vec::new(),
            only => vec![only],
        }
    }

    /// `self ? then : otherwise`.
    pub(crate) fn then(self, then: Expr, otherwise: Expr) -> Expr {
        match self {
            _ if self == TRUE || then == otherwise => then,
            _ if self == FALSE => otherwise,
            _ => Expr::Conditional(Box::new([self, then, otherwise])),
        }
    }

    pub(crate) fn equals(self, other: Expr) -> Expr {
        self.binary("==", other)
    }

    pub(crate) fn binary(self, operator: &'static str, right: Expr) -> Expr {
        match (self.as_literal(), operator, right.as_literal()) {
            (Some(left), "==" | "!=", Some(right)) if !left.is_number() => {
                literal((left == right) == (operator == "=="))
            }
            (Some(Json::String(text)), "in", Some(Json::Array(items))) => {
                literal(items.iter().any(|item| item == text))
            }
            (_, "in", Some(Json::Array(items))) if items.len() < 2 => {
                items.first().map_or(FALSE, |only| self.equals(literal(only.clone())))
            }
            (Some(_), "==" | "!=", None) => right.binary(operator, self),
            _ => Expr::Binary(Box::new(self), operator, Box::new(right)),
        }
    }

    /// `self.exists(variable, body)`, or a plainer form of it.
    pub(crate) fn exists(self, variable: &str, body: Expr) -> Expr {
        let is_variable = |side: &Expr| *side == name(variable);
        match body {
            _ if body == FALSE => FALSE,
            Expr::Binary(left, "==", right) if is_variable(&left) && !right.reads(variable) => {
                right.binary("in", self)
            }
            Expr::Binary(left, "==", right) if is_variable(&right) && !left.reads(variable) => {
                left.binary("in", self)
            }
            _ if body == TRUE => self.method("size", []).binary(">", literal(0)),
            _ => self.each("exists", variable, body),
        }
    }

    /// `self.all(variable, body)`, or a plainer form of it.
    pub(crate) fn for_all(self, variable: &str, body: Expr) -> Expr {
        !self.exists(variable, !body)
    }
}

/// A run of `||` if `decided_by` is true, else of `&&`.
fn junction(terms: impl IntoIterator<Item = Expr>, decided_by: bool) -> Expr {
    let mut kept = Vec::new();
    let flattened = terms.into_iter().flat_map(|term| match (term, decided_by) {
        (Expr::Or(inner), true) | (Expr::And(inner), false) => inner,
        (other, _) => vec![other],
    });
    let flattened = Vec::from_iter(flattened);
    let drops_repeats = flattened.len() <= MAX_COMPARED_TERMS;
    for term in flattened {
        match term {
            Expr::Literal(Json::Bool(value)) if value == decided_by => return term,
            Expr::Literal(Json::Bool(_)) => {}
            _ if drops_repeats && kept.contains(&term) => {}
            _ => kept.push(term),
        }
    }
    match kept.len() {
        0 | 1 => kept.pop().unwrap_or(literal(!decided_by)),
        _ if decided_by => Expr::Or(kept),
        _ => Expr::And(kept),
    }
}

/// Moves the negation inwards, so that a denied `exists` reads as a required `all`.
impl Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        let is_size = |side: &Expr| matches!(side, Expr::Method(_, "size", _));
        match self {
            Expr::Literal(Json::Bool(value)) => literal(!value),
            Expr::Not(operand) => *operand,
            Expr::And(terms) => Expr::any(terms.into_iter().map(Expr::not)),
            Expr::Or(terms) => Expr::all(terms.into_iter().map(Expr::not)),
            Expr::Binary(left, operator @ (">" | "=="), right)
                if is_size(&left) && *right == literal(0) =>
            {
                Expr::Binary(left, if operator == ">" { "==" } else { ">" }, right)
            }
            Expr::Binary(left, operator, right) if let Some(opposite) = opposite(operator) => {
                Expr::Binary(left, opposite, right)
            }
            Expr::Method(range, quantifier @ ("all" | "exists"), mut arguments) => {
                let body = arguments.pop().map(Expr::not);
                arguments.extend(body);
                Expr::Method(range, if quantifier == "all" { "exists" } else { "all" }, arguments)
            }
            Expr::Conditional(parts) => {
                let [condition, then, otherwise] = *parts;
                condition.then(!then, !otherwise)
            }
            other => Expr::Not(Box::new(other)),
        }
    }
}

fn opposite(operator: &str) -> Option<&'static str> {
    let mut both_ways =
        OPPOSITES.into_iter().flat_map(|(left, right)| [(left, right), (right, left)]);
    both_ways.find(|(from, _)| *from == operator).map(|(_, to)| to)
}
