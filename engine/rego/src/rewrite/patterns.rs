//! Makes patterns as exact as OPA's. To regorus, an object may have more keys than its pattern, and
//! a variable that two parameters name may have two values.

use std::collections::BTreeSet;
use std::mem;

use super::Rewriter;
use crate::builtins::HAS_LENGTH;
use crate::tree::{Collection, Literal, Term};

impl Rewriter {
    /// The literals that must follow `literal` for its patterns to be exact.
    pub(super) fn make_exact(&mut self, literal: &mut Literal) -> Vec<Literal> {
        match literal {
            Literal::SomeIn(key, value, _) => self.take_patterns(key.iter_mut().chain([value])),
            Literal::Assign(pattern, _) => self.take_pattern(pattern),
            Literal::Test(Term::Index(_, pattern)) => self.take_pattern(pattern),
            Literal::Unify(left, right) => match (left, right) {
                (pattern, value @ Term::Variable(_)) | (value @ Term::Variable(_), pattern) => {
                    length_tests(pattern, value)
                }
                (Term::Collection(..), Term::Collection(..)) => Vec::new(),
                (left, right) => [left, right].map(|side| self.take_pattern(side)).concat(),
            },
            Literal::Not(negated) => {
                if let Literal::Unify(left, right) = &**negated
                    && !has_wildcard(left)
                    && !has_wildcard(right)
                {
                    let (left, right) = (Box::new(left.clone()), Box::new(right.clone()));
                    **negated = Literal::Test(Term::Binary("==", left, right));
                }
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    /// [`Rewriter::take_pattern`] for patterns that declare their variables together.
    pub(super) fn take_patterns<'t>(
        &mut self,
        patterns: impl Iterator<Item = &'t mut Term>,
    ) -> Vec<Literal> {
        let (mut seen, mut literals) = (BTreeSet::new(), Vec::new());
        for pattern in patterns {
            self.rename_repeated(pattern, &mut seen, &mut literals);
            literals.extend(self.take_pattern(pattern));
        }
        literals
    }

    fn rename_repeated(
        &mut self,
        pattern: &mut Term,
        seen: &mut BTreeSet<String>,
        tests: &mut Vec<Literal>,
    ) {
        match pattern {
            Term::Variable(name) if !seen.insert(name.clone()) => {
                let first = Box::new(mem::replace(pattern, self.variable()));
                tests.push(Literal::Test(Term::Binary("==", first, Box::new(pattern.clone()))));
            }
            Term::Collection(_, items) => {
                items.iter_mut().for_each(|it| self.rename_repeated(it, seen, tests))
            }
            _ => {}
        }
    }

    /// If `pattern` has an object, replaces it by a new variable, and gives the literals that match.
    fn take_pattern(&mut self, pattern: &mut Term) -> Vec<Literal> {
        let variable = self.variable();
        let mut literals = length_tests(pattern, &variable);
        if !literals.is_empty() {
            literals.push(Literal::Unify(mem::replace(pattern, variable.clone()), variable));
        }
        literals
    }
}

/// For each object in `pattern`, that the same part of `value` has as many keys.
fn length_tests(pattern: &Term, value: &Term) -> Vec<Literal> {
    let inner = |(key, item): (Term, &Term)| length_tests(item, &value.clone().index(key));
    let number = |number: usize| Term::Scalar(number.into());
    match pattern {
        Term::Collection(Collection::Array, items) => {
            (0..).map(number).zip(items).flat_map(inner).collect()
        }
        Term::Collection(Collection::Object, items) => {
            let own = Term::builtin(&HAS_LENGTH, [value.clone(), number(items.len() / 2)]);
            let fields = items.chunks_exact(2).map(|field| (field[0].clone(), &field[1]));
            [Literal::Test(own)].into_iter().chain(fields.flat_map(inner)).collect()
        }
        _ => Vec::new(),
    }
}

fn has_wildcard(term: &Term) -> bool {
    match term {
        Term::Collection(_, items) => items.iter().any(has_wildcard),
        _ => matches!(term, Term::Wildcard),
    }
}
