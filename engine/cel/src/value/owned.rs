//! A value together with the arena that it lives in.

use std::convert::Infallible;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use bumpalo::Bump;
use self_cell::{MutBorrow, self_cell};

use super::Value;

self_cell!(
    struct Cell {
        // `MutBorrow` lends the arena once, to the builder, which makes the whole `Sync`.
        owner: MutBorrow<Bump>,
        #[covariant]
        dependent: Value,
    }
);

/// A value that outlives a request, such as a parameter object. It is `Send` and `Sync`.
pub struct OwnedValue {
    cell: Cell,
    _guard: Option<Guard>,
}

type Guard = Box<dyn Send + Sync + RefUnwindSafe + UnwindSafe>;

impl OwnedValue {
    /// Keeps what `build` makes in a new arena.
    pub fn new(build: impl for<'a> FnOnce(&'a Bump) -> Value<'a>) -> Self {
        let Ok(value) = Self::try_new::<Infallible>(|arena| Ok(build(arena)));
        value
    }

    /// Keeps what `build` makes in a new arena, unless it fails.
    pub fn try_new<E>(
        build: impl for<'a> FnOnce(&'a Bump) -> Result<Value<'a>, E>,
    ) -> Result<Self, E> {
        Self::try_new_in(Bump::new(), None, build)
    }

    /// [`OwnedValue::try_new`], in `arena`. `guard` is kept for as long as the value lives.
    #[doc(hidden)]
    pub fn try_new_in<E>(
        arena: Bump,
        guard: Option<Guard>,
        build: impl for<'a> FnOnce(&'a Bump) -> Result<Value<'a>, E>,
    ) -> Result<Self, E> {
        let cell = Cell::try_new(MutBorrow::new(arena), |arena| build(arena.borrow_mut()))?;
        Ok(OwnedValue { cell, _guard: guard })
    }

    /// The value.
    #[inline]
    pub fn get(&self) -> Value<'_> {
        *self.cell.borrow_dependent()
    }
}

/// Shows only the type, because the value may be a Secret.
impl fmt::Debug for OwnedValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "OwnedValue({})", self.get().type_name())
    }
}
