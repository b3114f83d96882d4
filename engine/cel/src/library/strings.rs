//! Strings: the standard tests, and version 2 of cel-go's extension. Indexes count characters.

use bumpalo::collections::String as ArenaString;
use memchr::memmem;

use super::cost::{size, size_of_argument, tenth};
use super::{Cost, Library, Native};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Int, String};
    let product = Cost::Formula(|a| tenth(size_of_argument(a, 0)) * tenth(size_of_argument(a, 1)));
    library.method("contains", [String, String], Bool, contains).cost(product);
    library.method("startsWith", [String, String], Bool, starts_with).cost(Cost::SCAN);
    library.method("endsWith", [String, String], Bool, ends_with).cost(Cost::SCAN);
    library.method("charAt", [String, Int], String, char_at);
    for (name, native) in [("indexOf", index_of as Native), ("lastIndexOf", last_index_of)] {
        library.method(name, [String, String], Int, native).cost(Cost::Traversal);
        library.method(name, [String, String, Int], Int, native).cost(Cost::Traversal);
    }
    let changes: [(_, Native); 3] = [
        ("lowerAscii", |f, a| change_case(f, a, str::make_ascii_lowercase)),
        ("upperAscii", |f, a| change_case(f, a, str::make_ascii_uppercase)),
        ("trim", trim),
    ];
    for (name, native) in changes {
        library.method(name, [String], String, native).cost(Cost::SCAN);
    }
    library.method("substring", [String, Int], String, substring).cost(Cost::SCAN);
    library.method("substring", [String, Int, Int], String, substring).cost(Cost::SCAN);
    library.method("replace", [String, String, String], String, replace).cost(Cost::DOUBLE_SCAN);
    library
        .method("replace", [String, String, String, Int], String, replace)
        .cost(Cost::DOUBLE_SCAN);
    library.method("split", [String, String], Type::list(String), split).cost(Cost::DOUBLE_SCAN);
    library
        .method("split", [String, String, Int], Type::list(String), split)
        .cost(Cost::DOUBLE_SCAN);
    let by_result = Cost::Formula(|_| 0);
    library.method("join", [Type::list(String)], String, join).cost(by_result);
    library.method("join", [Type::list(String), String], String, join).cost(by_result);
    library.function("strings.quote", [String], String, quote).cost(Cost::SCAN);
}

fn contains<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::String(part)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    frame.budget.work_on_bytes(text.len() + part.len())?;
    Ok(Value::Bool(text.contains(part)))
}

fn starts_with<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::String(part)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(Value::Bool(text.starts_with(part)))
}

fn ends_with<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::String(part)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(Value::Bool(text.ends_with(part)))
}

fn out_of_range(index: i64) -> Error {
    Error::new(format!("index out of range: {index}"))
}

/// Where the character at `index` starts. The end of the text counts as one.
fn byte_offset(text: &str, index: i64) -> Result<usize, Error> {
    let offset = usize::try_from(index).ok().and_then(|index| {
        let mut rest = text.chars();
        if let Some(before) = index.checked_sub(1) {
            rest.nth(before)?;
        }
        Some(text.len() - rest.as_str().len())
    });
    offset.ok_or_else(|| out_of_range(index))
}

fn char_at<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::Int(index)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    frame.budget.work_on_bytes(text.len().min(index as usize))?;
    let rest = &text[byte_offset(text, index)?..];
    Ok(Value::String(&rest[..rest.ceil_char_boundary(1)]))
}

fn index_of<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (text, part, from) = match *arguments {
        [Value::String(text), Value::String(part)] => (text, part, 0),
        [Value::String(text), Value::String(part), Value::Int(from)] => (text, part, from),
        _ => return Err(Error::NO_OVERLOAD),
    };
    search(text, part, from, |start| {
        Some(start + memmem::find(&text.as_bytes()[start..], part.as_bytes())?)
    })
}

fn last_index_of<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (text, part, from) = match *arguments {
        [whole @ Value::String(text), Value::String(part)] => {
            (text, part, size(&whole).saturating_sub(u64::from(!part.is_empty())) as i64)
        }
        [Value::String(text), Value::String(part), Value::Int(from)] => (text, part, from),
        _ => return Err(Error::NO_OVERLOAD),
    };
    search(text, part, from, |start| {
        memmem::rfind(&text.as_bytes()[..text.len().min(start + part.len())], part.as_bytes())
    })
}

/// `find` goes from the byte offset of `from` to that of the match.
fn search<'a>(
    text: &str,
    part: &str,
    from: i64,
    find: impl FnOnce(usize) -> Option<usize>,
) -> Outcome<'a> {
    if part.is_empty() {
        return Ok(Value::Int(from));
    } else if from < 0 {
        return Err(out_of_range(from));
    }
    let start = byte_offset(text, from)
        .ok()
        .filter(|start| *start < text.len() && part.len() <= text.len());
    Ok(Value::Int(start.and_then(find).map_or(-1, |offset| text[..offset].chars().count() as i64)))
}

fn change_case<'a>(
    frame: &Frame<'a>,
    arguments: &[Value<'a>],
    change: fn(&mut str),
) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    frame.reserve(text.len())?;
    let copy = frame.arena.alloc_str(text);
    change(copy);
    Ok(Value::String(copy))
}

fn trim<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::String(text.trim()))
}

fn substring<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::String(match *arguments {
        [Value::String(text), Value::Int(start)] => &text[byte_offset(text, start)?..],
        [Value::String(_), Value::Int(start), Value::Int(end)] if start > end => {
            return Err(Error::new(format!("invalid substring range. start: {start}, end: {end}")));
        }
        [Value::String(text), Value::Int(start), Value::Int(end)] => {
            &text[byte_offset(text, start)?..byte_offset(text, end)?]
        }
        _ => return Err(Error::NO_OVERLOAD),
    }))
}

/// An optional last argument that limits a count, unless it is negative.
pub(super) fn limit(arguments: &[Value<'_>]) -> Result<usize, Error> {
    match *arguments {
        [] => Ok(usize::MAX),
        [Value::Int(limit)] => Ok(limit.try_into().unwrap_or(usize::MAX)),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn replace<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::String(old), Value::String(new), rest @ ..] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let max = limit(rest)?;
    let count = if old.len() > text.len() { 0 } else { text.matches(old).take(max).count() };
    if count == 0 {
        return Ok(Value::String(text));
    }
    frame.reserve(count.saturating_mul(new.len()).saturating_add(text.len()))?;
    frame.string(&text.replacen(old, new, count))
}

fn split<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), Value::String(separator), rest @ ..] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let max = limit(rest)?;
    frame.budget.work_on_bytes(separator.len())?;
    let count = match *separator {
        "" => text.chars().take(max).count(),
        _ => text.splitn(max, separator).count(),
    };
    frame.reserve_list(count)?;
    let parts = frame.arena.alloc_slice_fill_copy(count, Value::Null);
    // Rust's split on an empty separator starts with an empty part; Go's does not.
    let skipped = usize::from(separator.is_empty());
    for (place, part) in parts.iter_mut().zip(text.splitn(count + skipped, separator).skip(skipped))
    {
        *place = Value::String(part);
    }
    Ok(Value::List(parts))
}

/// Its cost goes by the size of the result.
fn join<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (items, separator) = match *arguments {
        [Value::List(items)] => (items, ""),
        [Value::List(items), Value::String(separator)] => (items, separator),
        _ => return Err(Error::NO_OVERLOAD),
    };
    frame.budget.work(items.len())?;
    let mut length = separator.len().saturating_mul(items.len().saturating_sub(1));
    for item in items {
        length = length.saturating_add(item.as_str().ok_or(Error::NO_OVERLOAD)?.len());
    }
    frame.reserve(length)?;
    let mut joined = ArenaString::with_capacity_in(length, frame.arena);
    for (position, item) in items.iter().filter_map(|item| item.as_str()).enumerate() {
        joined.push_str(if position == 0 { "" } else { separator });
        joined.push_str(item);
    }
    let joined = Value::String(joined.into_bump_str());
    frame.budget.charge(tenth(2 * size(&joined)))?;
    Ok(joined)
}

/// The letter that stands for `character` after a backslash.
pub(super) fn escape_letter(character: char) -> Option<char> {
    Some(match character {
        '\u{7}' => 'a',
        '\u{8}' => 'b',
        '\u{c}' => 'f',
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '\u{b}' => 'v',
        '\\' | '"' => character,
        _ => return None,
    })
}

fn quote<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let mut quoted = String::from('"');
    for character in text.chars() {
        match escape_letter(character) {
            Some(letter) => quoted.extend(['\\', letter]),
            None => quoted.push(character),
        }
    }
    frame.string(&(quoted + "\""))
}
