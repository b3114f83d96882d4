//! A compiled expression.

use std::fmt;

use bumpalo::Bump;

use crate::run::{Frame, Step, lower};
use crate::source_map::SourceMap;
use crate::tree::{Expr, Key, Kind};
use crate::{
    Budget, CompileError, Env, Error, OwnedValue, Scope, Strictness, Type, Value, check, stack,
    syntax,
};

/// An expression that is ready to run, on any number of threads at once.
pub struct Program {
    source: Box<str>,
    pub(crate) tree: Expr,
    /// A list: the constant pool.
    constants: OwnedValue,
    slots: usize,
    height: usize,
    step: Step,
    source_map: Option<Box<SourceMap>>,
}

impl Program {
    pub(crate) fn compile(env: &Env, source: &str) -> Result<Program, CompileError> {
        // Dropping or cloning a tree recurses too, with no check on the way.
        stack::with_stack_for(source.len().min(syntax::MAX_DEPTH), || Program::build(env, source))
            .map_err(|error| {
                let is_from_key =
                    error.message.starts_with("undeclared") || error.message.contains("has()");
                let help =
                    is_from_key.then(|| crate::hint::for_bare_key(source, &error.span)).flatten();
                CompileError { help: help.or(error.help), ..error }
            })
    }

    fn build(env: &Env, source: &str) -> Result<Program, CompileError> {
        let syntax = syntax::parse(source, env.strictness != Strictness::Kubernetes)?;
        let mut checked = None;
        let constants = OwnedValue::try_new(|arena| {
            let result = check::check(env, &syntax, arena)?;
            checked = Some((result.tree, result.slots));
            Ok(Value::List(arena.alloc_slice_copy(&result.constants)))
        })?;
        let Some((tree, slots)) = checked else {
            return Err(CompileError::new(syntax.span, "the expression was not checked"));
        };
        let height = tree.height();
        let step = lower(&tree);
        Ok(Program {
            source: source.into(),
            tree,
            constants,
            slots,
            height,
            step,
            source_map: None,
        })
    }

    /// The expression as it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    #[doc(hidden)]
    pub fn with_source_map(mut self, source_map: SourceMap) -> Program {
        self.source_map = Some(Box::new(source_map));
        self
    }

    #[doc(hidden)]
    pub fn source_map(&self) -> Option<&SourceMap> {
        self.source_map.as_deref()
    }

    /// The type of its value.
    pub fn result_type(&self) -> &Type {
        &self.tree.ty
    }

    /// Each call of a function, with those of its arguments that are constant strings.
    pub fn calls(&self) -> Vec<(&str, Vec<Option<&str>>)> {
        let constants = self.constants();
        let text = |argument: &Expr| match argument.kind {
            Kind::Constant { index, .. } => constants[index].as_str(),
            _ => None,
        };
        let mut calls = Vec::new();
        let mut pending = vec![&self.tree];
        while let Some(expr) = pending.pop() {
            if let Kind::Call(call) = &expr.kind {
                calls.push((call.callee.name, call.arguments.iter().map(text).collect()));
            }
            pending.extend(expr.children());
        }
        calls
    }

    /// Whether it may see the field at `path` in a global. It does not if each use of that global
    /// names fields that lead elsewhere.
    pub fn may_read(&self, global: usize, path: &[&str]) -> bool {
        let mut pending = vec![(&self.tree, Vec::new())];
        while let Some((expr, mut fields)) = pending.pop() {
            match &expr.kind {
                Kind::Access(access) if let Key::Field(name) = &access.key => {
                    fields.push(&**name);
                    pending.push((&access.operand, fields));
                }
                Kind::Global(index) if *index == global => {
                    if fields.iter().rev().zip(path).all(|(read, key)| read == key) {
                        return true;
                    }
                }
                _ => pending.extend(expr.children().into_iter().map(|child| (child, Vec::new()))),
            }
        }
        false
    }

    /// Whether it selects a field of this name anywhere, or has the name as a string constant.
    pub fn names_field(&self, field: &str) -> bool {
        let mut pending = vec![&self.tree];
        while let Some(expr) = pending.pop() {
            if let Kind::Access(access) = &expr.kind
                && matches!(&access.key, Key::Field(name) if **name == *field)
            {
                return true;
            }
            pending.extend(expr.children());
        }
        self.constants().iter().any(|constant| constant.as_str() == Some(field))
    }

    /// Evaluates it. New values go into `arena`.
    #[inline]
    pub fn run<'a>(
        &'a self,
        scope: &'a dyn Scope,
        arena: &'a Bump,
        budget: &'a Budget,
    ) -> Result<Value<'a>, Error> {
        let mut frame = self.frame(scope, arena, budget);
        stack::with_stack_for(self.height, || budget.expression(|| (self.step)(&mut frame)))
    }

    #[inline]
    pub(crate) fn frame<'a>(
        &'a self,
        scope: &'a dyn Scope,
        arena: &'a Bump,
        budget: &'a Budget,
    ) -> Frame<'a> {
        Frame::new(scope, arena, budget, self.constants(), self.slots)
    }

    #[inline]
    pub(crate) fn constants(&self) -> &[Value<'_>] {
        self.constants.get().as_list().unwrap_or_default()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        stack::with_stack_for(self.height, || {
            self.tree.kind = Kind::Local(0);
            self.tree.ty = Type::Dyn;
            self.step = Box::new(|_| Ok(Value::Null));
        });
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Program").field(&self.source).finish()
    }
}
