//! The walk through calls. A result comes from all its arguments, unless more is known.

use super::origin::{Origin, Traced};
use super::walk::{Context, Walk};
use crate::Value;
use crate::foreign::READS_SECRETS;
use crate::run::invoke;
use crate::secrecy::Secrecy;
use crate::tree::Call;
use crate::value::equal;

impl<'a> Walk<'a> {
    pub(super) fn call(&mut self, context: &mut Context<'a>, call: &'a Call) -> Traced<'a> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        let mut values =
            bumpalo::collections::Vec::with_capacity_in(call.arguments.len(), self.arena);
        for argument in &call.arguments {
            let traced = self.expr(context, argument);
            let Ok(value) = traced.value else { return traced };
            values.push(value);
            arguments.push(traced);
        }
        self.has_looked_up |= call.callee.name.starts_with("resource.");
        let value = self.budget.expression(|| invoke(&call.callee, &mut context.frame, &values));
        if let Ok(result) = value
            && let Some(traced) = self.known_call(call.callee.name, &arguments, result)
        {
            return traced;
        }
        if let Ok(Value::Bool(holds)) = value
            && let Some(origin) = self.deciding_members(context, call, &arguments, holds)
        {
            return Traced::truth(holds, origin);
        }
        let is_open = match (&value, &values[..]) {
            (Ok(Value::Bool(_)), _) => true,
            (Ok(_), _) if call.callee.name == READS_SECRETS => false,
            (Err(_), _) if call.callee.name == "kyverno.missing" => {
                !arguments[1].reveals_secret(self.budget)
            }
            (Ok(Value::Int(_)), [Value::List(_) | Value::Map(_)]) if call.callee.name == "size" => {
                true
            }
            _ => !arguments.iter().any(|argument| argument.reveals_secret(self.budget)),
        };
        let origin = Origin::from(arguments.iter().map(|argument| argument.origin.whole()));
        Traced { value, origin, secrecy: if is_open { Secrecy::Open } else { Secrecy::Hidden } }
    }

    /// The calls that hand on their arguments' members, or depend on only some of them.
    fn known_call(
        &mut self,
        name: &str,
        arguments: &[Traced<'a>],
        result: Value<'a>,
    ) -> Option<Traced<'a>> {
        let same = |traced: &Traced<'a>| Traced { value: Ok(result), ..traced.clone() };
        match (name, arguments, result) {
            ("dyn" | "value" | "optional.of" | "optional.ofNonZeroValue", [only], _) => {
                Some(same(only))
            }
            ("kyverno.argument", [first, ..], _) => Some(same(first)),
            ("kyverno.toList", [only], _) => Some(match only.value {
                Ok(Value::List(_)) => same(only),
                _ => Traced::built(Ok(result), vec![only.clone()], only.origin.whole()),
            }),
            // The chain that led nowhere is blamed already.
            ("kyverno.missing", ..) => Some(Traced::plain(Ok(result))),
            ("_+_", [_, _], Value::List(_)) => self.concatenation(arguments, result),
            ("first" | "last", [list], Value::Optional(Some(found))) => {
                let length = list.value.as_ref().ok()?.as_list()?.len() as i64;
                let index =
                    Traced::plain(Ok(Value::Int(if name == "first" { 0 } else { length - 1 })));
                Some(same(&self.member(list, &index, Some(found))))
            }
            ("flatten", [list], Value::List(_)) => self.flattened(list, result),
            // Of the subject's own values, only those that clash with a looked-up one.
            ("@in", [item, list], Value::Bool(true))
                if self.has_looked_up && matches!(list.value, Ok(Value::List(_))) =>
            {
                let alone = Value::List(self.arena.alloc([item.value.clone().ok()?]));
                let equal = self.members_by_presence(list, &Traced::plain(Ok(alone)), true)?;
                let equal = if equal.is_somewhere() { equal } else { list.origin.whole() };
                Some(Traced::truth(true, Origin::from([item.origin.whole(), equal])))
            }
            ("@in", [key, map], Value::Bool(holds)) if matches!(map.origin, Origin::At(_)) => {
                let found = map.value.as_ref().ok()?.as_map()?.get(key.value.as_ref().ok()?);
                Some(Traced::truth(
                    holds,
                    Origin::from([self.member(map, key, found).origin, key.origin.whole()]),
                ))
            }
            ("sets.contains", [all, wanted], Value::Bool(false)) => {
                let lacking = self.members_by_presence(wanted, all, false)?;
                Some(Traced::truth(
                    false,
                    if lacking.is_somewhere() { lacking } else { all.origin.whole() },
                ))
            }
            ("sets.intersects", [left, right], Value::Bool(true)) => {
                let common = [
                    self.members_by_presence(left, right, true)?,
                    self.members_by_presence(right, left, true)?,
                ];
                Some(Traced::truth(true, Origin::from(common)))
            }
            ("descendants", [root, key], Value::List(_)) => self.descendants(root, key, result),
            _ => None,
        }
    }

    /// For a call that one member of a list can decide, the members that would do so on their own.
    fn deciding_members(
        &mut self,
        context: &mut Context<'a>,
        call: &'a Call,
        arguments: &[Traced<'a>],
        holds: bool,
    ) -> Option<Origin<'a>> {
        let lists = match (call.callee.name, holds) {
            ("kyverno.matches", false) | ("kyverno.anyNotIn", true) => 0..1,
            ("kyverno.anyIn", true) => 0..2,
            _ => return None,
        };
        let values =
            arguments.iter().map(|it| it.value.clone().ok()).collect::<Option<Vec<_>>>()?;
        let mut origins = Vec::from_iter(arguments.iter().map(|it| it.origin.whole()));
        for list in lists.filter(|list| values[*list].as_list().is_some()) {
            let mut members = self.entries(&arguments[list]).ok()?;
            members.retain(|(_, member)| {
                let mut values = values.clone();
                values[list] =
                    Value::List(self.arena.alloc([member.value.clone().unwrap_or(Value::Null)]));
                let alone =
                    self.budget.expression(|| invoke(&call.callee, &mut context.frame, &values));
                matches!(alone, Ok(Value::Bool(alone)) if alone == holds)
            });
            origins[list] = Origin::from(members.iter().map(|(_, member)| member.origin.whole()));
        }
        Some(Origin::from(origins))
    }

    /// An empty part is not to blame for the whole, unless all are empty.
    fn concatenation(&mut self, parts: &[Traced<'a>], result: Value<'a>) -> Option<Traced<'a>> {
        let (mut members, mut wholes) = (Vec::new(), Vec::new());
        for part in parts {
            let entries = self.entries(part).ok()?;
            if !entries.is_empty() || result.as_list()?.is_empty() {
                wholes.push(part.origin.whole());
            }
            members.extend(entries.into_iter().map(|(_, member)| member));
        }
        Some(Traced::built(Ok(result), members, Origin::from(wholes)))
    }

    fn flattened(&mut self, list: &Traced<'a>, result: Value<'a>) -> Option<Traced<'a>> {
        let mut members = Vec::new();
        for (_, element) in self.entries(list).ok()? {
            match element.value {
                Ok(Value::List(_)) => {
                    members.extend(self.entries(&element).ok()?.into_iter().map(|entry| entry.1))
                }
                _ => members.push(element),
            }
        }
        let whole = Origin::from(members.iter().map(|member| member.origin.whole()));
        Some(Traced::built(
            Ok(result),
            members,
            if whole.is_somewhere() { whole } else { list.origin.whole() },
        ))
    }

    /// The origins of the members of `list` that are in `other`, or that are not.
    fn members_by_presence(
        &mut self,
        list: &Traced<'a>,
        other: &Traced<'a>,
        present: bool,
    ) -> Option<Origin<'a>> {
        let others = other.value.as_ref().ok()?.as_list()?;
        let members =
            self.entries(list).ok()?.into_iter().map(|(_, member)| member).filter(|member| {
                let is_it = |other| {
                    member
                        .value
                        .as_ref()
                        .is_ok_and(|value| equal(value, other, self.budget) == Ok(true))
                };
                others.iter().any(is_it) == present
            });
        Some(Origin::from(members.map(|member| member.origin.whole())))
    }

    fn descendants(
        &mut self,
        root: &Traced<'a>,
        key: &Traced<'a>,
        result: Value<'a>,
    ) -> Option<Traced<'a>> {
        let key = key.value.as_ref().ok()?.as_str()?;
        let mut members = Vec::new();
        self.descend(root, key, &mut members);
        let whole = Origin::from(members.iter().map(|member| member.origin.whole()));
        (members.len() == result.as_list()?.len())
            .then(|| Traced::built(Ok(result), members, whole))
    }

    fn descend(&mut self, container: &Traced<'a>, wanted: &str, found: &mut Vec<Traced<'a>>) {
        match container.value {
            Ok(Value::List(_) | Value::Map(_)) => {}
            Ok(Value::Optional(Some(inner))) => {
                return self.descend(
                    &Traced { value: Ok(*inner), ..container.clone() },
                    wanted,
                    found,
                );
            }
            _ => return,
        }
        for (key, member) in self.entries(container).unwrap_or_default() {
            if matches!(key.value, Ok(Value::String(key)) if key == wanted) {
                found.push(member.clone());
            }
            crate::stack::deeper(|| self.descend(&member, wanted, found));
        }
    }
}
