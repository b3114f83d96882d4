//! Kubernetes' quantity library: `quantity('2Gi').isGreaterThan(quantity('500Mi'))`.

use std::cmp::Ordering;

use celgate_types::Quantity;

use super::{Cost, Folding, Library, Native};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const NAME: &str = "kubernetes.Quantity";
const QUANTITY: Type = Type::Opaque(NAME);

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Double, Int, String};
    library
        .function("quantity", [String], QUANTITY, parse)
        .cost(Cost::SCAN)
        .folding(Folding::Constructor);
    library.function("isQuantity", [String], Bool, is_quantity).cost(Cost::SCAN);
    library
        .function("sign", [QUANTITY], Int, |_, arguments| Ok(Value::Int(only(arguments)?.sign())));
    library.method("isInteger", [QUANTITY], Bool, |_, arguments| {
        Ok(Value::Bool(only(arguments)?.as_integer().is_some()))
    });
    library.method("asInteger", [QUANTITY], Int, |_, arguments| {
        let integer = only(arguments)?.as_integer();
        integer.map(Value::Int).ok_or_else(|| Error::new("cannot convert value to integer"))
    });
    library.method("asApproximateFloat", [QUANTITY], Double, approximate);
    let sums: [(_, Native); 2] = [("add", add), ("sub", subtract)];
    for (name, native) in sums {
        library.method(name, [QUANTITY, QUANTITY], QUANTITY, native);
        library.method(name, [QUANTITY, Int], QUANTITY, native);
    }
    library.method("isLessThan", [QUANTITY, QUANTITY], Bool, |frame, arguments| {
        Ok(Value::Bool(compare(frame, arguments)?.is_lt()))
    });
    library.method("isGreaterThan", [QUANTITY, QUANTITY], Bool, |frame, arguments| {
        Ok(Value::Bool(compare(frame, arguments)?.is_gt()))
    });
    library.method("compareTo", [QUANTITY, QUANTITY], Int, |frame, arguments| {
        Ok(Value::Int(compare(frame, arguments)? as i64))
    });
}

pub(super) fn declare_incomparable_sums(library: &mut Library) {
    fn mark<'a>(frame: &Frame<'a>, sum: Value<'a>) -> Outcome<'a> {
        Ok(frame.opaque(Inner::IncomparableSum(only(&[sum])?)))
    }
    let sums: [(_, Native); 2] = [
        ("add", |frame, arguments| add(frame, arguments).and_then(|sum| mark(frame, sum))),
        ("sub", |frame, arguments| subtract(frame, arguments).and_then(|sum| mark(frame, sum))),
    ];
    for (name, native) in sums {
        library.functions.entry(name).or_default().iter_mut().for_each(|it| it.native = native);
    }
}

fn only<'a>(arguments: &[Value<'a>]) -> Result<Quantity<'a>, Error> {
    match arguments {
        [Value::Opaque(Opaque(Inner::Quantity(quantity) | Inner::IncomparableSum(quantity)))] => {
            Ok(*quantity)
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn parse<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let quantity = Quantity::parse(text, frame.arena);
    Ok(frame.opaque(Inner::Quantity(quantity.map_err(|error| Error::new(error.message()))?)))
}

fn is_quantity<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(Quantity::parse(text, frame.arena).is_ok()))
}

fn compare(frame: &Frame<'_>, arguments: &[Value<'_>]) -> Result<Ordering, Error> {
    let (left, right) = arguments.split_at_checked(1).ok_or(Error::NO_OVERLOAD)?;
    let (left, right) = (only(left)?, only(right)?);
    frame.budget.work_on_bytes(left.arena_digits().min(right.arena_digits()))?;
    Ok(left.compare(right))
}

/// The two sides of `add` or `sub`. The right side may be an integer.
fn operands<'a>(arguments: &[Value<'a>]) -> Result<(Quantity<'a>, Quantity<'a>), Error> {
    match arguments {
        [left, Value::Int(value)] => Ok((only(&[*left])?, Quantity::from(*value))),
        [left, right] => Ok((only(&[*left])?, only(&[*right])?)),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn add<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (left, right) = operands(arguments)?;
    let sum = left.try_add(right, frame.arena, |digits| charge_digits(frame, digits))?;
    Ok(frame.opaque(Inner::Quantity(sum)))
}

fn subtract<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (left, right) = operands(arguments)?;
    let difference = left.try_sub(right, frame.arena, |digits| charge_digits(frame, digits))?;
    Ok(frame.opaque(Inner::Quantity(difference)))
}

fn charge_digits(frame: &Frame<'_>, digits: usize) -> Result<(), Error> {
    frame.reserve(digits)?;
    frame.budget.work(digits)
}

fn approximate<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let quantity = only(arguments)?;
    frame.budget.work(quantity.arena_digits())?;
    Ok(Value::Double(quantity.as_approximate_float()))
}
