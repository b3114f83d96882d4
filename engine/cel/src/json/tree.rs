//! Builds values whose strings point into the JSON text.

use std::borrow::Cow;

use bumpalo::Bump;

use super::{JsonError, Scanner, Token};
use crate::{Map, Value, stack};

/// Parses one JSON value. Only strings with escapes are copied.
pub fn parse<'a>(text: &'a str, arena: &'a Bump) -> Result<Value<'a>, JsonError> {
    let mut builder = Builder {
        scanner: Scanner::new(text),
        arena,
        elements: Vec::with_capacity(16),
        entries: Vec::with_capacity(64),
    };
    let value = builder.value()?;
    match builder.scanner.next_offset() {
        None => Ok(value),
        Some(_) => Err(builder.scanner.error("unexpected text after the JSON value")),
    }
}

/// Members of the open lists and maps wait on two stacks, so the arena gets exact sizes.
struct Builder<'a> {
    scanner: Scanner<'a>,
    arena: &'a Bump,
    elements: Vec<Value<'a>>,
    entries: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> Builder<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self) -> Result<Value<'a>, JsonError> {
        Ok(match self.scanner.value()? {
            Token::Null => Value::Null,
            Token::Bool(value) => Value::Bool(value),
            Token::Int(number) => Value::Int(number),
            Token::Double(number) => Value::Double(number),
            Token::String(text) => self.string(text),
            Token::List if self.is_deep() => self.deeper(Self::list)?,
            Token::Map if self.is_deep() => self.deeper(Self::map)?,
            Token::List => self.list()?,
            Token::Map => self.map()?,
        })
    }

    /// Ordinary documents end above this depth, and so never pay for a look at the stack.
    #[inline]
    fn is_deep(&self) -> bool {
        self.scanner.depth > 24
    }

    #[cold]
    fn deeper(
        &mut self,
        read: fn(&mut Self) -> Result<Value<'a>, JsonError>,
    ) -> Result<Value<'a>, JsonError> {
        stack::deeper(|| read(self))
    }

    #[inline]
    fn string(&self, text: Cow<'a, str>) -> Value<'a> {
        Value::String(match text {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => self.arena.alloc_str(&text),
        })
    }

    fn list(&mut self) -> Result<Value<'a>, JsonError> {
        let start = self.elements.len();
        while self.scanner.next_element()? {
            let element = self.value()?;
            self.elements.push(element);
        }
        let list = self.arena.alloc_slice_copy(&self.elements[start..]);
        self.elements.truncate(start);
        Ok(Value::List(list))
    }

    fn map(&mut self) -> Result<Value<'a>, JsonError> {
        let start = self.entries.len();
        while let Some((key, _)) = self.scanner.next_key()? {
            let entry = (self.string(key), self.value()?);
            self.entries.push(entry);
        }
        if self.entries.len() == start {
            return Ok(Value::Map(Map::default()));
        }
        let map = Map::new(self.arena, &self.entries[start..]);
        self.entries.truncate(start);
        Ok(Value::Map(map))
    }
}
