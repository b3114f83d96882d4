//! Decodes what a mutation wrote, as the API server will. It answers a patch that it cannot decode
//! with a 500, whatever the webhook's `failurePolicy`, so that must be found first.

use std::cell::RefCell;
use std::collections::BTreeMap;

use celgate_cel::{Arena, Error, Map, Segment, Value, did_you_mean};

use super::built_in::{self, TypeMismatch, is_zero};
use super::{DecodeError, custom};
use crate::document::{Node, text};
use crate::patch::mutation::{counterparts, field_near, is_equal, is_identical, members};
use crate::schema::custom::Definition;
use crate::schema::table::{Field, Kind, Struct, Type};

/// The fields that decoding added, each known by the address of its key. A patch that sets such a
/// field brings its own key, and so makes the field its own.
#[derive(Default)]
pub(crate) struct AddedDefaults(RefCell<BTreeMap<*const u8, Added>>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Added {
    /// Only so that later mutations see it.
    ByCelgate,
    ByApiServer,
}

/// What becomes of the parts that a mutation added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NewParts {
    AsWritten,
    Defaulted,
}

pub(crate) struct Decoder<'d, 'a> {
    pub(crate) arena: &'a Arena,
    /// `None` for a custom resource, of which only the metadata's type is known.
    pub(crate) kind: Option<&'static Kind>,
    pub(crate) added: &'d AddedDefaults,
    pub(crate) refuses_unknown_fields: bool,
    pub(crate) new_parts: NewParts,
}

impl<'a> Decoder<'_, 'a> {
    /// Checks the parts of `after` that are not those of `before`. Where the API server would decode
    /// a part to what it was, such as `0.5` for `500m`, it stays as it was.
    pub(crate) fn changes(&self, before: Value<'a>, after: Value<'a>) -> Result<Value<'a>, Error> {
        let decoded = match self.kind {
            Some(kind) => self.part(Some(before), after, &Type::named(kind.type_name)),
            None => self.each_member(before, after, |key, old, new| match key {
                "metadata" => self.part(old, new, &Type::named("meta.v1.ObjectMeta")).map(Some),
                _ => Ok(Some(new)),
            }),
        };
        decoded.map_err(|mismatch| Error::new(DecodeError::from(mismatch).message))
    }

    /// The object with all its defaults. `crd` is null unless it has one.
    pub(crate) fn whole(&self, object: Value<'a>, crd: Value<'_>) -> Result<Value<'a>, Error> {
        let mut node = Node::from_value(object);
        let outcome = match self.kind {
            Some(kind) => built_in::conform(&mut node, &Type::named(kind.type_name))
                .map_err(DecodeError::from),
            None => {
                let crd = Node::from_value(crd);
                let is_own = |it: &Definition| it.api_version == text(object, "apiVersion");
                custom::conform(&mut node, Definition::of_each_version(&crd).find(is_own).as_ref())
            }
        };
        outcome.map_err(|error| Error::new(error.message))?;
        Ok(self.with_defaults(object, node.to_value(self.arena), Added::ByApiServer))
    }

    fn part(
        &self,
        before: Option<Value<'a>>,
        after: Value<'a>,
        of_type: &Type,
    ) -> Result<Value<'a>, TypeMismatch> {
        match (of_type, before, after) {
            (Type::Any, ..)
            | (Type::String, _, Value::String(_))
            | (Type::Bool, _, Value::Bool(_)) => Ok(after),
            (_, Some(before), _) if is_identical(before, after) => Ok(after),
            (Type::Struct(parent), Some(before @ Value::Map(_)), Value::Map(_)) => {
                self.each_member(before, after, |key, old, new| self.field(parent, key, old, new))
            }
            (Type::Map(of_type), Some(before @ Value::Map(_)), Value::Map(_)) => {
                self.each_member(before, after, |_, old, new| {
                    self.part(old, new, of_type).map(Some)
                })
            }
            (Type::List(of_type), Some(Value::List(before)), Value::List(items)) => {
                let mut copy: Option<&mut [Value<'a>]> = None;
                for (index, (item, old)) in
                    items.iter().zip(counterparts(before, items)).enumerate()
                {
                    let decoded = self.part(old.map(|old| before[old]), *item, of_type);
                    let decoded =
                        decoded.map_err(|mismatch| mismatch.within(Segment::Index(index)))?;
                    if !is_identical(decoded, *item) {
                        copy.get_or_insert_with(|| self.arena.alloc_slice_copy(items))[index] =
                            decoded;
                    }
                }
                Ok(copy.map_or(after, |items| Value::List(items)))
            }
            _ => self.new_part(before, after, of_type),
        }
    }

    /// `None` if the API server would leave the field out, as it was.
    fn field(
        &self,
        parent: &Struct,
        key: &str,
        old: Option<Value<'a>>,
        new: Value<'a>,
    ) -> Result<Option<Value<'a>>, TypeMismatch> {
        let Some(field) = self.declared(parent, key)? else { return Ok(Some(new)) };
        if let Value::Null = new {
            return Ok(None);
        }
        let decoded = self.part(old, new, &field.of_type)?;
        let is_dropped = old.is_none()
            && field.omits_empty
            && self.new_parts == NewParts::Defaulted
            && is_zero(&Node::from_value(decoded).content);
        Ok((!is_dropped).then_some(decoded))
    }

    fn declared<'s>(
        &self,
        parent: &'s Struct,
        key: &str,
    ) -> Result<Option<&'s Field>, TypeMismatch> {
        match parent.field(key) {
            None if self.refuses_unknown_fields => {
                let help = did_you_mean(key, parent.fields().iter().map(|field| field.name));
                let help = help.map_or(String::new(), |help| format!("; {help}"));
                Err(TypeMismatch::new(&format!("a field of {}{help}", parent.group_and_name().1)))
            }
            field => Ok(field),
        }
    }

    /// `after`, with `decode` applied to the members that are not those of `before`.
    fn each_member(
        &self,
        before: Value<'a>,
        after: Value<'a>,
        decode: impl Fn(&str, Option<Value<'a>>, Value<'a>) -> Result<Option<Value<'a>>, TypeMismatch>,
    ) -> Result<Value<'a>, TypeMismatch> {
        let mut edits = Vec::new();
        for (index, (key, new)) in members(after).enumerate() {
            let old = field_near(before, key, index);
            if !old.is_some_and(|old| is_identical(old, new)) {
                let decoded = decode(key, old, new).map_err(|mismatch| mismatch.under(key))?;
                edits.extend(
                    (!decoded.is_some_and(|it| is_identical(it, new))).then_some((index, decoded)),
                );
            }
        }
        if edits.is_empty() {
            return Ok(after);
        }
        let mut entries = after.as_map().unwrap_or_default().entries().to_vec();
        for (index, decoded) in edits.into_iter().rev() {
            match decoded {
                Some(value) => entries[index].1 = value,
                None => drop(entries.remove(index)),
            }
        }
        Ok(Value::Map(Map::new(self.arena, &entries)))
    }

    fn new_part(
        &self,
        before: Option<Value<'a>>,
        after: Value<'a>,
        of_type: &Type,
    ) -> Result<Value<'a>, TypeMismatch> {
        if self.refuses_unknown_fields {
            self.require_declared(after, of_type)?;
        }
        let mut node = Node::from_value(after);
        built_in::conform(&mut node, of_type)?;
        // Decoding lets `${NAME}` pass for any type, as a file may hold that. A patch may not.
        if node.find_unknown().is_some() && after.wholly_known().is_ok() {
            return Err(TypeMismatch::new("free of `${…}` in place of a value that is no string"));
        } else if self.new_parts == NewParts::AsWritten {
            return Ok(after);
        }
        let decoded = node.to_value(self.arena);
        Ok(match before {
            Some(before) if is_equal(before, decoded) => before,
            _ => self.with_defaults(after, decoded, Added::ByCelgate),
        })
    }

    fn require_declared(&self, value: Value<'_>, of_type: &Type) -> Result<(), TypeMismatch> {
        match of_type {
            Type::Struct(parent) => members(value).try_for_each(|(key, member)| {
                let field = self.declared(parent, key);
                let outcome = field.and_then(|it| {
                    it.map_or(Ok(()), |it| self.require_declared(member, &it.of_type))
                });
                outcome.map_err(|mismatch| mismatch.under(key))
            }),
            Type::Map(of_type) => members(value).try_for_each(|(key, member)| {
                self.require_declared(member, of_type).map_err(|mismatch| mismatch.under(key))
            }),
            Type::List(of_type) => {
                value.as_list().unwrap_or_default().iter().enumerate().try_for_each(
                    |(index, item)| {
                        let outcome = self.require_declared(*item, of_type);
                        outcome.map_err(|mismatch| mismatch.within(Segment::Index(index)))
                    },
                )
            }
            _ => Ok(()),
        }
    }

    /// `written`, with the fields that only `decoded` has. The API server's own decoding also drops
    /// fields and rewrites quantities.
    fn with_defaults(&self, written: Value<'a>, decoded: Value<'a>, by: Added) -> Value<'a> {
        match (written, decoded) {
            _ if is_equal(written, decoded) => written,
            (Value::Map(_), Value::Map(_)) => {
                let kept = members(written).filter_map(|(key, own)| match decoded.field(key) {
                    Some(decoded) => Some((key, self.with_defaults(own, decoded, by))),
                    None => (by == Added::ByCelgate).then_some((key, own)),
                });
                let added = members(decoded)
                    .filter(|(key, _)| !key.is_empty() && written.field(key).is_none());
                let added = added.inspect(|(key, value)| self.added.mark(key, *value, by));
                let entries = kept.chain(added).map(|(key, value)| (Value::String(key), value));
                Value::Map(Map::new(self.arena, &Vec::from_iter(entries)))
            }
            (Value::List(own), Value::List(items)) if own.len() == items.len() => {
                let each =
                    own.iter().zip(items).map(|(own, item)| self.with_defaults(*own, *item, by));
                Value::List(self.arena.alloc_slice_copy(&Vec::from_iter(each)))
            }
            _ if by == Added::ByCelgate => written,
            _ => decoded,
        }
    }
}

impl AddedDefaults {
    fn mark(&self, key: &str, value: Value<'_>, by: Added) {
        self.0.borrow_mut().insert(key.as_ptr(), by);
        members(value)
            .filter(|(key, _)| !key.is_empty())
            .for_each(|(key, value)| self.mark(key, value, by));
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        !key.is_empty() && self.0.borrow().contains_key(&key.as_ptr())
    }

    /// `value` without any of them.
    pub(crate) fn remove_all<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Value<'a> {
        self.remove(value, Value::Null, &|_| true, arena)
    }

    /// `value`, which was made from `sent`, without those that the API server has yet to add.
    pub(crate) fn remove_own<'a>(
        &self,
        value: Value<'a>,
        sent: Value<'a>,
        arena: &'a Arena,
    ) -> Value<'a> {
        self.remove(value, sent, &|by| by == Added::ByCelgate, arena)
    }

    fn remove<'a>(
        &self,
        value: Value<'a>,
        sent: Value<'a>,
        is_removed: &dyn Fn(Added) -> bool,
        arena: &'a Arena,
    ) -> Value<'a> {
        let added = self.0.borrow();
        let is_default = |key: &str| {
            !key.is_empty() && added.get(&key.as_ptr()).is_some_and(|by| is_removed(*by))
        };
        if added.is_empty() {
            value
        } else {
            without(value, sent, &is_default, arena).unwrap_or(value)
        }
    }
}

/// `None` if `value` has no default. One stays if a patch has written into it. What `value` shares
/// with `sent`, at the same position, has none.
fn without<'a>(
    value: Value<'a>,
    sent: Value<'a>,
    is_default: &dyn Fn(&str) -> bool,
    arena: &'a Arena,
) -> Option<Value<'a>> {
    if is_identical(value, sent) {
        return None;
    }
    if let Value::List(items) = value {
        let mut copy: Option<&mut [Value<'a>]> = None;
        for (index, item) in items.iter().enumerate() {
            let sent = sent.as_list().and_then(|it| it.get(index)).unwrap_or(&Value::Null);
            if let Some(item) = without(*item, *sent, is_default, arena) {
                copy.get_or_insert_with(|| arena.alloc_slice_copy(items))[index] = item;
            }
        }
        return copy.map(|items| Value::List(items));
    }
    let entries = value.as_map()?.entries();
    let mut kept: Option<Vec<_>> = None;
    for (index, (key, member)) in entries.iter().enumerate() {
        let (sent_key, sent) = sent
            .as_map()
            .and_then(|it| it.entries().get(index))
            .map_or((Value::Null, Value::Null), |it| *it);
        let is_sent_key = key.as_str().map(str::as_ptr) == sent_key.as_str().map(str::as_ptr);
        if kept.is_none() && is_sent_key && is_identical(*member, sent) {
            continue;
        }
        let inner = without(*member, sent, is_default, arena);
        let member = inner.unwrap_or(*member);
        let is_left_out = key.as_str().is_some_and(is_default) && members(member).next().is_none();
        if is_left_out || inner.is_some() || kept.is_some() {
            let kept = kept.get_or_insert_with(|| entries[..index].to_vec());
            kept.extend((!is_left_out).then_some((*key, member)));
        }
    }
    kept.map(|kept| Value::Map(Map::of_distinct(arena.alloc_slice_copy(&kept))))
}
