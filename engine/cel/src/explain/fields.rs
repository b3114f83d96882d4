//! The usual chain, such as `c.?securityContext.?privileged`: named fields of the subject, from map to
//! map, none of them secret. `members` gives the same for it, at several times the cost.

use super::origin::{Location, Origin, Traced};
use super::walk::{Context, Walk};
use crate::Value;
use crate::run::wrap;
use crate::secrecy::Secrecy;
use crate::tree::{Access, Key, Kind, Mode};

/// Bounds the recursion.
const MAX_LINKS: usize = 8;

/// Where a chain has come to.
struct Link<'a> {
    location: &'a Location<'a>,
    found: Option<&'a Value<'a>>,
    is_optional: bool,
    count: usize,
}

impl<'a> Walk<'a> {
    /// What [`Walk::access`] gives, or `None` if this is not such a chain.
    pub(super) fn named_fields(
        &mut self,
        context: &Context<'a>,
        last: &'a Access,
    ) -> Option<(Traced<'a>, bool)> {
        let Link { location, found, is_optional, count } = self.follow(context, last, 1)?;
        let value = wrap(found, last.mode, is_optional);
        let traced = Traced { value, origin: Origin::At(location), secrecy: Secrecy::Open };
        self.visit(count).then_some((traced, is_optional))
    }

    fn follow(&self, context: &Context<'a>, field: &'a Access, count: usize) -> Option<Link<'a>> {
        let Key::Field(name) = &field.key else { return None };
        let (location, was_optional, count) = match &field.operand.kind {
            Kind::Access(inner) if inner.mode != Mode::Test && count < MAX_LINKS => {
                let link = self.follow(context, inner, count + 1)?;
                (link.location, link.is_optional, link.count)
            }
            Kind::Local(slot) => (own_location(&context.locals[*slot])?, false, count),
            Kind::Global(index) if *index == self.options.subject => (self.root?, false, count),
            _ => return None,
        };
        let (key, is_optional) =
            (Value::String(name), was_optional || field.mode == Mode::Optional);
        let (container, found) = match location.found {
            Some((container @ Value::Map(map), _)) => (container, map.field(name)),
            None => (Value::Null, None),
            Some(_) => return None,
        };
        let member = found.copied().unwrap_or(Value::Null);
        self.budget.work_on_bytes(member.as_str().map_or(0, str::len)).ok()?;
        if found.is_none() && !is_optional && field.mode == Mode::Required
            || Secrecy::Open.of_member(container, key, member) != Secrecy::Open
        {
            return None;
        }
        let found_here = found.map(|value| (*value, Secrecy::Open));
        let location =
            self.arena.alloc(Location { parent: Some((location, key)), found: found_here });
        Some(Link { location, found, is_optional, count })
    }
}

/// The location of a map that is a field of the subject, and not computed from one.
fn own_location<'a>(traced: &Traced<'a>) -> Option<&'a Location<'a>> {
    match traced {
        Traced {
            value: Ok(Value::Map(map)),
            origin: Origin::At(location),
            secrecy: Secrecy::Open,
        } => {
            let (own, _) = location.found?;
            std::ptr::eq(own.as_map()?.entries(), map.entries()).then_some(location)
        }
        _ => None,
    }
}
