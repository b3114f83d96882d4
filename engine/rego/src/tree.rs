//! A template and its libraries as one syntax tree, in which each name stands for one thing.

use std::collections::BTreeMap;

use regorus::Value;

use crate::builtins::Builtin;

/// The index of a module, and a line of that.
pub(crate) type Place = (usize, usize);

/// What stands between a name and the number that makes it unique.
pub(crate) const SUFFIX: &str = "__";

pub(crate) struct Policy {
    /// The definitions of `violation`, and of each rule and function that it needs.
    pub(crate) rules: BTreeMap<String, Vec<Rule>>,
    /// The name that `violation` has there.
    pub(crate) entry: String,
}

/// One definition of a rule or a function.
pub(crate) struct Rule {
    pub(crate) kind: RuleKind,
    /// The keys that follow the name in its head.
    pub(crate) path: Vec<Term>,
    /// Only a function has them.
    pub(crate) parameters: Option<Vec<Term>>,
    /// The first body, and then each `else`.
    pub(crate) branches: Vec<Branch>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RuleKind {
    Default,
    Value,
    /// Each value is a member of a set.
    Set,
}

pub(crate) struct Branch {
    pub(crate) place: Place,
    pub(crate) body: Vec<Statement>,
    pub(crate) value: Term,
}

#[derive(Clone)]
pub(crate) struct Statement {
    pub(crate) place: Place,
    pub(crate) literal: Literal,
    /// Each `with TARGET as VALUE`.
    pub(crate) with: Vec<(Term, Term)>,
}

#[derive(Clone)]
pub(crate) enum Literal {
    Some(Vec<String>),
    /// `some KEY, VALUE in COLLECTION`.
    SomeIn(Option<Term>, Term, Term),
    /// `every KEY, VALUE in COLLECTION { BODY }`.
    Every(Option<Term>, Term, Term, Vec<Statement>),
    /// `:=`.
    Assign(Term, Term),
    /// `=`.
    Unify(Term, Term),
    Test(Term),
    Not(Box<Literal>),
}

#[derive(Clone)]
pub(crate) enum Term {
    Scalar(Value),
    Variable(String),
    Wildcard,
    Input,
    Inventory,
    /// A reference to a rule that no module has.
    Undefined,
    Rule(String),
    Index(Box<Term>, Box<Term>),
    /// An object's items are its keys and values in turn.
    Collection(Collection, Vec<Term>),
    Comprehension(Collection, Vec<Term>, Vec<Statement>),
    Call(Function, Vec<Term>),
    Binary(&'static str, Box<Term>, Box<Term>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Collection {
    Array,
    Set,
    Object,
}

#[derive(Clone)]
pub(crate) enum Function {
    Builtin(&'static Builtin),
    Defined(String),
}

impl Statement {
    pub(crate) fn new(place: Place, literal: Literal) -> Self {
        Statement { place, literal, with: Vec::new() }
    }
}

impl Term {
    pub(crate) const TRUE: Term = Term::Scalar(Value::Bool(true));

    pub(crate) fn index(self, key: Term) -> Term {
        Term::Index(Box::new(self), Box::new(key))
    }

    pub(crate) fn builtin(builtin: &'static Builtin, arguments: impl Into<Vec<Term>>) -> Term {
        Term::Call(Function::Builtin(builtin), arguments.into())
    }

    pub(crate) fn is_constant(&self) -> bool {
        match self {
            Term::Scalar(_) => true,
            Term::Collection(_, items) => items.iter().all(Term::is_constant),
            _ => false,
        }
    }
}
