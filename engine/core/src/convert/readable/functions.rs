//! Calls of JMESPath functions.

use celgate_cel::internal::Operand;
use serde_json::Value as Json;

use super::comparison::as_double;
use super::query::{Term, joined};
use super::sequence::Sequence;
use super::value::{Value, Wildcards};
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, NULL, TRUE, call, literal, name};
use crate::formats::cluster_policy::syntax::{Function, Query, RuleError, in_plain_cel};

impl Converter<'_> {
    pub(super) fn call(
        &mut self,
        function: &Function,
        written: &[Query],
        current: &Term,
        scope: &Scope<'_>,
    ) -> Result<Term, RuleError> {
        let values =
            written.iter().enumerate().filter(|(index, _)| !function.takes_expression(*index));
        let mut terms = values
            .map(|(_, it)| self.term(it, current, true, scope))
            .collect::<Result<Vec<_>, _>>()?;
        let may_be_null = |term: &Term| match term {
            Term::Value(value) => value.is_present() != TRUE,
            Term::Sequence(list) => list.is_present != TRUE,
            _ => false,
        };
        let takes_null =
            matches!(function.name, "not_null" | "to_array" | "to_number" | "to_string");
        self.output.fallible_reads += usize::from(!takes_null && terms.iter().any(may_be_null));
        let is_list = |term: &Term| {
            matches!(
                term,
                Term::Sequence(_)
                    | Term::Tuple(_)
                    | Term::Value(Value { shape: Shape::List(_), .. })
            )
        };
        // The functions that keep a list as its loops.
        Ok(match (function.name, &mut terms[..]) {
            ("length", [Term::Sequence(list)]) => Term::Length(list.clone().required()),
            ("keys", [map]) => {
                let map = self.value_of(map.clone(), scope)?.required();
                Term::Sequence(self.keys(&map))
            }
            ("values", [map]) => Term::Sequence(self.values(map.clone(), scope)?.required()),
            ("to_array", [list]) if is_list(list) => Term::Sequence(Sequence {
                is_present: TRUE,
                ..self.sequence_of(list.clone(), scope)?
            }),
            ("contains", [list, wanted]) if is_list(list) => {
                let list = self.sequence_of(list.clone(), scope)?.required();
                Value::boolean(list.exists(self.is_same(
                    (*list.item).clone(),
                    wanted.clone(),
                    scope,
                )?))
                .into()
            }
            ("map", [list]) => {
                let list = self.sequence_of(list.clone(), scope)?.required();
                Term::Sequence(Sequence {
                    item: Box::new(self.term(&written[0], &list.item, true, scope)?),
                    ..list
                })
            }
            ("join", [separator, Term::Tuple(parts)]) => {
                let separator = self.value_of(separator.clone(), scope)?;
                let parts = parts
                    .iter()
                    .map(|part| self.value_of(part.clone(), scope))
                    .collect::<Result<Vec<_>, _>>()?;
                joined(&Vec::from_iter(
                    parts.into_iter().flat_map(|part| [separator.clone(), part]).skip(1),
                ))
                .into()
            }
            ("max" | "min", [Term::Tuple(numbers)]) => {
                let numbers = numbers
                    .iter()
                    .map(|it| self.value_of(it.clone(), scope).map(|it| as_double(&it)));
                let extreme = if function.name == "max" { "math.greatest" } else { "math.least" };
                Value::new(call(extreme, numbers.collect::<Result<Vec<_>, _>>()?), Shape::Double)
                    .into()
            }
            ("sum" | "avg", [list]) => {
                let list = self.sequence_of(list.clone(), scope)?.required();
                let item = self.value_of((*list.item).clone(), scope)?;
                let sum = list.collect(as_double(&item)).method("sum", []);
                Value::new(
                    if function.name == "sum" {
                        sum
                    } else {
                        sum.binary("/", call("double", [list.size()]))
                    },
                    Shape::Double,
                )
                .into()
            }
            _ => {
                let required = terms.into_iter().map(|term| {
                    if let Term::Sequence(list) = term {
                        Term::Sequence(list.required())
                    } else {
                        term
                    }
                });
                let values = required
                    .map(|term| self.value_of(term, scope))
                    .collect::<Result<Vec<_>, _>>()?;
                self.call_on_values(function, &values, written, scope)?.into()
            }
        })
    }

    fn call_on_values(
        &mut self,
        function: &Function,
        values: &[Value],
        written: &[Query],
        scope: &Scope<'_>,
    ) -> Result<Value, RuleError> {
        let arguments = values.iter().enumerate().map(|(index, it)| {
            if function.takes_text(index) { it.text() } else { it.required().expr }
        });
        let arguments = Vec::from_iter(arguments);
        let at = |index: usize| arguments[index].clone();
        let source = values
            .iter()
            .filter(|it| it.as_literal().is_none())
            .max_by_key(|it| it.wildcards)
            .cloned();
        let source = source.unwrap_or(Value::constant(Json::from("")));
        if let Some(plain) = in_plain_cel(function.name, &arguments, &scope.path)? {
            let shape = result_shape(function.name).unwrap_or_else(|| values[0].shape.clone());
            return Ok(source.derived(plain, shape));
        }
        let first = &values[0];
        let element = || first.shape.element();
        let (expr, shape) = match function.name {
            "contains" if first.shape.is_text() || first.is_scalar_by_name() => {
                (at(0).method("contains", [at(1)]), Shape::Bool)
            }
            "contains" => {
                let is_text = call("type", [at(0)]).equals(name("string"));
                (
                    is_text.then(at(0).method("contains", [at(1)]), at(1).binary("in", at(0))),
                    Shape::Bool,
                )
            }
            "to_upper" => (at(0).method("upperAscii", []), Shape::Text),
            "to_lower" => (at(0).method("lowerAscii", []), Shape::Text),
            "equal_fold" => {
                (at(0).method("lowerAscii", []).equals(at(1).method("lowerAscii", [])), Shape::Bool)
            }
            "to_string" => (first.text_or_null(), Shape::Text),
            "to_number" if first.shape.is_number() => return Ok(first.clone()),
            "to_number" => {
                return Ok(Value {
                    guard: first.is_present(),
                    ..Value::new(as_number(first), Shape::Double)
                });
            }
            "to_array" => (
                Expr::List(vec![first.or_value(NULL)]).method("flatten", []),
                Shape::list(first.shape.clone()),
            ),
            "max" => (at(0).method("max", []), element()),
            "min" => (at(0).method("min", []), element()),
            "not_null" => {
                let found = values
                    .iter()
                    .rev()
                    .skip(1)
                    .fold(values[values.len() - 1].required().expr, |rest, it| it.or_value(rest));
                let guard = Expr::any(values.iter().map(Value::is_present));
                return Ok(Value {
                    guard,
                    ..source.derived(found, Shape::common(values.iter().map(|it| it.shape.clone())))
                });
            }
            "lookup" if first.shape.is_map() => {
                return Ok(first.required().field(self.schemas, values[1].text(), true));
            }
            "sort_by" => {
                let item = self.local("item");
                let key = self.evaluate(
                    &written[1],
                    &first.derived(name(&item), element()).into(),
                    scope,
                )?;
                (at(0).each("sortBy", &item, key.required().expr), first.shape.clone())
            }
            "add" | "subtract" | "multiply" | "divide" => {
                return self.arithmetic(function.name, first, &values[1], scope);
            }
            "modulo" if values.iter().all(|it| it.shape == Shape::Number) => {
                (at(0).binary("%", at(1)), Shape::Number)
            }
            other => {
                return scope
                    .refuse(&format!("CEL has no function that does what `{other}` does here"));
            }
        };
        Ok(source.derived(expr, shape))
    }

    /// Quantities become numbers in their base unit.
    fn arithmetic(
        &mut self,
        function: &str,
        left: &Value,
        right: &Value,
        scope: &Scope<'_>,
    ) -> Result<Value, RuleError> {
        let is_duration = |it: &Value| {
            it.shape == Shape::Duration
                || it.expr.as_str().is_some_and(|it| !Operand::parse(it).is_quantity)
        };
        if is_duration(left) || is_duration(right) {
            return scope.refuse("it calculates with durations");
        }
        let symbol = match function {
            "add" => "+",
            "subtract" => "-",
            "multiply" => "*",
            _ => "/",
        };
        if symbol == "/" && right.as_literal().is_none() {
            self.output.note("A division by zero gives infinity. In Kyverno it was an error.");
        }
        Ok(Value {
            wildcards: Wildcards::Impossible,
            ..Value::new(as_double(left).binary(symbol, as_double(right)), Shape::Double)
        })
    }
}

impl Value {
    /// As `to_string` gives it, which is `null` for a missing value.
    fn text_or_null(&self) -> Expr {
        match self.shape {
            Shape::Number | Shape::Bool | Shape::Unknown if self.is_present() != TRUE => {
                call("string", [self.or_value(literal("null"))])
            }
            _ => self.is_present().then(self.text(), literal("null")),
        }
    }
}

fn as_number(value: &Value) -> Expr {
    let constant =
        value.expr.as_str().and_then(|text| text.parse::<f64>().ok()).filter(|it| it.is_finite());
    constant.map_or_else(|| call("double", [value.required().expr]), literal)
}

/// For the functions of [`in_plain_cel`]. `None` if it is that of the first argument.
fn result_shape(function: &str) -> Option<Shape> {
    Some(match function {
        "abs" | "reverse" | "sort" => return None,
        "ceil" | "floor" | "length" | "compare" => Shape::Number,
        "round" => Shape::Double,
        "split" => Shape::list(Shape::Text),
        "items" => Shape::list(Shape::Unknown),
        "time_since" | "time_diff" => Shape::Duration,
        "parse_json" | "parse_yaml" | "x509_decode" | "object_from_lists" => Shape::Unknown,
        "starts_with" | "ends_with" | "regex_match" | "pattern_match" | "label_match"
        | "semver_compare" | "to_boolean" | "time_before" | "time_after" | "time_between" => {
            Shape::Bool
        }
        _ => Shape::Text,
    })
}
