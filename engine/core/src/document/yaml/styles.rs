//! The text of a scalar in each style: plain, quoted, literal and folded.

use std::borrow::Cow;

use super::cursor::{Cursor, is_blank};
use crate::document::stream::SyntaxError;

pub(super) const TAB_AS_INDENTATION: &str = "indentation must be spaces, not tabs";

/// The line breaks between two pieces of a scalar's text.
#[derive(Default)]
struct Breaks {
    first: Option<char>,
    others: String,
}

impl Breaks {
    /// Folds the breaks: a single break becomes a space, and of several, the first is dropped.
    fn fold_into(&self, text: &mut String) {
        match self.first {
            Some('\n') if self.others.is_empty() => text.push(' '),
            Some('\n') => text.push_str(&self.others),
            _ => self.keep_in(text),
        }
    }

    fn keep_in(&self, text: &mut String) {
        text.extend(self.first);
        text.push_str(&self.others);
    }
}

impl<'a> Cursor<'a> {
    /// Reads a plain scalar inside a collection at column `indent`, and the space after it.
    pub(super) fn plain(
        &mut self,
        indent: isize,
        in_flow: bool,
    ) -> Result<Cow<'a, str>, SyntaxError> {
        let mut text = Cow::Borrowed(self.plain_line(in_flow));
        while let Some(first) = self.take_break() {
            let breaks = self.empty_lines(Some(first), indent)?;
            if (!in_flow && self.column() <= indent) || self.at_document_marker() {
                break;
            }
            let line = self.plain_line(in_flow);
            if !line.is_empty() {
                breaks.fold_into(text.to_mut());
                text.to_mut().push_str(line);
            }
        }
        Ok(text)
    }

    fn plain_line(&mut self, in_flow: bool) -> &'a str {
        let ends = |byte| in_flow && matches!(byte, b',' | b'?' | b'[' | b']' | b'{' | b'}');
        let start = self.offset;
        loop {
            self.take_until(|byte| byte == b':' || byte == b'#' || ends(byte));
            match self.byte() {
                b':' if !self.is_space_at(1) => self.offset += 1,
                b'#' if self.since(start).bytes().last().is_some_and(|last| !is_blank(last)) => {
                    self.offset += 1
                }
                _ => return self.since(start).trim_end_matches([' ', '\t']),
            }
        }
    }

    /// Advances from a line's start to the next text. Up to `indent` there must be no tab.
    fn empty_lines(&mut self, first: Option<char>, indent: isize) -> Result<Breaks, SyntaxError> {
        let mut others = String::new();
        loop {
            self.take_while(|byte| byte == b' ');
            if self.byte() == b'\t' && self.column() <= indent {
                return self.error(TAB_AS_INDENTATION);
            }
            self.take_blanks();
            match self.take_break() {
                Some(other) => others.push(other),
                None => return Ok(Breaks { first, others }),
            }
        }
    }

    pub(super) fn quoted(&mut self) -> Result<Cow<'a, str>, SyntaxError> {
        let start = self.offset;
        let quote = self.byte();
        self.offset += 1;
        let mut text = Cow::Borrowed("");
        while self.byte() != 0 && !self.at_document_marker() {
            let run = self.take_until(|byte| byte == quote || (byte == b'\\' && quote == b'"'));
            if let Some(first) = self.take_break() {
                text += run.trim_end_matches([' ', '\t']);
                self.empty_lines(Some(first), -1)?.fold_into(text.to_mut());
                continue;
            }
            text += run;
            if self.byte() == b'\\' {
                self.unescape_into(text.to_mut())?;
            } else if self.take(quote) {
                if quote == b'"' || !self.take(quote) {
                    return Ok(text);
                }
                text.to_mut().push('\'');
            }
        }
        Err(SyntaxError::new(start, "the quote is never closed"))
    }

    fn unescape_into(&mut self, text: &mut String) -> Result<(), SyntaxError> {
        let start = self.offset;
        self.offset += 1;
        if self.take_break().is_some() {
            self.empty_lines(None, -1)?.keep_in(text);
            return Ok(());
        }
        let cause = "unknown escape in double quotes; double the backslash, or use single quotes";
        let known = escape(&self.text[start..]).filter(|_| self.byte() != b'/');
        let (character, length) = known.ok_or_else(|| SyntaxError::new(start, cause))?;
        text.push(character);
        self.offset = start + length;
        Ok(())
    }

    /// Reads a scalar that starts with `|` or `>`, inside a collection at column `outer`.
    pub(super) fn block(&mut self, outer: isize) -> Result<String, SyntaxError> {
        let folded = self.byte() == b'>';
        let (chomping, step) = self.block_header()?;
        let stated = step.map(|step| outer.max(0) + step);
        let (mut breaks, deepest) = self.block_breaks(None, stated.unwrap_or(isize::MAX))?;
        let indent = stated.unwrap_or(deepest.max(outer + 1).max(1));
        let mut text = String::new();
        let mut after_indented = false;
        while self.column() == indent && self.byte() != 0 {
            let indented = is_blank(self.byte());
            if folded && !indented && !after_indented {
                breaks.fold_into(&mut text);
            } else {
                breaks.keep_in(&mut text);
            }
            after_indented = indented;
            text.push_str(self.take_until(|_| false));
            let first = self.take_break();
            breaks = self.block_breaks(first, indent)?.0;
        }
        match chomping {
            Some(b'+') => breaks.keep_in(&mut text),
            Some(_) => {}
            None => text.extend(breaks.first),
        }
        Ok(text)
    }

    /// Reads the chomping indicator (`+` or `-`) and the indentation digit that may follow `|` or
    /// `>`.
    fn block_header(&mut self) -> Result<(Option<u8>, Option<isize>), SyntaxError> {
        let mut chomping = None;
        let mut step = None;
        loop {
            self.offset += 1;
            match self.byte() {
                sign @ (b'+' | b'-') if chomping.is_none() => chomping = Some(sign),
                digit @ b'1'..=b'9' if step.is_none() => step = Some(isize::from(digit - b'0')),
                _ => break,
            }
        }
        self.take_blanks();
        self.skip_comment();
        if self.take_break().is_none() && self.byte() != 0 {
            return self.error("after `|` or `>`, the text must start on the next line");
        }
        Ok((chomping, step))
    }

    /// Skips empty lines, and indentation up to `indent`. Also returns the deepest indentation
    /// seen.
    fn block_breaks(
        &mut self,
        first: Option<char>,
        indent: isize,
    ) -> Result<(Breaks, isize), SyntaxError> {
        let mut others = String::new();
        let mut deepest = 0;
        loop {
            while self.column() < indent && self.take(b' ') {}
            deepest = deepest.max(self.column());
            if self.column() < indent && self.byte() == b'\t' {
                return self.error(TAB_AS_INDENTATION);
            }
            match self.take_break() {
                Some(other) => others.push(other),
                None => return Ok((Breaks { first, others }, deepest)),
            }
        }
    }
}

/// Decodes the escape at the start of `text`. Returns the character and the escape's length.
pub(in crate::document) fn escape(text: &str) -> Option<(char, usize)> {
    let code = |digits: usize| {
        let hex = text.get(2..2 + digits).filter(|hex| !hex.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, 2 + digits))
    };
    let character = match text.as_bytes().get(1)? {
        byte @ (b' ' | b'\t' | b'\n' | b'\r' | b'"' | b'\'' | b'/' | b'\\') => char::from(*byte),
        b'0' => '\0',
        b'a' => '\u{7}',
        b'b' => '\u{8}',
        b't' => '\t',
        b'n' => '\n',
        b'v' => '\u{b}',
        b'f' => '\u{c}',
        b'r' => '\r',
        b'e' => '\u{1b}',
        b'N' => '\u{85}',
        b'_' => '\u{a0}',
        b'L' => '\u{2028}',
        b'P' => '\u{2029}',
        b'x' => return code(2),
        b'u' => return code(4),
        b'U' => return code(8),
        _ => return None,
    };
    Some((character, 2))
}
