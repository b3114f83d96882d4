//! The walk through taking a member out of a list or map, and putting members into one.

use std::cmp::Ordering;

use super::origin::{Location, Origin, Traced};
use super::walk::{Context, Walk};
use crate::run::{access, checked_key, present, wrap};
use crate::secrecy::Secrecy;
use crate::tree::{Access, Expr, Key, Kind, Member, Mode};
use crate::value::order;
use crate::{Map, Value, stack};

impl<'a> Walk<'a> {
    /// The value, and whether it is an optional of the chain's own making. One that was merely
    /// stored has no fields, as in the evaluator.
    pub(super) fn access(
        &mut self,
        context: &mut Context<'a>,
        field: &'a Access,
    ) -> (Traced<'a>, bool) {
        if let Some(result) = self.named_fields(context, field) {
            return result;
        }
        let (mut container, may_open) = match &field.operand.kind {
            Kind::Access(inner) if self.visit(1) => {
                let (traced, is_optional) = stack::deeper(|| self.access(context, inner));
                (self.rooted(traced), is_optional)
            }
            _ => (self.chained(context, &field.operand), !field.is_on_closed_variable),
        };
        let key = match &field.key {
            Key::Field(name) => Traced::plain(Ok(Value::String(name))),
            Key::Computed(key) => self.expr(context, key),
        };
        let in_optional = may_open && matches!(container.value, Ok(Value::Optional(_)));
        let found = match (&container.value, &key.value) {
            (Err(error), _) => Err(error.clone()),
            (Ok(Value::Optional(None)), _) if in_optional => Ok(None),
            (_, Err(_)) => return (key, false),
            (&Ok(mut value), Ok(key)) => {
                if let (Value::Optional(Some(inner)), true) = (value, in_optional) {
                    value = *inner;
                }
                container.value = Ok(value);
                access(
                    value,
                    key,
                    in_optional || field.mode != Mode::Required,
                    field.is_for_jmespath,
                )
            }
        };
        let member = self.member(&container, &key, found.as_ref().ok().copied().flatten());
        let value = found.and_then(|found| wrap(found, field.mode, in_optional));
        // An error quotes the key and nothing of the container, unless it is the container's own.
        let secrecy = match (&value, &container.value) {
            (Ok(_), _) if field.mode == Mode::Test => Secrecy::Open,
            (Ok(_), _) => member.secrecy,
            (Err(_), Err(_)) => container.secrecy,
            (Err(_), Ok(_)) => key.secrecy,
        };
        (
            Traced { value, origin: member.origin, secrecy },
            in_optional || field.mode == Mode::Optional,
        )
    }

    /// The history of what `container` holds under `key`, given that `found` is that value.
    pub(super) fn member(
        &self,
        container: &Traced<'a>,
        key: &Traced<'a>,
        found: Option<&'a Value<'a>>,
    ) -> Traced<'a> {
        let [whole, name] =
            [container, key].map(|traced| *traced.value.as_ref().unwrap_or(&Value::Null));
        let member = found.copied().unwrap_or(Value::Null);
        // A string is searched for a Secret. Running out of work ends the walk at its next node.
        let _ = self.budget.work_on_bytes(member.as_str().map_or(0, str::len));
        let secrecy = container.secrecy.of_member(whole, name, member);
        let origin = match &container.origin {
            Origin::Built(built)
                if let Some(member) =
                    position(whole, found).and_then(|at| built.members.get(at)) =>
            {
                let member = member.clone();
                let origin =
                    if member.origin.is_somewhere() { member.origin } else { key.origin.whole() };
                return Traced { origin, ..member };
            }
            // A key made from a Secret's data must not become part of a path.
            Origin::At(location)
                if key.secrecy == Secrecy::Open
                    && key.value.is_ok()
                    && is_value_at(location, whole, found) =>
            {
                let found = found.map(|value| (*value, secrecy));
                Origin::At(self.arena.alloc(Location { parent: Some((location, name)), found }))
            }
            other => Origin::from([other.whole(), key.origin.whole()]),
        };
        Traced { value: Ok(member), origin, secrecy }
    }

    pub(super) fn literal(
        &mut self,
        context: &mut Context<'a>,
        written: impl Iterator<Item = (Option<&'a Expr>, &'a Member)>,
        is_map: bool,
    ) -> Traced<'a> {
        let mut entries = Vec::new();
        for (key, member) in written {
            let key = key.map_or(Traced::plain(Ok(Value::Null)), |key| self.expr(context, key));
            if let Err(error) = key.value.clone().and_then(checked_key) {
                return Traced { value: Err(error), ..key };
            }
            let traced = self.expr(context, &member.value);
            match traced.value.clone().and_then(|value| present(value, member.optional)) {
                Ok(Some(value)) => entries.push((key, Traced { value: Ok(value), ..traced })),
                Ok(None) => entries.retain(|(earlier, _)| !is_map || !is_same_key(earlier, &key)),
                Err(error) => return Traced { value: Err(error), ..traced },
            }
        }
        let whole = Origin::from(
            entries.iter().flat_map(|(key, member)| [key.origin.whole(), member.origin.whole()]),
        );
        self.container(entries, is_map, whole)
    }

    /// A list of the entries' values, or a map of them.
    pub(super) fn container(
        &self,
        entries: Vec<(Traced<'a>, Traced<'a>)>,
        is_map: bool,
        whole: Origin<'a>,
    ) -> Traced<'a> {
        let value_of = |traced: &Traced<'a>| *traced.value.as_ref().unwrap_or(&Value::Null);
        if !is_map {
            let items = self
                .arena
                .alloc_slice_fill_iter(entries.iter().map(|(_, member)| value_of(member)));
            return Traced::built(
                Ok(Value::List(items)),
                entries.into_iter().map(|(_, member)| member).collect(),
                whole,
            );
        }
        // A map orders its own entries, so one that holds their numbers tells where each went.
        let numbered = entries
            .iter()
            .enumerate()
            .map(|(number, (key, _))| (value_of(key), Value::Uint(number as u64)));
        let numbered = Map::new(self.arena, &Vec::from_iter(numbered));
        let (pairs, members): (Vec<_>, Vec<_>) = (numbered.entries().iter())
            .filter_map(|(key, number)| match number {
                Value::Uint(number) => Some((*key, &entries.get(*number as usize)?.1)),
                _ => None,
            })
            .map(|(key, member)| ((key, value_of(member)), member.clone()))
            .unzip();
        let map = Ok(Value::Map(Map::new(self.arena, &pairs)));
        match entries.iter().all(|(key, _)| key.secrecy == Secrecy::Open) {
            true => Traced::built(map, members, whole),
            false => Traced { value: map, origin: whole, secrecy: Secrecy::Hidden },
        }
    }
}

fn is_same_key(left: &Traced<'_>, right: &Traced<'_>) -> bool {
    matches!((&left.value, &right.value), (Ok(left), Ok(right)) if order(left, right).is_some_and(Ordering::is_eq))
}

/// Which of the container's members `found` is.
fn position(container: Value<'_>, found: Option<&Value<'_>>) -> Option<usize> {
    let (start, size) = match container {
        Value::List(items) => (items.as_ptr().addr(), size_of::<Value<'_>>()),
        Value::Map(map) => (map.entries().as_ptr().addr(), size_of::<(Value<'_>, Value<'_>)>()),
        _ => return None,
    };
    Some(std::ptr::from_ref(found?).addr().checked_sub(start)? / size)
}

/// Whether `value` is what stands at `location`, rather than something computed from it. A default
/// for a missing field counts as that field, as long as nothing is found inside it.
fn is_value_at(
    location: &Location<'_>,
    value: Value<'_>,
    found_inside: Option<&Value<'_>>,
) -> bool {
    match (location.found, value) {
        (None, _) => found_inside.is_none(),
        (Some((Value::List(own), _)), Value::List(items)) => std::ptr::eq(own, items),
        (Some((Value::Map(own), _)), Value::Map(map)) => std::ptr::eq(own.entries(), map.entries()),
        (Some((Value::Null, _)), Value::Null) => true,
        _ => false,
    }
}
