//! A read-only view of a compiled expression, for checking it against schemas.

use std::ops::Range;

use crate::tree::{self, Expr, Kind, Member};
pub use crate::tree::{LoopKind, Mode};
use crate::{Program, Value, stack};

/// One node of an expression.
#[derive(Clone, Copy)]
pub struct Term<'p> {
    program: &'p Program,
    expr: &'p Expr,
}

/// What a [`Term`] does. Macros are expanded, and operators are calls such as `_==_`.
pub enum Form<'p> {
    Constant(Value<'p>),
    Global(usize),
    Variable(usize),
    Local(usize),
    Access(Access<'p>),
    /// A method's receiver comes first.
    Call(&'static str, Vec<Term<'p>>),
    /// A run of `||` if the flag is true, else of `&&`.
    Logic(bool, Vec<Term<'p>>),
    Conditional([Term<'p>; 3]),
    /// `a.orValue(b)` if the flag is true, else `a.or(b)`.
    Fallback(bool, [Term<'p>; 2]),
    /// Each member, and whether it is written with a `?`.
    List(Vec<(Term<'p>, bool)>),
    Map(Vec<(Term<'p>, (Term<'p>, bool))>),
    Loop(Loop<'p>),
    /// Runs the second term with the first in a slot.
    Bind(usize, [Term<'p>; 2]),
    Unresolved,
}

pub struct Access<'p> {
    pub operand: Term<'p>,
    pub key: Key<'p>,
    pub mode: Mode,
    /// Whether the operand is a member of `variables` that has no fields if it is an optional.
    pub is_on_closed_variable: bool,
}

#[derive(Clone, Copy)]
pub enum Key<'p> {
    Field(&'p str),
    Computed(Term<'p>),
}

pub struct Loop<'p> {
    pub kind: LoopKind,
    pub range: Term<'p>,
    /// The slot for a list's element or a map's key; with `second`, for the index or key.
    pub first: usize,
    pub second: Option<usize>,
    pub filter: Option<Term<'p>>,
    pub body: Term<'p>,
}

impl<'p> Term<'p> {
    pub fn of(program: &'p Program) -> Self {
        Term { program, expr: &program.tree }
    }

    /// Its bytes in the source.
    pub fn span(self) -> Range<usize> {
        self.expr.span.range()
    }

    pub fn text(self) -> &'p str {
        self.program.source().get(self.span()).unwrap_or_default()
    }

    /// Calls `visit` with room on the stack, so that it may recurse.
    pub fn visit<T>(self, visit: impl FnOnce(Form<'p>) -> T) -> T {
        stack::deeper(|| visit(self.form()))
    }

    /// It and every term within it.
    pub fn descendants(self) -> Vec<Term<'p>> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(term) = all.get(next).copied() {
            all.extend(term.expr.children().into_iter().map(|expr| Term { expr, ..self }));
            next += 1;
        }
        all
    }

    /// The members of `variables` that it names.
    pub fn variables(self) -> Vec<usize> {
        let named = self.descendants().into_iter().filter_map(|term| match term.expr.kind {
            Kind::Variable(index) => Some(index),
            _ => None,
        });
        named.collect()
    }

    fn form(self) -> Form<'p> {
        let term = |expr| Term { expr, ..self };
        let member = |member: &'p Member| (term(&member.value), member.optional);
        match &self.expr.kind {
            Kind::Constant { index, .. } => Form::Constant(self.program.constants()[*index]),
            Kind::Global(index) => Form::Global(*index),
            Kind::Variable(index) => Form::Variable(*index),
            Kind::Local(slot) => Form::Local(*slot),
            Kind::Access(access) => Form::Access(Access {
                operand: term(&access.operand),
                key: match &access.key {
                    tree::Key::Field(name) => Key::Field(name),
                    tree::Key::Computed(key) => Key::Computed(term(key)),
                },
                mode: access.mode,
                is_on_closed_variable: access.is_on_closed_variable,
            }),
            Kind::Call(call) => {
                Form::Call(call.callee.name, call.arguments.iter().map(term).collect())
            }
            Kind::Logic { decided_by, terms } => {
                Form::Logic(*decided_by, terms.iter().map(term).collect())
            }
            Kind::Conditional(operands) => Form::Conditional(operands.each_ref().map(term)),
            Kind::Fallback { operands, unwrap, .. } => {
                Form::Fallback(*unwrap, operands.each_ref().map(term))
            }
            Kind::List(members) => Form::List(members.iter().map(member).collect()),
            Kind::Map(entries) => {
                Form::Map(entries.iter().map(|(key, value)| (term(key), member(value))).collect())
            }
            Kind::Loop(each) => Form::Loop(Loop {
                kind: each.kind,
                range: term(&each.range),
                first: each.first,
                second: each.second,
                filter: each.filter.as_ref().map(term),
                body: term(&each.body),
            }),
            Kind::Bind { slot, operands } => Form::Bind(*slot, operands.each_ref().map(term)),
            Kind::Unresolved(_) => Form::Unresolved,
        }
    }
}
