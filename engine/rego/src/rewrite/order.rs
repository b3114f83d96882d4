//! OPA evaluates a `not` once its variables are bound. regorus would try each key for one instead.

use std::collections::BTreeSet;

use crate::tree::{Literal, Statement, Term};

/// Moves each `not` and `every` after the statements that bind its variables, unless those are
/// `bound` outside the body.
pub(super) fn with_tests_after_bindings(
    body: Vec<Statement>,
    bound: &BTreeSet<String>,
) -> Vec<Statement> {
    let mut unbound = BTreeSet::new();
    body.iter().for_each(|it| it.literal.add_bound(&mut unbound));
    unbound.retain(|it| !bound.contains(it));
    let (mut ordered, mut waiting) = (Vec::new(), Vec::new());
    for statement in body {
        let mut named = BTreeSet::new();
        statement.literal.add_variables(&mut named);
        if statement.literal.binds_nothing() {
            waiting.push((statement, named));
        } else {
            named.iter().for_each(|it| drop(unbound.take(it)));
            ordered.push(statement);
        }
        ordered.extend(waiting.extract_if(.., |it| it.1.is_disjoint(&unbound)).map(|it| it.0));
    }
    ordered
}

impl Literal {
    fn binds_nothing(&self) -> bool {
        matches!(self, Literal::Not(_) | Literal::Every(..))
    }

    pub(super) fn add_bound(&self, names: &mut BTreeSet<String>) {
        if !self.binds_nothing() {
            self.add_variables(names);
        }
    }

    fn add_variables(&self, names: &mut BTreeSet<String>) {
        let terms = match self {
            Literal::Some(_) => Vec::new(),
            Literal::SomeIn(key, value, of) => key.iter().chain([value, of]).collect(),
            Literal::Every(_, _, of, body) => {
                body.iter().for_each(|it| it.literal.add_variables(names));
                vec![of]
            }
            Literal::Assign(left, right) | Literal::Unify(left, right) => vec![left, right],
            Literal::Test(term) => vec![term],
            Literal::Not(negated) => return negated.add_variables(names),
        };
        terms.into_iter().for_each(|it| it.add_variables(names));
    }
}

impl Term {
    /// Leaves out those in comprehensions.
    pub(super) fn add_variables(&self, names: &mut BTreeSet<String>) {
        match self {
            Term::Variable(name) => drop(names.insert(name.clone())),
            Term::Index(left, right) | Term::Binary(_, left, right) => {
                [left, right].into_iter().for_each(|it| it.add_variables(names));
            }
            Term::Collection(_, items) | Term::Call(_, items) => {
                items.iter().for_each(|it| it.add_variables(names));
            }
            _ => {}
        }
    }
}
