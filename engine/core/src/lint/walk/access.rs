//! Reading a field: whether it exists, and whether it may be absent.

use std::ops::Range;

use celgate_cel::view::{Access, Key, Mode, Term};
use celgate_cel::{Value, did_you_mean};

use super::Walk;
use crate::lint::guess::{Fact, Guess, Owner, Possible, Spot, Wrapping};
use crate::lint::trail::{Event, holds};
use crate::lint::{Check, Remark, listed};
use crate::policy::{Params, global};
use crate::schema::{PlaceId, Sort};

/// One key, asked of everything that an operand may be.
pub(super) struct Reading<'a, 'p> {
    pub(super) operand: &'a Guess<'p>,
    pub(super) name: Name<'p>,
    /// Whether a missing key is an error.
    pub(super) is_required: bool,
    pub(super) span: Range<usize>,
    pub(super) chain_start: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Name<'p> {
    Text(&'p str),
    /// Known only by its source text, and by the map whose keys it runs over.
    Computed(&'p str, Option<Spot>),
}

enum Outcome<'p> {
    /// With whether it is always there.
    Found(Guess<'p>, bool),
    /// The schema has no such field.
    Undeclared(Remark),
    Absent,
}

impl<'p> Walk<'_, '_, 'p> {
    pub(super) fn access(&mut self, term: Term<'p>, access: &Access<'p>) -> Guess<'p> {
        let operand = self.term(access.operand);
        let whole = term.span();
        let (names, span) = match access.key {
            Key::Field(name) => {
                let start = whole.start + term.text().rfind(name).unwrap_or(0);
                (vec![Name::Text(name)], start..start + name.len())
            }
            Key::Computed(key) => (names(&self.term(key), key), key.span()),
        };
        let is_optional = operand.wrapping != Wrapping::Plain;
        if is_optional && access.is_on_closed_variable {
            self.record(&span, Event::DecodeError(closed_optional(access.operand.text())));
            return Guess::unknown();
        }
        let is_required = access.mode == Mode::Required && !is_optional;
        let chain_start = access.operand.span().start;
        let found = Guess::any_of(names.into_iter().map(|name| {
            let span = span.clone();
            self.read(&Reading { operand: &operand, name, is_required, span, chain_start })
        }));
        match access.mode {
            Mode::Test => presence_test(&found),
            _ if !is_required => found,
            _ if found.options.is_empty() => Guess::unknown(),
            _ => found.unwrapped(),
        }
    }

    /// Gives an optional.
    pub(super) fn read(&mut self, reading: &Reading<'_, 'p>) -> Guess<'p> {
        let Reading { operand, name, ref span, .. } = *reading;
        let mut result = Guess::default().wrapped(operand.wrapping.max(Wrapping::Present));
        let (mut undeclared, mut is_declared) = (None, false);
        for option in &operand.options {
            self.spend(1);
            match self.read_one(option, reading) {
                Outcome::Found(found, is_certain) => {
                    result.join(&found);
                    result.wrapping = if is_certain { result.wrapping } else { Wrapping::Maybe };
                    is_declared = true;
                }
                Outcome::Undeclared(remark) => {
                    undeclared.get_or_insert(remark);
                    result.wrapping = Wrapping::Maybe;
                }
                Outcome::Absent => result.wrapping = Wrapping::Maybe,
            }
        }
        match (name, undeclared) {
            (Name::Text(name), _) if is_declared => self.doubt(span, name, None),
            (_, Some(remark)) if reading.is_required => {
                self.record(span, Event::DecodeError(remark))
            }
            (Name::Text(name), remark @ Some(_)) => self.doubt(span, name, remark),
            _ => {}
        }
        result.given.extend(&operand.given);
        result.presence.extend(&operand.presence);
        result
    }

    fn read_one(&mut self, option: &Possible<'p>, reading: &Reading<'_, 'p>) -> Outcome<'p> {
        let of_each = |values: Vec<Guess<'p>>, is_certain| match values.is_empty() {
            true => Outcome::Absent,
            false => Outcome::Found(Guess::any_of(values), is_certain),
        };
        match (option, reading.name) {
            (Possible::At(spot), _) => self.read_place(*spot, reading),
            (Possible::NoObject(owner), _) => {
                let remark = self.absent_object(*owner);
                let event =
                    if reading.is_required { Event::DecodeError } else { Event::ReadOfNothing };
                self.record(&(reading.chain_start..reading.span.end), event(remark));
                Outcome::Absent
            }
            (Possible::Constant(value), Name::Text(name)) => {
                of_each(Vec::from_iter(value.field(name).map(Guess::constant)), true)
            }
            (Possible::Parameter(value), Name::Text(name)) => self.parameter(*value, name),
            (Possible::Map(entries), Name::Text(name)) => {
                let fitting = entries.iter().filter(|(key, _)| key.is_none_or(|key| key == name));
                of_each(fitting.map(|(_, value)| value.clone()).collect(), false)
            }
            (Possible::Unknown | Possible::KeyOf(_), _) | (Possible::List(_), Name::Text(_)) => {
                Outcome::Found(Guess::unknown(), false)
            }
            (other, Name::Computed(..)) => of_each(vec![self.members(other).1], false),
        }
    }

    fn parameter(&self, parent: Value<'p>, name: &str) -> Outcome<'p> {
        let keys = parent.as_map().unwrap_or_default().entries();
        let is_root = matches!(&self.policy.params, Params::Inline(params)
            if params.value().as_map().is_some_and(|root| std::ptr::eq(root.entries(), keys)));
        match parent.field(name) {
            Some(value) => Outcome::Found(Possible::Parameter(value).into(), false),
            None if is_root => {
                let help = did_you_mean(name, keys.iter().filter_map(|(key, _)| key.as_str()));
                let message = format!("`params` has no key `{name}`");
                Outcome::Undeclared(Remark::new(Check::UnknownField, name, message, help))
            }
            None => Outcome::Found(Guess::unknown(), false),
        }
    }

    fn read_place(&mut self, parent: Spot, reading: &Reading<'_, 'p>) -> Outcome<'p> {
        let atlas = &self.linter.atlas;
        let (Name::Text(key) | Name::Computed(key, _)) = reading.name;
        let field = atlas.field(parent.place, key);
        let (place, is_certain) = match (atlas[parent.place].sort, reading.name) {
            (_, Name::Text(_)) if let Some(field) = field => (Some(field), atlas[field].is_certain),
            (Sort::OpenStruct, Name::Text(name @ ("object" | "oldObject")))
                if parent.owner == Owner::Request && self.policy.dialect.request_has_objects =>
            {
                let index = if name == "object" { global::OBJECT } else { global::OLD_OBJECT };
                return Outcome::Found(self.global(index), true);
            }
            (Sort::List, Name::Computed(..)) => (atlas.member(parent.place), reading.is_required),
            (Sort::Map, Name::Computed(_, Some(keys)))
                if reading.operand.spots().any(|map| map == keys) =>
            {
                (atlas.member(parent.place), true)
            }
            (Sort::Map, _) => (atlas.member(parent.place), false),
            (Sort::Any | Sort::OpenStruct, _) | (_, Name::Computed(..)) => (None, false),
            (_, Name::Text(name)) => {
                return Outcome::Undeclared(self.undeclared(parent.place, name));
            }
        };
        let Some(place) = place else { return Outcome::Found(Guess::unknown(), false) };
        let (spot, fact) = (Spot { place, ..parent }, Fact::Has(parent, key));
        let is_certain =
            is_certain || self.scene.has_all_fields || self.scene.known.contains_key(&spot);
        if reading.is_required {
            self.require_not_null(parent, reading.operand, &reading.span);
            let is_shown = holds(fact, &reading.operand.given) || holds(fact, &self.scene.facts);
            if !is_certain && !is_shown && parent.owner != Owner::Other {
                let remark = self.unguarded(spot, reading.name);
                self.record(&reading.span, Event::Risk(fact, reading.chain_start, remark));
            }
        }
        let constant_key = matches!(reading.name, Name::Text(_)).then_some(key);
        self.record(&reading.span, Event::Read(spot, constant_key));
        if self.scene.absent.contains(&spot) {
            return Outcome::Found(Guess::default(), false);
        }
        let mut found = Guess::from(Possible::At(spot));
        found.presence.extend((!is_certain).then_some(fact));
        Outcome::Found(found, is_certain)
    }

    /// For a use that fails on null.
    pub(super) fn require_not_null(&mut self, spot: Spot, value: &Guess<'p>, span: &Range<usize>) {
        let (fact, place) = (Fact::NotNull(spot), &self.linter.atlas[spot.place]);
        if place.may_be_null && spot.owner != Owner::Other && !value.given.contains(&fact) {
            let message = format!("{} may be null, {}", self.describe(spot.place), self.on_error());
            let help = "compare it with `null` first; `has()` and `.?` take a null for a value";
            let remark = Remark::new(Check::UnguardedRead, &place.name, message, help.to_owned());
            self.record(span, Event::Risk(fact, span.start, remark));
        }
    }

    fn undeclared(&self, parent: PlaceId, name: &str) -> Remark {
        let atlas = &self.linter.atlas;
        let elsewhere = || {
            let holders =
                atlas.descendants(atlas.root(parent)).filter(|id| atlas[*id].name == name);
            let mut paths = Vec::from_iter(holders.map(|id| format!("`{}`", atlas.path(id))));
            paths.sort_by_key(String::len);
            paths.first().map(|path| format!("did you mean {path}?"))
        };
        let help = match atlas[parent].sort {
            Sort::List => Some("it is a list: go through its items with `.all(…)`".to_owned()),
            Sort::Struct => did_you_mean(name, atlas.field_names(parent))
                .or_else(elsewhere)
                .or_else(|| Some(format!("it has {}", listed(atlas.field_names(parent))))),
            _ => Some("it is a plain value".to_owned()),
        };
        let message = format!("{} has no field `{name}`", self.describe(parent));
        Remark::new(Check::UnknownField, name, message, help)
    }

    fn unguarded(&self, spot: Spot, name: Name<'_>) -> Remark {
        let atlas = &self.linter.atlas;
        let (Name::Text(key) | Name::Computed(key, _)) = name;
        let (problem, help) = match atlas.parent(spot.place) {
            Some(map) if atlas[map].sort == Sort::Map => {
                let key =
                    if let Name::Text(_) = name { format!("'{key}'") } else { key.to_owned() };
                let help = format!("write `[?{key}].orValue(…)`, or test `{key} in …` first");
                (format!("{} may lack the key {key}", self.describe(map)), help)
            }
            _ => {
                let help =
                    format!("write `.?{key}` and end with `.orValue(…)`, or test `has(…)` first");
                (format!("{} may be absent", self.describe(spot.place)), help)
            }
        };
        Remark::new(Check::UnguardedRead, key, format!("{problem}, {}", self.on_error()), help)
    }

    fn absent_object(&self, owner: Owner) -> Remark {
        let operation = self.scene.operation;
        let (name, when, help) = match owner {
            Owner::Object => ("object", format!("on {operation}"), "read `oldObject` there"),
            Owner::OldObject => {
                ("oldObject", format!("on {operation}"), "test `request.operation` first")
            }
            _ => (
                "namespaceObject",
                format!("for {}", self.scene.resource()),
                "they have no namespace",
            ),
        };
        let message = format!("there is no `{name}` {when}, which the policy matches");
        Remark::new(Check::AbsentObject, name, message, help.to_owned())
    }

    fn on_error(&self) -> &'static str {
        match self.policy.failure_policy == crate::policy::FailurePolicy::Ignore {
            true => {
                "and then the rule fails with an error, which `failurePolicy: Ignore` lets through"
            }
            false => "and then the rule fails with an error in place of its message",
        }
    }
}

/// The keys that a computed one may be.
pub(super) fn names<'p>(key: &Guess<'p>, term: Term<'p>) -> Vec<Name<'p>> {
    let name = |option: &Possible<'p>| match *option {
        Possible::Constant(Value::String(text)) | Possible::Parameter(Value::String(text)) => {
            Name::Text(text)
        }
        Possible::KeyOf(map) => Name::Computed(term.text(), Some(map)),
        _ => Name::Computed(term.text(), None),
    };
    key.options.iter().map(name).collect()
}

/// Whether an optional has a value.
pub(super) fn presence_test<'p>(optional: &Guess<'p>) -> Guess<'p> {
    let truth = match optional.wrapping {
        _ if optional.options.is_empty() => Some(false),
        Wrapping::Present => Some(true),
        _ => None,
    };
    Guess::truth(truth).hanging_on(optional, Some(Value::Bool(false)))
}

fn closed_optional(variable: &str) -> Remark {
    let message = format!("`{variable}` is an optional, and as a variable it then has no fields");
    let help = "end the variable's expression with `.orValue({})`".to_owned();
    Remark::new(Check::ClosedOptional, variable.trim_start_matches("variables."), message, help)
}
