//! Every built-in function that a template can call. One that has no bound on its time and its
//! memory is not among them.

mod collections;
mod encoding;
mod numbers;
mod patterns;
mod strings;
mod table;

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use celgate::internal::RegoError;
use regorus::unstable::{BUILTINS, Expr, Parser, Ref};
use regorus::{Engine, Source, Value};

use crate::budget;
use crate::error::{self, invalid, unsupported};
use crate::tree::Place;

/// The most bytes that a function may compare, where it compares each item with each.
const MAX_COMPARED: usize = 1 << 28;

pub(crate) struct Builtin {
    pub(crate) name: &'static str,
    pub(crate) arity: u8,
    implementation: Implementation,
}

enum Implementation {
    /// That of regorus, which builds nothing large.
    Plain,
    /// That of regorus, whose memory is at most this many times the size of the arguments.
    Linear(usize),
    /// That of regorus, once this function has found that the arguments are within the limits.
    Checked(fn(&[Value]) -> Result<()>),
    /// Ours, and its result is charged.
    Own(fn(&[Value]) -> Result<Value>),
    /// Ours, which builds nothing large or else charges each part itself.
    Free(fn(&[Value]) -> Result<Value>),
}

use Implementation::{Checked, Free, Linear, Own, Plain};

/// Its argument, charged.
pub(crate) static CHARGE: Builtin = builtin("charge", 1, Own(|given| Ok(given[0].clone())));
/// Its argument, or no items for a scalar, which regorus would refuse to iterate.
pub(crate) static ITERABLE: Builtin = builtin("iterable", 1, Free(collections::iterable));
/// `in`, which regorus makes false where an operand is undefined.
pub(crate) static HAS_MEMBER: Builtin = builtin("has_member", 2, Free(collections::has_member));
pub(crate) static HAS_ENTRY: Builtin = builtin("has_entry", 3, Free(collections::has_entry));
/// Whether an object has so many keys.
pub(crate) static HAS_LENGTH: Builtin = builtin("has_length", 2, Free(collections::has_length));

const fn builtin(name: &'static str, arity: u8, implementation: Implementation) -> Builtin {
    Builtin { name, arity, implementation }
}

pub(crate) fn find(name: &str, place: Place) -> Result<&'static Builtin, RegoError> {
    table::ALL.iter().find(|it| it.name == name).ok_or_else(|| {
        match table::LEFT_OUT.iter().find(|(names, _)| names.iter().any(|it| name.starts_with(it)))
        {
            Some((_, reason)) => unsupported(place, format!("`{name}` {reason}")),
            None => invalid(place, format!("there is no function `{name}`")),
        }
    })
}

impl Builtin {
    pub(crate) fn printed_name(&self) -> String {
        match self.implementation {
            Plain => self.name.to_owned(),
            _ => format!("celgate.{}", self.name),
        }
    }

    pub(crate) fn add_to(&'static self, engine: &mut Engine) -> Result<()> {
        let call = move |given: Vec<Value>| {
            self.call(&given).map_err(|error| {
                let cause = error::split(&error).1;
                match cause.contains(self.name) || self.name == CHARGE.name {
                    true => anyhow::anyhow!(cause),
                    false => anyhow::anyhow!("{}: {cause}", self.name),
                }
            })
        };
        match self.implementation {
            Plain => Ok(()),
            _ => engine.add_extension(self.printed_name(), self.arity, Box::new(call)),
        }
    }

    fn call(&self, given: &[Value]) -> Result<Value> {
        match self.implementation {
            Free(function) => return function(given),
            Own(function) => return budget::charge(function(given)?),
            Linear(factor) => budget::require(total_size(given)?.saturating_mul(factor))?,
            Checked(check) => check(given)?,
            Plain => {}
        }
        budget::charge(call_regorus(self.name, given)?)
    }
}

/// Where regorus's function gives no result, OPA's has an error.
fn call_regorus(name: &str, given: &[Value]) -> Result<Value> {
    // The functions take the call's syntax tree, only to point at it in errors.
    static ARGUMENTS: LazyLock<Result<Vec<Ref<Expr>>>> = LazyLock::new(|| {
        let source = Source::from_contents("argument".to_owned(), "x".to_owned())?;
        Ok(vec![Ref::new(Parser::new(&source)?.parse_expr()?); 4])
    });
    let (arguments, (function, _)) =
        ARGUMENTS.as_ref().ok().zip(BUILTINS.get(name)).context("the interpreter lacks it")?;
    let result = function(arguments[0].span(), &arguments[..given.len()], given, true)?;
    ensure!(result != Value::Undefined, "it has no result for these arguments");
    Ok(result)
}

fn total_size(given: &[Value]) -> Result<usize> {
    given.iter().map(budget::size).sum()
}

/// For a function that may go through its first argument once for each item of its last.
fn check_quadratic(given: &[Value]) -> Result<()> {
    let items = collections::length(&given[given.len() - 1]).unwrap_or(1);
    let compared = budget::size(&given[0])?.saturating_mul(items);
    ensure!(compared <= MAX_COMPARED, "its arguments are too large to compare");
    budget::require(total_size(given)?)
}

fn wrong_type(value: &Value, expected: &str) -> anyhow::Error {
    let found = match value {
        Value::Null | Value::Undefined => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Set(_) => "a set",
        Value::Object(_) => "an object",
    };
    anyhow::anyhow!("it takes {expected}, but got {found}")
}

fn text(value: &Value) -> Result<&str> {
    match value {
        Value::String(text) => Ok(text),
        _ => Err(wrong_type(value, "a string")),
    }
}

fn integer(value: &Value) -> Result<i64> {
    value.as_i64().map_err(|_| wrong_type(value, "a whole number of 64 bits"))
}

/// Those of an array or a set.
fn items(value: &Value) -> Result<Box<dyn Iterator<Item = &Value> + '_>> {
    match value {
        Value::Array(items) => Ok(Box::new(items.iter())),
        Value::Set(items) => Ok(Box::new(items.iter_sorted())),
        _ => Err(wrong_type(value, "an array or a set")),
    }
}
