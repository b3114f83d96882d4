//! What a walk leaves behind. Guards and dead branches take events back.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use celgate_cel::{Path, Program};

use super::guess::{Fact, Facts, Spot};
use super::{Check, Remark};
use crate::document::{Location, Manifest};

/// An expression, and where it stands.
pub(super) struct Written<'p> {
    pub(super) manifest: &'p Manifest,
    pub(super) path: Path,
    pub(super) program: &'p Program,
}

/// Part of an expression.
#[derive(Clone)]
pub(super) struct Site<'p> {
    pub(super) written: &'p Written<'p>,
    pub(super) span: Range<usize>,
}

pub(super) enum Event<'p> {
    /// With the key that led there, if that is constant.
    Read(Spot, Option<&'p str>),
    /// Stands unless it is cleared in some scene.
    Doubt(Remark),
    /// Clears the doubts at this site about this subject.
    Cleared(&'p str),
    /// Stands unless a guard shows the fact. The number is where its chain of fields starts.
    Risk(Fact<'p>, usize, Remark),
    /// Stands unless its branch is dead.
    DecodeError(Remark),
    /// A field of an object that the request lacks was read as optional.
    ReadOfNothing(Remark),
}

pub(super) type Entry<'p> = Rc<(Site<'p>, Event<'p>)>;

#[derive(Default)]
pub(super) struct Trail<'p>(pub(super) Vec<Entry<'p>>);

impl Site<'_> {
    pub(super) fn locate(&self) -> Location {
        let Written { manifest, path, .. } = self.written;
        let node = manifest.node_at(path);
        let location =
            node.and_then(|node| manifest.source().locate_in_scalar(node, self.span.clone()));
        location
            .map_or_else(|| manifest.locate_field(path), |found| manifest.without_secrets(found))
    }

    /// The same for the same text of the same expression.
    pub(super) fn key(&self) -> (usize, usize, usize) {
        (std::ptr::from_ref(self.written).addr(), self.span.start, self.span.end)
    }
}

impl<'p> Trail<'p> {
    pub(super) fn mark(&self) -> usize {
        self.0.len()
    }

    /// Takes what came after `mark`, each entry once.
    pub(super) fn take(&mut self, mark: usize) -> Vec<Entry<'p>> {
        let mut seen = HashSet::new();
        self.0.drain(mark..).filter(|entry| seen.insert(Rc::as_ptr(entry))).collect()
    }

    /// For a scene that may never reach some branches: what is only wrong for its kind or its
    /// operation no longer stands.
    pub(super) fn softened(self) -> Vec<Entry<'p>> {
        let soften = |entry: Entry<'p>| match &entry.1 {
            Event::DecodeError(remark) | Event::ReadOfNothing(remark)
                if remark.check == Check::AbsentObject =>
            {
                None
            }
            Event::DecodeError(remark) => {
                Some(Rc::new((entry.0.clone(), Event::Doubt(remark.clone()))))
            }
            _ => Some(entry),
        };
        self.0.into_iter().filter_map(soften).collect()
    }

    /// Drops the risks after `mark` that `facts` rule out.
    pub(super) fn guard(&mut self, mark: usize, facts: &Facts<'p>) {
        if facts.is_empty() {
            return;
        }
        let later = self.0.split_off(mark);
        let stands =
            |entry: &Entry<'p>| !matches!(entry.1, Event::Risk(fact, ..) if holds(fact, facts));
        self.0.extend(later.into_iter().filter(stands));
    }
}

pub(super) fn holds<'p>(needed: Fact<'p>, facts: &Facts<'p>) -> bool {
    facts.contains(&needed)
        || matches!(needed, Fact::Has(spot, _) if facts.contains(&Fact::Variant(spot)))
}
