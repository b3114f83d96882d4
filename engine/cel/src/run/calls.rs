//! Calls. Their arguments are evaluated in order onto the stack, and the first error wins.

use super::read_depth::ReadDepth;
use super::{Frame, Operand, Outcome, Step, lower, lower_uncharged, truth};
use crate::library::Cost;
use crate::library::cluster_policy::OR_ELSE;
use crate::tree::{Call, Callee, Kind};
use crate::value::{equal, same_text};
use crate::{Budget, Error, Value};

pub(super) fn lower_call(call: &Call) -> Step {
    let callee = call.callee.clone();
    let read_depth = ReadDepth::of(call.callee.name);
    match (callee.name, &call.arguments[..]) {
        ("!_", [operand]) => {
            let operand = lower(operand);
            Box::new(move |frame| {
                frame.budget.add(1);
                Ok(Value::Bool(!truth(operand(frame))?))
            })
        }
        (OR_ELSE, [first, second]) => {
            let (first, second) = (lower(first), lower(second));
            Box::new(move |frame| match first(frame) {
                Err(error) if error.is_catchable() => second(frame),
                outcome => outcome,
            })
        }
        ("_==_" | "_!=_", [left, right]) if let Kind::Constant { index, cost: 0 } = right.kind => {
            let left = lower(left);
            let wanted = callee.name == "_==_";
            Box::new(move |frame| {
                let arguments = [left(frame)?, frame.constants[index]];
                if let Some(is_equal) = equal_scalars(callee.cost, frame.budget, &arguments) {
                    return Ok(Value::Bool(is_equal == wanted));
                }
                callee.cost.charge(frame.budget, &arguments)?;
                match arguments {
                    [Value::Opaque(_), _] => run(&callee, frame, &arguments),
                    [left, right] => Ok(Value::Bool(equal(&left, &right, frame.budget)? == wanted)),
                }
            })
        }
        ("_==_" | "_!=_", [left, right]) => {
            let (left, right) = (Operand::of(left), Operand::of(right));
            let wanted = callee.name == "_==_";
            Box::new(move |frame| {
                let arguments = [left.run(frame)?, right.run(frame)?];
                match equal_scalars(callee.cost, frame.budget, &arguments) {
                    Some(is_equal) => Ok(Value::Bool(is_equal == wanted)),
                    None => invoke_checked(read_depth, &callee, frame, &arguments),
                }
            })
        }
        (_, [only]) => {
            // A free call only stands in for something else, so reading its argument is free too.
            let only = if matches!(callee.cost, Cost::Fixed(0)) {
                lower_uncharged(only)
            } else {
                lower(only)
            };
            Box::new(move |frame| {
                let arguments = [only(frame)?];
                invoke_checked(read_depth, &callee, frame, &arguments)
            })
        }
        (_, [first, second]) => {
            let (first, second) = (Operand::of(first), Operand::of(second));
            Box::new(move |frame| {
                let arguments = [first.run(frame)?, second.run(frame)?];
                invoke_checked(read_depth, &callee, frame, &arguments)
            })
        }
        (_, arguments) => {
            let steps: Box<[Step]> = arguments.iter().map(lower).collect();
            Box::new(move |frame| {
                let arguments = frame.arena.alloc_slice_fill_copy(steps.len(), Value::Null);
                for (argument, step) in arguments.iter_mut().zip(&steps) {
                    *argument = step(frame)?;
                }
                invoke_checked(read_depth, &callee, frame, arguments)
            })
        }
    }
}

/// Compares and charges, for the usual operands. `None` leaves both to the general way.
#[cfg_attr(not(debug_assertions), inline(always))]
fn equal_scalars(cost: Cost, budget: &Budget, pair: &[Value<'_>; 2]) -> Option<bool> {
    let (is_equal, cost) = match (cost, pair) {
        (Cost::Fixed(_) | Cost::Traversal | Cost::Formula(_), _) => return None,
        (_, [Value::Bool(left), Value::Bool(right)]) => (left == right, 1),
        (_, [Value::Int(left), Value::Int(right)]) => (left == right, 1),
        (_, [Value::String(left), Value::String(right)]) => {
            let cost = Cost::of_short_texts(left, right)?;
            (same_text(left, right), cost)
        }
        _ => return None,
    };
    budget.add(cost);
    Some(is_equal)
}

/// Charges for a call and makes it.
pub(crate) fn invoke<'a>(
    callee: &Callee,
    frame: &mut Frame<'a>,
    arguments: &[Value<'a>],
) -> Outcome<'a> {
    invoke_checked(ReadDepth::of(callee.name), callee, frame, arguments)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn invoke_checked<'a>(
    read_depth: ReadDepth,
    callee: &Callee,
    frame: &mut Frame<'a>,
    arguments: &[Value<'a>],
) -> Outcome<'a> {
    callee.cost.charge(frame.budget, arguments)?;
    read_depth.check(arguments, frame.budget)?;
    run(callee, frame, arguments)
}

#[inline]
fn run<'a>(callee: &Callee, frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    if let Some(specialized) = &callee.specialized {
        return match specialized(frame, arguments) {
            Err(error) if error.is_no_overload() => Err(no_overload(callee.name, arguments)),
            outcome => outcome,
        };
    }
    for native in &callee.natives {
        match native(frame, arguments) {
            Err(error) if error.is_no_overload() => {}
            outcome => return outcome,
        }
    }
    Err(no_overload(callee.name, arguments))
}

#[cold]
fn no_overload(name: &str, arguments: &[Value<'_>]) -> Error {
    let types: Vec<&str> = arguments.iter().map(|argument| argument.type_name()).collect();
    Error::new(match (name.strip_prefix(['_', '@']), &types[..]) {
        (Some(operator), [left, right]) => {
            format!("no such overload: {left} {} {right}", operator.trim_end_matches('_'))
        }
        _ => format!("no such overload: {name}({})", types.join(", ")),
    })
}
