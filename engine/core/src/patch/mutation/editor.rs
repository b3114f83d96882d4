//! Makes the changed copies of an object's maps and lists, within limits.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use celgate_cel::{Arena, Error, Map, Path, Segment, Value, json};

/// What one request's patches may write, as JSON. The API server takes no larger request.
const MAX_WRITTEN_BYTES: usize = 3 << 20;
/// The entries and items that one request's patches may copy or compare.
const MAX_STEPS: usize = 1_000_000;
/// How deep a patch may write.
pub(super) const MAX_DEPTH: usize = 128;

/// One step of a path. It borrows from the object, where a [`Segment`] would be a copy.
#[derive(Clone, Copy)]
pub(crate) enum Token<'a> {
    Key(&'a str),
    Index(usize),
}

pub(crate) fn to_path(tokens: &[Token<'_>]) -> Path {
    let segments = tokens.iter().map(|token| match token {
        Token::Key(key) => Segment::Key((*key).to_owned()),
        Token::Index(index) => Segment::Index(*index),
    });
    Path(segments.collect())
}

/// What the type name of an `Object{…}` must be, if it has one.
#[derive(Clone, Copy)]
pub(crate) enum ObjectNames<'n> {
    Any,
    Exactly(&'n str),
}

pub(crate) struct Editor<'a> {
    pub(crate) arena: &'a Arena,
    bytes_left: Cell<usize>,
    steps_left: Cell<usize>,
    /// Where the work is, for errors.
    path: RefCell<Vec<Token<'a>>>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(arena: &'a Arena) -> Self {
        Editor {
            arena,
            bytes_left: Cell::new(MAX_WRITTEN_BYTES),
            steps_left: Cell::new(MAX_STEPS),
            path: RefCell::new(Vec::with_capacity(8)),
        }
    }

    /// Copies an expression's value out of its short-lived arena, as JSON. What JSON lacks becomes
    /// text, or is an error if `is_strict`.
    pub(crate) fn import(
        &self,
        value: Value<'_>,
        names: ObjectNames<'_>,
        is_strict: bool,
    ) -> Result<Value<'a>, Error> {
        self.charge_bytes(4)?;
        self.require_depth(0)?;
        Ok(match value {
            Value::Null => Value::Null,
            Value::Bool(holds) => Value::Bool(holds),
            Value::Int(number) => Value::Int(number),
            Value::Double(number) if (number as i64) as f64 == number => Value::Int(number as i64),
            Value::Double(number) if number.is_finite() => Value::Double(number),
            Value::String(text) => Value::String(self.text(text)?),
            Value::List(items) => {
                self.charge_steps(items.len())?;
                Value::List(self.arena.alloc_slice_try_fill_with(items.len(), |index| {
                    self.at(Token::Index(index), || self.import(items[index], names, is_strict))
                })?)
            }
            Value::Map(map) => self.import_map(map, names, is_strict)?,
            _ if let Some((name, is_string)) = value.unknown_parts() => {
                Value::unknown(self.arena, name, is_string)
            }
            Value::Uint(number) if !is_strict && let Ok(number) = i64::try_from(number) => {
                Value::Int(number)
            }
            Value::Bytes(_) | Value::Duration(_) | Value::Timestamp(_) | Value::Opaque(_)
                if !is_strict =>
            {
                let quoted = json::to_string(value, MAX_WRITTEN_BYTES).ok_or_else(too_large)?;
                let text: String = serde_json::from_str(&quoted).unwrap_or_default();
                Value::String(self.text(&text)?)
            }
            Value::Optional(_) => {
                return Err(
                    self.error("is an optional; put `?` before its name, or add `.orValue(…)`")
                );
            }
            _ => return Err(self.error(format_args!("cannot be a {}", value.type_name()))),
        })
    }

    /// An `Object{…}` is named by the fields that lead to it, without indexes and the keys of maps.
    fn import_map(
        &self,
        map: Map<'_>,
        names: ObjectNames<'_>,
        is_strict: bool,
    ) -> Result<Value<'a>, Error> {
        let is_name = |(key, _): &&(Value<'_>, Value<'_>)| matches!(key, Value::Null);
        let own = map.entries().iter().find(is_name).and_then(|(_, name)| name.as_str());
        if let (Some(own), ObjectNames::Exactly(expected)) = (own, names)
            && own != expected
        {
            return Err(Error::new(format!(
                "type mismatch: unexpected type name {own:?}, expected {expected:?}, which matches field name path from root Object type"
            )));
        }
        let fields = map.entries().iter().filter(|it| own.is_none() || !is_name(it));
        let length = fields.clone().count();
        self.charge_steps(length)?;
        let entries = self.arena.alloc_slice_fill_copy(length, (Value::Null, Value::Null));
        for (entry, (key, value)) in entries.iter_mut().zip(fields) {
            let key = key.as_str().ok_or_else(|| self.error("has a key that is no string"))?;
            let key = self.text(key)?;
            let expected = own
                .filter(|_| matches!(value, Value::Map(_) | Value::List(_)))
                .map(|own| [own, ".", key].concat());
            let names = expected.as_deref().map_or(names, ObjectNames::Exactly);
            let value = self.at(Token::Key(key), || self.import(*value, names, is_strict))?;
            *entry = (Value::String(key), value);
        }
        Ok(Value::Map(Map::of_distinct(entries)))
    }

    /// Counts `value` as written once more, `depth` levels into the object.
    pub(super) fn charge_copy(&self, value: Value<'_>, depth: usize) -> Result<(), Error> {
        self.charge_bytes(4 + value.as_str().map_or(0, str::len))?;
        self.require_depth(depth)?;
        parts(value).try_for_each(|part| self.charge_copy(part, depth + 1))
    }

    /// Fails if `value` would nest too deep, `depth` levels into the object.
    pub(super) fn require_room_for(&self, value: Value<'_>, depth: usize) -> Result<(), Error> {
        self.require_depth(depth)?;
        parts(value).try_for_each(|part| self.require_room_for(part, depth + 1))
    }

    pub(super) fn text(&self, text: &str) -> Result<&'a str, Error> {
        self.charge_bytes(text.len())?;
        Ok(self.arena.alloc_str(text))
    }

    pub(crate) fn list(&self, items: &[Value<'a>]) -> Result<Value<'a>, Error> {
        self.charge_steps(items.len())?;
        Ok(Value::List(self.arena.alloc_slice_copy(items)))
    }

    pub(crate) fn map(&self, entries: &[(Value<'a>, Value<'a>)]) -> Result<Value<'a>, Error> {
        self.charge_steps(entries.len())?;
        Ok(Value::Map(Map::new(self.arena, entries)))
    }

    /// `map` with each of `members` set, or for `None` removed. Any other value counts as an empty map.
    pub(crate) fn with_members(
        &self,
        map: Value<'a>,
        members: &[(&'a str, Option<Value<'a>>)],
    ) -> Result<Value<'a>, Error> {
        let own = map.as_map().unwrap_or_default().entries();
        self.charge_steps(own.len() + own.len() * members.len() / 16 + members.len())?;
        let entries =
            self.arena.alloc_slice_fill_copy(own.len() + members.len(), (Value::Null, Value::Null));
        let mut length = own.len();
        entries[..length].copy_from_slice(own);
        for (key, value) in members {
            let position = entries[..length].iter().position(|(own, _)| own.as_str() == Some(key));
            match (position, *value) {
                (position, Some(value)) => {
                    entries[position.unwrap_or(length)] = (Value::String(key), value);
                    length += usize::from(position.is_none());
                }
                (Some(position), None) => {
                    entries.copy_within(position + 1..length, position);
                    length -= 1;
                }
                (None, None) => {}
            }
        }
        Ok(Value::Map(Map::of_distinct(&mut entries[..length])))
    }

    /// `root` with the field at `keys` set or removed. Missing maps on the way are made.
    pub(crate) fn with_field(
        &self,
        root: Value<'a>,
        keys: &[&'a str],
        value: Option<Value<'a>>,
    ) -> Result<Value<'a>, Error> {
        let value = match keys {
            [] => return Ok(value.unwrap_or(Value::Null)),
            [_] => value,
            [first, rest @ ..] => match root.field(first) {
                None if value.is_none() => return Ok(root),
                inner => Some(self.with_field(inner.unwrap_or(Value::Null), rest, value)?),
            },
        };
        self.with_members(root, &[(keys[0], value)])
    }

    /// Runs `work` one level further in.
    pub(super) fn at<T>(&self, token: Token<'a>, work: impl FnOnce() -> T) -> T {
        self.path.borrow_mut().push(token);
        let outcome = work();
        self.path.borrow_mut().pop();
        outcome
    }

    pub(super) fn path(&self) -> Path {
        to_path(&self.path.borrow())
    }

    /// `problem` follows the path, as in "must be a list". It must quote no value.
    pub(super) fn error(&self, problem: impl Display) -> Error {
        match self.path() {
            path if path.0.is_empty() => Error::new(format!("the patch {problem}")),
            path => Error::new(format!("`{path}` {problem}")),
        }
    }

    pub(super) fn charge_steps(&self, steps: usize) -> Result<(), Error> {
        let left = self.steps_left.get().checked_sub(steps);
        let error =
            || Error::new("the patches are past the limit of 1,000,000 steps for a request");
        left.map(|left| self.steps_left.set(left)).ok_or_else(error)
    }

    fn charge_bytes(&self, bytes: usize) -> Result<(), Error> {
        let left = self.bytes_left.get().checked_sub(bytes);
        left.map(|left| self.bytes_left.set(left)).ok_or_else(too_large)
    }

    fn require_depth(&self, more: usize) -> Result<(), Error> {
        match self.path.borrow().len() + more > MAX_DEPTH {
            true => {
                Err(Error::new(format!("the patch nests deeper than the limit of {MAX_DEPTH}")))
            }
            false => Ok(()),
        }
    }
}

/// The keys and values of a map, or the items of a list.
fn parts(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    let entries = value.as_map().unwrap_or_default().entries().iter();
    let items = value.as_list().unwrap_or_default();
    entries.flat_map(|(key, value)| [key, value]).chain(items).copied()
}

fn too_large() -> Error {
    Error::new("the patches are larger than the limit of 3 MiB for a request")
}
