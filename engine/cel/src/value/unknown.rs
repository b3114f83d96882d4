//! Stand-ins for what is there but not known, such as a redacted field.
//!
//! One can be handed around freely. Whatever looks into it ends in an [`Error::unknown`], which
//! only a deciding term or element overrules.

use bumpalo::Bump;

use super::{Inner, Opaque, Value};
use crate::{Error, stack};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Unknown<'a> {
    name: &'a str,
    /// Otherwise it is a map or null.
    pub(crate) is_string: bool,
}

impl Unknown<'_> {
    pub(crate) fn error(&self) -> Error {
        Error::unknown(format!("{} is not known", self.name))
    }
}

impl<'a> Value<'a> {
    /// A stand-in for a string, or else for a map or null. Errors call it `name`.
    pub fn unknown(arena: &'a Bump, name: &str, is_string: bool) -> Value<'a> {
        let unknown = Unknown { name: arena.alloc_str(name), is_string };
        Value::Opaque(arena.alloc(Opaque(Inner::Unknown(unknown))))
    }

    /// Fails if this is a stand-in.
    #[inline]
    pub fn known(self) -> Result<Value<'a>, Error> {
        self.as_unknown().map_or(Ok(self), |unknown| Err(unknown.error()))
    }

    /// Fails if this is a stand-in, or holds one at any depth.
    pub fn wholly_known(self) -> Result<Value<'a>, Error> {
        self.search(&mut || Ok(())).map(|()| self)
    }

    /// For a stand-in, what [`Value::unknown`] made it from.
    #[doc(hidden)]
    pub fn unknown_parts(self) -> Option<(&'a str, bool)> {
        self.as_unknown().map(|unknown| (unknown.name, unknown.is_string))
    }

    #[inline]
    pub(crate) fn as_unknown(self) -> Option<&'a Unknown<'a>> {
        match self {
            Value::Opaque(Opaque(Inner::Unknown(unknown))) => Some(unknown),
            _ => None,
        }
    }

    /// Fails at the first stand-in, or when `visit`, which is called for each member, does.
    pub(crate) fn search(self, visit: &mut impl FnMut() -> Result<(), Error>) -> Result<(), Error> {
        let mut enter = |member: &Value<'a>| visit().and_then(|()| member.search(visit));
        match self {
            Value::List(items) => stack::deeper(|| items.iter().try_for_each(enter)),
            Value::Map(map) => {
                stack::deeper(|| map.entries().iter().try_for_each(|entry| enter(&entry.1)))
            }
            Value::Optional(Some(inner)) => stack::deeper(|| enter(inner)),
            _ => self.known().map(drop),
        }
    }

    /// The error for when this is of the wrong type, unless it is a stand-in and so may not be.
    #[cold]
    pub(crate) fn type_error(self, message: String) -> Error {
        self.known().err().unwrap_or_else(|| Error::new(message))
    }
}
