//! Abstract values: what is known of an expression's value when there is no concrete request.

use std::collections::BTreeSet;
use std::rc::Rc;

use celgate_cel::Value;

use crate::schema::NodeId;

/// Lists and maps that nest deeper than this become unknown values.
const MAX_NESTING: usize = 8;

/// The object that a field belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Origin {
    Object,
    OldObject,
    Request,
    Namespace,
    /// A parameter object, or an object that the policy looked up.
    Other,
}

/// A schema path in a particular object, such as `spec.containers[].image` in `oldObject`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FieldRef {
    pub(super) origin: Origin,
    pub(super) node: NodeId,
}

/// What a guard such as `has(…)` proves.
///
/// A fact is about a schema path, which all items of a list share. A test of one item therefore
/// counts as a guard for the other items too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact<'p> {
    /// The struct or map has this key. A computed key is identified by its source text.
    Has(FieldRef, &'p str),
    NotNull(FieldRef),
    /// The struct is a union whose `type` or `kind` was tested. That counts as a guard for all its
    /// fields, since the schema does not say which fields go with which type.
    Discriminated(FieldRef),
}

pub(super) type Facts<'p> = BTreeSet<Fact<'p>>;

/// One of the things that an [`AbstractValue`] may be.
#[derive(Clone)]
pub(super) enum Candidate<'p> {
    Unknown,
    Constant(Value<'p>),
    /// Part of the policy's inline `params`. A parameter can name a field, but never decides a
    /// branch, because `--set` may change it.
    Parameter(Value<'p>),
    /// The value of this field.
    Field(FieldRef),
    /// Any key of this map, or any index of this list.
    KeyOf(FieldRef),
    /// `object`, `oldObject` or `namespaceObject` in a request that has none.
    AbsentObject(Origin),
    /// The result of `image(…).registry()`.
    Registry,
    /// A list that the expression built. One abstract value stands for all its items.
    List(Rc<AbstractValue<'p>>),
    /// A map that the expression built. A key is `None` unless it is a constant string.
    Map(Rc<[(Option<&'p str>, AbstractValue<'p>)]>),
}

/// Whether a value is a CEL optional. Joining two values takes the later variant.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Optionality {
    #[default]
    NotOptional,
    /// An optional that has a value.
    Present,
    /// An optional that may be empty.
    MaybeEmpty,
}

/// The values that an expression may have, and the facts that go with them.
#[derive(Clone, Default)]
pub(super) struct AbstractValue<'p> {
    /// The value is one of these. An optional that is always empty has no candidates.
    pub(super) candidates: Vec<Candidate<'p>>,
    pub(super) optionality: Optionality,
    /// Facts that hold wherever the value is used, such as those of a `filter` that it passed.
    pub(super) facts: Facts<'p>,
    /// Facts that hold if the optional fields that the value was read from are set.
    pub(super) facts_if_present: Facts<'p>,
    /// The value when those fields are absent, such as the argument of `orValue`.
    pub(super) value_if_absent: Option<Value<'p>>,
    /// For a bool: the facts that hold if it is false (index 0), and if it is true (index 1).
    pub(super) implies: [Facts<'p>; 2],
    nesting: usize,
}

impl<'p> From<Candidate<'p>> for AbstractValue<'p> {
    fn from(only: Candidate<'p>) -> Self {
        let nesting = match &only {
            Candidate::List(items) => items.nesting + 1,
            Candidate::Map(entries) => {
                entries.iter().map(|(_, value)| value.nesting + 1).max().unwrap_or(1)
            }
            _ => 0,
        };
        match nesting > MAX_NESTING {
            true => AbstractValue::unknown(),
            false => AbstractValue { candidates: vec![only], nesting, ..AbstractValue::default() },
        }
    }
}

impl<'p> AbstractValue<'p> {
    pub(super) fn unknown() -> Self {
        Candidate::Unknown.into()
    }

    pub(super) fn constant(value: Value<'p>) -> Self {
        match value {
            Value::Optional(None) => {
                AbstractValue::default().with_optionality(Optionality::MaybeEmpty)
            }
            Value::Optional(Some(inner)) => {
                AbstractValue::constant(*inner).with_optionality(Optionality::Present)
            }
            _ => Candidate::Constant(value).into(),
        }
    }

    /// A constant bool, or an unknown value for `None`.
    pub(super) fn from_bool(value: Option<bool>) -> Self {
        value.map_or_else(AbstractValue::unknown, |value| {
            AbstractValue::constant(Value::Bool(value))
        })
    }

    pub(super) fn list_of(items: AbstractValue<'p>) -> Self {
        match items.candidates.is_empty() && items.optionality == Optionality::NotOptional {
            true => AbstractValue::constant(Value::List(&[])),
            false => Candidate::List(Rc::new(items)).into(),
        }
    }

    pub(super) fn with_optionality(self, optionality: Optionality) -> Self {
        AbstractValue { optionality, ..self }
    }

    /// The content of an optional, for code that runs only if the optional has a value.
    pub(super) fn unwrapped(mut self) -> Self {
        self.facts.append(&mut self.facts_if_present);
        self.with_optionality(Optionality::NotOptional)
    }

    /// The candidates that are fields.
    pub(super) fn field_refs(&self) -> impl Iterator<Item = FieldRef> {
        self.candidates.iter().filter_map(|candidate| match candidate {
            Candidate::Field(field_ref) => Some(*field_ref),
            _ => None,
        })
    }

    /// Widens this value to cover everything that `other` may be.
    pub(super) fn join(&mut self, other: &AbstractValue<'p>) {
        for candidate in &other.candidates {
            if !self.candidates.iter().any(|known| known.is_same(candidate)) {
                self.candidates.push(candidate.clone());
            }
        }
        self.optionality = self.optionality.max(other.optionality);
        self.nesting = self.nesting.max(other.nesting);
        self.facts.extend(&other.facts);
        self.facts_if_present.extend(&other.facts_if_present);
    }

    pub(super) fn any_of(values: impl IntoIterator<Item = AbstractValue<'p>>) -> Self {
        values.into_iter().fold(AbstractValue::default(), |mut all, value| {
            all.join(&value);
            all
        })
    }

    /// Marks this value as computed from `operand`: it equals `value_if_absent` when the fields
    /// that `operand` was read from are absent. A bool that differs from `value_if_absent` thus
    /// proves that the fields are set.
    pub(super) fn derived_from(
        mut self,
        operand: &AbstractValue<'p>,
        value_if_absent: Option<Value<'p>>,
    ) -> Self {
        self.facts_if_present.extend(&operand.facts_if_present);
        self.value_if_absent = value_if_absent;
        if let Some(Value::Bool(absent)) = value_if_absent {
            self.implies[usize::from(!absent)].extend(&self.facts_if_present);
        }
        self
    }

    /// Roughly the work that computing this value took. The square is there because a join compares
    /// every candidate with every other.
    pub(super) fn cost(&self) -> usize {
        let breadth = self.candidates.iter().map(|candidate| match candidate {
            Candidate::List(items) => 1 + items.candidates.len(),
            _ => 1,
        });
        let facts = [&self.facts, &self.facts_if_present, &self.implies[0], &self.implies[1]];
        1 + breadth.sum::<usize>().pow(2) / 8 + facts.into_iter().map(Facts::len).sum::<usize>()
    }
}

impl Candidate<'_> {
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Candidate::Unknown, Candidate::Unknown)
            | (Candidate::Registry, Candidate::Registry) => true,
            (Candidate::Constant(left), Candidate::Constant(right))
            | (Candidate::Parameter(left), Candidate::Parameter(right)) => {
                equal(*left, *right) == Some(true)
            }
            (Candidate::Field(left), Candidate::Field(right))
            | (Candidate::KeyOf(left), Candidate::KeyOf(right)) => left == right,
            (Candidate::AbsentObject(left), Candidate::AbsentObject(right)) => left == right,
            (Candidate::List(left), Candidate::List(right)) => Rc::ptr_eq(left, right),
            (Candidate::Map(left), Candidate::Map(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }
}

/// Compares two constants. Returns `None` for all but the simple cases.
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
