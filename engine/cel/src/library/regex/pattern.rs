//! Compiled patterns, and the bounds on what compiling and searching may take.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use regex_automata::meta::{Config, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::{Hir, HirKind};

use super::syntax::{PatternError, TOO_LARGE, parse};
use crate::{Budget, Error, stack};

const MAX_COMPILED_BYTES: usize = 16 << 20;
const MAX_CACHED_BYTES: usize = 128 << 20;
/// What a search with a cached pattern may keep of the states that it has seen.
const STATE_BYTES: usize = 64 << 10;

pub(crate) struct Pattern {
    pub(crate) regex: Regex,
    /// How many steps one byte of text can take at worst.
    steps: usize,
    /// Whether finding a match can mean reading far past its end, as with `a*b|a`.
    reads_ahead: bool,
}

impl Pattern {
    pub(super) fn constant(text: &str) -> Result<(Pattern, usize), PatternError> {
        Pattern::compile(text, Config::new().which_captures(WhichCaptures::Implicit))
    }

    /// The pattern, and the work that it took.
    fn compile(text: &str, config: Config) -> Result<(Pattern, usize), PatternError> {
        let (node, work) = parse(text)?;
        // A full DFA takes longer to build than most patterns ever search.
        let config = config.dfa(false).nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let build = || Regex::builder().configure(config).build_from_hir(&node.hir).ok();
        let regex = stack::with_stack_for(4 * node.height, build).ok_or(PatternError {
            cause: TOO_LARGE,
            at: 0,
            work: MAX_COMPILED_BYTES,
        })?;
        let work = work + regex.memory_usage();
        Ok((Pattern { regex, steps: node.steps.max(1), reads_ahead: reads_ahead(&node.hir) }, work))
    }

    #[inline]
    pub(super) fn charge(&self, budget: &Budget, text: &str) -> Result<(), Error> {
        budget.work(text.len().saturating_mul(self.steps) / 16)
    }

    pub(crate) fn bytes_for_groups(&self) -> usize {
        self.steps.saturating_mul(self.regex.captures_len()).saturating_mul(128)
    }

    /// Charges for going on to the next match, somewhere in `rest`.
    pub(crate) fn charge_next(&self, budget: &Budget, rest: &str) -> Result<(), Error> {
        budget.work(8 + if self.reads_ahead { rest.len() / 8 } else { 0 })
    }
}

/// Whether a search may read far past a match. It cannot if the pattern has a bounded length,
/// apart from a last run of single characters.
fn reads_ahead(mut hir: &Hir) -> bool {
    let is_unbounded = |hir: &Hir| hir.properties().maximum_len().is_none();
    loop {
        hir = match hir.kind() {
            HirKind::Capture(group) => &group.sub,
            HirKind::Concat(parts)
                if let [first @ .., last] = &parts[..]
                    && !first.iter().any(is_unbounded) =>
            {
                last
            }
            HirKind::Repetition(run) if !is_unbounded(&run.sub) => return false,
            _ => return is_unbounded(hir),
        };
    }
}

/// The patterns that a library's functions have met at run time. It starts afresh when full.
pub(crate) struct Cache {
    config: Config,
    entries: RwLock<CacheEntries>,
}

#[derive(Default)]
struct CacheEntries {
    patterns: HashMap<Box<str>, Result<Arc<Pattern>, Error>>,
    bytes: usize,
}

impl Cache {
    /// Groups make a search slower and larger, so only functions that report them ask for them.
    pub(crate) fn new(groups: WhichCaptures) -> Arc<Cache> {
        let config = Config::new().which_captures(groups).hybrid_cache_capacity(STATE_BYTES);
        Arc::new(Cache { config, entries: RwLock::default() })
    }

    pub(super) fn compiled(&self, text: &str, budget: &Budget) -> Result<Arc<Pattern>, Error> {
        budget.work_on_bytes(text.len())?;
        if let Some(known) =
            self.entries.read().unwrap_or_else(PoisonError::into_inner).patterns.get(text)
        {
            return known.clone();
        }
        let (result, work) = match Pattern::compile(text, self.config.clone()) {
            Ok((pattern, work)) => (Ok(Arc::new(pattern)), work),
            Err(error) => (Err(error.unquoted()), error.work),
        };
        let bytes = text.len()
            + STATE_BYTES
            + result.as_ref().map_or(0, |found| found.regex.memory_usage());
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if entries.bytes + bytes > MAX_CACHED_BYTES {
            *entries = CacheEntries::default();
        }
        entries.bytes += bytes;
        entries.patterns.insert(text.into(), result.clone());
        budget.work(work).and(result)
    }
}
