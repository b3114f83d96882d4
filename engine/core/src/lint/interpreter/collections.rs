//! List and map literals, and comprehensions such as `all`, `exists`, `filter` and `map`.

use celgate_cel::Value;
use celgate_cel::internal::view::{Loop, LoopKind, Term};

use super::{Interpreter, Logic};
use crate::lint::abstract_value::{AbstractValue, Candidate, Fact, FieldRef};
use crate::schema::FieldType;

/// The longest constant list for which `all` and `exists` evaluate their body once for each item.
const MAX_UNROLLED: usize = 16;

impl<'p> Interpreter<'_, '_, 'p> {
    pub(super) fn eval_list(&mut self, members: &[(Term<'p>, bool)]) -> AbstractValue<'p> {
        AbstractValue::list_of(AbstractValue::any_of(
            members.iter().map(|member| self.eval_member(*member)),
        ))
    }

    pub(super) fn eval_map(
        &mut self,
        entries: &[(Term<'p>, (Term<'p>, bool))],
    ) -> AbstractValue<'p> {
        let entries = entries.iter().map(|(key, member)| {
            let key = self.eval(*key);
            (self.as_constant(&key).and_then(Value::as_str), self.eval_member(*member))
        });
        Candidate::Map(entries.collect()).into()
    }

    fn eval_member(&mut self, (term, is_optional): (Term<'p>, bool)) -> AbstractValue<'p> {
        let value = self.eval(term);
        if is_optional { value.unwrapped() } else { value }
    }

    pub(super) fn eval_comprehension(&mut self, comprehension: &Loop<'p>) -> AbstractValue<'p> {
        let range = self.eval(comprehension.range);
        // A loop over a short constant list is unrolled, because it can decide a branch, as in
        // `['Job', 'Deployment'].all(kind, object.kind != kind)`.
        if let Some(Value::List(items)) = self.as_constant(&range)
            && matches!(
                (comprehension.kind, comprehension.second),
                (LoopKind::All | LoopKind::Exists, None)
            )
            && items.len() <= MAX_UNROLLED
        {
            let iterations =
                items.iter().map(|item| (comprehension.first, *item, comprehension.body));
            let operator =
                if comprehension.kind == LoopKind::Exists { Logic::Or } else { Logic::And };
            return self.eval_logic(operator, iterations, |interpreter, (slot, item, body)| {
                interpreter.set_local(slot, AbstractValue::constant(item));
                interpreter.eval(body)
            });
        }
        range.field_refs().for_each(|field_ref| {
            self.require_not_null(field_ref, &range, &comprehension.range.span())
        });
        // The body is evaluated once, with each loop variable standing for all of its values.
        let mut first = AbstractValue::default();
        let mut second = AbstractValue::default();
        for candidate in &range.candidates {
            let (keys, values) = self.keys_and_values(candidate);
            first.join(if comprehension.second.is_none() && self.is_list(candidate) {
                &values
            } else {
                &keys
            });
            second.join(&values);
        }
        let is_empty = first.candidates.is_empty();
        let if_empty = match comprehension.kind {
            LoopKind::All => Value::Bool(true),
            LoopKind::Exists | LoopKind::ExistsOne => Value::Bool(false),
            LoopKind::List => Value::List(&[]),
            LoopKind::Map | LoopKind::Entries => Value::Map(celgate_cel::Map::default()),
        };
        if is_empty {
            return AbstractValue::constant(if_empty);
        }
        for (slot, mut value) in
            [(Some(comprehension.first), first), (comprehension.second, second)]
        {
            value.facts.extend(&range.facts);
            slot.into_iter().for_each(|slot| self.set_local(slot, value.clone()));
        }
        let mark = self.log.mark();
        let filter = comprehension
            .filter
            .map_or_else(|| AbstractValue::from_bool(Some(true)), |filter| self.eval(filter));
        if self.as_bool(&filter) == Some(false) {
            return AbstractValue::constant(if_empty);
        }
        let body_mark = self.log.mark();
        let mut body = self.eval(comprehension.body);
        self.apply_guard(body_mark, &filter.implies[1]);
        // The filter and the body run only if the collection is present.
        self.apply_guard(mark, &range.facts_if_present);
        body.facts.extend(&filter.implies[1]);
        // What one key proves of its map holds outside the loop, unlike what one item proves.
        let is_found = usize::from(comprehension.kind != LoopKind::All);
        let keys_found = Vec::from_iter(body.implies[is_found].iter().copied().filter(
            |fact| matches!(fact, Fact::Has(map, _) if range.field_refs().any(|it| it == *map)),
        ));
        let mut result = match (comprehension.kind, self.as_bool(&body)) {
            (LoopKind::All | LoopKind::Exists, truth) => {
                self.quantifier_result(comprehension.kind, truth, body)
            }
            (LoopKind::List, _) => AbstractValue::list_of(body),
            (LoopKind::Map, _) => Candidate::Map([(None, body)].into()).into(),
            (LoopKind::ExistsOne | LoopKind::Entries, _) => AbstractValue::unknown(),
        };
        result.implies[is_found].extend(keys_found);
        let is_empty_if_absent = range.value_if_absent.is_some_and(|value| {
            self.keys_and_values(&Candidate::Constant(value)).1.candidates.is_empty()
        });
        result.derived_from(&range, is_empty_if_absent.then_some(if_empty))
    }

    /// The result of `all` or `exists`, where `truth` is the body's value if that is constant. A
    /// body that is always false makes `all` false only if the list has an item, which only a
    /// simulation assumes. The same goes for a true body and `exists`.
    fn quantifier_result(
        &self,
        kind: LoopKind,
        truth: Option<bool>,
        mut body: AbstractValue<'p>,
    ) -> AbstractValue<'p> {
        let is_all = kind == LoopKind::All;
        let mut result = AbstractValue::from_bool(
            truth.filter(|it| *it == is_all || self.shape.assumes_list_items),
        );
        std::mem::swap(
            &mut result.implies[usize::from(is_all)],
            &mut body.implies[usize::from(is_all)],
        );
        result
    }

    pub(super) fn is_list(&self, candidate: &Candidate<'p>) -> bool {
        match candidate {
            Candidate::Constant(value) | Candidate::Parameter(value) => value.as_list().is_some(),
            Candidate::Field(field_ref) => {
                self.linter.schemas[field_ref.node].field_type == FieldType::List
            }
            Candidate::List(_) => true,
            _ => false,
        }
    }

    /// The keys or indexes of a collection, and its values.
    pub(super) fn keys_and_values(
        &self,
        collection: &Candidate<'p>,
    ) -> (AbstractValue<'p>, AbstractValue<'p>) {
        match collection {
            Candidate::Constant(value) => literal_keys_and_values(*value, Candidate::Constant),
            Candidate::Parameter(value) => {
                match literal_keys_and_values(*value, Candidate::Parameter) {
                    (_, values) if values.candidates.is_empty() => {
                        (AbstractValue::unknown(), AbstractValue::unknown())
                    }
                    members => members,
                }
            }
            Candidate::Field(field_ref) if self.shape.empty_lists.contains(field_ref) => {
                Default::default()
            }
            Candidate::Field(field_ref) => {
                let element = self.linter.schemas.element(field_ref.node);
                let values = element.map_or(Candidate::Unknown, |node| {
                    Candidate::Field(FieldRef { node, ..*field_ref })
                });
                (Candidate::KeyOf(*field_ref).into(), values.into())
            }
            Candidate::List(items) => (AbstractValue::unknown(), AbstractValue::clone(items)),
            Candidate::Map(entries) => (
                AbstractValue::unknown(),
                AbstractValue::any_of(entries.iter().map(|(_, value)| value.clone())),
            ),
            _ => (AbstractValue::unknown(), AbstractValue::unknown()),
        }
    }

    /// The items of all the lists that `lists` may be.
    pub(super) fn items(&self, lists: &AbstractValue<'p>) -> AbstractValue<'p> {
        let mut items = AbstractValue::any_of(
            lists.candidates.iter().map(|candidate| self.keys_and_values(candidate).1),
        );
        items.facts.extend(&lists.facts);
        items
    }

    /// Flattens by one level. Items that are not lists are kept.
    pub(super) fn flatten(&self, lists: &AbstractValue<'p>) -> AbstractValue<'p> {
        let items = self.items(lists);
        let mut flat =
            AbstractValue::any_of(items.candidates.iter().map(|item| match self.is_list(item) {
                true => self.keys_and_values(item).1,
                false => item.clone().into(),
            }));
        flat.facts.extend(&items.facts);
        AbstractValue::list_of(flat)
    }
}

/// The keys and values of a constant or parameter. Those of a large collection are unknown.
fn literal_keys_and_values<'p>(
    collection: Value<'p>,
    wrap: fn(Value<'p>) -> Candidate<'p>,
) -> (AbstractValue<'p>, AbstractValue<'p>) {
    const MAX_CANDIDATES: usize = 64;
    let any_of = |values: Vec<Value<'p>>| match values.len() > MAX_CANDIDATES {
        true => AbstractValue::unknown(),
        false => AbstractValue::any_of(values.into_iter().map(|value| wrap(value).into())),
    };
    match collection {
        Value::List([]) => Default::default(),
        Value::List(items) => (
            AbstractValue::unknown(),
            any_of(items.iter().take(MAX_CANDIDATES + 1).copied().collect()),
        ),
        _ => {
            let entries = collection.as_map().unwrap_or_default().entries();
            let (keys, values) = entries.iter().take(MAX_CANDIDATES + 1).copied().unzip();
            (any_of(keys), any_of(values))
        }
    }
}
