//! Builds values whose strings point into the JSON text.
//!
//! Parsing is much of a review's time, so each step here takes an offset and gives back the next,
//! which stays in a register, or `None`. The [`Scanner`] reads the rarer tokens, and goes through a
//! text that was refused to say why.

use bumpalo::Bump;

use super::skim::{plain_end, simple_value_end};
use super::{JsonError, MAX_DEPTH, Scanner, Token};
use crate::{Map, Value, stack};

/// Ordinary documents end above this depth, and so never pay for a look at the stack.
const MAX_UNCHECKED_DEPTH: usize = 24;
/// Any number of this many digits fits an `i64`.
const MAX_FAST_PATH_DIGITS: usize = 18;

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
    match builder.value(text, 0) {
        Some((value, end)) if past_space(text, end) == text.len() => Ok(value),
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

/// What was read, and the offset after it.
type Read<T> = Option<(T, usize)>;
type Reader<'a, B> = fn(&mut B, &'a str, usize) -> Read<Value<'a>>;

impl<'a> Builder<'a, '_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, text: &'a str, at: usize) -> Read<Value<'a>> {
        match byte(text, at)? {
            b'"' => self.string(text, at + 1).map(|(string, end)| (Value::String(string), end)),
            b'{' => self.nested(text, at + 1, Self::map),
            _ => self.uncommon_value(text, at),
        }
    }

    #[inline(never)]
    fn uncommon_value(&mut self, text: &'a str, at: usize) -> Read<Value<'a>> {
        match text.as_bytes().get(at..)? {
            [b'[', ..] => self.nested(text, at + 1, Self::list),
            [b't', b'r', b'u', b'e', ..] => Some((Value::Bool(true), at + 4)),
            [b'f', b'a', b'l', b's', b'e', ..] => Some((Value::Bool(false), at + 5)),
            [first, ..] if is_space(*first) => self.value(text, past_space(text, at)),
            rest => match whole_number(rest) {
                Some((number, length)) => Some((Value::Int(number), at + length)),
                None => self.scalar(text, at),
            },
        }
    }

    #[inline(always)]
    fn nested(&mut self, text: &'a str, at: usize, read: Reader<'a, Self>) -> Read<Value<'a>> {
        self.depth += 1;
        let found = match self.depth {
            ..=MAX_UNCHECKED_DEPTH => read(self, text, at),
            _ => self.deeper(text, at, read),
        };
        self.depth -= 1;
        found
    }

    #[cold]
    fn deeper(&mut self, text: &'a str, at: usize, read: Reader<'a, Self>) -> Read<Value<'a>> {
        (self.depth <= MAX_DEPTH).then(|| stack::deeper(|| read(self, text, at)))?
    }

    /// `start` is just past the opening quote.
    #[inline(always)]
    fn string(&self, text: &'a str, start: usize) -> Read<&'a str> {
        let end = plain_end(text.as_bytes(), start);
        if byte(text, end)? == b'"' {
            return Some((text.get(start..end)?, end + 1));
        }
        self.scalar(text, start - 1).and_then(|(string, end)| Some((string.as_str()?, end)))
    }

    #[cold]
    fn scalar(&self, text: &'a str, at: usize) -> Read<Value<'a>> {
        let mut scanner = Scanner::new(text.get(at..)?);
        let value = match scanner.value().ok()? {
            Token::Null => Value::Null,
            Token::Bool(value) => Value::Bool(value),
            Token::Int(number) => Value::Int(number),
            Token::Double(number) => Value::Double(number),
            Token::String(string) => Value::String(self.arena.alloc_str(&string)),
            Token::List | Token::Map => return None,
        };
        Some((value, at + scanner.offset()))
    }

    #[inline(never)]
    fn list(&mut self, text: &'a str, mut at: usize) -> Read<Value<'a>> {
        if let Some(end) = past(b']', text, at) {
            return Some((Value::List(&[]), end));
        }
        let start = self.elements.len();
        loop {
            let (element, end) = self.value(text, at)?;
            self.elements.push(element);
            let Some(next) = past(b',', text, end) else {
                let list = self.arena.alloc_slice_copy(&self.elements[start..]);
                self.elements.truncate(start);
                return Some((Value::List(list), past(b']', text, end)?));
            };
            at = next;
        }
    }

    fn map(&mut self, text: &'a str, at: usize) -> Read<Value<'a>> {
        let Some(mut at) = past(b'"', text, at) else {
            return Some((Value::Map(Map::default()), past(b'}', text, at)?));
        };
        let start = self.entries.len();
        let is_on_way = self.steps_taken + 1 == self.depth;
        loop {
            let (key, end) = self.string(text, at)?;
            let end = past(b':', text, end)?;
            // A string that passed through memory with the other kinds would stall the processor.
            let end = if byte(text, end)? == b'"' && !is_on_way {
                let (string, end) = self.string(text, end + 1)?;
                self.entries.extend([(Value::String(key), Value::String(string))]);
                end
            } else {
                let (value, end) = match is_on_way && self.leads_on(key) {
                    true => self.step(key, text, end)?,
                    false => self.value(text, end)?,
                };
                self.entries.push((Value::String(key), value));
                end
            };
            let Some(next) = past(b',', text, end) else {
                let map = Map::new(self.arena, &self.entries[start..]);
                self.entries.truncate(start);
                return Some((Value::Map(map), past(b'}', text, end)?));
            };
            at = past(b'"', text, next)?;
        }
    }

    #[inline(never)]
    fn leads_on(&self, key: &str) -> bool {
        self.way.get(self.steps_taken).is_some_and(|keys| keys.contains(&key))
    }

    /// Reads the value under a key that leads along the way.
    #[cold]
    fn step(&mut self, key: &str, text: &'a str, at: usize) -> Read<Value<'a>> {
        if self.depth == self.way.len() {
            let levels = MAX_UNCHECKED_DEPTH.saturating_sub(self.depth);
            let end = simple_value_end(text.as_bytes(), at, levels)
                .or_else(|| self.value(text, at).map(|(_, end)| end))?;
            return Some((Value::unknown(self.arena, key, false), end));
        }
        self.steps_taken += 1;
        let found = self.value(text, at);
        self.steps_taken -= 1;
        found
    }
}

/// The usual number, such as a port, and its length.
#[inline]
fn whole_number(bytes: &[u8]) -> Read<i64> {
    let mut number = 0;
    for (length, byte) in bytes.iter().enumerate().take(MAX_FAST_PATH_DIGITS) {
        match byte {
            b'0'..=b'9' if length == 0 || number > 0 => {
                number = number * 10 + i64::from(byte - b'0')
            }
            b',' | b'}' | b']' if length > 0 => return Some((number, length)),
            _ => break,
        }
    }
    None
}

#[inline(always)]
fn byte(text: &str, at: usize) -> Option<u8> {
    text.as_bytes().get(at).copied()
}

/// The offset after `mark`, if that is the next thing but for white space.
#[inline(always)]
fn past(mark: u8, text: &str, at: usize) -> Option<usize> {
    match byte(text, at)? {
        found if found == mark => Some(at + 1),
        ..=b' ' => {
            let at = past_space(text, at);
            (byte(text, at)? == mark).then_some(at + 1)
        }
        _ => None,
    }
}

#[cold]
fn past_space(text: &str, at: usize) -> usize {
    at + text.bytes().skip(at).take_while(|byte| is_space(*byte)).count()
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}
