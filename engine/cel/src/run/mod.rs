//! The evaluator: each node of the checked tree becomes a closure over its children's closures.
//!
//! The costs charged here are those of cel-go's interpreter, so a rule runs out of budget where
//! it does in the API server.

mod access;
mod calls;
mod fields;
mod frame;
mod literals;
mod loops;
mod prefetch;
mod read_depth;

pub(crate) use access::{access, wrap};
pub(crate) use calls::invoke;
pub(crate) use frame::Frame;
pub(crate) use literals::{checked_key, present};
pub(crate) use loops::{Range, repeated_key, truth};

use crate::tree::{Expr, Kind};
use crate::{Error, Value, stack};

/// Evaluates one node.
pub(crate) type Step = Box<dyn for<'a> Fn(&mut Frame<'a>) -> Outcome<'a> + Send + Sync>;

pub(crate) type Outcome<'a> = Result<Value<'a>, Error>;

/// A [`Step`], but that a constant needs no call.
enum Operand {
    Constant { index: usize, cost: u64 },
    Computed(Step),
}

impl Operand {
    fn of(expr: &Expr) -> Operand {
        match expr.kind {
            Kind::Constant { index, cost } => Operand::Constant { index, cost },
            _ => Operand::Computed(lower(expr)),
        }
    }

    #[inline(always)]
    fn run<'a>(&self, frame: &mut Frame<'a>) -> Outcome<'a> {
        match self {
            Operand::Constant { index, cost } => {
                frame.budget.add(*cost);
                Ok(frame.constants[*index])
            }
            Operand::Computed(step) => step(frame),
        }
    }
}

pub(crate) fn lower(expr: &Expr) -> Step {
    lower_with(expr, 1)
}

/// A name, and the start of a chain of fields, cost 1; but nothing as a branch of `?:` or a key.
fn lower_uncharged(expr: &Expr) -> Step {
    lower_with(expr, 0)
}

fn lower_with(expr: &Expr, name_cost: u64) -> Step {
    stack::deeper(|| -> Step {
        match &expr.kind {
            &Kind::Constant { index, cost: 0 } => Box::new(move |frame| Ok(frame.constants[index])),
            &Kind::Constant { index, cost } => Box::new(move |frame| {
                frame.budget.add(cost);
                Ok(frame.constants[index])
            }),
            Kind::Global(_) | Kind::Variable(_) | Kind::Local(_) | Kind::Access(_) => {
                access::lower_chain(expr, name_cost)
            }
            Kind::Fallback { operands, unwrap, eager } => {
                access::lower_fallback(operands, *unwrap, *eager)
            }
            Kind::Call(call) => calls::lower_call(call),
            Kind::Logic { decided_by, terms } => logic(*decided_by, terms),
            Kind::Conditional(operands) => conditional(operands),
            Kind::List(members) => literals::lower_list(members),
            Kind::Map(entries) => literals::lower_map(entries),
            Kind::Loop(each) => loops::lower_loop(each),
            Kind::Bind { slot, operands } => bind(*slot, operands),
            Kind::Unresolved(message) => {
                let error = Error::new(message);
                Box::new(move |_| Err(error.clone()))
            }
        }
    })
}

/// A deciding term wins over an error in any other, whichever comes first.
fn logic(decided_by: bool, terms: &[Expr]) -> Step {
    let terms: Box<[Step]> = terms.iter().map(lower).collect();
    Box::new(move |frame| {
        let mut first_error = None;
        for term in &terms {
            match truth(term(frame)) {
                Ok(value) if value == decided_by => return Ok(Value::Bool(decided_by)),
                Ok(_) => {}
                Err(error) => first_error = Some(error.after(first_error)),
            }
        }
        first_error.map_or(Ok(Value::Bool(!decided_by)), Err)
    })
}

fn conditional([condition, then, otherwise]: &[Expr; 3]) -> Step {
    let (condition, then, otherwise) =
        (lower(condition), lower_uncharged(then), lower_uncharged(otherwise));
    Box::new(move |frame| if truth(condition(frame))? { then(frame) } else { otherwise(frame) })
}

/// An error in the bound value surfaces only where the name is used.
fn bind(slot: usize, [value, body]: &[Expr; 2]) -> Step {
    let (value, body) = (lower(value), lower(body));
    Box::new(move |frame| match value(frame) {
        Ok(value) => {
            frame.locals[slot] = value;
            body(frame)
        }
        Err(error) => {
            frame.failed_locals.push((slot, error));
            let result = body(frame);
            frame.failed_locals.pop();
            result
        }
    })
}
