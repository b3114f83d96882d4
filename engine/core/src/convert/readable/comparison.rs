//! Equality and order between two values that are both present.

use celgate_cel::internal::{Operand, Term as PatternTerm};
use serde_json::Value as Json;

use super::value::{Value, Wildcards};
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, call, literal, matches_glob};
use crate::formats::cluster_policy::syntax::RuleError;

/// A constant with the CEL type that `==` needs beside `value`.
pub(super) fn number_like(value: &Value, constant: &Json) -> Expr {
    match constant.as_f64().filter(|_| value.shape == Shape::Double) {
        Some(number) => literal(number),
        None => literal(constant.clone()),
    }
}

fn parse_number(text: &str) -> Option<Json> {
    serde_json::from_str::<serde_json::Number>(text).ok().map(Json::Number)
}

fn as_quantity(value: &Value) -> Expr {
    call("quantity", [value.text()])
}

/// A number, or a quantity in its base unit.
pub(super) fn as_double(value: &Value) -> Expr {
    let constant = value
        .as_literal()
        .and_then(|it| it.as_f64().or_else(|| parse_number(it.as_str()?)?.as_f64()));
    match (constant, &value.shape) {
        (Some(number), _) => literal(number),
        (None, Shape::Double) => value.required().expr,
        (None, Shape::Number) => call("double", [value.required().expr]),
        _ => as_quantity(value).method("asApproximateFloat", []),
    }
}

/// Compares two values of a library's type.
fn by_methods(left: Expr, symbol: &'static str, right: Expr) -> Expr {
    match symbol {
        "<" => left.method("isLessThan", [right]),
        ">" => left.method("isGreaterThan", [right]),
        ">=" => !left.method("isLessThan", [right]),
        "<=" => !left.method("isGreaterThan", [right]),
        _ => left.binary(symbol, right),
    }
}

pub(super) fn mirrored(symbol: &'static str) -> &'static str {
    match symbol {
        "<" => ">",
        ">" => "<",
        "<=" => ">=",
        ">=" => "<=",
        same => same,
    }
}

/// The number that `to_string` was called on, if it was.
fn unquoted(value: &Value) -> Value {
    match &value.expr {
        Expr::Call("string", number)
            if matches!(&number[0], Expr::Method(_, "sum" | "size", _) | Expr::Binary(..)) =>
        {
            value.derived(number[0].clone(), Shape::Number)
        }
        _ => value.clone(),
    }
}

impl Converter<'_> {
    /// Compares with a constant as Kyverno does: as durations, quantities or versions, or with a glob.
    pub(super) fn compare_with(
        &mut self,
        value: &Value,
        symbol: &'static str,
        operand: &Operand,
    ) -> Expr {
        let (value, text) = (&unquoted(value), operand.text.as_str());
        let is_equality = matches!(symbol, "==" | "!=");
        let number = parse_number(text);
        let constant = |function| call(function, [literal(text)]);
        // Kyverno tries durations first, so it reads 500m as minutes.
        let is_duration = operand.duration.is_some() && !operand.is_quantity;
        match &value.shape {
            Shape::Duration if let Some(seconds) = number => value
                .expr
                .clone()
                .binary(symbol, call("duration", [literal(format!("{seconds}s"))])),
            Shape::Duration if operand.duration.is_some() => {
                value.expr.clone().binary(symbol, constant("duration"))
            }
            Shape::Number | Shape::Double if let Some(number) = &number => {
                value.expr.clone().binary(symbol, number_like(value, number))
            }
            Shape::Number | Shape::Double if operand.is_quantity => as_double(value)
                .binary(symbol, constant("quantity").method("asApproximateFloat", [])),
            Shape::Quantity if operand.is_quantity => {
                by_methods(as_quantity(value), symbol, constant("quantity"))
            }
            Shape::Text | Shape::Unknown if is_duration => {
                self.output.note(format!("A value that is compared with {text} and is no duration is an error. Kyverno compared it as text."));
                call("duration", [value.text()]).binary(symbol, constant("duration"))
            }
            Shape::Text | Shape::Unknown if operand.is_quantity => {
                if operand.duration.is_some() && text != "0" {
                    self.output.note(format!("{text} is a quantity. Beside another value that ends in m, Kyverno read it as minutes."));
                }
                let is_valid = call("isQuantity", [value.text()]);
                match symbol {
                    "!=" => !is_valid.and(as_quantity(value).equals(constant("quantity"))),
                    _ => is_valid.and(by_methods(as_quantity(value), symbol, constant("quantity"))),
                }
            }
            Shape::Unknown
                if symbol == "=="
                    && !text.contains(['*', '?'])
                    && !matches!(text, "true" | "false") =>
            {
                value.expr.clone().equals(literal(text))
            }
            Shape::Quantity if is_equality && text == "?*" => literal(symbol == "=="),
            Shape::Number | Shape::Double if is_equality && !text.contains(['*', '?']) => {
                literal(symbol == "!=")
            }
            _ if symbol == "==" => matches_glob(value.text(), text),
            _ if symbol == "!=" => !matches_glob(value.text(), text),
            _ => FALSE,
        }
    }

    /// One term of a pattern.
    pub(super) fn matches_term(&mut self, value: &Value, term: &PatternTerm) -> Expr {
        match term {
            PatternTerm::Compare(comparison, operand) => {
                self.compare_with(value, comparison.symbol(), operand)
            }
            PatternTerm::InRange(low, high) => {
                self.compare_with(value, ">=", low).and(self.compare_with(value, "<=", high))
            }
            PatternTerm::NotInRange(low, high) => {
                self.compare_with(value, "<", low).or(self.compare_with(value, ">", high))
            }
        }
    }

    /// For GreaterThan and its like.
    pub(super) fn order(&mut self, left: &Value, symbol: &'static str, right: &Value) -> Expr {
        let (left, right) = (&unquoted(left), &unquoted(right));
        let has = |shape: Shape| left.shape == shape || right.shape == shape;
        let as_duration = |value: &Value| {
            if value.shape == Shape::Duration {
                value.expr.clone()
            } else {
                call("duration", [value.text()])
            }
        };
        match (left.as_literal(), right.as_literal()) {
            (Some(_), None) => self.order(right, mirrored(symbol), left),
            (_, Some(number @ Json::Number(_))) if left.shape == Shape::Unknown => {
                left.expr.clone().binary(symbol, literal(number.clone()))
            }
            (_, Some(Json::String(version))) if version.matches('.').count() >= 2 => {
                let order = by_methods(
                    call("semver", [left.text()]),
                    symbol,
                    call("semver", [literal(&**version)]),
                );
                call("isSemver", [left.text()]).and(order)
            }
            (_, Some(_)) => self.compare_with(
                left,
                symbol,
                &Operand::parse(right.text().as_str().unwrap_or_default()),
            ),
            _ if left.shape.is_number() && right.shape.is_number() => {
                left.expr.clone().binary(symbol, right.expr.clone())
            }
            _ if has(Shape::Duration) => as_duration(left).binary(symbol, as_duration(right)),
            _ if has(Shape::Double) => as_double(left).binary(symbol, as_double(right)),
            _ => {
                if !has(Shape::Quantity) && !has(Shape::Number) {
                    self.output.note("Two values are compared as quantities, and any other is an error. Kyverno also compared durations and versions.");
                }
                by_methods(as_quantity(left), symbol, as_quantity(right))
            }
        }
    }

    /// For Equals. A match `denies` if it makes a violation more likely.
    pub(super) fn equals(
        &mut self,
        key: &Value,
        value: &Value,
        denies: bool,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let both = [&key.shape, &value.shape];
        let same = || key.expr.clone().equals(value.expr.clone());
        Ok(match (&key.shape, value.as_literal()) {
            (Shape::Bool, _) if !matches!(value.shape, Shape::Bool | Shape::Unknown) => FALSE,
            (Shape::Unknown, Some(Json::String(text)))
                if !text.contains(['*', '?']) && !Operand::parse(text).is_quantity =>
            {
                same()
            }
            (Shape::List(_), Some(Json::String(_))) => FALSE,
            (shape, Some(Json::String(_))) if shape.is_map() => FALSE,
            (shape, Some(Json::String(text))) if shape.is_number() => parse_number(text)
                .map_or(FALSE, |it| key.expr.clone().equals(number_like(key, &it))),
            (_, Some(Json::String(text))) => self.compare_with(key, "==", &Operand::parse(text)),
            (shape, Some(constant @ Json::Number(_))) if shape.is_number() => {
                key.expr.clone().equals(number_like(key, constant))
            }
            (Shape::Duration, _) => self.order(key, "==", value),
            (shape, _)
                if shape.is_text() && !value.shape.is_text() && value.shape != Shape::Unknown =>
            {
                FALSE
            }
            (shape, _) if shape.is_number() && value.shape.is_text() => {
                key.text().equals(value.text())
            }
            _ if both.contains(&&Shape::Double) => as_double(key).equals(as_double(value)),
            _ if both.contains(&&Shape::Quantity) => as_quantity(key).equals(as_quantity(value)),
            (Shape::Text, _) if self.is_pattern(value, denies) => {
                key.expr.clone().method("matchesGlob", [value.text()])
            }
            (Shape::Unknown, _) if value.shape.is_text() && self.is_pattern(value, denies) => {
                key.text().method("matchesGlob", [value.text()])
            }
            (Shape::Images | Shape::Image, _) => {
                return scope.refuse("it compares the parts of images as a whole");
            }
            _ => same(),
        })
    }

    /// Whether a value that is not a constant stays a glob, as it is to Kyverno.
    pub(super) fn is_pattern(&mut self, value: &Value, denies: bool) -> bool {
        match value.wildcards {
            Wildcards::Impossible => false,
            Wildcards::Intended => true,
            Wildcards::Meaningful if denies => true,
            _ => {
                self.output.note("A `*` or `?` in the object is an ordinary character. Kyverno took it for a wildcard.");
                false
            }
        }
    }
}
