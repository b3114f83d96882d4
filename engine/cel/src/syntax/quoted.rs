//! String and bytes literals, with their prefixes, quotes and escapes.

use super::Literal;
use crate::CompileError;
use crate::error::Span;

/// The literal at the start of `text` and its length; `None` if something else starts there.
pub(crate) fn read(text: &str) -> Option<Result<(Literal, usize), CompileError>> {
    let after_b = text.strip_prefix(['b', 'B']);
    let after_r = after_b.unwrap_or(text).strip_prefix(['r', 'R']);
    let quoted = after_r.or(after_b).unwrap_or(text);
    let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| quoted.starts_with(quote))?;
    let start = text.len() - quoted.len() + quote.len();
    Some(content(text, start, quote, after_r.is_some(), after_b.is_some()))
}

fn content(
    text: &str,
    mut offset: usize,
    quote: &str,
    raw: bool,
    bytes: bool,
) -> Result<(Literal, usize), CompileError> {
    let mut content = Vec::new();
    let push = |content: &mut Vec<u8>, character: char| {
        content.extend(character.encode_utf8(&mut [0; 4]).bytes());
    };
    while !text[offset..].starts_with(quote) {
        let rest = &text[offset..];
        offset += match rest.chars().next() {
            Some('\r' | '\n') if quote.len() == 3 => {
                content.push(b'\n');
                if rest.starts_with("\r\n") { 2 } else { 1 }
            }
            None | Some('\r' | '\n') => {
                let span = Span { start: 0, end: offset };
                return Err(CompileError::new(span, "this string has no closing quote"));
            }
            Some('\\') if !raw => {
                let (code, length) = escape(rest, bytes).ok_or_else(|| bad_escape(rest, offset))?;
                match u8::try_from(code) {
                    Ok(byte) if bytes => content.push(byte),
                    _ => push(&mut content, code),
                }
                length
            }
            Some(character) => {
                push(&mut content, character);
                character.len_utf8()
            }
        };
    }
    let literal = match bytes {
        true => Literal::Bytes(content),
        false => Literal::String(String::from_utf8_lossy(&content).into_owned()),
    };
    Ok((literal, offset + quote.len()))
}

fn escape(text: &str, bytes: bool) -> Option<(char, usize)> {
    let coded = |start: usize, end: usize, radix: u32| {
        let digits = text.get(start..end).filter(|digits| !digits.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(digits, radix).ok()?)?, end))
    };
    let character = match text.chars().nth(1)? {
        'x' | 'X' => return coded(2, 4, 16),
        'u' if !bytes => return coded(2, 6, 16),
        'U' if !bytes => return coded(2, 10, 16),
        '0'..='3' => return coded(1, 4, 8),
        'a' => '\u{7}',
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\u{b}',
        same @ ('\\' | '\'' | '"' | '`' | '?') => same,
        _ => return None,
    };
    Some((character, 2))
}

fn bad_escape(text: &str, start: usize) -> CompileError {
    let length: usize = text.chars().take(2).map(char::len_utf8).sum();
    CompileError::new(Span { start, end: start + length }, "this is not a valid escape")
        .with_help(Some("double the backslash, or use a raw string such as r'\\d+'".to_owned()))
}
