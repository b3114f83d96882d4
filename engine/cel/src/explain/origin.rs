//! Where a value came from.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use crate::secrecy::Secrecy;
use crate::{Budget, Error, Path, Segment, Value, stack};

const MAX_VISITS: usize = 500_000;

/// A value, or an error, with its history.
#[derive(Clone)]
pub(super) struct Traced<'a> {
    pub(super) value: Result<Value<'a>, Error>,
    pub(super) origin: Origin<'a>,
    pub(super) secrecy: Secrecy,
}

#[derive(Clone, Default)]
pub(super) enum Origin<'a> {
    /// The value does not depend on the subject.
    #[default]
    Nowhere,
    /// The value is a field of the subject, or stands in for a missing one.
    At(&'a Location<'a>),
    /// The value is computed from these origins.
    From(Rc<[Origin<'a>]>),
    /// The value is a list or map that the expression built.
    Built(Rc<Built<'a>>),
    /// A search found nothing in the first origin. The second origin is what the search looked at,
    /// and counts only where it lies outside the first.
    Search(Rc<[Origin<'a>; 2]>),
    /// The first origin decides the value. The second is of an error that did not matter, but may
    /// give the full path of a field that the first found missing.
    Refined(Rc<[Origin<'a>; 2]>),
}

pub(super) struct Built<'a> {
    /// The elements, or the values in the order of the map's entries.
    pub(super) members: Vec<Traced<'a>>,
    /// What to blame for the container as a whole, such as for its size.
    pub(super) whole: Origin<'a>,
}

pub(super) struct Location<'a> {
    /// The enclosing location and the key or index within it; `None` at the root.
    pub(super) parent: Option<(&'a Location<'a>, Value<'a>)>,
    pub(super) found: Found<'a>,
}

/// The value at a location; `None` if the field is missing.
pub(super) type Found<'a> = Option<(Value<'a>, Secrecy)>;

impl<'a> Traced<'a> {
    pub(super) fn plain(value: Result<Value<'a>, Error>) -> Self {
        Traced { value, origin: Origin::Nowhere, secrecy: Secrecy::Open }
    }

    /// A truth value gives away no secret.
    pub(super) fn truth(value: bool, origin: Origin<'a>) -> Self {
        Traced { value: Ok(Value::Bool(value)), origin, secrecy: Secrecy::Open }
    }

    /// A list or map of `members`, each of which keeps its own history.
    pub(super) fn built(
        value: Result<Value<'a>, Error>,
        members: Vec<Traced<'a>>,
        whole: Origin<'a>,
    ) -> Self {
        let is_open = members.iter().all(|member| member.secrecy == Secrecy::Open);
        let secrecy = if is_open { Secrecy::Open } else { Secrecy::Hidden };
        Traced { value, origin: Origin::Built(Rc::new(Built { members, whole })), secrecy }
    }

    pub(super) fn reveals_secret(&self, budget: &Budget) -> bool {
        self.secrecy.hides_part_of(*self.value.as_ref().unwrap_or(&Value::Null), budget)
    }
}

impl<'a> Origin<'a> {
    pub(super) fn from(origins: impl IntoIterator<Item = Origin<'a>>) -> Self {
        let mut origins = origins.into_iter().filter(Origin::is_somewhere).fuse();
        let first = origins.next().unwrap_or_default();
        let Some(second) = origins.next() else { return first };
        Origin::From([first, second].into_iter().chain(origins).collect())
    }

    pub(super) fn is_somewhere(&self) -> bool {
        match self {
            Origin::Nowhere => false,
            Origin::Built(built) => built.whole.is_somewhere(),
            Origin::Search(parts) => parts.iter().any(Origin::is_somewhere),
            Origin::Refined(parts) => parts[0].is_somewhere(),
            Origin::At(_) | Origin::From(_) => true,
        }
    }

    /// This origin without the members that it may have.
    pub(super) fn whole(&self) -> Origin<'a> {
        match self {
            Origin::Built(built) => built.whole.clone(),
            other => other.clone(),
        }
    }

    /// The fields behind it, in order, without those that only enclose another. `None` if
    /// finding them takes too long, or `allocate` refuses the memory for their paths.
    pub(super) fn locations(
        &self,
        allocate: &mut dyn FnMut(usize) -> bool,
    ) -> Option<Vec<(Path, Found<'a>)>> {
        let mut limits = Limits { visits_left: MAX_VISITS, allocate };
        let mut locations = Vec::from_iter(LocationCollector::of(self, &mut limits)?);
        // Sorted, a path is followed directly by those inside it.
        locations.dedup_by(|inner, outer| {
            let encloses = inner.0.0.starts_with(&outer.0.0);
            if encloses {
                std::mem::swap(inner, outer);
            }
            encloses
        });
        Some(locations)
    }
}

struct Limits<'f> {
    visits_left: usize,
    allocate: &'f mut dyn FnMut(usize) -> bool,
}

struct LocationCollector<'a, 'l, 'f> {
    found: BTreeMap<Path, Found<'a>>,
    /// Origins share their parts, and each need be seen only once.
    visited: HashSet<*const Origin<'a>>,
    limits: &'l mut Limits<'f>,
}

impl<'a> LocationCollector<'a, '_, '_> {
    fn of(origin: &Origin<'a>, limits: &mut Limits<'_>) -> Option<BTreeMap<Path, Found<'a>>> {
        let mut locations =
            LocationCollector { found: BTreeMap::new(), visited: HashSet::new(), limits };
        locations.gather(origin).map(|()| locations.found)
    }

    fn gather(&mut self, origin: &Origin<'a>) -> Option<()> {
        self.limits.visits_left = self.limits.visits_left.checked_sub(1)?;
        stack::deeper(|| match origin {
            Origin::At(location) => {
                let path = location.path();
                let bytes = heap_bytes(&path);
                let is_new = self.found.insert(path, location.found).is_none();
                (!is_new || (self.limits.allocate)(bytes)).then_some(())
            }
            Origin::Built(built) => self.gather(&built.whole),
            Origin::From(origins) if self.visited.insert(origins.as_ptr()) => {
                origins.iter().try_for_each(|origin| self.gather(origin))
            }
            Origin::Search(parts) if self.visited.insert(parts.as_ptr()) => {
                self.gather_pair(parts, |enclosing| enclosing.is_none())
            }
            Origin::Refined(parts) if self.visited.insert(parts.as_ptr()) => {
                self.gather_pair(parts, |enclosing| matches!(enclosing, Some(None)))
            }
            _ => Some(()),
        })
    }

    /// Takes all of the first, and of the second what `keep` accepts, given the location in the first
    /// that encloses it.
    fn gather_pair(
        &mut self,
        [first, second]: &[Origin<'a>; 2],
        keep: fn(Option<&Found<'a>>) -> bool,
    ) -> Option<()> {
        let first = LocationCollector::of(first, self.limits)?;
        for (path, found) in LocationCollector::of(second, self.limits)? {
            let enclosing =
                (0..=path.0.len()).find_map(|end| first.get(&Path(path.0[..end].to_vec())));
            if keep(enclosing) {
                self.found.insert(path, found);
            }
        }
        self.found.extend(first);
        Some(())
    }
}

/// Each path has its own copy of its parents' keys, which the object's author can make long.
fn heap_bytes(path: &Path) -> usize {
    let key_bytes = |segment: &Segment| if let Segment::Key(key) = segment { key.len() } else { 0 };
    path.0.iter().map(|segment| size_of::<Segment>() + key_bytes(segment)).sum()
}

impl Location<'_> {
    fn path(&self) -> Path {
        let mut segments = Vec::with_capacity(8);
        let mut location = self;
        while let Some((parent, key)) = location.parent {
            segments.push(match key {
                Value::String(key) => Segment::Key(key.to_owned()),
                Value::Int(index) if index >= 0 => Segment::Index(index as usize),
                other => Segment::Key(crate::json::to_string(other, 64).unwrap_or_default()),
            });
            location = parent;
        }
        segments.reverse();
        Path(segments)
    }
}
