//! cel-go's math extension, and Kyverno's rounding to a number of digits.

use std::cmp::Ordering;

use crate::library::{ArgumentError, Arguments, Library, Native, Prepared};
use crate::run::{Frame, Outcome};
use crate::value::order;
use crate::{Error, Type, Value};

const NUMBERS: [Type; 3] = [Type::Int, Type::Uint, Type::Double];

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Double, Int};
    declare_extreme(library, "math.@least", |f, a| extreme(f, a, Ordering::Less));
    declare_extreme(library, "math.@greatest", |f, a| extreme(f, a, Ordering::Greater));
    let of_doubles: [(_, _, Native); 7] = [
        ("math.ceil", Double, |_, a| Ok(Value::Double(double(a)?.ceil()))),
        ("math.floor", Double, |_, a| Ok(Value::Double(double(a)?.floor()))),
        ("math.round", Double, |_, a| Ok(Value::Double(double(a)?.round()))),
        ("math.trunc", Double, |_, a| Ok(Value::Double(double(a)?.trunc()))),
        ("math.isInf", Bool, |_, a| Ok(Value::Bool(double(a)?.is_infinite()))),
        ("math.isNaN", Bool, |_, a| Ok(Value::Bool(double(a)?.is_nan()))),
        ("math.isFinite", Bool, |_, a| Ok(Value::Bool(double(a)?.is_finite()))),
    ];
    for (name, result, native) in of_doubles {
        library.function(name, [Double], result, native);
    }
    library.function("math.round", [Double, Int], Double, round_to_digits);
    for number in NUMBERS {
        library.function("math.abs", [number.clone()], number.clone(), absolute);
        library.function("math.sign", [number.clone()], number.clone(), sign);
        library.function("math.sqrt", [number], Double, square_root);
    }
    declare_bits(library, &Int);
    declare_bits(library, &Type::Uint);
}

fn declare_extreme(library: &mut Library, name: &'static str, native: Native) {
    for left in NUMBERS {
        library.function(name, [left.clone()], left.clone(), native);
        library
            .function(name, [Type::list(left.clone())], left.clone(), native)
            .prepare(check_members);
        for right in NUMBERS {
            let result = if left == right { left.clone() } else { Type::Dyn };
            library.function(name, [left.clone(), right], result, native);
        }
    }
}

fn check_members(arguments: &Arguments<'_>) -> Prepared {
    match arguments.written.first().and_then(|list| list.members.as_ref()) {
        Some(members) if members.is_empty() => {
            Err(ArgumentError::new(0, "the list must not be empty"))
        }
        _ => Ok(None),
    }
}

fn declare_bits(library: &mut Library, integer: &Type) {
    let same = [integer.clone(), integer.clone()];
    let by = [integer.clone(), Type::Int];
    let functions: [(_, &[Type], Native); 6] = [
        ("math.bitAnd", &same, |_, a| combine(a, |left, right| left & right)),
        ("math.bitOr", &same, |_, a| combine(a, |left, right| left | right)),
        ("math.bitXor", &same, |_, a| combine(a, |left, right| left ^ right)),
        ("math.bitNot", &same[..1], |_, a| change_bits(a, |bits| !bits)),
        ("math.bitShiftLeft", &by, |_, a| shift(a, u64::unbounded_shl)),
        ("math.bitShiftRight", &by, |_, a| shift(a, u64::unbounded_shr)),
    ];
    for (name, parameters, native) in functions {
        library.function(name, parameters, integer.clone(), native);
    }
}

/// Of equal numbers, the first wins.
fn extreme<'a>(frame: &Frame<'a>, arguments: &[Value<'a>], better: Ordering) -> Outcome<'a> {
    let numbers = if let [Value::List(items)] = arguments { items } else { arguments };
    frame.budget.work(numbers.len())?;
    if !numbers
        .iter()
        .all(|number| matches!(number, Value::Int(_) | Value::Uint(_) | Value::Double(_)))
    {
        return Err(Error::NO_OVERLOAD);
    }
    let (first, rest) =
        numbers.split_first().ok_or_else(|| Error::new("the list must not be empty"))?;
    rest.iter().try_fold(*first, |best, number| match order(number, &best) {
        Some(ordering) => Ok(if ordering == better { *number } else { best }),
        None => Err(Error::new("NaN values cannot be ordered")),
    })
}

fn double(arguments: &[Value<'_>]) -> Result<f64, Error> {
    let [Value::Double(number)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(number)
}

fn round_to_digits<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Double(number), Value::Int(digits)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let factor = 10f64.powi(digits.clamp(-400, 400) as i32);
    Ok(Value::Double((number * factor).round() / factor))
}

fn absolute<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(number)] => {
            number.checked_abs().map(Value::Int).ok_or_else(|| Error::new("integer overflow"))
        }
        [Value::Uint(number)] => Ok(Value::Uint(number)),
        _ => Ok(Value::Double(double(arguments)?.abs())),
    }
}

fn sign<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(number)] => Ok(Value::Int(number.signum())),
        [Value::Uint(number)] => Ok(Value::Uint(number.min(1))),
        [Value::Double(0.0)] => Ok(Value::Double(0.0)),
        _ => Ok(Value::Double(double(arguments)?.signum())),
    }
}

fn square_root<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let number = match *arguments {
        [Value::Int(number)] => number as f64,
        [Value::Uint(number)] => number as f64,
        _ => double(arguments)?,
    };
    Ok(Value::Double(number.sqrt()))
}

fn change_bits<'a>(arguments: &[Value<'a>], change: impl FnOnce(u64) -> u64) -> Outcome<'a> {
    match *arguments {
        [Value::Int(number)] => Ok(Value::Int(change(number as u64) as i64)),
        [Value::Uint(number)] => Ok(Value::Uint(change(number))),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn combine<'a>(arguments: &[Value<'a>], operator: fn(u64, u64) -> u64) -> Outcome<'a> {
    match *arguments {
        [Value::Int(left), Value::Int(right)] => {
            Ok(Value::Int(operator(left as u64, right as u64) as i64))
        }
        [Value::Uint(left), Value::Uint(right)] => Ok(Value::Uint(operator(left, right))),
        _ => Err(Error::NO_OVERLOAD),
    }
}

/// A shift to the right fills with zeros, also in a negative number.
fn shift<'a>(arguments: &[Value<'a>], operator: fn(u64, u32) -> u64) -> Outcome<'a> {
    match *arguments {
        [_, Value::Int(offset @ ..0)] => Err(Error::new(format!("negative offset: {offset}"))),
        [number, Value::Int(offset)] => {
            change_bits(&[number], |bits| operator(bits, offset.min(64) as u32))
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}
