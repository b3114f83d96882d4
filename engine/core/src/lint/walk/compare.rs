//! Comparisons: what they show, and those that can never hold.

use celgate_cel::view::Term;
use celgate_cel::{Value, canonical_quantity, did_you_mean};

use super::Walk;
use crate::lint::guess::{Fact, Guess, Owner, Possible, Spot, Wrapping, equal};
use crate::lint::{Check, Remark, listed};
use crate::schema::Sort;

/// Why a field never equals a value, and the help.
struct Mismatch(String, Option<String>);

impl<'p> Walk<'_, '_, 'p> {
    pub(super) fn equality(
        &mut self,
        call: Term<'p>,
        operator: &str,
        left: &Guess<'p>,
        right: &Guess<'p>,
    ) -> Guess<'p> {
        let if_equal = operator == "_==_";
        let mut result = self.folded(operator, &[left.clone(), right.clone()]);
        for (field, other) in [(left, right), (right, left)] {
            let [Possible::Constant(value)] = other.options[..] else { continue };
            let is_optional = [field, other].map(|side| side.wrapping != Wrapping::Plain);
            if is_optional == [true, false] && !matches!(value, Value::Null) {
                let message =
                    "this compares an optional with a plain value, and they are never equal";
                let help = "add `.orValue(…)`".to_owned();
                let remark = Remark::new(Check::ImpossibleComparison, "", message.to_owned(), help);
                self.doubt(&call.span(), "", Some(remark));
            } else {
                self.check_values(call, field, &[value]);
            }
            let atlas = &self.linter.atlas;
            match value {
                Value::Null => {
                    let may_be_null = field.spots().any(|spot| atlas[spot.place].may_be_null);
                    let is_object = |spot: Spot| {
                        spot.owner != Owner::Other && atlas.parent(spot.place).is_none()
                    };
                    if !may_be_null
                        && matches!(field.options[..], [Possible::At(it)] if is_object(it))
                    {
                        return Guess::truth(Some(!if_equal));
                    }
                    result.implies[usize::from(!if_equal)].extend(field.spots().map(Fact::NotNull));
                }
                Value::String("") if field.options.iter().all(|it| matches!(it, Possible::At(spot) if atlas[spot.place].sort == Sort::Quantity)) => {
return Guess::truth(Some(!if_equal));
}
Value::Bool(truth) => { let [if_not, if_so] = [!truth, truth].map(|it| &field.implies[usize::from(it)]);
                    result.implies[usize::from(if_equal)].extend(if_so);
                    result.implies[usize::from(!if_equal)].extend(if_not);
                }
                _ => {
                    let tags = field
                        .spots()
                        .filter(|spot| matches!(&*atlas[spot.place].name, "type" | "kind"));
                    let unions = tags
                        .filter_map(|tag| Some(Spot { place: atlas.parent(tag.place)?, ..tag }));
                    let unions = unions.filter(|union| atlas.parent(union.place).is_some());
                    let implied = &mut result.implies[usize::from(if_equal)];
                    implied.extend(unions.map(Fact::Variant));
                    implied.extend(is_optional[1].then_some(&field.presence).into_iter().flatten());
                }
            }
        }
        result
    }

    pub(super) fn check_membership(&mut self, call: Term<'p>, item: &Guess<'p>, list: &Guess<'p>) {
        match (&item.options[..], &list.options[..]) {
            (_, [Possible::Constant(Value::List(values))]) => self.check_values(call, item, values),
            ([Possible::Constant(value)], _) => {
                self.check_values(call, &self.items(list), &[*value])
            }
            _ => {}
        }
    }

    /// Of several values, one that looks like a slip is enough.
    fn check_values(&mut self, call: Term<'p>, field: &Guess<'p>, values: &[Value<'p>]) {
        if field.spots().next().is_none() {
            return;
        }
        self.spend(values.len() * field.options.len());
        let mut mismatches = Vec::from_iter(values.iter().filter_map(|value| {
            let mut mismatches = Vec::new();
            for option in &field.options {
                match option {
                    Possible::At(spot) => mismatches.push(self.mismatch(*spot, *value)?),
                    Possible::Constant(fallback) if equal(*fallback, *value) != Some(true) => {}
                    _ => return None,
                }
            }
            mismatches.into_iter().next()
        }));
        if mismatches.len() < values.len() {
            let is_slip = |help: &String| help.starts_with("did you mean");
            mismatches.retain(|Mismatch(_, help)| help.as_ref().is_some_and(is_slip));
        }
        self.conclude(call, mismatches.into_iter().next());
    }

    fn mismatch(&self, spot: Spot, value: Value<'p>) -> Option<Mismatch> {
        let place = &self.linter.atlas[spot.place];
        let field = || self.describe(spot.place);
        if !fits(place.sort, value) {
            let message =
                format!("{} is {}, and never equals {}", field(), noun(place.sort), article(value));
            return Some(Mismatch(message, conversion(place.sort, value)));
        }
        let text = value.as_str().filter(|text| !text.is_empty())?;
        let help = if place.sort == Sort::Quantity {
            let stored = canonical_quantity(text).filter(|stored| stored != text)?;
            format!("did you mean `{stored}`? That is how it is stored; `quantity(…)` takes either")
        } else if let Some(known) = self.scene.known.get(&spot).filter(|_| place.values.is_empty())
        {
            // A rule may well name a kind that only another binding brings it.
            did_you_mean(text, [*known]).filter(|_| strsim::osa_distance(text, known) == 1)?
        } else if place.values.is_empty() || place.values.iter().any(|allowed| allowed == text) {
            return None;
        } else {
            let allowed = place.values.iter().map(String::as_str).filter(|it| !it.is_empty());
            did_you_mean(text, allowed.clone())
                .unwrap_or(format!("it is one of {}", listed(allowed)))
        };
        Some(Mismatch(format!("{} is never '{text}'", field()), Some(help)))
    }

    pub(super) fn check_order(&mut self, call: Term<'p>, left: &Guess<'p>, right: &Guess<'p>) {
        for (field, other) in [(left, right), (right, left)] {
            let (Some(first), [Possible::Constant(value)]) =
                (field.spots().next(), &other.options[..])
            else {
                continue;
            };
            let sort_of = |spot: Spot| self.linter.atlas[spot.place].sort;
            let is_sound = |option: &Possible<'p>| match option {
                Possible::At(spot) => {
                    sort_of(*spot) != Sort::Quantity && fits(sort_of(*spot), *value)
                }
                other => !matches!(other, Possible::Constant(_)),
            };
            let mismatch = (!field.options.iter().any(is_sound)).then(|| {
                let (field, sort) = (self.describe(first.place), sort_of(first));
                let message = match value {
                    Value::String(_) if sort == Sort::Quantity => {
                        "is compared as text here".to_owned()
                    }
                    _ => format!("cannot be compared with {}", article(*value)),
                };
                Mismatch(
                    format!("{field} is {}, and {message}", noun(sort)),
                    conversion(sort, *value),
                )
            });
            self.conclude(call, mismatch);
        }
    }

    fn conclude(&mut self, call: Term<'p>, mismatch: Option<Mismatch>) {
        let remark =
            |Mismatch(message, help)| Remark::new(Check::ImpossibleComparison, "", message, help);
        self.doubt(&call.span(), "", mismatch.map(remark));
    }
}

fn fits(sort: Sort, value: Value<'_>) -> bool {
    match value {
        _ if sort == Sort::Any => true,
        Value::Bool(_) => sort == Sort::Bool,
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => {
            matches!(sort, Sort::Number | Sort::IntOrString)
        }
        Value::String(_) => matches!(sort, Sort::String | Sort::Quantity | Sort::IntOrString),
        Value::List(_) => sort == Sort::List,
        Value::Map(_) => matches!(sort, Sort::Struct | Sort::OpenStruct | Sort::Map),
        _ => true,
    }
}

fn noun(sort: Sort) -> &'static str {
    match sort {
        Sort::Struct | Sort::OpenStruct | Sort::Map | Sort::Any => "a map",
        Sort::List => "a list",
        Sort::Bool => "a bool",
        Sort::Number => "a number",
        Sort::String => "a string",
        Sort::Quantity => "a quantity in a string",
        Sort::IntOrString => "a number or a string",
    }
}

fn article(value: Value<'_>) -> String {
    match value {
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => "a number".to_owned(),
        _ => format!("a {}", value.type_name()),
    }
}

fn conversion(sort: Sort, value: Value<'_>) -> Option<String> {
    Some(match (sort, value) {
        (Sort::Quantity, _) => "compare `quantity(…)` with `isLessThan` or `compareTo`".to_owned(),
        (Sort::Bool, Value::String(text)) if text.parse::<bool>().is_ok() => {
            format!("did you mean `{text}`, without quotes?")
        }
        (Sort::Number, Value::String(text)) if text.parse::<f64>().is_ok() => {
            format!("did you mean `{text}`, without quotes?")
        }
        (Sort::String, Value::Bool(truth)) => format!("did you mean `'{truth}'`?"),
        (Sort::String, Value::Int(number)) => format!("did you mean `'{number}'`?"),
        (Sort::List, _) => "go through its items, with `in` or `.exists(…)`".to_owned(),
        (Sort::Struct | Sort::OpenStruct | Sort::Map, _) => "compare one of its fields".to_owned(),
        _ => return None,
    })
}
