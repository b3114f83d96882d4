//! The JSON grammar, as calls that a tree builder makes in the order that it expects things.

use std::borrow::Cow;

use super::skim::plain_end;

/// How deep lists and maps may nest in any input.
pub const MAX_DEPTH: usize = 512;

/// Why a text is not JSON. It never quotes the text, which may be a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at byte {offset}")]
#[non_exhaustive]
pub struct JsonError {
    /// Where the trouble is, in bytes from the start.
    pub offset: usize,
    /// What the trouble is.
    pub cause: &'static str,
}

/// The start of a JSON value.
#[derive(Debug)]
pub enum Token<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number with no fraction or exponent that fits.
    Int(i64),
    /// Any other number.
    Double(f64),
    /// A string, borrowed unless it has escapes.
    String(Cow<'a, str>),
    /// `[`: call [`Scanner::next_element`] until it gives `false`.
    List,
    /// `{`: call [`Scanner::next_key`] until it gives `None`.
    Map,
}

/// Reads JSON values one after another from a text.
pub struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    depth: usize,
    just_opened: bool,
}

impl<'a> Scanner<'a> {
    /// Starts at the beginning of `text`.
    pub fn new(text: &'a str) -> Self {
        Scanner { text, offset: 0, depth: 0, just_opened: false }
    }

    /// Skips white space and gives the offset of what follows; `None` at the end of the text.
    #[inline]
    pub fn next_offset(&mut self) -> Option<usize> {
        self.peek().map(|_| self.offset)
    }

    /// The offset just past what has been read.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Reads a scalar, or the opening bracket of a list or map.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Token<'a>, JsonError> {
        match self.peek() {
            Some(b'"') => self.string().map(Token::String),
            Some(b'{') => self.open(Token::Map),
            Some(b'[') => self.open(Token::List),
            Some(b't') => self.word("true", Token::Bool(true)),
            Some(b'f') => self.word("false", Token::Bool(false)),
            Some(b'n') => self.word("null", Token::Null),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ => Err(self.error("expected a JSON value")),
        }
    }

    /// Inside a list: whether another element follows.
    #[inline]
    pub fn next_element(&mut self) -> Result<bool, JsonError> {
        self.next_member(b']', "expected ',' or ']'")
    }

    /// Inside a map: the next key and its offset, if there is one.
    #[inline(always)]
    pub fn next_key(&mut self) -> Result<Option<(Cow<'a, str>, usize)>, JsonError> {
        if !self.next_member(b'}', "expected ',' or '}'")? {
            return Ok(None);
        }
        if self.peek() != Some(b'"') {
            return Err(self.error("expected a key in double quotes"));
        }
        let start = self.offset;
        let key = self.string()?;
        if self.peek() != Some(b':') {
            return Err(self.error("expected ':'"));
        }
        self.offset += 1;
        Ok(Some((key, start)))
    }

    /// Why the text is not exactly one value.
    #[cold]
    pub(super) fn first_error(mut self) -> JsonError {
        if let Err(error) = self.skip_value() {
            return error;
        }
        self.peek();
        self.error("unexpected text after the JSON value")
    }

    fn skip_value(&mut self) -> Result<(), JsonError> {
        let mut open = Vec::new();
        loop {
            if let token @ (Token::List | Token::Map) = self.value()? {
                open.push(token);
            }
            while !match open.last() {
                None => return Ok(()),
                Some(Token::Map) => self.next_key()?.is_some(),
                Some(_) => self.next_element()?,
            } {
                open.pop();
            }
        }
    }

    #[cold]
    fn error(&self, cause: &'static str) -> JsonError {
        let cause = if self.offset < self.text.len() { cause } else { "the JSON ends too early" };
        JsonError { offset: self.offset.min(self.text.len()), cause }
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.offset += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn open(&mut self, token: Token<'a>) -> Result<Token<'a>, JsonError> {
        if self.depth == MAX_DEPTH {
            return Err(self.error("nesting is deeper than the limit of 512 levels"));
        }
        self.depth += 1;
        self.offset += 1;
        self.just_opened = true;
        Ok(token)
    }

    #[inline(always)]
    fn next_member(&mut self, close: u8, expected: &'static str) -> Result<bool, JsonError> {
        let first = std::mem::take(&mut self.just_opened);
        match self.peek() {
            Some(byte) if byte == close => {
                self.offset += 1;
                self.depth = self.depth.saturating_sub(1);
                Ok(false)
            }
            _ if first => Ok(true),
            Some(b',') => {
                self.offset += 1;
                Ok(true)
            }
            _ => Err(self.error(expected)),
        }
    }

    fn word(&mut self, word: &str, token: Token<'a>) -> Result<Token<'a>, JsonError> {
        if !self.text[self.offset..].starts_with(word) {
            return Err(self.error("expected a JSON value"));
        }
        self.offset += word.len();
        Ok(token)
    }

    fn number(&mut self) -> Result<Token<'a>, JsonError> {
        let start = self.offset;
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        let whole_end = self.offset;
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        let text = &self.text[start..self.offset];
        if self.offset == whole_end
            && let Ok(number) = text.parse()
        {
            return Ok(Token::Int(number));
        }
        match text.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Token::Double(number)),
            _ => Err(JsonError { offset: start, cause: "the number is out of range" }),
        }
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.byte().is_some_and(|byte| any_of.contains(&byte));
        self.offset += usize::from(found);
        found
    }

    fn digits(&mut self) -> Result<(), JsonError> {
        let start = self.offset;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.offset += 1;
        }
        if self.offset == start { Err(self.error("expected a digit")) } else { Ok(()) }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'a, str>, JsonError> {
        self.offset += 1;
        let plain = self.plain_run();
        if self.byte() == Some(b'"') {
            self.offset += 1;
            return Ok(Cow::Borrowed(plain));
        }
        self.escaped_string(plain).map(Cow::Owned)
    }

    #[inline(always)]
    fn plain_run(&mut self) -> &'a str {
        let start = self.offset;
        self.offset = plain_end(self.text.as_bytes(), start);
        &self.text[start..self.offset]
    }

    #[inline(never)]
    fn escaped_string(&mut self, beginning: &str) -> Result<String, JsonError> {
        let mut text = String::with_capacity(beginning.len() + 64);
        text.push_str(beginning);
        while !self.take(b"\"") {
            if !self.take(b"\\") {
                return Err(self.error("a control character in a string must be escaped"));
            }
            text.push(self.escape()?);
            text.push_str(self.plain_run());
        }
        Ok(text)
    }

    fn escape(&mut self) -> Result<char, JsonError> {
        let character = match self.byte() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => return self.unicode_escape(),
            _ => return Err(self.error("unknown escape in a string")),
        };
        self.offset += 1;
        Ok(character)
    }

    /// Half of a surrogate pair becomes U+FFFD, as it does in the API server.
    fn unicode_escape(&mut self) -> Result<char, JsonError> {
        let unit_after = |prefix: &str, offset: usize| {
            let digits = self.text.get(offset..)?.strip_prefix(prefix)?.get(..4)?;
            u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
        };
        let first = unit_after("u", self.offset)
            .ok_or_else(|| self.error("\\u must be followed by four hex digits"))?;
        let units = [Some(first), unit_after("\\u", self.offset + 5)];
        let character = match char::decode_utf16(units.into_iter().flatten()).next() {
            Some(Ok(character)) => character,
            _ => char::REPLACEMENT_CHARACTER,
        };
        self.offset += character.len_utf16() * 6 - 1;
        Ok(character)
    }
}
