//! Brings what a loop will read of a long list into the processor's cache.
//!
//! A list of a cluster's objects is far larger than the cache, and a loop would wait for memory at
//! each field in turn. Reading one field of many elements in a row lets those waits overlap.
//! Nothing that is read here is used, so it cannot change a result or a cost.

use std::hint::black_box;

use crate::Value;
use crate::tree::{Expr, Key, Kind, Loop};

/// A shorter list probably fits in the cache.
pub(super) const MIN_LENGTH: usize = 1024;
const BATCH: usize = 32;
/// No budget is charged for a prefetch, so its effort for each element needs a limit.
const MAX_PATHS: usize = 16;

#[derive(PartialEq)]
enum Segment {
    Field(Box<str>),
    /// The first element of a list that an inner loop goes through.
    First,
}

/// The paths that a loop reads in its elements. Path 0 is the element itself, and entry `n` is path
/// `n + 1`: an earlier path and one more segment.
#[derive(Default)]
pub(super) struct Prefetch(Vec<(usize, Segment)>);

/// The path that each loop variable stands for, by its slot.
type Locals = Vec<(usize, usize)>;

impl Prefetch {
    pub(super) fn of(each: &Loop) -> Prefetch {
        let mut prefetch = Prefetch::default();
        prefetch.add_loop(each, Some(0), &mut Vec::new());
        prefetch
    }

    fn add_loop(&mut self, each: &Loop, element: Option<usize>, locals: &mut Locals) {
        let outer = locals.len();
        locals.extend(element.map(|path| (each.second.unwrap_or(each.first), path)));
        for expr in each.filter.iter().chain([&each.body]) {
            self.add(expr, locals);
        }
        locals.truncate(outer);
    }

    /// Adds the paths in `expr`, and gives that of its value if it is one.
    fn add(&mut self, expr: &Expr, locals: &mut Locals) -> Option<usize> {
        crate::stack::deeper(|| match &expr.kind {
            Kind::Local(slot) => locals.iter().rfind(|local| local.0 == *slot).map(|local| local.1),
            Kind::Access(access) if let Key::Field(name) = &access.key => {
                let parent = self.add(&access.operand, locals)?;
                self.extend(parent, Segment::Field(name.clone()))
            }
            Kind::Fallback { operands, .. } => self.add(&operands[0], locals),
            Kind::Loop(each) => {
                let range = self.add(&each.range, locals);
                let element = range.and_then(|range| self.extend(range, Segment::First));
                self.add_loop(each, element, locals);
                None
            }
            _ => {
                for child in expr.children() {
                    self.add(child, locals);
                }
                None
            }
        })
    }

    fn extend(&mut self, parent: usize, segment: Segment) -> Option<usize> {
        let entry = (parent, segment);
        if self.0.len() + 1 < MAX_PATHS && !self.0.contains(&entry) {
            self.0.push(entry);
            return Some(self.0.len());
        }
        self.0.iter().position(|known| *known == entry).map(|index| index + 1)
    }

    /// Call before each element of a long list.
    #[inline]
    pub(super) fn before(&self, items: &[Value<'_>], position: usize) {
        if position.is_multiple_of(BATCH) && !self.0.is_empty() {
            self.read(&items[position..]);
        }
    }

    #[inline(never)]
    fn read(&self, items: &[Value<'_>]) {
        let mut found = [[None; BATCH]; MAX_PATHS];
        found[0].iter_mut().zip(items).for_each(|(slot, item)| *slot = Some(item));
        touch(&found[0]);
        for (index, (parent, segment)) in self.0.iter().enumerate() {
            let (earlier, later) = found.split_at_mut(index + 1);
            for (slot, parent) in later[0].iter_mut().zip(&earlier[*parent]) {
                *slot = match (parent, segment) {
                    (Some(Value::Map(map)), Segment::Field(name)) => map.field(name),
                    (Some(Value::List(items)), Segment::First) => items.first(),
                    _ => None,
                };
            }
            touch(&later[0]);
        }
    }
}

/// Reads the start of what each value points to. The loop is short, so many reads are under way at once.
fn touch(values: &[Option<&Value<'_>>; BATCH]) {
    const FIRST_ENTRIES: usize = 6;
    let mut read = 0;
    for value in values.iter().flatten() {
        match value {
            Value::String(text) => read |= text.bytes().next().unwrap_or(0),
            Value::List([first, ..]) => read |= u8::from(first.is_primitive()),
            Value::Map(map) => {
                let entries = map.entries().iter().take(FIRST_ENTRIES);
                entries.for_each(|(key, _)| read |= u8::from(key.is_primitive()));
            }
            _ => {}
        }
    }
    black_box(read);
}
