//! Finds the `{{ … }}` variables in a string.

use celgate_cel::Path;

use super::{Query, RuleError, jmespath};

const MAX_NESTING: usize = 4;
const MAX_VARIABLES: usize = 100;

/// The string's text and variables, in order.
pub(super) fn parse(text: &str, path: &Path) -> Result<Vec<Query>, RuleError> {
    if text.matches("{{").count() > MAX_VARIABLES {
        return Err(RuleError::unsupported(path, format!("has over {MAX_VARIABLES} variables")));
    }
    parse_nested(text, path, 0)
}

/// JMESPath with no braces around it, as `jmesPath` and a foreach's `list` have it.
pub(super) fn parse_bare(text: &str, path: &Path) -> Result<Query, RuleError> {
    jmespath::parse(parse(text, path)?, path)
}

fn parse_nested(mut text: &str, path: &Path, nesting: usize) -> Result<Vec<Query>, RuleError> {
    let mut parts = Vec::new();
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once("{{") {
        let (Some(length), false) = (variable_length(after), before.ends_with('\\')) else {
            plain.extend([before.strip_suffix('\\').unwrap_or(before), "{{"]);
            text = after;
            continue;
        };
        if nesting == MAX_NESTING {
            return Err(RuleError::unsupported(
                path,
                format!("nests variables over {MAX_NESTING} deep"),
            ));
        }
        plain.push_str(before);
        parts
            .extend((!plain.is_empty()).then(|| Query::Literal(std::mem::take(&mut plain).into())));
        let inside = &after[..length];
        parts.push(match inside.strip_prefix('-').unwrap_or(inside).trim() {
            "@" => Query::PatternValue,
            source => Query::Variable(
                Box::new(jmespath::parse(parse_nested(source, path, nesting + 1)?, path)?),
                ["{{", inside, "}}"].concat(),
            ),
        });
        text = &after[length + 2..];
    }
    plain.push_str(text);
    parts.extend((!plain.is_empty()).then(|| Query::Literal(plain.into())));
    Ok(parts)
}

/// The bytes up to the `}}` that closes a variable. The braces inside it come in pairs.
fn variable_length(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (offset, brace) in text.match_indices(['{', '}']) {
        match (brace, depth) {
            ("{", _) => depth += 1,
            (_, 0) => return text[offset..].starts_with("}}").then_some(offset),
            _ => depth -= 1,
        }
    }
    None
}

/// Refuses `$(./../key)`, which copies a value from elsewhere in the rule.
pub(super) fn refuse_reference(text: &str, path: &Path) -> Result<(), RuleError> {
    let is_reference = |(offset, _): (usize, &str)| {
        let word = text[offset..].split(' ').next().unwrap_or_default();
        !text[..offset].ends_with('\\') && word.find(')').is_some_and(|end| end > 2)
    };
    match text.match_indices("$(").any(is_reference) {
        true => Err(RuleError::unsupported(
            path,
            "has a reference, `$( )`, which is unsupported; use a `{{ }}` variable, or write `\\$(` for the text",
        )),
        false => Ok(()),
    }
}
