//! `matches`, `find` and `findAll`, on Go's RE2 syntax.

mod classes;
mod pattern;
pub(crate) mod patterns;
mod syntax;

use std::sync::Arc;

use regex_automata::nfa::thompson::WhichCaptures;

pub(super) use self::pattern::{Cache, Pattern};
pub(super) use self::syntax::parse;
use super::cost::{size_of_argument, tenth};
use super::strings::limit;
use super::{ArgumentError, Arguments, Cost, Library, Prepared, Specialized, built_in};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

/// A function of a pattern, the text to search, and the arguments after those two.
pub(super) type Search = for<'a> fn(&Frame<'a>, &Pattern, &'a str, &[Value<'a>]) -> Outcome<'a>;

/// For all the constant patterns of one expression. A unit is about a byte of compiled pattern.
const MAX_COMPILE_TIME_WORK: usize = 64 << 20;

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Int, String};
    let cost = Cost::Formula(|arguments| {
        tenth(1 + size_of_argument(arguments, 0)) * size_of_argument(arguments, 1).div_ceil(4)
    });
    let cache = Cache::new(WhichCaptures::Implicit);
    library
        .method("matches", [String, String], Bool, built_in)
        .specialized(with_cache(&cache, matches))
        .cost(cost)
        .prepare(|arguments| prepare(arguments, matches));
    library
        .function("matches", [String, String], Bool, built_in)
        .specialized(with_cache(&cache, matches))
        .prepare(prepare_function);
    library
        .method("find", [String, String], String, built_in)
        .specialized(with_cache(&cache, find))
        .cost(cost)
        .prepare(|arguments| prepare(arguments, find));
    for parameters in [&[String, String][..], &[String, String, Int]] {
        library
            .method("findAll", parameters, Type::list(String), built_in)
            .specialized(with_cache(&cache, find_all))
            .cost(cost)
            .prepare(|arguments| prepare(arguments, find_all));
    }
}

/// Compiles a constant pattern now, and refuses a bad one.
fn prepare(arguments: &Arguments<'_>, search: Search) -> Prepared {
    let Some(Some(Value::String(text))) = arguments.constants.get(1) else { return Ok(None) };
    if arguments.work.get() > MAX_COMPILE_TIME_WORK {
        return Err(ArgumentError::new(
            1,
            "the patterns in this expression are too large together",
        ));
    }
    let compiled = Pattern::constant(text);
    let work = compiled.as_ref().map_or_else(|error| error.work, |(_, work)| *work);
    arguments.work.update(|before| before + work);
    let (pattern, _) = compiled.map_err(|error| ArgumentError::new(1, error.quoting(text)))?;
    Ok(Some(with_constant(pattern, search)))
}

/// In `matches(text, pattern)`, Kubernetes checks a literal text as if it were the pattern.
fn prepare_function(arguments: &Arguments<'_>) -> Prepared {
    if let ([Some(Value::String(text)), _], [first, _]) = (arguments.constants, arguments.written)
        && first.is_literal
        && let Err(error) = parse(text)
    {
        return Err(ArgumentError::new(0, error.quoting(text) + "; write `text.matches(pattern)`"));
    }
    prepare(arguments, matches)
}

fn with_constant(pattern: Pattern, search: Search) -> Specialized {
    Arc::new(move |frame, arguments| {
        let [Value::String(text), _, rest @ ..] = arguments else { return Err(Error::NO_OVERLOAD) };
        pattern.charge(frame.budget, text)?;
        search(frame, &pattern, text, rest)
    })
}

/// A call whose pattern is known only when it runs.
pub(super) fn with_cache(cache: &Arc<Cache>, search: Search) -> Specialized {
    let cache = Arc::clone(cache);
    Arc::new(move |frame, arguments| {
        let [Value::String(text), Value::String(pattern), rest @ ..] = arguments else {
            return Err(Error::NO_OVERLOAD);
        };
        let pattern = cache.compiled(pattern, frame.budget)?;
        pattern.charge(frame.budget, text)?;
        search(frame, &pattern, text, rest)
    })
}

fn matches<'a>(_: &Frame<'a>, pattern: &Pattern, text: &'a str, _: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::Bool(pattern.regex.is_match(text)))
}

fn find<'a>(_: &Frame<'a>, pattern: &Pattern, text: &'a str, _: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::String(pattern.regex.find(text).map_or("", |found| &text[found.range()])))
}

fn find_all<'a>(
    frame: &Frame<'a>,
    pattern: &Pattern,
    text: &'a str,
    rest: &[Value<'a>],
) -> Outcome<'a> {
    let mut all = Vec::new();
    for found in pattern.regex.find_iter(text).take(limit(rest)?) {
        pattern.charge_next(frame.budget, &text[found.end()..])?;
        frame.check_memory(size_of_val(all.as_slice()))?;
        all.push(Value::String(&text[found.range()]));
    }
    frame.list(&all)
}
