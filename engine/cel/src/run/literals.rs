//! List and map literals that are not constant.

use std::cmp::Ordering;

use bumpalo::collections::Vec as ArenaVec;

use super::{Step, lower};
use crate::tree::{Expr, Member};
use crate::value::order;
use crate::{Error, Map, Value};

const LIST_COST: u64 = 10;
const MAP_COST: u64 = 30;

pub(super) fn lower_list(members: &[Member]) -> Step {
    let members: Box<[(Step, bool)]> =
        members.iter().map(|member| (lower(&member.value), member.optional)).collect();
    Box::new(move |frame| {
        frame.budget.add(LIST_COST);
        let mut items = ArenaVec::with_capacity_in(members.len(), frame.arena);
        for (member, optional) in &members {
            items.extend(present(member(frame)?, *optional)?);
        }
        Ok(Value::List(items.into_bump_slice()))
    })
}

pub(super) fn lower_map(entries: &[(Expr, Member)]) -> Step {
    let steps: Box<[(Step, Step, bool)]> = entries
        .iter()
        .map(|(key, member)| (lower(key), lower(&member.value), member.optional))
        .collect();
    Box::new(move |frame| {
        frame.budget.add(MAP_COST);
        let mut entries = Vec::with_capacity(steps.len());
        for (key, member, optional) in &steps {
            let key = checked_key(key(frame)?)?;
            match present(member(frame)?, *optional)? {
                Some(value) => entries.push((key, value)),
                None => {
                    entries.retain(|(earlier, _)| order(earlier, &key) != Some(Ordering::Equal))
                }
            }
        }
        Ok(Value::Map(Map::new(frame.arena, &entries)))
    })
}

/// What a literal's member contributes: nothing if it is marked `?` and empty.
pub(crate) fn present(member: Value<'_>, optional: bool) -> Result<Option<Value<'_>>, Error> {
    match member {
        _ if !optional => Ok(Some(member)),
        Value::Optional(value) => Ok(value.copied()),
        _ => Err(Error::new(format!(
            "a member marked `?` must be an optional, not {}",
            member.type_name()
        ))),
    }
}

pub(crate) fn checked_key(key: Value<'_>) -> Result<Value<'_>, Error> {
    match Map::can_be_key(&key) {
        true => Ok(key),
        false => Err(key.type_error(format!("unsupported key type: {}", key.type_name()))),
    }
}
