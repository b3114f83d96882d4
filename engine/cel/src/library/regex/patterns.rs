//! Go's regular expressions outside CEL, with the same cache and the same bounds on work.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::nfa::thompson::WhichCaptures;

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
    pub fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.0.iter().map(move |span| span.map_or("", |span| &text[span.range()]))
    }

    /// `replacement`, with `$1` and `${name}` filled in.
    pub fn expand(&self, text: &str, replacement: &str) -> String {
        self.0.interpolate_string(text, replacement)
    }
}
