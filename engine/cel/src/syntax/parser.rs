//! Tokens to a syntax tree, by recursive descent.

use super::lexer::{Token, out_of_range, tokenize};
use super::{Element, Form, Literal, Name, Syntax};
use crate::error::Span;
use crate::{CompileError, stack};

const MAX_CHARACTERS: usize = 100_000;
pub(crate) const MAX_DEPTH: usize = 250;

const RESERVED: [&str; 17] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "namespace",
    "package",
    "return",
    "var",
    "void",
    "while",
];

/// Each binary operator's symbol, function name and precedence.
const BINARY: [(&str, &str, u8); 12] = [
    ("==", "_==_", 0),
    ("!=", "_!=_", 0),
    ("<", "_<_", 0),
    ("<=", "_<=_", 0),
    (">", "_>_", 0),
    (">=", "_>=_", 0),
    ("in", "@in", 0),
    ("+", "_+_", 1),
    ("-", "_-_", 1),
    ("*", "_*_", 2),
    ("/", "_/_", 2),
    ("%", "_%_", 2),
];

type Parsed<'s> = Result<Syntax<'s>, CompileError>;

pub(crate) fn parse(source: &str, allow_backquotes: bool) -> Parsed<'_> {
    if let Some((start, character)) = source.char_indices().nth(MAX_CHARACTERS) {
        let span = Span { start, end: start + character.len_utf8() };
        let message = "the expression is longer than the limit of 100,000 characters";
        return Err(CompileError::new(span, message));
    }
    let tokens = tokenize(source)?;
    let mut parser = Parser { source, tokens, next: 0, nesting: 0, allow_backquotes };
    let syntax = parser.expression()?;
    match parser.peek(0) {
        Token::End => Ok(syntax),
        _ => Err(parser.unexpected("an operator")),
    }
}

struct Parser<'s> {
    source: &'s str,
    /// Ends with `Token::End`, which is never passed.
    tokens: Vec<(Token<'s>, Span)>,
    next: usize,
    nesting: usize,
    allow_backquotes: bool,
}

impl<'s> Parser<'s> {
    fn expression(&mut self) -> Parsed<'s> {
        self.nesting += 1;
        if self.nesting > MAX_DEPTH {
            return Err(too_deep(self.here()));
        }
        let syntax = stack::deeper(|| self.conditional())?;
        self.nesting -= 1;
        Ok(syntax)
    }

    fn conditional(&mut self) -> Parsed<'s> {
        let start = self.here();
        let condition = self.logic(true)?;
        let Some(span) = self.take("?") else { return Ok(condition) };
        let then = self.logic(true)?;
        self.expect(":")?;
        let otherwise = self.expression()?;
        self.operator(start, Name { text: "_?_:_", span }, vec![condition, then, otherwise])
    }

    fn logic(&mut self, decided_by: bool) -> Parsed<'s> {
        let start = self.here();
        let mut terms = Vec::new();
        loop {
            let term = if decided_by { self.logic(false)? } else { self.binary(0)? };
            let more = self.take(if decided_by { "||" } else { "&&" }).is_some();
            if !more && terms.is_empty() {
                return Ok(term);
            }
            terms.push(term);
            if !more {
                return self.node(start, Form::Logic { decided_by, terms });
            }
        }
    }

    fn binary(&mut self, least_precedence: u8) -> Parsed<'s> {
        let start = self.here();
        let mut left = self.unary()?;
        while let Some((_, text, precedence)) =
            BINARY.into_iter().find(|(symbol, _, precedence)| {
                *precedence >= least_precedence && self.is_at(0, symbol)
            })
        {
            let span = self.advance();
            let right = self.binary(precedence + 1)?;
            left = self.operator(start, Name { text, span }, vec![left, right])?;
        }
        Ok(left)
    }

    /// As in Kubernetes, a doubled `!` or `-` cancels out before types are checked.
    fn unary(&mut self) -> Parsed<'s> {
        let span = self.here();
        let (symbol, text) = if self.is_at(0, "!") { ("!", "!_") } else { ("-", "-_") };
        let mut odd = false;
        if !self.is_at_negative_number() {
            while self.take(symbol).is_some() {
                odd = !odd;
            }
        }
        let operand = self.member()?;
        if odd { self.operator(span, Name { text, span }, vec![operand]) } else { Ok(operand) }
    }

    fn is_at_negative_number(&self) -> bool {
        self.is_at(0, "-")
            && matches!(self.peek(1), Token::Int(_) | Token::Literal(Literal::Double(_)))
    }

    fn member(&mut self) -> Parsed<'s> {
        let start = self.here();
        let mut operand = self.primary()?;
        loop {
            let form = if self.take(".").is_some() {
                let optional = self.take("?").is_some();
                let name = self.field_name()?;
                if !optional && self.is_at(0, "(") {
                    let target = Some(Box::new(operand));
                    Form::Call { target, function: name, arguments: self.arguments()? }
                } else {
                    Form::Select { operand: Box::new(operand), field: name, optional }
                }
            } else if self.take("[").is_some() {
                let optional = self.take("?").is_some();
                let key = Box::new(self.expression()?);
                self.expect("]")?;
                Form::Index { operand: Box::new(operand), key, optional }
            } else if self.is_at(0, "{") && operand.dotted_name().is_some() {
                let fields = self.members("}", |parser, optional| {
                    let field = parser.field_name()?;
                    parser.expect(":")?;
                    Ok((field, Element { value: parser.expression()?, optional }))
                })?;
                Form::Struct { name: Box::new(operand), fields }
            } else {
                return Ok(operand);
            };
            operand = self.node(start, form)?;
        }
    }

    fn field_name(&mut self) -> Result<Name<'s>, CompileError> {
        match *self.peek(0) {
            Token::Word(text) => Ok(Name { text, span: self.advance() }),
            Token::Backquoted(text) if self.allow_backquotes => {
                Ok(Name { text, span: self.advance() })
            }
            Token::Backquoted(text) => {
                Err(CompileError::new(self.here(), "Kubernetes takes no field names in backquotes")
                    .with_help(Some(format!("write ['{text}']"))))
            }
            _ => Err(self.unexpected("a field name")),
        }
    }

    fn primary(&mut self) -> Parsed<'s> {
        let start = self.here();
        let negative = self.is_at_negative_number() && self.take("-").is_some();
        let literal = match self.peek(0).clone() {
            Token::Int(size) => {
                let number = if negative { -i128::from(size) } else { i128::from(size) };
                Literal::Int(number.try_into().map_err(|_| out_of_range(start.to(self.here())))?)
            }
            Token::Literal(Literal::Double(size)) if negative => Literal::Double(-size),
            Token::Literal(literal) => literal,
            Token::Word(_) | Token::Symbol(".") => return self.identifier_or_call(),
            Token::Symbol("(") => {
                self.advance();
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol("[") => {
                let elements = self.members("]", |parser, optional| {
                    Ok(Element { value: parser.expression()?, optional })
                })?;
                return self.node(start, Form::List(elements));
            }
            Token::Symbol("{") => {
                let entries = self.members("}", |parser, optional| {
                    let key = parser.expression()?;
                    parser.expect(":")?;
                    Ok((key, Element { value: parser.expression()?, optional }))
                })?;
                return self.node(start, Form::Map(entries));
            }
            _ => return Err(self.unexpected("a value")),
        };
        self.advance();
        self.node(start, Form::Literal(literal))
    }

    fn identifier_or_call(&mut self) -> Parsed<'s> {
        let start = self.here();
        let global = self.take(".").is_some();
        let Token::Word(name) = *self.peek(0) else { return Err(self.unexpected("a name")) };
        let span = self.advance();
        if RESERVED.contains(&name) {
            return Err(CompileError::new(span, format!("`{name}` is a reserved word")));
        }
        let form = if self.is_at(0, "(") {
            let function = Name { text: name, span };
            Form::Call { target: None, function, arguments: self.arguments()? }
        } else {
            Form::Identifier { name, global }
        };
        self.node(start, form)
    }

    fn arguments(&mut self) -> Result<Vec<Syntax<'s>>, CompileError> {
        self.advance();
        let mut arguments = Vec::new();
        while if arguments.is_empty() { !self.is_at(0, ")") } else { self.take(",").is_some() } {
            arguments.push(self.expression()?);
        }
        self.expect(")").map(|()| arguments)
    }

    /// The inside of a list or map literal, which may end in a comma.
    fn members<T>(
        &mut self,
        close: &str,
        member: impl Fn(&mut Self, bool) -> Result<T, CompileError>,
    ) -> Result<Vec<T>, CompileError> {
        self.advance();
        let mut members = Vec::new();
        if self.take(",").is_none() {
            while !self.is_at(0, close) {
                let optional = self.take("?").is_some();
                members.push(member(self, optional)?);
                if self.take(",").is_none() {
                    break;
                }
            }
        }
        self.expect(close).map(|()| members)
    }

    fn operator(&self, start: Span, function: Name<'s>, arguments: Vec<Syntax<'s>>) -> Parsed<'s> {
        self.node(start, Form::Call { target: None, function, arguments })
    }

    /// A node from `start` to the last token read.
    fn node(&self, start: Span, form: Form<'s>) -> Parsed<'s> {
        let deepest = |nodes: &mut dyn Iterator<Item = &Syntax<'s>>| {
            nodes.map(|node| node.depth).max().unwrap_or(0)
        };
        let depth = match &form {
            Form::Literal(_) | Form::Identifier { .. } => 0,
            Form::Select { operand, .. } => operand.depth + 1,
            Form::Index { operand, key, .. } => operand.depth.max(key.depth) + 1,
            Form::Call { target, function, arguments } => {
                let counts = target.is_some() || function.text.starts_with(['_', '@']);
                deepest(&mut arguments.iter().chain(target.as_deref())) + usize::from(counts)
            }
            Form::Logic { terms, .. } => deepest(&mut terms.iter()),
            Form::List(elements) => deepest(&mut elements.iter().map(|element| &element.value)),
            Form::Struct { fields, .. } => deepest(&mut fields.iter().map(|(_, it)| &it.value)),
            Form::Map(entries) => deepest(&mut entries.iter().flat_map(|(k, v)| [k, &v.value])),
        };
        let last = self.tokens[self.next.saturating_sub(1)].1;
        if depth > MAX_DEPTH {
            return Err(too_deep(last));
        }
        Ok(Syntax { span: start.to(last), form, depth })
    }

    fn peek(&self, ahead: usize) -> &Token<'s> {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn is_at(&self, ahead: usize, symbol: &str) -> bool {
        matches!(self.peek(ahead), Token::Symbol(found) if *found == symbol)
    }

    fn here(&self) -> Span {
        self.tokens[self.next].1
    }

    fn advance(&mut self) -> Span {
        let span = self.here();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        span
    }

    fn take(&mut self, symbol: &str) -> Option<Span> {
        self.is_at(0, symbol).then(|| self.advance())
    }

    fn expect(&mut self, symbol: &str) -> Result<(), CompileError> {
        self.take(symbol).map(drop).ok_or_else(|| self.unexpected(&format!("`{symbol}`")))
    }

    fn unexpected(&self, expected: &str) -> CompileError {
        let span = self.here();
        let found = match self.peek(0) {
            Token::End => "the expression ends".to_owned(),
            Token::Literal(Literal::String(_) | Literal::Bytes(_)) => "found a string".to_owned(),
            _ => format!("found `{}`", &self.source[span.range()]),
        };
        let help = match self.peek(0) {
            Token::Word("and") => Some("did you mean `&&`?".to_owned()),
            Token::Word("or") => Some("did you mean `||`?".to_owned()),
            Token::Word("not") => Some("write `!(x in list)`".to_owned()),
            _ => None,
        };
        CompileError::new(span, format!("syntax error: expected {expected}, but {found}"))
            .with_help(help)
    }
}

fn too_deep(span: Span) -> CompileError {
    CompileError::new(span, "the expression nests deeper than the limit of 250 levels")
}
