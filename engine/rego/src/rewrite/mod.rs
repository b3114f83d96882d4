//! Changes a policy so that regorus gives OPA's results, and charges each value that it builds.

mod order;
mod patterns;

use std::collections::BTreeSet;
use std::mem;

use crate::builtins::{CHARGE, ITERABLE};
use crate::tree::{Collection, Literal, Place, Policy, RuleKind, SUFFIX, Statement, Term};

pub(crate) fn policy(policy: &mut Policy) {
    let mut rewriter = Rewriter { variables: 0, place: (0, 1), bound: BTreeSet::new() };
    for rule in policy.rules.values_mut().flatten().filter(|it| it.kind != RuleKind::Default) {
        let is_partial = rule.kind == RuleKind::Set || !rule.path.iter().all(Term::is_constant);
        rewriter.bound.clear();
        rule.parameters.iter().flatten().for_each(|it| it.add_variables(&mut rewriter.bound));
        let matches = rewriter.take_patterns(rule.parameters.iter_mut().flatten());
        for branch in &mut rule.branches {
            rewriter.body(&mut branch.body);
            branch
                .body
                .splice(..0, matches.iter().map(|it| Statement::new(branch.place, it.clone())));
            rewriter.place = branch.place;
            for term in rule.path.iter_mut().chain([&mut branch.value]) {
                if !term.is_constant() {
                    rewriter.move_head(term, is_partial, &mut branch.body);
                }
            }
        }
    }
}

struct Rewriter {
    /// How many variables it has added.
    variables: usize,
    /// The place of the statement that is being rewritten.
    place: Place,
    /// The variables that the statements before it name.
    bound: BTreeSet<String>,
}

impl Rewriter {
    /// A new variable. Only those that are added here end in `_` after a number.
    fn variable(&mut self) -> Term {
        self.variables += 1;
        Term::Variable(format!("value{SUFFIX}{}_", self.variables))
    }

    /// Replaces `term` by a new variable, which a statement at the end of `body` assigns.
    fn bind(&mut self, term: &mut Term, body: &mut Vec<Statement>) {
        let variable = self.variable();
        let value = mem::replace(term, variable.clone());
        body.push(Statement::new(self.place, Literal::Assign(variable, value)));
    }

    /// Where a head is undefined, OPA drops one result, and regorus all results of the rule.
    fn move_head(&mut self, term: &mut Term, is_member: bool, body: &mut Vec<Statement>) {
        self.term(term, !is_member);
        if is_member {
            charge(term);
        }
        if !matches!(term, Term::Variable(_)) {
            self.bind(term, body);
        }
    }

    fn body(&mut self, body: &mut Vec<Statement>) {
        let outer = (self.place, self.bound.clone());
        for mut statement in order::with_tests_after_bindings(mem::take(body), &self.bound) {
            self.place = statement.place;
            statement.literal.add_bound(&mut self.bound);
            statement.with.iter_mut().for_each(|(_, value)| self.term(value, true));
            if let Literal::Not(negated) = &mut statement.literal {
                let mut before = Vec::new();
                self.bind_operands(negated, &mut before);
                self.body(&mut before);
                let with = &statement.with;
                body.extend(before.into_iter().map(|it| Statement { with: with.clone(), ..it }));
            }
            self.literal(&mut statement.literal);
            let charged = charge_unified(&statement.literal).map(Literal::Test);
            let after = self.make_exact(&mut statement.literal).into_iter().chain(charged);
            body.push(statement);
            body.extend(after.map(|it| Statement::new(self.place, it)));
        }
        (self.place, self.bound) = outer;
    }

    /// OPA evaluates operands before the `not`, so an undefined one fails the body. Only the
    /// references that are tested or compared for equality stay under it.
    fn bind_operands(&mut self, negated: &mut Literal, before: &mut Vec<Statement>) {
        let sides = match negated {
            Literal::Unify(left, right) => [left, right],
            Literal::Test(Term::Binary("==", left, right)) => [&mut **left, &mut **right],
            Literal::Test(term) => return self.bind_parts(term, before),
            _ => return,
        };
        for side in sides {
            match side {
                Term::Call(..) | Term::Binary(..) => self.bind(side, before),
                _ => self.bind_parts(side, before),
            }
        }
    }

    fn bind_parts(&mut self, term: &mut Term, before: &mut Vec<Statement>) {
        let parts = match term {
            Term::Index(start, key) if matches!(**start, Term::Call(..)) => vec![&mut **start, key],
            Term::Index(start, key) => {
                self.bind_parts(start, before);
                vec![&mut **key]
            }
            Term::Collection(_, items) | Term::Call(_, items) => items.iter_mut().collect(),
            Term::Binary(_, left, right) => vec![&mut **left, right],
            _ => return,
        };
        for part in parts {
            if !part.is_constant() && !matches!(part, Term::Variable(_) | Term::Wildcard) {
                self.bind(part, before);
            }
        }
    }

    fn literal(&mut self, literal: &mut Literal) {
        match literal {
            Literal::Some(_) => {}
            Literal::SomeIn(_, _, collection) => {
                self.term(collection, true);
                *collection = Term::builtin(&ITERABLE, [mem::replace(collection, Term::TRUE)]);
            }
            Literal::Every(_, _, collection, body) => {
                self.term(collection, true);
                self.body(body);
            }
            Literal::Assign(_, term) | Literal::Test(term) => self.term(term, true),
            Literal::Unify(left, right) => {
                self.term(left, false);
                self.term(right, false);
            }
            Literal::Not(negated) => self.literal(negated),
        }
    }

    /// Unless `charges_collection`, a collection is charged with an outer one, or may be a pattern.
    fn term(&mut self, term: &mut Term, charges_collection: bool) {
        let is_charged = match term {
            Term::Index(start, key) => {
                self.term(start, true);
                self.term(key, false);
                false
            }
            Term::Collection(_, items) => {
                items.iter_mut().for_each(|it| self.term(it, false));
                charges_collection && !term.is_constant()
            }
            Term::Comprehension(_, head, body) => {
                self.body(body);
                head.iter_mut().for_each(|it| self.move_head(it, true, body));
                false
            }
            Term::Call(_, arguments) => {
                arguments.iter_mut().for_each(|it| self.term(it, true));
                false
            }
            Term::Binary(operator, left, right) => {
                self.term(left, true);
                self.term(right, true);
                matches!(*operator, "|" | "&" | "-" | "*")
            }
            _ => false,
        };
        if is_charged {
            charge(term);
        }
    }
}

fn charge(term: &mut Term) {
    *term = Term::builtin(&CHARGE, [mem::replace(term, Term::TRUE)]);
}

/// Either side of `=` may be a pattern, so a collection there is charged through the variables.
fn charge_unified(literal: &Literal) -> Option<Term> {
    fn collect(term: &Term, variables: &mut Vec<Term>) {
        match term {
            Term::Variable(_) => variables.push(term.clone()),
            Term::Collection(_, items) => items.iter().for_each(|it| collect(it, variables)),
            _ => {}
        }
    }
    let Literal::Unify(left, right) = literal else { return None };
    let is_built = |side: &Term| matches!(side, Term::Collection(..)) && !side.is_constant();
    let can_bind = |side: &Term| matches!(side, Term::Variable(_) | Term::Collection(..));
    if !(is_built(left) && can_bind(right) || is_built(right) && can_bind(left)) {
        return None;
    }
    let mut variables = Vec::new();
    [left, right].into_iter().for_each(|side| collect(side, &mut variables));
    Some(Term::builtin(&CHARGE, [Term::Collection(Collection::Array, variables)]))
}
