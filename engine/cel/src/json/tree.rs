//! Builds values whose strings point into the JSON text.
//!
//! Parsing is most of a review's time, so each step here takes the unread text and gives back what
//! is left of it, which stays in registers, or `None`. The [`Scanner`] reads the rarer tokens, and
//! goes through a text that was refused to say why.

use bumpalo::Bump;

use super::scanner::plain_length;
use super::{JsonError, MAX_DEPTH, Scanner, Token};
use crate::{Map, Value, stack};

/// Ordinary documents end above this depth, and so never pay for a look at the stack.
const ORDINARY_DEPTH: usize = 24;

const KEEP: bool = true;
const SKIP: bool = false;

/// Parses one JSON value. Only strings with escapes are copied.
pub fn parse<'a>(text: &'a str, arena: &'a Bump) -> Result<Value<'a>, JsonError> {
    parse_skipping(text, &[], arena)
}

/// [`parse`], but what stands at the end of `way` is only checked, and becomes
/// [unknown](Value::unknown). Each step of `way` lists the keys that lead on.
pub fn parse_skipping<'a>(
    text: &'a str,
    way: &[&[&str]],
    arena: &'a Bump,
) -> Result<Value<'a>, JsonError> {
    let mut builder = Builder {
        arena,
        depth: 0,
        way,
        steps_taken: 0,
        elements: Vec::with_capacity(16),
        entries: Vec::with_capacity(64),
    };
    match builder.value::<KEEP>(text) {
        Some((value, rest)) if after_space(rest).is_empty() => Ok(value),
        _ => Err(Scanner::new(text).first_error()),
    }
}

/// Members of the open lists and maps wait on two stacks, so the arena gets exact sizes.
struct Builder<'a, 'w> {
    arena: &'a Bump,
    depth: usize,
    way: &'w [&'w [&'w str]],
    steps_taken: usize,
    elements: Vec<Value<'a>>,
    entries: Vec<(Value<'a>, Value<'a>)>,
}

/// What was read, and the text after it.
type Read<'a, T = Value<'a>> = Option<(T, &'a str)>;

/// Unless a step `KEEPS`, the value that it gives means nothing.
impl<'a> Builder<'a, '_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value<const KEEPS: bool>(&mut self, mut text: &'a str) -> Read<'a> {
        loop {
            return if let Some(rest) = text.strip_prefix('"') {
                self.string::<KEEPS>(text, rest).map(|(string, rest)| (Value::String(string), rest))
            } else if let Some(rest) = text.strip_prefix('{') {
                match rest.strip_prefix('}') {
                    Some(rest) if self.depth < MAX_DEPTH => {
                        Some((Value::Map(Map::default()), rest))
                    }
                    _ => self.nested(rest, Self::map::<KEEPS>),
                }
            } else if let Some(rest) = text.strip_prefix('[') {
                self.nested(rest, Self::list::<KEEPS>)
            } else if is_space(*text.as_bytes().first()?) {
                text = after_space(text);
                continue;
            } else {
                self.scalar(text)
            };
        }
    }

    #[inline(always)]
    fn nested(&mut self, text: &'a str, read: fn(&mut Self, &'a str) -> Read<'a>) -> Read<'a> {
        self.depth += 1;
        let found = match self.depth {
            ..=ORDINARY_DEPTH => read(self, text),
            _ => self.deeper(text, read),
        };
        self.depth -= 1;
        found
    }

    #[cold]
    fn deeper(&mut self, text: &'a str, read: fn(&mut Self, &'a str) -> Read<'a>) -> Read<'a> {
        (self.depth <= MAX_DEPTH).then(|| stack::deeper(|| read(self, text)))?
    }

    /// `inside` is `text` without its opening quote.
    #[inline(always)]
    fn string<const KEEPS: bool>(&self, text: &'a str, mut inside: &'a str) -> Read<'a, &'a str> {
        loop {
            let (plain, rest) = inside.split_at_checked(plain_length(inside.as_bytes()))?;
            if let Some(rest) = rest.strip_prefix('"') {
                return Some((plain, rest));
            }
            match rest.strip_prefix("\\\"") {
                Some(rest) if !KEEPS => inside = rest,
                _ => return self.scalar(text).and_then(|(it, rest)| Some((it.as_str()?, rest))),
            }
        }
    }

    #[inline(never)]
    fn scalar(&self, text: &'a str) -> Read<'a> {
        let mut scanner = Scanner::new(text);
        let value = match scanner.value().ok()? {
            Token::Null => Value::Null,
            Token::Bool(value) => Value::Bool(value),
            Token::Int(number) => Value::Int(number),
            Token::Double(number) => Value::Double(number),
            Token::String(string) => Value::String(self.arena.alloc_str(&string)),
            Token::List | Token::Map => return None,
        };
        Some((value, text.get(scanner.offset()..)?))
    }

    fn list<const KEEPS: bool>(&mut self, mut text: &'a str) -> Read<'a> {
        if let Some(rest) = after(']', text) {
            return Some((Value::List(&[]), rest));
        }
        let start = self.elements.len();
        loop {
            let (element, rest) = self.value::<KEEPS>(text)?;
            if KEEPS {
                self.elements.push(element);
            }
            let Some(next) = after(',', rest) else {
                let list = self.arena.alloc_slice_copy(&self.elements[start..]);
                self.elements.truncate(start);
                return Some((Value::List(list), after(']', rest)?));
            };
            text = next;
        }
    }

    fn map<const KEEPS: bool>(&mut self, mut text: &'a str) -> Read<'a> {
        let Some(mut inside) = after('"', text) else {
            return Some((Value::Map(Map::default()), after('}', text)?));
        };
        let start = self.entries.len();
        let is_on_way = KEEPS && self.steps_taken + 1 == self.depth;
        let leading_on = self.way.get(self.steps_taken).filter(|_| is_on_way);
        loop {
            let (key, rest) = self.string::<KEEPS>(text, inside)?;
            let rest = after(':', rest)?;
            let (value, rest) = match leading_on {
                Some(keys) if keys.contains(&key) => self.step(key, rest)?,
                _ => self.value::<KEEPS>(rest)?,
            };
            if KEEPS {
                self.entries.push((Value::String(key), value));
            }
            let Some(next) = after(',', rest) else {
                let map = match KEEPS {
                    true => Map::new(self.arena, &self.entries[start..]),
                    false => Map::default(),
                };
                self.entries.truncate(start);
                return Some((Value::Map(map), after('}', rest)?));
            };
            (text, inside) = (next, after('"', next)?);
        }
    }

    /// Reads the value under a key that leads along the way.
    #[cold]
    fn step(&mut self, key: &str, text: &'a str) -> Read<'a> {
        if self.depth == self.way.len() {
            let (_, rest) = self.value::<SKIP>(text)?;
            return Some((Value::unknown(self.arena, key, false), rest));
        }
        self.steps_taken += 1;
        let found = self.value::<KEEP>(text);
        self.steps_taken -= 1;
        found
    }
}

/// What follows `mark`, if that is the first thing in `text` but for white space.
#[inline(always)]
fn after(mark: char, text: &str) -> Option<&str> {
    match text.strip_prefix(mark) {
        None if is_space(*text.as_bytes().first()?) => after_space(text).strip_prefix(mark),
        rest => rest,
    }
}

#[cold]
fn after_space(text: &str) -> &str {
    &text[text.bytes().take_while(|byte| is_space(*byte)).count()..]
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}
