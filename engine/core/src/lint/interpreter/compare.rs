//! Comparisons: the facts that they prove, and findings for those that can never be true.

use celgate_cel::internal::view::Term;
use celgate_cel::{Value, did_you_mean};
use celgate_types::canonical_quantity;

use super::Interpreter;
use crate::lint::abstract_value::{
    AbstractValue, Candidate, Fact, FieldRef, Optionality, Origin, equal,
};
use crate::lint::{Check, RawFinding, join_with_and};
use crate::schema::FieldType;

/// Why a field can never equal, or be ordered against, a value.
struct Mismatch {
    message: String,
    help: Option<String>,
}

impl<'p> Interpreter<'_, '_, 'p> {
    pub(super) fn eval_equality(
        &mut self,
        call: Term<'p>,
        operator: &str,
        left: &AbstractValue<'p>,
        right: &AbstractValue<'p>,
    ) -> AbstractValue<'p> {
        let if_equal = operator == "_==_";
        let mut result = self.fold_call(operator, &[left.clone(), right.clone()]);
        for (field, other) in [(left, right), (right, left)] {
            let [Candidate::Constant(value)] = other.candidates[..] else { continue };
            let is_optional =
                [field, other].map(|side| side.optionality != Optionality::NotOptional);
            if is_optional == [true, false] && !matches!(value, Value::Null) {
                let message =
                    "this compares an optional with a plain value, and they are never equal";
                let help = "add `.orValue(…)`".to_owned();
                let finding =
                    RawFinding::new(Check::ImpossibleComparison, "", message.to_owned(), help);
                self.record_tentative(&call.span(), "", Some(finding));
            } else {
                self.check_values(call, field, &[value]);
            }
            let schemas = &self.linter.schemas;
            let is_quantity = |candidate: &Candidate<'p>| match candidate {
                Candidate::Field(field_ref) => {
                    schemas[field_ref.node].field_type == FieldType::Quantity
                }
                _ => false,
            };
            match value {
                Value::Null => {
                    let is_nullable =
                        field.field_refs().any(|field_ref| schemas[field_ref.node].is_nullable);
                    let is_object = |field_ref: FieldRef| {
                        field_ref.origin != Origin::Other
                            && schemas.parent(field_ref.node).is_none()
                    };
                    // An object that the request has, such as `oldObject` on UPDATE, is not null.
                    if !is_nullable
                        && matches!(field.candidates[..], [Candidate::Field(it)] if is_object(it))
                    {
                        return AbstractValue::from_bool(Some(!if_equal));
                    }
                    result.implies[usize::from(!if_equal)]
                        .extend(field.field_refs().map(Fact::NotNull));
                }
                // A stored quantity is never the empty string.
                Value::String("") if field.candidates.iter().all(is_quantity) => {
                    return AbstractValue::from_bool(Some(!if_equal));
                }
                Value::Bool(truth) => {
                    let [if_different, if_same] =
                        [!truth, truth].map(|it| &field.implies[usize::from(it)]);
                    result.implies[usize::from(if_equal)].extend(if_same);
                    result.implies[usize::from(!if_equal)].extend(if_different);
                }
                _ => {
                    // A test of a nested `type` or `kind` selects one variant of a union.
                    let discriminators = field.field_refs().filter(|field_ref| {
                        matches!(&*schemas[field_ref.node].name, "type" | "kind")
                    });
                    let unions = discriminators.filter_map(|discriminator| {
                        let node = schemas.parent(discriminator.node)?;
                        Some(FieldRef { node, ..discriminator })
                    });
                    let unions = unions.filter(|union| schemas.parent(union.node).is_some());
                    let implied = &mut result.implies[usize::from(if_equal)];
                    implied.extend(unions.map(Fact::Discriminated));
                    implied.extend(
                        is_optional[1].then_some(&field.facts_if_present).into_iter().flatten(),
                    );
                }
            }
        }
        result
    }

    /// Checks `item in list`, where one side is constant.
    pub(super) fn check_membership(
        &mut self,
        call: Term<'p>,
        item: &AbstractValue<'p>,
        list: &AbstractValue<'p>,
    ) {
        match (&item.candidates[..], &list.candidates[..]) {
            (_, [Candidate::Constant(Value::List(values))]) => {
                self.check_values(call, item, values)
            }
            ([Candidate::Constant(value)], _) => {
                self.check_values(call, &self.items(list), &[*value])
            }
            _ => {}
        }
    }

    /// Logs a finding if `field` can equal none of `values`, or if one of the values looks like a
    /// typo.
    fn check_values(&mut self, call: Term<'p>, field: &AbstractValue<'p>, values: &[Value<'p>]) {
        if field.field_refs().next().is_none() {
            return;
        }
        self.spend(values.len() * field.candidates.len());
        for field_ref in field.field_refs() {
            self.compared
                .extend(values.iter().filter_map(|value| Some((field_ref, value.as_str()?))));
        }
        let mut mismatches = Vec::from_iter(values.iter().filter_map(|value| {
            let mut mismatches = Vec::new();
            for candidate in &field.candidates {
                match candidate {
                    Candidate::Field(field_ref) => {
                        mismatches.push(self.mismatch(*field_ref, *value)?)
                    }
                    Candidate::Constant(fallback) if equal(*fallback, *value) != Some(true) => {}
                    _ => return None,
                }
            }
            mismatches.into_iter().next()
        }));
        if mismatches.len() < values.len() {
            let is_typo = |help: &String| help.starts_with("did you mean");
            mismatches.retain(|Mismatch { help, .. }| help.as_ref().is_some_and(is_typo));
        }
        self.record_mismatch(call, mismatches.into_iter().next());
    }

    /// Why the field can never equal `value`: its type, its enum, or how quantities are stored.
    fn mismatch(&self, field_ref: FieldRef, value: Value<'p>) -> Option<Mismatch> {
        let node = &self.linter.schemas[field_ref.node];
        let field = || self.describe(field_ref.node);
        if !is_type_compatible(node.field_type, value) {
            let message = format!(
                "{} is {}, and never equals {}",
                field(),
                describe_type(node.field_type),
                describe_value(value)
            );
            return Some(Mismatch { message, help: conversion_help(node.field_type, value) });
        }
        let text = value.as_str().filter(|text| !text.is_empty())?;
        let help = if node.field_type == FieldType::Quantity {
            let stored = canonical_quantity(text).filter(|stored| stored != text)?;
            format!("did you mean `{stored}`? That is how it is stored; `quantity(…)` takes either")
        } else if let Some(known) =
            self.shape.constants.get(&field_ref).filter(|_| node.enum_values.is_empty())
        {
            // Only a near match is reported, because a rule may test for a kind that only another
            // binding matches.
            did_you_mean(text, [*known]).filter(|_| strsim::osa_distance(text, known) == 1)?
        } else if node.enum_values.is_empty()
            || node.enum_values.iter().any(|allowed| allowed == text)
        {
            return None;
        } else {
            let allowed = node.enum_values.iter().map(String::as_str).filter(|it| !it.is_empty());
            did_you_mean(text, allowed.clone())
                .unwrap_or(format!("it is one of {}", join_with_and(allowed)))
        };
        Some(Mismatch { message: format!("{} is never '{text}'", field()), help: Some(help) })
    }

    /// Checks `<`, `<=`, `>` and `>=` between a field and a constant.
    pub(super) fn check_order(
        &mut self,
        call: Term<'p>,
        left: &AbstractValue<'p>,
        right: &AbstractValue<'p>,
    ) {
        for (field, other) in [(left, right), (right, left)] {
            let (Some(first), [Candidate::Constant(value)]) =
                (field.field_refs().next(), &other.candidates[..])
            else {
                continue;
            };
            let type_of = |field_ref: FieldRef| self.linter.schemas[field_ref.node].field_type;
            let is_comparable = |candidate: &Candidate<'p>| match candidate {
                Candidate::Field(field_ref) => {
                    type_of(*field_ref) != FieldType::Quantity
                        && is_type_compatible(type_of(*field_ref), *value)
                }
                other => !matches!(other, Candidate::Constant(_)),
            };
            let mismatch = (!field.candidates.iter().any(is_comparable)).then(|| {
                let field = self.describe(first.node);
                let field_type = type_of(first);
                let message = match value {
                    Value::String(_) if field_type == FieldType::Quantity => {
                        "is compared as text here".to_owned()
                    }
                    _ => format!("cannot be compared with {}", describe_value(*value)),
                };
                Mismatch {
                    message: format!("{field} is {}, and {message}", describe_type(field_type)),
                    help: conversion_help(field_type, *value),
                }
            });
            self.record_mismatch(call, mismatch);
        }
    }

    fn record_mismatch(&mut self, call: Term<'p>, mismatch: Option<Mismatch>) {
        let finding = |Mismatch { message, help }| {
            RawFinding::new(Check::ImpossibleComparison, "", message, help)
        };
        self.record_tentative(&call.span(), "", mismatch.map(finding));
    }
}

fn is_type_compatible(field_type: FieldType, value: Value<'_>) -> bool {
    match value {
        _ if field_type == FieldType::Any => true,
        Value::Bool(_) => field_type == FieldType::Bool,
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => {
            matches!(field_type, FieldType::Number | FieldType::IntOrString)
        }
        Value::String(_) => {
            matches!(field_type, FieldType::String | FieldType::Quantity | FieldType::IntOrString)
        }
        Value::List(_) => field_type == FieldType::List,
        Value::Map(_) => {
            matches!(field_type, FieldType::Struct | FieldType::OpenStruct | FieldType::Map)
        }
        _ => true,
    }
}

fn describe_type(field_type: FieldType) -> &'static str {
    match field_type {
        FieldType::Struct | FieldType::OpenStruct | FieldType::Map | FieldType::Any => "a map",
        FieldType::List => "a list",
        FieldType::Bool => "a bool",
        FieldType::Number => "a number",
        FieldType::String => "a string",
        FieldType::Quantity => "a quantity in a string",
        FieldType::IntOrString => "a number or a string",
    }
}

fn describe_value(value: Value<'_>) -> String {
    match value {
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => "a number".to_owned(),
        _ => format!("a {}", value.type_name()),
    }
}

/// The help for a comparison between different types.
fn conversion_help(field_type: FieldType, value: Value<'_>) -> Option<String> {
    Some(match (field_type, value) {
        (FieldType::Quantity, _) => {
            "compare `quantity(…)` with `isLessThan` or `compareTo`".to_owned()
        }
        (FieldType::Bool, Value::String(text)) if text.parse::<bool>().is_ok() => {
            format!("did you mean `{text}`, without quotes?")
        }
        (FieldType::Number, Value::String(text)) if text.parse::<f64>().is_ok() => {
            format!("did you mean `{text}`, without quotes?")
        }
        (FieldType::String, Value::Bool(truth)) => format!("did you mean `'{truth}'`?"),
        (FieldType::String, Value::Int(number)) => format!("did you mean `'{number}'`?"),
        (FieldType::List, _) => "go through its items, with `in` or `.exists(…)`".to_owned(),
        (FieldType::Struct | FieldType::OpenStruct | FieldType::Map, _) => {
            "compare one of its fields".to_owned()
        }
        _ => return None,
    })
}
