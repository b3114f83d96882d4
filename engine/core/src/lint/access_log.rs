//! The interpreter's output: the fields that expressions read, and the possible findings.
//!
//! Entries are removed again when a guard covers them, or when their branch turns out to be dead.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use celgate_cel::{Path, Program};

use super::abstract_value::{Fact, Facts, FieldRef};
use super::{Check, RawFinding};
use crate::document::{Location, Manifest};

/// A compiled expression, with the document and the field that it is written in.
pub(super) struct SourceExpression<'p> {
    pub(super) manifest: &'p Manifest,
    pub(super) path: Path,
    pub(super) program: &'p Program,
}

/// A range of bytes in an expression's source.
#[derive(Clone)]
pub(super) struct SourceSpan<'p> {
    pub(super) expression: &'p SourceExpression<'p>,
    pub(super) range: Range<usize>,
}

pub(super) enum Event<'p> {
    /// A field was read. The string is the field name or map key, unless that is computed.
    Read(FieldRef, Option<&'p str>),
    /// A finding that is reported unless some request shape logs [`Event::Refuted`] for it. For
    /// example, `has(object.spec.template)` is no mistake if one matched kind has that field.
    Tentative(RawFinding),
    /// Cancels the tentative findings about this subject at this span, in all request shapes.
    Refuted(&'p str),
    /// A read that fails unless `needs` holds. It is reported unless a guard proves that fact.
    Unguarded {
        needs: Fact<'p>,
        /// The offset at which the chain of field accesses, such as `a.b.c`, starts.
        chain_start: usize,
        finding: RawFinding,
    },
    /// A finding that is reported unless its branch is dead.
    Definite(RawFinding),
    /// A `.?` or `has()` on an object that the request does not have. It is reported only if the
    /// request has no `object` and the policy reads nothing of `oldObject` either.
    AbsentObjectRead(RawFinding),
}

pub(super) struct LogEntry<'p> {
    pub(super) span: SourceSpan<'p>,
    pub(super) event: Event<'p>,
}

#[derive(Default)]
pub(super) struct AccessLog<'p> {
    /// Entries are shared, because a variable's entries are logged again at each use.
    pub(super) entries: Vec<Rc<LogEntry<'p>>>,
}

impl SourceSpan<'_> {
    /// The field of the document that it is written in, or was generated from.
    pub(super) fn field(&self) -> &Path {
        let source_map = self.expression.program.source_map();
        source_map.map_or(&self.expression.path, |map| map.field_at(&self.range))
    }

    pub(super) fn is_generated(&self) -> bool {
        self.expression.program.source_map().is_some_and(|map| map.mappings.is_some())
    }

    pub(super) fn locate(&self) -> Location {
        let manifest = self.expression.manifest;
        let path = self.field();
        let location = manifest.node_at(path).and_then(|node| {
            let range = match self.is_generated() {
                // The name of a field is the same in JMESPath.
                true => {
                    let name = &self.expression.program.source()[self.range.clone()];
                    let start = node.as_str()?.find(name.trim_matches('\''))?;
                    start..start + name.trim_matches('\'').len()
                }
                false => self.range.clone(),
            };
            manifest.source().locate_in_scalar(node, range)
        });
        location
            .map_or_else(|| manifest.locate_field(path), |found| manifest.without_secrets(found))
    }

    /// Identifies the span across request shapes: the expression's address, the start and the end.
    pub(super) fn key(&self) -> (usize, usize, usize) {
        (std::ptr::from_ref(self.expression).addr(), self.range.start, self.range.end)
    }
}

impl<'p> AccessLog<'p> {
    /// The current end of the log, by which to refer to the entries that come after it.
    pub(super) fn mark(&self) -> usize {
        self.entries.len()
    }

    /// Removes and returns the entries after `mark`, without duplicates.
    pub(super) fn take_since(&mut self, mark: usize) -> Vec<Rc<LogEntry<'p>>> {
        let mut seen = HashSet::new();
        self.entries.drain(mark..).filter(|entry| seen.insert(Rc::as_ptr(entry))).collect()
    }

    /// The entries, for a request shape in which a branch may be dead although the interpreter
    /// could not tell. Definite findings become tentative, and those about an absent object are
    /// dropped.
    pub(super) fn into_downgraded(self) -> Vec<Rc<LogEntry<'p>>> {
        let downgrade = |entry: Rc<LogEntry<'p>>| match &entry.event {
            Event::Definite(finding) | Event::AbsentObjectRead(finding)
                if finding.check == Check::AbsentObject =>
            {
                None
            }
            Event::Definite(finding) => Some(Rc::new(LogEntry {
                span: entry.span.clone(),
                event: Event::Tentative(finding.clone()),
            })),
            _ => Some(entry),
        };
        self.entries.into_iter().filter_map(downgrade).collect()
    }

    /// Drops the unguarded reads after `mark` that `facts` make safe.
    pub(super) fn apply_guard(&mut self, mark: usize, facts: &Facts<'p>) {
        if facts.is_empty() {
            return;
        }
        let later = self.entries.split_off(mark);
        let is_kept = |entry: &Rc<LogEntry<'p>>| match entry.event {
            Event::Unguarded { needs, .. } => !is_proven(needs, facts),
            _ => true,
        };
        self.entries.extend(later.into_iter().filter(is_kept));
    }
}

pub(super) fn is_proven<'p>(needed: Fact<'p>, facts: &Facts<'p>) -> bool {
    facts.contains(&needed)
        || matches!(needed, Fact::Has(parent, _) if facts.contains(&Fact::Discriminated(parent)))
}
