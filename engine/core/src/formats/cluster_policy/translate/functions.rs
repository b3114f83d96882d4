//! Calls of JMESPath functions.

use serde_json::Value as Json;

use super::query::{Missing, Term, as_text, element_at, values};
use super::{Scope, Translator, dynamic, either};
use crate::codegen::{Expr, NULL, call, literal, name};
use crate::formats::cluster_policy::syntax::{Function, Query, RuleError, in_plain_cel};

impl Translator<'_> {
    pub(super) fn call(
        &mut self,
        function: &Function,
        written: &[Query],
        current: &Term,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let item = self.local();
        let mut arguments = Vec::new();
        for (index, argument) in written.iter().enumerate() {
            let element = Term::from(name(&item));
            let current = if function.takes_expression(index) { &element } else { current };
            arguments.push(checked(
                function,
                index,
                self.evaluate(argument, current, Missing::Null, scope)?,
            ));
        }
        if let Some(plain) = in_plain_cel(function.name, &arguments, &scope.path)? {
            let is_duration = matches!(function.name, "time_since" | "time_diff");
            return Ok(if is_duration { call("kyverno.durationText", [plain]) } else { plain });
        }
        let at = |index: usize| arguments[index].clone();
        let unless_empty = |list: Expr, result: Expr| {
            either(list.method("size", []).equals(literal(0)), NULL, result)
        };
        let sorted = || dynamic(at(0)).each("sortBy", &item, dynamic(at(1)));
        let calculate = |name, operands| call("kyverno.calculate", [literal(name), operands]);
        let lower = |index| call("kyverno.toLower", [at(index)]);
        Ok(match function.name {
            "contains" => call("kyverno.contains", arguments),
            "keys" => dynamic(at(0)).each("map", &item, name(&item)),
            "values" => values(dynamic(at(0))),
            "map" => dynamic(at(1)).each("map", &item, at(0)),
            "max" => self.with(at(0), |list| unless_empty(list.clone(), list.method("max", []))),
            "min" => self.with(at(0), |list| unless_empty(list.clone(), list.method("min", []))),
            "avg" => self.with(at(0), |list| {
                let parts = vec![calculate("sum", list.clone()), list.clone().method("size", [])];
                unless_empty(list, calculate("divide", Expr::List(parts)))
            }),
            "sort_by" => sorted(),
            "max_by" => sorted().method("last", []).or_value(NULL),
            "min_by" => sorted().method("first", []).or_value(NULL),
            "merge" => call("kyverno.merge", [Expr::List(arguments)]),
            "not_null" => {
                let all = dynamic(Expr::List(arguments));
                all.each("filter", &item, name(&item).binary("!=", NULL))
                    .method("first", [])
                    .or_value(NULL)
            }
            "lookup" => self.with(at(0), |container| {
                let member = container.clone().select(as_text(at(1)), true).or_value(NULL);
                either(
                    call("kyverno.isMap", [container.clone()]),
                    member,
                    element_at(container, at(1)),
                )
            }),
            "to_array" => call("kyverno.toList", arguments),
            "to_number" => call("kyverno.toNumber", arguments),
            "to_string" => call("kyverno.text", arguments),
            "to_upper" => call("kyverno.toUpper", arguments),
            "to_lower" => lower(0),
            "equal_fold" => lower(0).equals(lower(1)),
            "type" => call("kyverno.type", arguments),
            "image_normalize" => call("kyverno.image", arguments).field("reference"),
            "sum" => calculate("sum", at(0)),
            arithmetic => calculate(arithmetic, Expr::List(arguments)),
        })
    }
}

/// The argument, or an error that names the function if it has another type than that takes.
fn checked(function: &Function, index: usize, argument: Expr) -> Expr {
    let types = function.types_at(index);
    let fits = match argument.as_literal() {
        _ if types.is_empty() || function.takes_expression(index) => true,
        Some(Json::String(_)) => types.contains("string"),
        Some(Json::Number(_)) => types.contains("number"),
        _ => false,
    };
    let argument = if fits {
        argument
    } else {
        call("kyverno.argument", [argument, literal(function.name), literal(types)])
    };
    if function.takes_text(index) { as_text(argument) } else { argument }
}
