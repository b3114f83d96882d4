//! Source text to a syntax tree in which every node knows the whole stretch that it covers.

mod lexer;
mod parser;
mod quoted;

pub(crate) use parser::{MAX_DEPTH, parse};
pub(crate) use quoted::read as read_quoted;

use crate::error::Span;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'s> {
    pub(crate) text: &'s str,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) struct Syntax<'s> {
    pub(crate) span: Span,
    pub(crate) form: Form<'s>,
    /// Levels of operators, selections and method calls, which is what Kubernetes limits.
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Form<'s> {
    Literal(Literal),
    /// A name; `global` if it has a leading dot, which skips loop variables.
    Identifier {
        name: &'s str,
        global: bool,
    },
    Select {
        operand: Box<Syntax<'s>>,
        field: Name<'s>,
        optional: bool,
    },
    Index {
        operand: Box<Syntax<'s>>,
        key: Box<Syntax<'s>>,
        optional: bool,
    },
    /// A function, method, macro or operator. Operators go by CEL's names for them, like `_+_`.
    Call {
        target: Option<Box<Syntax<'s>>>,
        function: Name<'s>,
        arguments: Vec<Syntax<'s>>,
    },
    /// A run of `||` if `decided_by` is true, else of `&&`.
    Logic {
        decided_by: bool,
        terms: Vec<Syntax<'s>>,
    },
    List(Vec<Element<'s>>),
    Map(Vec<(Syntax<'s>, Element<'s>)>),
    /// `Object.spec{replicas: 3}`. `name` is nothing but names and dots.
    Struct {
        name: Box<Syntax<'s>>,
        fields: Vec<(Name<'s>, Element<'s>)>,
    },
}

/// A member of a list or map literal; `optional` if it is marked with `?`.
#[derive(Debug)]
pub(crate) struct Element<'s> {
    pub(crate) value: Syntax<'s>,
    pub(crate) optional: bool,
}

impl Syntax<'_> {
    /// `a.b.c`, if this is nothing but names and dots.
    pub(crate) fn dotted_name(&self) -> Option<String> {
        match &self.form {
            Form::Identifier { name, .. } => Some((*name).to_owned()),
            Form::Select { operand, field, optional: false } => {
                Some(operand.dotted_name()? + "." + field.text)
            }
            _ => None,
        }
    }
}
