//! A cursor over YAML text, with YAML 1.1's character classes.

use crate::document::stream::SyntaxError;

pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    pub(super) offset: usize,
    pub(super) line_start: usize,
}

impl<'a> Cursor<'a> {
    /// Refuses the characters that YAML forbids, so that a zero byte can stand for the end.
    pub(super) fn new(text: &'a str) -> Result<Self, SyntaxError> {
        let is_usual = |byte: u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t');
        let is_forbidden = |character: char| {
            (character.is_control() && !matches!(character, '\n' | '\r' | '\t' | '\u{85}'))
                || matches!(character, '\u{fffe}' | '\u{ffff}')
        };
        // Without an early exit, the compiler checks many bytes at a time.
        if !text.bytes().fold(true, |all, byte| all & is_usual(byte))
            && let Some(offset) = text.find(is_forbidden)
        {
            return Err(SyntaxError::new(offset, "YAML does not allow control characters"));
        }
        Ok(Cursor { text, offset: 0, line_start: 0 })
    }

    pub(super) fn error<T>(&self, cause: &str) -> Result<T, SyntaxError> {
        Err(SyntaxError::new(self.offset, cause))
    }

    /// The column, from 0. It counts bytes, which is exact for indentation because that is ASCII.
    pub(super) fn column(&self) -> isize {
        (self.offset - self.line_start) as isize
    }

    pub(super) fn byte(&self) -> u8 {
        self.byte_at(0)
    }

    pub(super) fn byte_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.offset + ahead).copied().unwrap_or(0)
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.offset]
    }

    pub(super) fn take(&mut self, byte: u8) -> bool {
        let found = self.byte() == byte;
        self.offset += usize::from(found);
        found
    }

    /// Advances while `wanted` is true. `wanted` must be false for line breaks and non-ASCII bytes.
    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.offset;
        while wanted(self.byte()) {
            self.offset += 1;
        }
        self.since(start)
    }

    pub(super) fn take_blanks(&mut self) -> &'a str {
        self.take_while(is_blank)
    }

    /// Advances to the line's end, or to the first ASCII byte that `stops`.
    pub(super) fn take_until(&mut self, stops: impl Fn(u8) -> bool) -> &'a str {
        let start = self.offset;
        loop {
            match self.byte() {
                0 | b'\n' | b'\r' => break,
                0xC2 | 0xE2 if self.break_at(0).is_some() => break,
                byte if stops(byte) => break,
                _ => self.offset += 1,
            }
        }
        self.since(start)
    }

    pub(super) fn skip_comment(&mut self) {
        if self.byte() == b'#' {
            self.take_until(|_| false);
        }
    }

    /// Consumes a line break, and returns the character that represents it in a value.
    pub(super) fn take_break(&mut self) -> Option<char> {
        let (character, length) = self.break_at(0)?;
        self.offset += length;
        self.line_start = self.offset;
        Some(character)
    }

    fn break_at(&self, ahead: usize) -> Option<(char, usize)> {
        match self.text.as_bytes().get(self.offset + ahead..)? {
            // kubectl drops one carriage return from each line before it parses.
            [b'\r', b'\r', b'\n', ..] => Some(('\n', 3)),
            [b'\r', b'\n', ..] | [0xC2, 0x85, ..] => Some(('\n', 2)),
            [b'\n' | b'\r', ..] => Some(('\n', 1)),
            [0xE2, 0x80, 0xA8, ..] => Some(('\u{2028}', 3)),
            [0xE2, 0x80, 0xA9, ..] => Some(('\u{2029}', 3)),
            _ => None,
        }
    }

    /// Whether there is a blank, a line break or the end of the text `ahead` bytes past the cursor.
    pub(super) fn is_space_at(&self, ahead: usize) -> bool {
        matches!(self.byte_at(ahead), 0 | b' ' | b'\t') || self.break_at(ahead).is_some()
    }

    pub(super) fn at_document_marker(&self) -> bool {
        self.column() == 0
            && matches!(self.text.get(self.offset..self.offset + 3), Some("---" | "..."))
            && self.is_space_at(3)
    }
}

pub(super) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}
