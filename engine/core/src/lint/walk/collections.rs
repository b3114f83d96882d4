//! Lists and maps: making them, and going through them.

use celgate_cel::Value;
use celgate_cel::view::{Loop, LoopKind, Term};

use super::Walk;
use crate::lint::guess::{Guess, Possible, Spot};
use crate::schema::Sort;

const MAX_UNROLLED: usize = 16;

impl<'p> Walk<'_, '_, 'p> {
    pub(super) fn list(&mut self, members: &[(Term<'p>, bool)]) -> Guess<'p> {
        Guess::list_of(Guess::any_of(members.iter().map(|member| self.member(*member))))
    }

    pub(super) fn map(&mut self, entries: &[(Term<'p>, (Term<'p>, bool))]) -> Guess<'p> {
        let entries = entries.iter().map(|(key, member)| {
            let key = self.term(*key);
            (self.constant(&key).and_then(Value::as_str), self.member(*member))
        });
        Possible::Map(entries.collect()).into()
    }

    fn member(&mut self, (term, is_optional): (Term<'p>, bool)) -> Guess<'p> {
        let value = self.term(term);
        if is_optional { value.unwrapped() } else { value }
    }

    pub(super) fn each(&mut self, each: &Loop<'p>) -> Guess<'p> {
        let range = self.term(each.range);
        // As in `['Job', 'Deployment'].all(kind, object.kind != kind)`, which picks a branch.
        if let Some(Value::List(items)) = self.constant(&range)
            && matches!((each.kind, each.second), (LoopKind::All | LoopKind::Exists, None))
            && items.len() <= MAX_UNROLLED
        {
            let turns = items.iter().map(|item| (each.first, *item, each.body));
            return self.logic(each.kind == LoopKind::Exists, turns, |walk, (slot, item, body)| {
                walk.set_local(slot, Guess::constant(item));
                walk.term(body)
            });
        }
        range.spots().for_each(|spot| self.require_not_null(spot, &range, &each.range.span()));
        let (mut first, mut second) = (Guess::default(), Guess::default());
        for option in &range.options {
            let (keys, values) = self.members(option);
            first.join(if each.second.is_none() && self.is_list(option) { &values } else { &keys });
            second.join(&values);
        }
        let is_empty = first.options.is_empty();
        let if_empty = match each.kind {
            LoopKind::All => Value::Bool(true),
            LoopKind::Exists | LoopKind::ExistsOne => Value::Bool(false),
            LoopKind::List => Value::List(&[]),
            LoopKind::Map | LoopKind::Entries => Value::Map(celgate_cel::Map::default()),
        };
        if is_empty {
            return Guess::constant(if_empty);
        }
        for (slot, mut value) in [(Some(each.first), first), (each.second, second)] {
            value.given.extend(&range.given);
            slot.into_iter().for_each(|slot| self.set_local(slot, value.clone()));
        }
        let mark = self.trail.mark();
        let filter =
            each.filter.map_or_else(|| Guess::truth(Some(true)), |filter| self.term(filter));
        if self.truth(&filter) == Some(false) {
            return Guess::constant(if_empty);
        }
        let body_mark = self.trail.mark();
        let mut body = self.term(each.body);
        self.guard(body_mark, &filter.implies[1]);
        // The body runs only if the list is there.
        self.guard(mark, &range.presence);
        body.given.extend(&filter.implies[1]);
        let result = match (each.kind, self.truth(&body)) {
            (LoopKind::All, truth) => self.quantified(true, truth, body),
            (LoopKind::Exists, truth) => self.quantified(false, truth, body),
            (LoopKind::List, _) => Guess::list_of(body),
            (LoopKind::Map, _) => Possible::Map([(None, body)].into()).into(),
            (LoopKind::ExistsOne | LoopKind::Entries, _) => Guess::unknown(),
        };
        let is_empty_when_absent = range
            .when_absent
            .is_some_and(|value| self.members(&Possible::Constant(value)).1.options.is_empty());
        result.hanging_on(&range, is_empty_when_absent.then_some(if_empty))
    }

    /// `all` if `for_every` is true, else `exists`. Only a probe assumes that lists have items.
    fn quantified(&self, for_every: bool, truth: Option<bool>, mut body: Guess<'p>) -> Guess<'p> {
        let mut result = Guess::truth(truth.filter(|it| *it == for_every || self.scene.is_probe));
        std::mem::swap(
            &mut result.implies[usize::from(for_every)],
            &mut body.implies[usize::from(for_every)],
        );
        result
    }

    pub(super) fn is_list(&self, option: &Possible<'p>) -> bool {
        match option {
            Possible::Constant(value) | Possible::Parameter(value) => value.as_list().is_some(),
            Possible::At(spot) => self.linter.atlas[spot.place].sort == Sort::List,
            Possible::List(_) => true,
            _ => false,
        }
    }

    /// The keys or indexes of a collection, and its values.
    pub(super) fn members(&self, collection: &Possible<'p>) -> (Guess<'p>, Guess<'p>) {
        match collection {
            Possible::Constant(value) => literal_members(*value, Possible::Constant),
            Possible::Parameter(value) => match literal_members(*value, Possible::Parameter) {
                (_, values) if values.options.is_empty() => (Guess::unknown(), Guess::unknown()),
                members => members,
            },
            Possible::At(spot) if self.scene.empty.contains(spot) => Default::default(),
            Possible::At(spot) => {
                let member = self.linter.atlas.member(spot.place);
                let values =
                    member.map_or(Possible::Unknown, |place| Possible::At(Spot { place, ..*spot }));
                (Possible::KeyOf(*spot).into(), values.into())
            }
            Possible::List(items) => (Guess::unknown(), Guess::clone(items)),
            Possible::Map(entries) => {
                (Guess::unknown(), Guess::any_of(entries.iter().map(|(_, value)| value.clone())))
            }
            _ => (Guess::unknown(), Guess::unknown()),
        }
    }

    /// The items of whatever lists it may be.
    pub(super) fn items(&self, lists: &Guess<'p>) -> Guess<'p> {
        let mut items = Guess::any_of(lists.options.iter().map(|option| self.members(option).1));
        items.given.extend(&lists.given);
        items
    }

    /// One level flatter. Items that are no lists stay.
    pub(super) fn flatten(&self, lists: &Guess<'p>) -> Guess<'p> {
        let items = self.items(lists);
        let mut flat = Guess::any_of(items.options.iter().map(|item| match self.is_list(item) {
            true => self.members(item).1,
            false => item.clone().into(),
        }));
        flat.given.extend(&items.given);
        Guess::list_of(flat)
    }
}

fn literal_members<'p>(
    collection: Value<'p>,
    wrap: fn(Value<'p>) -> Possible<'p>,
) -> (Guess<'p>, Guess<'p>) {
    const MOST: usize = 64;
    let any_of = |values: Vec<Value<'p>>| match values.len() > MOST {
        true => Guess::unknown(),
        false => Guess::any_of(values.into_iter().map(|value| wrap(value).into())),
    };
    match collection {
        Value::List([]) => Default::default(),
        Value::List(items) => {
            (Guess::unknown(), any_of(items.iter().take(MOST + 1).copied().collect()))
        }
        _ => {
            let entries = collection.as_map().unwrap_or_default().entries();
            let (keys, values) = entries.iter().take(MOST + 1).copied().unzip();
            (any_of(keys), any_of(values))
        }
    }
}
