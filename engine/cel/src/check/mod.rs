//! The type checker: a syntax tree to a checked tree.
//!
//! One pass resolves names (`names`), calls (`calls`) and macros (`macros`) while it infers types
//! (`unify`). A second (`finish`) does what needs the final types, and folds constants.

mod calls;
mod finish;
mod foreign;
mod macros;
mod names;
mod structs;
mod unify;

use std::cell::Cell;

use bumpalo::Bump;

use self::unify::Inference;
use crate::error::Span;
use crate::syntax::{Element, Form, Literal, Syntax};
use crate::tree::{Expr, Kind, Member, Mode};
use crate::{CompileError, Env, Strictness, Type, Value, stack};

/// `{x: x}` doubles a type's size at each level; real types have a handful of parts.
const MAX_TYPE_SIZE: usize = 1024;

pub(crate) struct Checked<'p> {
    pub(crate) tree: Expr,
    pub(crate) constants: Vec<Value<'p>>,
    pub(crate) slots: usize,
}

pub(crate) fn check<'p>(
    env: &Env,
    syntax: &Syntax<'_>,
    arena: &'p Bump,
) -> Result<Checked<'p>, CompileError> {
    let mut checker = Checker {
        env,
        arena,
        constants: Vec::new(),
        inference: Inference::default(),
        locals: Vec::new(),
        slots: 0,
        preparation: Cell::new(0),
    };
    let mut tree = checker.expr(syntax)?;
    checker.finish(&mut tree, false)?;
    Ok(Checked { tree, constants: checker.constants, slots: checker.slots })
}

struct Checker<'e, 'p> {
    env: &'e Env,
    arena: &'p Bump,
    constants: Vec<Value<'p>>,
    inference: Inference,
    /// The names of loop variables in scope. Each one's position is its slot.
    locals: Vec<(String, Type)>,
    slots: usize,
    /// The work spent on preparing calls, such as compiling patterns.
    preparation: Cell<usize>,
}

type Typed = Result<Expr, CompileError>;

impl<'p> Checker<'_, 'p> {
    fn expr(&mut self, syntax: &Syntax<'_>) -> Typed {
        let span = syntax.span;
        let mut expr = stack::deeper(|| match &syntax.form {
            Form::Literal(literal) => Ok(self.literal(span, literal)),
            Form::Identifier { name, global } => self.identifier(span, name, *global),
            Form::Select { operand, field, optional } => {
                let mode = if *optional { Mode::Optional } else { Mode::Required };
                self.select(syntax, operand, *field, mode)
            }
            Form::Index { operand, key, optional } => self.index(span, operand, key, *optional),
            Form::Call { target, function, arguments } => {
                self.call(span, target.as_deref(), *function, arguments)
            }
            Form::Logic { decided_by, terms } => {
                let terms =
                    terms.iter().map(|term| self.condition(term)).collect::<Result<_, _>>()?;
                Ok(Expr {
                    span,
                    ty: Type::Bool,
                    kind: Kind::Logic { decided_by: *decided_by, terms },
                })
            }
            Form::List(elements) => self.list(span, elements),
            Form::Map(entries) => self.map(span, entries),
            Form::Struct { name, fields } => self.struct_literal(span, name, fields),
        })?;
        if self.env.strictness == Strictness::Unchecked {
            expr.ty = Type::Dyn;
        } else if parts(&self.inference.resolve(&expr.ty)) > MAX_TYPE_SIZE {
            return Err(CompileError::new(span, "the type of this expression is too complex"));
        }
        Ok(expr)
    }

    fn condition(&mut self, syntax: &Syntax<'_>) -> Typed {
        let expr = self.expr(syntax)?;
        match self.inference.fits(&expr.ty, &Type::Bool) {
            true => Ok(expr),
            false => Err(self.mismatch(&expr, &Type::Bool)),
        }
    }

    fn mismatch(&self, found: &Expr, expected: &Type) -> CompileError {
        let (expected, ty) = (self.inference.finish(expected), self.inference.finish(&found.ty));
        let help = (ty == Type::optional(expected.clone()))
            .then(|| "add `.orValue(…)` to say what counts when the value is missing".to_owned());
        CompileError::new(found.span, format!("expected type '{expected}' but found '{ty}'"))
            .with_help(help)
    }

    fn literal(&mut self, span: Span, literal: &Literal) -> Expr {
        let (value, ty) = match literal {
            Literal::Null => (Value::Null, Type::Null),
            Literal::Bool(value) => (Value::Bool(*value), Type::Bool),
            Literal::Int(number) => (Value::Int(*number), Type::Int),
            Literal::Uint(number) => (Value::Uint(*number), Type::Uint),
            Literal::Double(number) => (Value::Double(*number), Type::Double),
            Literal::String(text) => (Value::String(self.arena.alloc_str(text)), Type::String),
            Literal::Bytes(bytes) => {
                (Value::Bytes(self.arena.alloc_slice_copy(bytes)), Type::Bytes)
            }
        };
        Expr { span, ty, kind: self.constant(value, 0) }
    }

    fn constant(&mut self, value: Value<'p>, cost: u64) -> Kind {
        self.constants.push(value);
        Kind::Constant { index: self.constants.len() - 1, cost }
    }

    fn list(&mut self, span: Span, elements: &[Element<'_>]) -> Typed {
        let mut joined = None;
        let members = elements.iter().map(|element| self.member(element, &mut joined));
        let kind = Kind::List(members.collect::<Result<_, _>>()?);
        Ok(Expr { span, ty: Type::list(joined.unwrap_or_else(|| self.inference.fresh())), kind })
    }

    fn map(&mut self, span: Span, entries: &[(Syntax<'_>, Element<'_>)]) -> Typed {
        let (mut keys, mut values) = (None, None);
        let mut members = Vec::new();
        for (key, element) in entries {
            let key = self.expr(key)?;
            keys = Some(self.inference.join(keys, &key.ty));
            members.push((key, self.member(element, &mut values)?));
        }
        let [keys, values] = [keys, values].map(|ty| ty.unwrap_or_else(|| self.inference.fresh()));
        Ok(Expr { span, ty: Type::map(keys, values), kind: Kind::Map(members) })
    }

    fn member(
        &mut self,
        element: &Element<'_>,
        joined: &mut Option<Type>,
    ) -> Result<Member, CompileError> {
        let value = self.expr(&element.value)?;
        let ty = match &value.ty {
            Type::Optional(inner) if element.optional => inner,
            ty if *ty == Type::Dyn || !element.optional => ty,
            ty => return Err(self.mismatch(&value, &Type::optional(ty.clone()))),
        };
        *joined = Some(self.inference.join(joined.take(), ty));
        Ok(Member { value, optional: element.optional })
    }
}

fn parts(ty: &Type) -> usize {
    1 + ty.parameters().map(parts).sum::<usize>()
}
