//! Help for the mistakes that come from other languages' habits.

use std::ops::Range;

/// How CEL writes a function that other languages have under `name`.
pub(crate) fn for_function(name: &str) -> Option<String> {
    let written = match name {
        "len" | "length" | "count" => "`size(x)`",
        "any" | "some" => "`list.exists(item, CONDITION)`",
        "every" => "`list.all(item, CONDITION)`",
        "keys" => "`m.map(key, key)`, and `key in m` tests for one",
        "values" => "`m.map(key, m[key])`",
        _ => return None,
    };
    Some(format!("in CEL that is {written}"))
}

pub(crate) const LIST_CONTAINS: &str =
    "`contains` is for strings; for a list, write `ITEM in LIST`";

/// For an error at `span` within a key such as `labels.cost-center`, which reads as arithmetic.
pub(crate) fn for_bare_key(source: &str, span: &Range<usize>) -> Option<String> {
    let is_outside = |it: char| !it.is_ascii_alphanumeric() && !"_.?/-".contains(it);
    let last = source.get(..span.end)?.trim_end_matches(')').len();
    let start = source[..last].rsplit(is_outside).next()?.len();
    let chain = source[last - start..].split(is_outside).next()?;
    let operator = chain.find(['-', '/'])?;
    let map_end =
        ["labels.", "annotations."].iter().find_map(|map| Some(chain.find(map)? + map.len()));
    let key_start =
        map_end.filter(|end| *end < operator).or(Some(chain[..operator].rfind('.')? + 1))?;
    let mut key = chain[key_start..].trim_start_matches('?');
    if source[last - start + chain.len()..].starts_with('(') {
        key = key.rsplit_once('.')?.0;
    }
    chain[operator + 1..].starts_with(char::is_alphabetic).then(|| {
        format!("a key with `-` or `/` needs brackets: write `['{key}']`, and test it with `'{key}' in …`")
    })
}
