//! Source text to tokens.

use super::{Literal, quoted};
use crate::CompileError;
use crate::error::Span;

/// Longer ones first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "!", "?", ":", "+", "-", "*", "/", "%", "(", ")",
    "[", "]", "{", "}", ",", ".",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'s> {
    Word(&'s str),
    Backquoted(&'s str),
    /// Without its sign, which decides whether it fits.
    Int(u64),
    Literal(Literal),
    Symbol(&'static str),
    End,
}

pub(super) fn tokenize(source: &str) -> Result<Vec<(Token<'_>, Span)>, CompileError> {
    let mut tokens = Vec::new();
    let mut rest = source;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', '\r', '\u{c}']);
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|character| character != '\n');
            continue;
        }
        let start = source.len() - rest.len();
        if rest.is_empty() {
            let end = tokens.last().map_or(0, |(_, span): &(_, Span)| span.end);
            tokens.push((Token::End, Span { start: end, end }));
            return Ok(tokens);
        }
        let (token, length) = next(rest).map_err(|error| CompileError {
            span: start + error.span.start..start + error.span.end,
            ..error
        })?;
        tokens.push((token, Span { start, end: start + length }));
        rest = &rest[length..];
    }
}

/// The token at the start of `text`, and its length.
fn next(text: &str) -> Result<(Token<'_>, usize), CompileError> {
    if let Some(literal) = quoted::read(text) {
        return literal.map(|(literal, length)| (Token::Literal(literal), length));
    }
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        return number(text);
    }
    let length = run_of(text, |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    if length > 0 {
        let token = match &text[..length] {
            "null" => Token::Literal(Literal::Null),
            "true" => Token::Literal(Literal::Bool(true)),
            "false" => Token::Literal(Literal::Bool(false)),
            "in" => Token::Symbol("in"),
            word => Token::Word(word),
        };
        return Ok((token, length));
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    if let Some((name, _)) = text.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        return Ok((Token::Backquoted(name), name.len() + 2));
    }
    let character = text.chars().next().unwrap_or_default();
    let help = match character {
        '=' | '&' | '|' => Some(format!("did you mean `{character}{character}`?")),
        '#' => Some("a comment in CEL starts with `//`".to_owned()),
        '‘' | '’' | '“' | '”' => Some("use straight quotes".to_owned()),
        _ => None,
    };
    let span = Span { start: 0, end: character.len_utf8() };
    Err(CompileError::new(span, format!("unexpected character {character:?}")).with_help(help))
}

fn run_of(text: &str, belongs: impl Fn(&u8) -> bool) -> usize {
    text.bytes().take_while(belongs).count()
}

fn number(text: &str) -> Result<(Token<'_>, usize), CompileError> {
    let hex_digits = text.strip_prefix("0x").map_or(0, |rest| run_of(rest, u8::is_ascii_hexdigit));
    if hex_digits > 0 {
        return integer(text, 2, 2 + hex_digits, 16);
    }
    let whole = run_of(text, u8::is_ascii_digit);
    let mut end = whole;
    for markers in [&["."][..], &["e+", "e-", "E+", "E-", "e", "E"]] {
        if let Some(marker) = markers.iter().find(|marker| text[end..].starts_with(*marker)) {
            let digits = run_of(&text[end + marker.len()..], u8::is_ascii_digit);
            end += if digits > 0 { marker.len() + digits } else { 0 };
        }
    }
    if end == whole {
        return integer(text, 0, end, 10);
    }
    match text[..end].parse::<f64>() {
        Ok(number) if number.is_finite() => Ok((Token::Literal(Literal::Double(number)), end)),
        _ => Err(out_of_range(Span { start: 0, end })),
    }
}

fn integer(
    text: &str,
    start: usize,
    end: usize,
    radix: u32,
) -> Result<(Token<'_>, usize), CompileError> {
    let number = u64::from_str_radix(&text[start..end], radix)
        .map_err(|_| out_of_range(Span { start: 0, end }))?;
    Ok(match text[end..].starts_with(['u', 'U']) {
        true => (Token::Literal(Literal::Uint(number)), end + 1),
        false => (Token::Int(number), end),
    })
}

pub(super) fn out_of_range(span: Span) -> CompileError {
    CompileError::new(span, "this number is out of range")
}
