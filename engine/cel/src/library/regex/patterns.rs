//! Go's regular expressions outside CEL, with the same cache and the same bounds on work.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::interpolate;

use super::syntax::LAST_GROUP;
use super::{Cache, Pattern};
use crate::{Budget, Error};

/// The most that one search may keep for a pattern's groups.
const MAX_GROUP_BYTES: usize = 16 << 20;

/// Compiles each pattern when it first meets it.
pub struct Patterns {
    plain: Arc<Cache>,
    with_groups: Arc<Cache>,
}

impl Default for Patterns {
    fn default() -> Self {
        Patterns {
            plain: Cache::new(WhichCaptures::Implicit),
            with_groups: Cache::new(WhichCaptures::All),
        }
    }
}

/// One match of a pattern.
pub struct Found<'f>(&'f regex_automata::util::captures::Captures);

impl Patterns {
    /// Whether `pattern` matches a part of `text`.
    pub fn is_match(&self, pattern: &str, text: &str) -> Result<bool, Error> {
        Ok(prepared(&self.plain, pattern, text, &Budget::new(0))?.regex.is_match(text))
    }

    /// Calls `visit` for each of the first `limit` matches, until it fails.
    pub fn each_match<E: From<Error>>(
        &self,
        pattern: &str,
        text: &str,
        limit: usize,
        mut visit: impl FnMut(Found<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let budget = Budget::new(0);
        let pattern = prepared(&self.with_groups, pattern, text, &budget)?;
        if pattern.bytes_for_groups() > MAX_GROUP_BYTES {
            return Err(Error::new("the pattern has too many groups for its size").into());
        }
        for groups in pattern.regex.captures_iter(text).take(limit) {
            let found = Found(&groups);
            pattern.charge_next(&budget, &text[found.range().end..])?;
            visit(found)?;
        }
        Ok(())
    }
}

fn prepared(
    cache: &Cache,
    pattern: &str,
    text: &str,
    budget: &Budget,
) -> Result<Arc<Pattern>, Error> {
    let pattern = cache.compiled(pattern, budget)?;
    pattern.charge(budget, text).map(|()| pattern)
}

impl Found<'_> {
    /// Where it is in the text.
    pub fn range(&self) -> Range<usize> {
        self.0.get_match().map_or(0..0, |found| found.range())
    }

    /// The whole match, and then each group. One that took no part is empty.
    pub fn groups<'t>(&self, text: &'t str) -> Result<impl Iterator<Item = &'t str>, Error> {
        // A pattern keeps no later group, so one with as many may have lost some.
        if self.0.group_len() > LAST_GROUP as usize {
            return Err(Error::new(format!(
                "a pattern can have {} groups at most",
                LAST_GROUP - 1
            )));
        }
        Ok(self.0.iter().map(move |span| span.map_or("", |span| &text[span.range()])))
    }

    /// `replacement`, with each `$1` and `${1}` filled in. A pattern keeps no names of groups.
    pub fn expand(&self, text: &str, replacement: &str) -> Result<String, Error> {
        let (mut expanded, mut is_named, mut is_too_late) = (String::new(), false, false);
        let append = |index: usize, expanded: &mut String| {
            is_too_late |= index > LAST_GROUP as usize;
            expanded.push_str(self.0.get_group(index).map_or("", |span| &text[span.range()]));
        };
        let by_name = |_: &str| {
            is_named = true;
            None
        };
        interpolate::string(replacement, append, by_name, &mut expanded);
        match is_named || is_too_late {
            true => Err(Error::new(format!(
                "a replacement can name only `${{0}}` to `${{{LAST_GROUP}}}`"
            ))),
            false => Ok(expanded),
        }
    }
}
