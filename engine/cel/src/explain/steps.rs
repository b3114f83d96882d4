//! The record of sub-expressions and their values.

use super::origin::Traced;
use crate::Value;
use crate::secrecy::{REDACTED, Secrecy};

const MAX_STEPS: usize = 400;
const MAX_VALUE_BYTES: usize = 120;

/// A sub-expression and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// How many steps enclose it.
    pub depth: usize,
    /// Its source, on one line.
    pub expression: String,
    /// JSON, a summary of a large value, or `error: …`. A Secret's data is redacted.
    pub value: String,
}

#[derive(Default)]
pub(super) struct Steps {
    recorded: Vec<Step>,
    depth: usize,
}

impl Steps {
    /// Starts a step. Those that follow lie within it, until it is closed.
    pub(super) fn open(&mut self, expression: &str) -> Option<usize> {
        if self.recorded.len() >= MAX_STEPS {
            return None;
        }
        let expression = Vec::from_iter(expression.split_whitespace()).join(" ");
        self.recorded.push(Step { depth: self.depth, expression, value: String::new() });
        self.depth += 1;
        Some(self.recorded.len() - 1)
    }

    pub(super) fn close(&mut self, step: Option<usize>, traced: &Traced<'_>) {
        if let Some(step) = step.and_then(|index| self.recorded.get_mut(index)) {
            step.value = describe(traced);
            self.depth = step.depth;
        }
    }

    /// A point to go back to.
    pub(super) fn mark(&self) -> usize {
        self.recorded.len()
    }

    /// Drops the steps since `mark`, which turned out not to matter.
    pub(super) fn forget(&mut self, mark: usize) {
        self.recorded.truncate(mark);
    }

    pub(super) fn finish(self) -> Vec<Step> {
        self.recorded
    }
}

fn describe(traced: &Traced<'_>) -> String {
    match &traced.value {
        Err(_) if traced.secrecy != Secrecy::Open => format!("error: {REDACTED}"),
        Err(error) => format!("error: {error}"),
        Ok(Value::Optional(None)) => "optional.none()".to_owned(),
        Ok(value) => {
            traced.secrecy.show(*value, MAX_VALUE_BYTES).unwrap_or_else(|| summary(*value))
        }
    }
}

fn summary(value: Value<'_>) -> String {
    match value {
        Value::Optional(Some(inner)) => summary(*inner),
        Value::List(items) => format!("(a list of {})", items.len()),
        Value::Map(map) => format!("(a map of {})", map.entries().len()),
        _ => format!("(a long {})", value.type_name()),
    }
}
