//! YAML text to tokens. Indentation becomes tokens that open and close collections.
//!
//! A scalar is known to be a key only at the `:` after it. Tokens therefore wait in a queue
//! while they may still turn out to start a key.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::cursor::Cursor;
use super::resolve::Tag;
use super::styles::TAB_AS_INDENTATION;
use crate::document::stream::SyntaxError;

const MAX_KEY_LENGTH: usize = 1024;
const NO_COLON: &str = "expected a key and `:` here, or more indentation";

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Directive,
    DocumentStart,
    DocumentEnd,
    End,
    BlockList,
    BlockMap,
    BlockEnd,
    Dash,
    FlowList,
    FlowListEnd,
    FlowMap,
    FlowMapEnd,
    Comma,
    Key,
    Value,
    Anchor(&'a str),
    Alias(&'a str),
    Tag(Tag),
    Scalar(Cow<'a, str>, Tag),
}

/// The start of what may be a key. Its first token is number `index` in the queue.
struct KeyCandidate {
    index: usize,
    offset: usize,
    line_start: usize,
    /// Whether the token must be a key, because it is at the indentation of its collection.
    required: bool,
}

pub(super) struct Scanner<'a> {
    cursor: Cursor<'a>,
    queue: VecDeque<(Token<'a>, usize)>,
    /// The columns of the open block collections.
    indents: Vec<isize>,
    flow_depth: usize,
    key_allowed: bool,
    candidate: Option<KeyCandidate>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self, SyntaxError> {
        Ok(Scanner {
            cursor: Cursor::new(text)?,
            queue: VecDeque::with_capacity(8),
            indents: Vec::with_capacity(8),
            flow_depth: 0,
            key_allowed: true,
            candidate: None,
        })
    }

    /// The next token and its offset.
    pub(super) fn next(&mut self) -> Result<(Token<'a>, usize), SyntaxError> {
        loop {
            if self.candidate.is_none()
                && let Some(token) = self.queue.pop_front()
            {
                return Ok(token);
            }
            self.scan()?;
        }
    }

    fn indent(&self) -> isize {
        self.indents.last().copied().unwrap_or(-1)
    }

    fn scan(&mut self) -> Result<(), SyntaxError> {
        self.skip_space();
        if self.candidate.as_ref().is_some_and(|candidate| self.is_too_far(candidate)) {
            self.drop_candidate()?;
        }
        self.close_blocks(self.cursor.column());
        let offset = self.cursor.offset;
        let in_flow = self.flow_depth > 0;
        let token = match self.cursor.byte() {
            0 => self.boundary(Token::End)?,
            b'%' if self.cursor.column() == 0 => self.boundary(Token::Directive)?,
            b'-' if self.cursor.at_document_marker() => self.boundary(Token::DocumentStart)?,
            b'.' if self.cursor.at_document_marker() => self.boundary(Token::DocumentEnd)?,
            b'[' => self.open_flow(Token::FlowList)?,
            b'{' => self.open_flow(Token::FlowMap)?,
            b']' => self.close_flow(Token::FlowListEnd)?,
            b'}' => self.close_flow(Token::FlowMapEnd)?,
            b',' => self.punctuation(Token::Comma, true)?,
            b'-' if self.cursor.is_space_at(1) => {
                self.open_block_here(Token::BlockList, "a list item must start on a new line")?;
                self.punctuation(Token::Dash, true)?
            }
            b'?' if in_flow || self.cursor.is_space_at(1) => {
                self.open_block_here(Token::BlockMap, "a value cannot start with `? `; quote it")?;
                self.punctuation(Token::Key, !in_flow)?
            }
            b':' if in_flow || self.cursor.is_space_at(1) => self.colon()?,
            b'|' | b'>' if !in_flow => {
                self.drop_candidate()?;
                self.key_allowed = true;
                Token::Scalar(self.cursor.block(self.indent())?.into(), Tag::String)
            }
            b'\t' => return self.cursor.error(TAB_AS_INDENTATION),
            b'|' | b'>' | b'%' | b'@' | b'`' => {
                return self.cursor.error("a value cannot start with this character; quote it");
            }
            first => self.possible_key(first)?,
        };
        self.queue.push_back((token, offset));
        Ok(())
    }

    fn skip_space(&mut self) {
        loop {
            let tabs_allowed = self.flow_depth > 0 || !self.key_allowed;
            self.cursor.take_while(|byte| byte == b' ' || (byte == b'\t' && tabs_allowed));
            self.cursor.skip_comment();
            if self.cursor.take_break().is_none() {
                return;
            }
            self.key_allowed |= self.flow_depth == 0;
        }
    }

    fn is_too_far(&self, candidate: &KeyCandidate) -> bool {
        let key = self.cursor.since(candidate.offset);
        candidate.line_start != self.cursor.line_start
            || (key.len() > MAX_KEY_LENGTH && key.chars().nth(MAX_KEY_LENGTH).is_some())
    }

    fn drop_candidate(&mut self) -> Result<(), SyntaxError> {
        match self.candidate.take() {
            Some(KeyCandidate { required: true, offset, .. }) => {
                Err(SyntaxError::new(offset, NO_COLON))
            }
            _ => Ok(()),
        }
    }

    fn close_blocks(&mut self, column: isize) {
        while self.flow_depth == 0 && self.indents.pop_if(|indent| *indent > column).is_some() {
            self.queue.push_back((Token::BlockEnd, self.cursor.offset));
        }
    }

    /// Whether a collection at `column` is a new one.
    fn opens_block(&mut self, column: isize) -> bool {
        let opens = self.flow_depth == 0 && self.indent() < column;
        if opens {
            self.indents.push(column);
        }
        opens
    }

    fn open_block_here(&mut self, token: Token<'a>, misplaced: &str) -> Result<(), SyntaxError> {
        if self.flow_depth == 0 && !self.key_allowed {
            return self.cursor.error(misplaced);
        }
        if self.opens_block(self.cursor.column()) {
            self.queue.push_back((token, self.cursor.offset));
        }
        Ok(())
    }

    fn boundary(&mut self, token: Token<'a>) -> Result<Token<'a>, SyntaxError> {
        self.drop_candidate()?;
        self.close_blocks(-1);
        self.key_allowed = false;
        match token {
            Token::End => {}
            Token::Directive => _ = self.cursor.take_until(|_| false),
            _ => self.cursor.offset += 3,
        }
        Ok(token)
    }

    fn punctuation(
        &mut self,
        token: Token<'a>,
        key_follows: bool,
    ) -> Result<Token<'a>, SyntaxError> {
        self.drop_candidate()?;
        self.key_allowed = key_follows;
        self.cursor.offset += 1;
        Ok(token)
    }

    /// Opens a `[` or `{`. JSON has no keys that are collections, so a bracket cannot start a key.
    fn open_flow(&mut self, token: Token<'a>) -> Result<Token<'a>, SyntaxError> {
        self.note_candidate()?;
        self.flow_depth += 1;
        self.punctuation(token, true)
    }

    fn close_flow(&mut self, token: Token<'a>) -> Result<Token<'a>, SyntaxError> {
        self.flow_depth = self.flow_depth.saturating_sub(1);
        self.punctuation(token, false)
    }

    fn colon(&mut self) -> Result<Token<'a>, SyntaxError> {
        let Some(KeyCandidate { index, offset, line_start, .. }) = self.candidate.take() else {
            let misplaced = "a `:` cannot stand here; check the indentation, or quote the value";
            self.open_block_here(Token::BlockMap, misplaced)?;
            return self.punctuation(Token::Value, self.flow_depth == 0);
        };
        self.queue.insert(index, (Token::Key, offset));
        if self.opens_block((offset - line_start) as isize) {
            self.queue.insert(index, (Token::BlockMap, offset));
        }
        self.punctuation(Token::Value, false)
    }

    fn note_candidate(&mut self) -> Result<(), SyntaxError> {
        if std::mem::take(&mut self.key_allowed) {
            self.drop_candidate()?;
            let Cursor { offset, line_start, .. } = self.cursor;
            let required = self.flow_depth == 0 && self.indent() == self.cursor.column();
            self.candidate =
                Some(KeyCandidate { index: self.queue.len(), offset, line_start, required });
        }
        Ok(())
    }

    fn possible_key(&mut self, first: u8) -> Result<Token<'a>, SyntaxError> {
        self.note_candidate()?;
        Ok(match first {
            b'&' => Token::Anchor(self.name()?),
            b'*' => Token::Alias(self.name()?),
            b'!' => Token::Tag(self.tag()?),
            b'"' | b'\'' => Token::Scalar(self.cursor.quoted()?, Tag::String),
            _ => {
                let text = self.cursor.plain(self.indent(), self.flow_depth > 0)?;
                let line = self.cursor.since(self.cursor.line_start);
                self.key_allowed = line.bytes().rev().all(super::cursor::is_blank);
                Token::Scalar(text, Tag::Implied)
            }
        })
    }

    fn name(&mut self) -> Result<&'a str, SyntaxError> {
        let start = self.cursor.offset;
        self.cursor.offset += 1;
        let name = self.cursor.take_while(is_word);
        let ended = self.cursor.is_space_at(0) || b"?:,]}%@`".contains(&self.cursor.byte());
        if name.is_empty() || !ended {
            let cause = "`&` and `*` must be followed by an anchor's name; quote the value";
            return Err(SyntaxError::new(start, cause));
        }
        Ok(name)
    }

    fn tag(&mut self) -> Result<Tag, SyntaxError> {
        let start = self.cursor.offset;
        self.cursor.offset += 1;
        let in_full = self.cursor.take(b'<');
        let name =
            self.cursor.take_while(|byte| is_word(byte) || b";/?:@&=+$,.!~*'()[]".contains(&byte));
        let well_formed = match name.split_once('!') {
            _ if in_full => !name.is_empty() && self.cursor.take(b'>'),
            Some(("", suffix)) => !suffix.is_empty(),
            Some((handle, _)) => !handle.bytes().all(is_word),
            None => true,
        };
        if !well_formed || !self.cursor.is_space_at(0) {
            return Err(SyntaxError::new(start, "`!` must start a tag; quote the value"));
        }
        Ok(Tag::named(self.cursor.since(start)))
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}
