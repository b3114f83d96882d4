//! What is known of an expression's value without a request.

use std::collections::BTreeSet;
use std::rc::Rc;

use celgate_cel::Value;

use crate::schema::PlaceId;

/// Lists and maps nested deeper than this are not followed.
const MAX_NESTING: usize = 8;

/// Whose field a place is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Owner {
    Object,
    OldObject,
    Request,
    Namespace,
    /// A parameter object or one that was looked up.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Spot {
    pub(super) owner: Owner,
    pub(super) place: PlaceId,
}

/// Facts are about places, not loop variables, so a test of one item vouches for its list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact<'p> {
    /// A key that is not constant goes by its source text.
    Has(Spot, &'p str),
    NotNull(Spot),
    /// Its `type` or `kind` is known, which decides what other fields it has.
    Variant(Spot),
}

pub(super) type Facts<'p> = BTreeSet<Fact<'p>>;

#[derive(Clone)]
pub(super) enum Possible<'p> {
    Unknown,
    Constant(Value<'p>),
    /// Part of the policy's `params`. It names fields, but decides no branch, as it may be changed.
    Parameter(Value<'p>),
    At(Spot),
    KeyOf(Spot),
    /// What `object`, `oldObject` or `namespaceObject` is when the request has none.
    NoObject(Owner),
    /// A list that the expression made, with its items.
    List(Rc<Guess<'p>>),
    /// A map that it made. A key is `None` unless it is a constant string.
    Map(Rc<[(Option<&'p str>, Guess<'p>)]>),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wrapping {
    #[default]
    Plain,
    /// An optional that has a value.
    Present,
    Maybe,
}

#[derive(Clone, Default)]
pub(super) struct Guess<'p> {
    /// The value is one of these. An optional that is always empty has none.
    pub(super) options: Vec<Possible<'p>>,
    pub(super) wrapping: Wrapping,
    /// What holds wherever the value is used, such as the filter that it passed.
    pub(super) given: Facts<'p>,
    /// What holds if the fields that it was read from are there.
    pub(super) presence: Facts<'p>,
    /// What it is if they are not.
    pub(super) when_absent: Option<Value<'p>>,
    /// What holds if it is false, and if it is true.
    pub(super) implies: [Facts<'p>; 2],
    nesting: usize,
}

impl<'p> From<Possible<'p>> for Guess<'p> {
    fn from(only: Possible<'p>) -> Self {
        let nesting = match &only {
            Possible::List(items) => items.nesting + 1,
            Possible::Map(entries) => {
                entries.iter().map(|(_, value)| value.nesting + 1).max().unwrap_or(1)
            }
            _ => 0,
        };
        match nesting > MAX_NESTING {
            true => Guess::unknown(),
            false => Guess { options: vec![only], nesting, ..Guess::default() },
        }
    }
}

impl<'p> Guess<'p> {
    pub(super) fn unknown() -> Self {
        Possible::Unknown.into()
    }

    pub(super) fn constant(value: Value<'p>) -> Self {
        match value {
            Value::Optional(None) => Guess::default().wrapped(Wrapping::Maybe),
            Value::Optional(Some(inner)) => Guess::constant(*inner).wrapped(Wrapping::Present),
            _ => Possible::Constant(value).into(),
        }
    }

    pub(super) fn truth(value: Option<bool>) -> Self {
        value.map_or_else(Guess::unknown, |value| Guess::constant(Value::Bool(value)))
    }

    pub(super) fn list_of(items: Guess<'p>) -> Self {
        match items.options.is_empty() && items.wrapping == Wrapping::Plain {
            true => Guess::constant(Value::List(&[])),
            false => Possible::List(Rc::new(items)).into(),
        }
    }

    pub(super) fn wrapped(self, wrapping: Wrapping) -> Self {
        Guess { wrapping, ..self }
    }

    /// What an optional holds, where it is known to hold something.
    pub(super) fn unwrapped(mut self) -> Self {
        self.given.append(&mut self.presence);
        self.wrapped(Wrapping::Plain)
    }

    pub(super) fn spots(&self) -> impl Iterator<Item = Spot> {
        self.options.iter().filter_map(|option| match option {
            Possible::At(spot) => Some(*spot),
            _ => None,
        })
    }

    /// Widens it to whatever `other` may be.
    pub(super) fn join(&mut self, other: &Guess<'p>) {
        for option in &other.options {
            if !self.options.iter().any(|known| known.is(option)) {
                self.options.push(option.clone());
            }
        }
        self.wrapping = self.wrapping.max(other.wrapping);
        self.nesting = self.nesting.max(other.nesting);
        self.given.extend(&other.given);
        self.presence.extend(&other.presence);
    }

    pub(super) fn any_of(guesses: impl IntoIterator<Item = Guess<'p>>) -> Self {
        guesses.into_iter().fold(Guess::default(), |mut all, guess| {
            all.join(&guess);
            all
        })
    }

    /// Makes it a result that is `when_absent` unless the fields behind `operand` are there.
    pub(super) fn hanging_on(
        mut self,
        operand: &Guess<'p>,
        when_absent: Option<Value<'p>>,
    ) -> Self {
        self.presence.extend(&operand.presence);
        self.when_absent = when_absent;
        if let Some(Value::Bool(absent)) = when_absent {
            self.implies[usize::from(!absent)].extend(&self.presence);
        }
        self
    }

    /// Roughly the work that making it took. Joining compares every option with every other.
    pub(super) fn cost(&self) -> usize {
        let breadth = self.options.iter().map(|option| match option {
            Possible::List(items) => 1 + items.options.len(),
            _ => 1,
        });
        let facts = [&self.given, &self.presence, &self.implies[0], &self.implies[1]];
        1 + breadth.sum::<usize>().pow(2) / 8 + facts.into_iter().map(Facts::len).sum::<usize>()
    }
}

impl Possible<'_> {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Possible::Unknown, Possible::Unknown) => true,
            (Possible::Constant(left), Possible::Constant(right))
            | (Possible::Parameter(left), Possible::Parameter(right)) => {
                equal(*left, *right) == Some(true)
            }
            (Possible::At(left), Possible::At(right))
            | (Possible::KeyOf(left), Possible::KeyOf(right)) => left == right,
            (Possible::NoObject(left), Possible::NoObject(right)) => left == right,
            (Possible::List(left), Possible::List(right)) => Rc::ptr_eq(left, right),
            (Possible::Map(left), Possible::Map(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }
}

/// `None` where telling would take more than a glance.
pub(super) fn equal(left: Value<'_>, right: Value<'_>) -> Option<bool> {
    match (left, right) {
        (Value::Null, other) | (other, Value::Null) => Some(matches!(other, Value::Null)),
        (Value::Bool(left), Value::Bool(right)) => Some(left == right),
        (Value::Int(left), Value::Int(right)) => Some(left == right),
        (Value::String(left), Value::String(right)) => Some(left == right),
        (Value::List([]), Value::List(other)) | (Value::List(other), Value::List([])) => {
            Some(other.is_empty())
        }
        (Value::Map(left), Value::Map(right)) => {
            let empty = [left, right].map(|map| map.entries().is_empty());
            empty.contains(&true).then_some(empty == [true; 2])
        }
        _ => None,
    }
}
