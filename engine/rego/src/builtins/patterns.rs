//! Regular expressions with Go's syntax, and globs.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use celgate_cel::internal::{Found, Patterns};
use regex_syntax::escape;
use regorus::Value;

use super::strings::charged;
use super::{integer, items, text};
use crate::budget;

static PATTERNS: LazyLock<Patterns> = LazyLock::new(Patterns::default);

pub(super) fn is_match(given: &[Value]) -> Result<Value> {
    Ok(PATTERNS.is_match(text(&given[0])?, text(&given[1])?)?.into())
}

pub(super) fn is_valid(given: &[Value]) -> Result<Value> {
    Ok(text(&given[0]).is_ok_and(|pattern| PATTERNS.is_match(pattern, "").is_ok()).into())
}

fn each_match(
    pattern: &Value,
    text: &str,
    limit: usize,
    mut visit: impl FnMut(Found<'_>) -> Result<()>,
) -> Result<()> {
    PATTERNS.each_match(self::text(pattern)?, text, limit, |found| {
        budget::check_time().and_then(|()| visit(found))
    })
}

/// One value for each match, up to the third argument unless that is negative.
fn collect(given: &[Value], value: fn(Found<'_>, &str) -> Result<Value>) -> Result<Value> {
    let (text, limit) = (text(&given[1])?, usize::try_from(integer(&given[2])?));
    let mut all = Vec::new();
    each_match(&given[0], text, limit.unwrap_or(usize::MAX), |found| {
        value(found, text).map(|it| all.push(it))
    })?;
    Ok(all.into())
}

pub(super) fn find(given: &[Value]) -> Result<Value> {
    collect(given, |found, text| charged(&text[found.range()]))
}

pub(super) fn find_groups(given: &[Value]) -> Result<Value> {
    collect(given, |found, text| {
        budget::charge(found.groups(text)?.map(charged).collect::<Result<Vec<_>>>()?.into())
    })
}

pub(super) fn split(given: &[Value]) -> Result<Value> {
    let whole = text(&given[1])?;
    let (mut parts, mut start, mut last_match) = (Vec::new(), 0, None);
    each_match(&given[0], whole, usize::MAX, |found| {
        let range = found.range();
        if range.end != 0 {
            parts.push(charged(&whole[start..range.start])?);
        }
        (start, last_match) = (range.end, Some(range.start));
        Ok(())
    })?;
    if last_match != Some(whole.len()) || whole.is_empty() && !text(&given[0])?.is_empty() {
        parts.push(charged(&whole[start..])?);
    }
    Ok(parts.into())
}

pub(super) fn replace(given: &[Value]) -> Result<Value> {
    let (whole, replacement) = (text(&given[0])?, text(&given[2])?);
    let groups = replacement.matches('$').count();
    let (mut replaced, mut copied) = (String::new(), 0);
    each_match(&given[1], whole, usize::MAX, |found| {
        let range = found.range();
        budget::require(replaced.len() + replacement.len() + range.len().saturating_mul(groups))?;
        replaced.extend([&whole[copied..range.start], &found.expand(whole, replacement)?]);
        copied = range.end;
        Ok(())
    })?;
    Ok((replaced + &whole[copied..]).into())
}

pub(super) fn glob_match(given: &[Value]) -> Result<Value> {
    let delimiters = match &given[1] {
        Value::Null => String::new(),
        Value::Array(all) if all.is_empty() => ".".to_owned(),
        all => items(all)?.map(text).collect::<Result<_>>()?,
    };
    let (glob, text) = (text(&given[0])?, text(&given[2])?);
    budget::require(glob.len().saturating_mul(2 * delimiters.len() + 8))?;
    Ok(PATTERNS.is_match(&glob_pattern(glob, &delimiters)?, text)?.into())
}

/// The regular expression that matches what `glob` does.
fn glob_pattern(glob: &str, delimiters: &str) -> Result<String> {
    let literal = |character: char| escape(character.encode_utf8(&mut [0; 4]));
    let any =
        if delimiters.is_empty() { ".".to_owned() } else { format!("[^{}]", escape(delimiters)) };
    let (mut pattern, mut open_braces) = ("(?s)^(?:".to_owned(), 0_usize);
    let mut rest = glob.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '*' if rest.next_if_eq(&'*').is_some() => pattern.push_str(".*"),
            '*' => pattern.extend([&any, "*"]),
            '?' => pattern.push_str(&any),
            '\\' => pattern.extend(rest.next().map(literal)),
            '[' => {
                pattern.push_str(if rest.next_if_eq(&'!').is_some() { "[^" } else { "[" });
                loop {
                    match rest.next().context("a `[` is not closed")? {
                        ']' => break pattern.push(']'),
                        '-' => pattern.push('-'),
                        '\\' => pattern.extend(rest.next().map(literal)),
                        member => pattern.push_str(&literal(member)),
                    }
                }
            }
            '{' => {
                open_braces += 1;
                pattern.push_str("(?:");
            }
            ',' if open_braces > 0 => pattern.push('|'),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                pattern.push(')');
            }
            _ => pattern.push_str(&literal(character)),
        }
    }
    ensure!(open_braces == 0, "a `{{` is not closed");
    Ok(pattern + ")$")
}

pub(super) fn glob_quote(given: &[Value]) -> Result<Value> {
    let text = text(&given[0])?;
    budget::require(2 * text.len())?;
    let escaped = text.chars().flat_map(|it| ["*?\\[]{}".contains(it).then_some('\\'), Some(it)]);
    Ok(String::from_iter(escaped.flatten()).into())
}
