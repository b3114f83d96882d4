//! Turns tokens into events for the builder. The builder's nesting limit bounds the recursion.

use super::builder::{Builder, Event};
use super::resolve::Tag;
use super::scanner::{Scanner, Token};
use crate::document::source::PositionTracker;
use crate::document::stream::SyntaxError;
use crate::document::{Node, Position};

type Parsed = Result<(), SyntaxError>;

pub(super) struct Parser<'a> {
    scanner: Scanner<'a>,
    builder: Builder<'a>,
    tracker: PositionTracker<'a>,
    token: Token<'a>,
    offset: usize,
    /// The offset of the previous token, which is the position given to an omitted value.
    last_offset: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(
        text: &'a str,
        builder: Builder<'a>,
        tracker: PositionTracker<'a>,
    ) -> Result<Self, SyntaxError> {
        let mut scanner = Scanner::new(text)?;
        let (token, offset) = scanner.next()?;
        Ok(Parser { scanner, builder, tracker, token, offset, last_offset: 0 })
    }

    /// The first document, and the offset of whatever follows it.
    pub(super) fn document(mut self) -> Result<(Node, Option<usize>), SyntaxError> {
        while self.take(Token::Directive)? {
            if !matches!(self.token, Token::Directive | Token::DocumentStart) {
                return Err(SyntaxError::new(self.last_offset, "kubectl takes no `%` directives"));
            }
        }
        self.take(Token::DocumentStart)?;
        self.node_or_null(false)?;
        while self.take(Token::DocumentEnd)? {}
        Ok((self.builder.finish(), (self.token != Token::End).then_some(self.offset)))
    }

    fn advance(&mut self) -> Result<Token<'a>, SyntaxError> {
        let (token, offset) = self.scanner.next()?;
        self.last_offset = std::mem::replace(&mut self.offset, offset);
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn take(&mut self, token: Token<'_>) -> Result<bool, SyntaxError> {
        let found = std::mem::discriminant(&self.token) == std::mem::discriminant(&token);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn emit(&mut self, offset: usize, event: impl FnOnce(Position) -> Event<'a>) -> Parsed {
        let event = event(self.tracker.advance_to(offset));
        self.builder.push(event).map_err(|cause| SyntaxError::new(offset, cause))
    }

    /// The list under a key in a block map may have its dashes at the key's own indentation.
    fn node_or_null(&mut self, under_key: bool) -> Parsed {
        if let Token::Alias(name) = self.token {
            self.builder.alias(name).map_err(|cause| SyntaxError::new(self.offset, cause))?;
            return self.advance().map(drop);
        }
        let tag = self.anchor_and_tag()?;
        let start = self.offset;
        match self.token {
            Token::Scalar(..) => return self.scalar(tag),
            Token::Dash if under_key => self.items(start)?,
            Token::BlockList => self.block_list(start)?,
            Token::BlockMap => self.block_map(start)?,
            Token::FlowList => self.flow_list(start)?,
            Token::FlowMap => self.flow_map(start)?,
            _ => return self.empty(tag.unwrap_or(Tag::Implied)),
        }
        self.close(start)
    }

    fn anchor_and_tag(&mut self) -> Result<Option<Tag>, SyntaxError> {
        let mut anchored = false;
        let mut tag = None;
        loop {
            match self.token {
                Token::Anchor(name) if !anchored => {
                    self.builder.anchor(name);
                    anchored = true;
                }
                Token::Tag(named) if tag.is_none() => tag = Some(named),
                _ => return Ok(tag),
            }
            self.advance()?;
        }
    }

    fn scalar(&mut self, tag: Option<Tag>) -> Parsed {
        let Token::Scalar(text, implied) = self.advance()? else { return Ok(()) };
        self.emit(self.last_offset, |at| Event::Scalar(text, tag.unwrap_or(implied), at))
    }

    fn empty(&mut self, tag: Tag) -> Parsed {
        self.emit(self.last_offset, |at| Event::Scalar("".into(), tag, at))
    }

    fn close(&mut self, start: usize) -> Parsed {
        self.builder.push(Event::Close).map_err(|cause| SyntaxError::new(start, cause))
    }

    fn items(&mut self, start: usize) -> Parsed {
        self.emit(start, Event::OpenList)?;
        while self.take(Token::Dash)? {
            self.node_or_null(false)?;
        }
        Ok(())
    }

    fn block_list(&mut self, start: usize) -> Parsed {
        self.advance()?;
        self.items(start)?;
        self.end_block("expected another `- ` item or the list's end; check the indentation")
    }

    fn block_map(&mut self, start: usize) -> Parsed {
        self.emit(start, Event::OpenMap)?;
        self.advance()?;
        while self.take(Token::Key)? {
            self.pair(true)?;
        }
        self.end_block("expected another key or the map's end; check the indentation and quotes")
    }

    fn end_block(&mut self, expected: &str) -> Parsed {
        if self.take(Token::BlockEnd)? {
            Ok(())
        } else {
            Err(SyntaxError::new(self.offset, expected))
        }
    }

    fn pair(&mut self, in_block: bool) -> Parsed {
        self.node_or_null(in_block)?;
        if self.take(Token::Value)? {
            self.node_or_null(in_block)
        } else {
            self.empty(Tag::Implied)
        }
    }

    fn flow_list(&mut self, start: usize) -> Parsed {
        self.emit(start, Event::OpenList)?;
        self.advance()?;
        while !self.take(Token::FlowListEnd)? {
            let item = self.offset;
            if self.take(Token::Key)? {
                self.emit(item, Event::OpenMap)?;
                self.pair(false)?;
                self.close(item)?;
            } else {
                self.flow_member()?;
            }
            self.end_member(start, Token::FlowListEnd, "expected `,` or `]`")?;
        }
        Ok(())
    }

    fn flow_map(&mut self, start: usize) -> Parsed {
        self.emit(start, Event::OpenMap)?;
        self.advance()?;
        while !self.take(Token::FlowMapEnd)? {
            if self.take(Token::Key)? {
                self.pair(false)?;
            } else if self.token != Token::End {
                self.flow_member()?;
                self.empty(Tag::Implied)?;
            }
            self.end_member(start, Token::FlowMapEnd, "expected `,` or `}`")?;
        }
        Ok(())
    }

    fn flow_member(&mut self) -> Parsed {
        match self.token {
            Token::Comma => Err(SyntaxError::new(self.offset, "expected a value before `,`")),
            _ => self.node_or_null(false),
        }
    }

    fn end_member(&mut self, start: usize, closing: Token<'a>, expected: &str) -> Parsed {
        match self.token {
            Token::Comma => self.advance().map(drop),
            Token::End => Err(SyntaxError::new(start, "the bracket is never closed")),
            _ if self.token == closing => Ok(()),
            _ => Err(SyntaxError::new(self.offset, expected)),
        }
    }
}
