//! `regex.extract`, `regex.extractAll` and `regex.replace`.

use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::captures::Captures;

use crate::library::regex::{Cache, Pattern, Search, with_cache};
use crate::library::strings::limit;
use crate::library::{Library, built_in};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Int, String};
    let cache = Cache::new(WhichCaptures::All);
    let functions: [(_, &[Type], _, Search); 4] = [
        ("regex.extract", &[String, String], Type::optional(String), extract),
        ("regex.extractAll", &[String, String], Type::list(String), extract_all),
        ("regex.replace", &[String, String, String], String, replace),
        ("regex.replace", &[String, String, String, Int], String, replace),
    ];
    for (name, parameters, result, search) in functions {
        library
            .function(name, parameters, result, built_in)
            .specialized(with_cache(&cache, search));
    }
}

/// The pattern's only group, or 0 for the whole match if it has none.
fn only_group(pattern: &Pattern) -> Result<usize, Error> {
    match pattern.regex.captures_len() {
        groups @ ..=2 => Ok(groups.saturating_sub(1)),
        _ => Err(Error::new("regular expression has more than one capturing group")),
    }
}

fn group<'t>(text: &'t str, found: &Captures, index: usize) -> &'t str {
    found.get_group(index).map_or("", |span| &text[span.range()])
}

/// An empty group counts as nothing found; an empty match does not.
fn extracted<'a>(text: &'a str, found: &Captures, index: usize) -> Option<Value<'a>> {
    Some(group(text, found, index)).filter(|part| index == 0 || !part.is_empty()).map(Value::String)
}

fn extract<'a>(
    frame: &Frame<'a>,
    pattern: &Pattern,
    text: &'a str,
    _: &[Value<'a>],
) -> Outcome<'a> {
    let index = only_group(pattern)?;
    let first = pattern.regex.captures_iter(text).next();
    Ok(frame.optional(first.and_then(|found| extracted(text, &found, index))))
}

fn extract_all<'a>(
    frame: &Frame<'a>,
    pattern: &Pattern,
    text: &'a str,
    _: &[Value<'a>],
) -> Outcome<'a> {
    let index = only_group(pattern)?;
    let mut all = Vec::new();
    for found in pattern.regex.captures_iter(text) {
        pattern
            .charge_next(frame.budget, &text[found.get_match().map_or(0, |whole| whole.end())..])?;
        frame.check_memory(size_of_val(all.as_slice()))?;
        all.extend(extracted(text, &found, index));
    }
    frame.list(&all)
}

fn replace<'a>(
    frame: &Frame<'a>,
    pattern: &Pattern,
    text: &'a str,
    rest: &[Value<'a>],
) -> Outcome<'a> {
    let [Value::String(template), rest @ ..] = rest else { return Err(Error::NO_OVERLOAD) };
    // A search for groups keeps each one's place for each state of the pattern.
    frame.reserve(pattern.bytes_for_groups())?;
    let mut result = String::new();
    let mut copied = 0;
    for found in pattern.regex.captures_iter(text).take(limit(rest)?) {
        let Some(whole) = found.get_match() else { break };
        pattern.charge_next(frame.budget, &text[whole.end()..])?;
        frame.append(&mut result, &text[copied..whole.start()])?;
        expand(frame, &mut result, template, text, &found)?;
        copied = whole.end();
    }
    frame.append(&mut result, &text[copied..])?;
    frame.string(&result)
}

/// In the template, `\1` is a group and `\\` a backslash.
fn expand(
    frame: &Frame<'_>,
    result: &mut String,
    mut template: &str,
    text: &str,
    found: &Captures,
) -> Result<(), Error> {
    while let Some((plain, rest)) = template.split_once('\\') {
        let inserted = match rest.bytes().next() {
            Some(b'\\') => "\\",
            Some(digit @ b'0'..=b'9') if usize::from(digit - b'0') < found.group_len() => {
                group(text, found, usize::from(digit - b'0'))
            }
            Some(b'0'..=b'9') => {
                return Err(Error::new("the replacement names a group that the pattern lacks"));
            }
            _ => return Err(Error::new("in a replacement, \\ must be followed by a digit or \\")),
        };
        frame.append(result, plain)?;
        frame.append(result, inserted)?;
        template = &rest[1..];
    }
    frame.append(result, template)
}
