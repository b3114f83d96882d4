//! The state of one evaluation, and the ways for a function to allocate within its budget.

use bumpalo::Bump;

use super::Outcome;
use crate::value::Inner;
use crate::{Budget, Error, Opaque, Question, Scope, Value};

pub(crate) struct Frame<'a> {
    pub(crate) scope: &'a dyn Scope,
    pub(crate) arena: &'a Bump,
    pub(crate) budget: &'a Budget,
    pub(crate) constants: &'a [Value<'a>],
    pub(crate) locals: &'a mut [Value<'a>],
    /// The slots whose `cel.bind` value was an error.
    pub(super) failed_locals: Vec<(usize, Error)>,
    /// What the arenas of enclosing frames hold.
    outer_bytes: usize,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(crate) fn new(
        scope: &'a dyn Scope,
        arena: &'a Bump,
        budget: &'a Budget,
        constants: &'a [Value<'a>],
        slots: usize,
    ) -> Self {
        let locals = arena.alloc_slice_fill_copy(slots, Value::Null);
        Frame { scope, arena, budget, constants, locals, failed_locals: Vec::new(), outer_bytes: 0 }
    }

    /// The same frame on another arena, for work whose allocations can be thrown away.
    pub(super) fn on<'b>(&self, arena: &'b Bump) -> Frame<'b>
    where
        'a: 'b,
    {
        Frame {
            scope: self.scope,
            arena,
            budget: self.budget,
            constants: self.constants,
            locals: arena.alloc_slice_copy(self.locals),
            failed_locals: self.failed_locals.clone(),
            outer_bytes: self.outer_bytes + self.arena.allocated_bytes(),
        }
    }

    #[inline]
    pub(super) fn local(&self, slot: usize) -> Outcome<'a> {
        match self.failed_locals.iter().find(|(failed, _)| *failed == slot) {
            None => Ok(self.locals[slot]),
            Some((_, error)) => Err(error.clone()),
        }
    }

    /// Call before making anything whose size the input decides, in the arena or outside it.
    #[inline]
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), Error> {
        self.check_memory(bytes)?;
        self.budget.work_on_bytes(bytes)
    }

    /// Call as something outside the arena grows, with its whole size. It counts no work.
    #[inline]
    pub(crate) fn check_memory(&self, bytes: usize) -> Result<(), Error> {
        let held = self.arena.allocated_bytes() + self.outer_bytes;
        self.budget.check_memory(held.saturating_add(bytes), self.scope)
    }

    /// Adds to a text that is being built outside the arena.
    pub(crate) fn append(&self, text: &mut String, more: &str) -> Result<(), Error> {
        self.check_memory(2 * (text.len() + more.len()))?;
        self.budget.work(1 + more.len() / 32)?;
        text.push_str(more);
        Ok(())
    }

    /// [`Frame::reserve`], for a list of `length` values.
    #[inline]
    pub(crate) fn reserve_list(&self, length: usize) -> Result<(), Error> {
        self.reserve(length.saturating_mul(size_of::<Value<'_>>()))
    }

    /// Puts a question to the scope, unless the expression is already over its budget.
    pub(crate) fn ask(&self, question: &Question<'_>) -> Outcome<'a> {
        self.budget.check()?;
        self.scope.ask(question)
    }

    /// A string value that holds a copy of `text`.
    pub(crate) fn string(&self, text: &str) -> Outcome<'a> {
        self.reserve(text.len())?;
        Ok(Value::String(self.arena.alloc_str(text)))
    }

    /// A bytes value that holds a copy of `bytes`.
    pub(crate) fn bytes(&self, bytes: &[u8]) -> Outcome<'a> {
        self.reserve(bytes.len())?;
        Ok(Value::Bytes(self.arena.alloc_slice_copy(bytes)))
    }

    /// A list value that holds a copy of `items`.
    pub(crate) fn list(&self, items: &[Value<'a>]) -> Outcome<'a> {
        self.reserve_list(items.len())?;
        Ok(Value::List(self.arena.alloc_slice_copy(items)))
    }

    #[inline]
    pub(crate) fn optional(&self, value: Option<Value<'a>>) -> Value<'a> {
        Value::Optional(value.map(|value| &*self.arena.alloc(value)))
    }

    pub(crate) fn opaque(&self, inner: Inner<'a>) -> Value<'a> {
        Value::Opaque(self.arena.alloc(Opaque(inner)))
    }
}
