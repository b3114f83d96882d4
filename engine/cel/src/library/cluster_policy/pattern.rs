//! The scalars of a pattern, such as `?*`, `>1Gi`, `1-10` and `a | b & !c`.

#![allow(missing_docs, reason = "only celgate's own crates use these types")]

use std::cmp::Ordering;
use std::sync::Arc;

use celgate_types::Quantity;

use super::{as_number, text_of, to_number};
use crate::library::celgate::glob_matches;
use crate::library::time::read_duration;
use crate::library::{Arguments, Library, Prepared, split_digits};
use crate::run::{Frame, Outcome};
use crate::{Arena, Budget, Error, Type, Value, stack};

/// A pattern that is written as a string.
pub struct TextPattern {
    source: String,
    /// It matches if all terms of one alternative do.
    pub alternatives: Vec<Vec<Term>>,
}

pub enum Term {
    Compare(Comparison, Operand),
    /// Both ends are included.
    InRange(Operand, Operand),
    NotInRange(Operand, Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

pub struct Operand {
    pub text: String,
    /// In nanoseconds.
    pub duration: Option<i64>,
    pub is_quantity: bool,
}

impl Comparison {
    /// As CEL writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Comparison::Equal => "==",
            Comparison::NotEqual => "!=",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        }
    }

    /// The comparison at the start of `text`, and the rest. With none, it is [`Comparison::Equal`].
    pub(super) fn split(text: &str) -> (Comparison, &str) {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        [(">=", GreaterOrEqual), ("<=", LessOrEqual), (">", Greater), ("<", Less), ("!", NotEqual)]
            .into_iter()
            .find_map(|(symbol, comparison)| Some((comparison, text.strip_prefix(symbol)?)))
            .unwrap_or((Equal, text))
    }

    pub(super) fn holds(self, ordering: Ordering) -> bool {
        match self {
            Comparison::Equal => ordering.is_eq(),
            Comparison::NotEqual => ordering.is_ne(),
            Comparison::Less => ordering.is_lt(),
            Comparison::LessOrEqual => ordering.is_le(),
            Comparison::Greater => ordering.is_gt(),
            Comparison::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

impl TextPattern {
    /// Every text is a valid pattern.
    pub fn parse(source: &str) -> TextPattern {
        let terms = |alternative: &str| alternative.split('&').map(Term::parse).collect();
        TextPattern {
            source: source.to_owned(),
            alternatives: source.split('|').map(terms).collect(),
        }
    }

    fn matches(&self, frame: &Frame<'_>, value: Value<'_>) -> Result<bool, Error> {
        if self.source == "*" {
            return Ok(!matches!(value, Value::Null));
        }
        each_scalar(value, |value| {
            let all_hold = |terms: &Vec<Term>| all(terms, |term| term.matches(frame, value));
            Ok(value.as_str() == Some(&self.source) || any(&self.alternatives, all_hold)?)
        })
    }
}

impl Term {
    pub fn parse(text: &str) -> Term {
        let text = text.trim_matches(' ');
        if let Some((low, rest)) = range_end(text) {
            let high = |separator| match range_end(rest.strip_prefix(separator)?)? {
                (high, "") => Some(Operand::parse(high)),
                _ => None,
            };
            if let Some(high) = high("-") {
                return Term::InRange(Operand::parse(low), high);
            } else if let Some(high) = high("!-") {
                return Term::NotInRange(Operand::parse(low), high);
            }
        }
        let (comparison, operand) =
            if text.len() < 2 { (Comparison::Equal, text) } else { Comparison::split(text) };
        Term::Compare(comparison, Operand::parse(operand.trim()))
    }

    pub(super) fn matches(&self, frame: &Frame<'_>, value: Value<'_>) -> Result<bool, Error> {
        use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual};
        let is = |comparison, operand: &Operand| operand.compare(frame, comparison, value);
        Ok(match self {
            Term::Compare(comparison, operand) => is(*comparison, operand)?,
            Term::InRange(low, high) => is(GreaterOrEqual, low)? && is(LessOrEqual, high)?,
            Term::NotInRange(low, high) => is(Less, low)? || is(Greater, high)?,
        })
    }
}

/// A signed decimal with a unit at the start of `text`, and the rest.
fn range_end(text: &str) -> Option<(&str, &str)> {
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let fraction =
        rest.strip_prefix('.').map(split_digits).filter(|(digits, _)| !digits.is_empty());
    let rest = fraction.map_or(rest, |(_, rest)| rest);
    let rest = rest.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
    (!whole.is_empty()).then(|| text.split_at(text.len() - rest.len()))
}

impl Operand {
    pub fn parse(text: &str) -> Operand {
        Operand {
            text: text.to_owned(),
            duration: read_duration(text),
            is_quantity: Quantity::parse(text, &Arena::new()).is_ok(),
        }
    }

    /// Compares as durations, or else as quantities, or else as text with a glob.
    fn compare(
        &self,
        frame: &Frame<'_>,
        comparison: Comparison,
        value: Value<'_>,
    ) -> Result<bool, Error> {
        let text = match value {
            Value::List(_) | Value::Map(_) => return Ok(false),
            Value::Null => "0".into(),
            scalar => text_of(frame, scalar)?,
        };
        let as_durations = || self.duration.and_then(|own| Some(read_duration(&text)?.cmp(&own)));
        let as_quantities = || self.is_quantity.then(|| compare_quantities(&text, &self.text))?;
        frame.budget.work(if self.is_quantity { 1 + text.len() } else { 1 })?;
        Ok(match (as_durations().or_else(as_quantities), comparison) {
            (Some(ordering), _) => comparison.holds(ordering),
            _ if matches!(value, Value::Null) => false,
            (None, Comparison::Equal) => glob_matches(&self.text, &text, frame.budget)?,
            (None, Comparison::NotEqual) => !glob_matches(&self.text, &text, frame.budget)?,
            (None, _) => false,
        })
    }
}

pub(super) fn compare_quantities(left: &str, right: &str) -> Option<Ordering> {
    let arena = Arena::new();
    Some(Quantity::parse(left, &arena).ok()?.compare(Quantity::parse(right, &arena).ok()?))
}

pub(super) fn declare(library: &mut Library) {
    library.function("kyverno.matches", [Type::Dyn, Type::Dyn], Type::Bool, call).prepare(prepare);
}

fn prepare(arguments: &Arguments<'_>) -> Prepared {
    let [_, Some(Value::String(source))] = arguments.constants else { return Ok(None) };
    let pattern = TextPattern::parse(source);
    Ok(Some(Arc::new(move |frame, arguments| {
        pattern.matches(frame, arguments[0]).map(Value::Bool)
    })))
}

fn call<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [value, pattern] = *arguments else { return Err(Error::NO_OVERLOAD) };
    matches(frame, value, pattern).map(Value::Bool)
}

/// `kyverno.matches(value, pattern)`, for the anchors of a patch.
pub fn matches_pattern(
    value: Value<'_>,
    pattern: Value<'_>,
    arena: &Arena,
    budget: &Budget,
) -> Result<bool, Error> {
    matches(&Frame::new(&[], arena, budget, &[], 0), value, pattern)
}

/// A list or map gets here only as the value of a variable, so its keys are never anchors.
fn matches(frame: &Frame<'_>, value: Value<'_>, pattern: Value<'_>) -> Result<bool, Error> {
    frame.budget.work(1)?;
    stack::deeper(|| match (pattern, value) {
        (Value::String(source), _) => {
            frame.reserve(64 * source.len())?;
            TextPattern::parse(source).matches(frame, value)
        }
        (Value::Map(wanted), Value::Map(map)) => all(wanted.entries(), |(key, pattern)| {
            matches(frame, map.get(key).copied().unwrap_or(Value::Null), *pattern)
        }),
        (Value::List([first, ..]), Value::List(items)) => {
            all(items, |item| matches(frame, *item, *first))
        }
        (Value::Map(_) | Value::List(_), _) => Ok(false),
        _ => each_scalar(value, |value| {
            Ok(match (pattern, value) {
                (Value::Null, Value::Null | Value::Bool(false) | Value::String("")) => true,
                (Value::Null, _) => as_number(value) == Some(0.0),
                (Value::Bool(wanted), Value::Bool(holds)) => wanted == holds,
                _ => as_number(pattern).is_some_and(|wanted| to_number(value) == Some(wanted)),
            })
        }),
    })
}

/// A scalar pattern applies to each element of a list.
fn each_scalar<'a>(
    value: Value<'a>,
    test: impl Fn(Value<'a>) -> Result<bool, Error>,
) -> Result<bool, Error> {
    match value {
        Value::List(items) => all(items, |item| test(*item)),
        scalar => test(scalar),
    }
}

pub(super) fn any<T>(items: &[T], test: impl Fn(&T) -> Result<bool, Error>) -> Result<bool, Error> {
    items.iter().map(test).find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))
}

pub(super) fn all<T>(items: &[T], test: impl Fn(&T) -> Result<bool, Error>) -> Result<bool, Error> {
    items.iter().map(test).find(|outcome| *outcome != Ok(true)).unwrap_or(Ok(true))
}
