//! The walk through loops, which visits every element.

use std::rc::Rc;

use super::origin::{Origin, Traced};
use super::terms::TermResults;
use super::walk::{Context, Walk};
use crate::run::{Range, truth};
use crate::secrecy::Secrecy;
use crate::tree::{Loop, LoopKind};
use crate::{Error, Value};

/// An index or key, and the value under it.
pub(super) type Entry<'a> = (Traced<'a>, Traced<'a>);

impl<'a> Walk<'a> {
    pub(super) fn each(&mut self, context: &mut Context<'a>, each: &'a Loop) -> Traced<'a> {
        let range = self.expr(context, &each.range);
        let mut entries = match self.entries(&range) {
            Ok(entries) => entries,
            Err(_) if range.value.is_err() => return range,
            Err(error) => {
                return Traced { value: Err(error), origin: range.origin, secrecy: Secrecy::Open };
            }
        };
        if each.second.is_none() && matches!(range.value, Ok(Value::List(_))) {
            entries.iter_mut().for_each(|(first, second)| std::mem::swap(first, second));
        }
        let search = |looked_at| Origin::Search(Rc::new([range.origin.whole(), looked_at]));
        match each.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => {
                self.quantify(context, each, entries, search)
            }
            _ => self.build(context, each, entries, search).unwrap_or_else(|error| error),
        }
    }

    /// The members of a list or map, each with its history.
    pub(super) fn entries(&mut self, container: &Traced<'a>) -> Result<Vec<Entry<'a>>, Error> {
        let range = Range::of(container.value.clone()?)?;
        let length = if self.visit(range.len()) { range.len() } else { 0 };
        let entries = (0..length).map(|position| {
            let (key, value) = match range {
                Range::List(items) => (Value::Int(position as i64), &items[position]),
                Range::Map(entries) => (entries[position].0, &entries[position].1),
            };
            let member = self.member(container, &Traced::plain(Ok(key)), Some(value));
            let key = match range {
                Range::List(_) => Traced::plain(Ok(key)),
                Range::Map(_) => {
                    let is_hidden = container.secrecy == Secrecy::Hidden
                        && !matches!(container.origin, Origin::Built(_));
                    let secrecy = if is_hidden { Secrecy::Hidden } else { Secrecy::Open };
                    Traced { value: Ok(key), origin: member.origin.whole(), secrecy }
                }
            };
            (key, member)
        });
        Ok(entries.collect())
    }

    /// Only the iterations that decide or fail keep their steps, or else the last one.
    fn quantify(
        &mut self,
        context: &mut Context<'a>,
        each: &'a Loop,
        entries: Vec<Entry<'a>>,
        search: impl FnOnce(Origin<'a>) -> Origin<'a>,
    ) -> Traced<'a> {
        let decided_by = each.kind != LoopKind::All;
        let mut results = TermResults::default();
        let mut deciding = 0;
        let iterations = entries.len();
        let mut first_error = None;
        for (iteration, entry) in entries.into_iter().enumerate() {
            let mark = self.steps.mark();
            enter(context, each, entry);
            let body = self.expr(context, &each.body);
            let error = truth(body.value.clone())
                .err()
                .map(|error| Traced { value: Err(error), ..body.clone() });
            let decides = results.count(body, decided_by);
            deciding += usize::from(decides);
            if !decides
                && error.is_none()
                && (deciding > 0 || first_error.is_some() || iteration + 1 < iterations)
            {
                self.steps.forget(mark);
            }
            first_error = first_error.or(error);
        }
        let result = results.result(decided_by, search);
        match (each.kind, first_error) {
            (LoopKind::ExistsOne, Some(error)) => error,
            (LoopKind::ExistsOne, None) => Traced::truth(deciding == 1, result.origin),
            _ => result,
        }
    }

    /// As a whole, a filtered list is blamed on what let its elements in, and an empty one on
    /// the search that found none.
    fn build(
        &mut self,
        context: &mut Context<'a>,
        each: &'a Loop,
        entries: Vec<Entry<'a>>,
        search: impl FnOnce(Origin<'a>) -> Origin<'a>,
    ) -> Result<Traced<'a>, Traced<'a>> {
        let (mut kept, mut let_in, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            let mark = self.steps.mark();
            let key = entry.0.clone();
            enter(context, each, entry);
            if let Some(filter) = &each.filter {
                let filter = self.expr(context, filter);
                match truth(filter.value) {
                    Ok(true) => let_in.push(filter.origin),
                    Ok(false) => {
                        left_out.push(filter.origin);
                        self.steps.forget(mark);
                        continue;
                    }
                    Err(error) => return Err(Traced { value: Err(error), ..filter }),
                }
            }
            let body = self.expr(context, &each.body);
            let_in.push(body.origin.whole());
            match (&body.value, each.kind) {
                (Err(_), _) => return Err(body),
                (Ok(Value::Map(_)), LoopKind::Entries) => {
                    kept.extend(self.entries(&body).unwrap_or_default())
                }
                (_, LoopKind::Entries) => {
                    return Err(Traced { value: Err(Error::NO_OVERLOAD), ..body });
                }
                _ => kept.push((key, body)),
            }
        }
        let let_in = Origin::from(let_in);
        let whole = if let_in.is_somewhere() { let_in } else { search(Origin::from(left_out)) };
        let count = kept.len();
        let built = self.container(kept, each.kind != LoopKind::List, whole);
        match built.value {
            Ok(Value::Map(map)) if map.entries().len() < count => Err(Traced {
                value: Err(crate::run::repeated_key()),
                origin: built.origin.whole(),
                ..built
            }),
            _ => Ok(built),
        }
    }
}

fn enter<'a>(context: &mut Context<'a>, each: &Loop, (first, second): Entry<'a>) {
    context.locals[each.first] = first;
    if let Some(slot) = each.second {
        context.locals[slot] = second;
    }
}
