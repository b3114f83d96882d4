//! Comparing what a case expects with what happened.

use std::collections::BTreeSet;

use super::spec::{self, Case, Expected};
use crate::decision::Outcome;
use crate::policy::Action;
use crate::testing::actual::Actual;

/// The first thing that is not as expected.
pub(super) struct Difference {
    /// The case's field that expects it.
    pub(super) key: &'static str,
    pub(super) summary: String,
}

pub(super) fn compare(
    case: &Case,
    expected: Expected,
    actual: &Actual<'_, '_>,
) -> Result<(), Difference> {
    let outcome = match expected {
        Expected::Pass => Some(Outcome::Pass),
        Expected::Fail => Some(Outcome::Fail),
        Expected::Error => Some(Outcome::Error),
        Expected::Skip => Some(Outcome::Skip),
        Expected::Unmatched => None,
    };
    let word = |outcome: Option<Outcome>| {
        outcome.map_or("unmatched".to_owned(), |outcome| outcome.to_string())
    };
    same("expect", outcome, actual.outcome(), word)?;

    let message = case.message.as_deref().unwrap_or_default();
    let mut results = actual.results.clone();
    results
        .retain(|result| Some(result.outcome()) == outcome && result.message().contains(message));
    if results.is_empty() && case.message.is_some() {
        let summary = format!("expected a message with {message:?}, got none");
        return Err(Difference { key: "message", summary });
    }
    if let Some(action) = case.action {
        let action = match action {
            spec::Action::Deny => Action::Deny,
            spec::Action::Warn => Action::Warn,
            spec::Action::Audit => Action::Audit,
        };
        let is_taken = |action: &Action| results.iter().any(|result| result.action() == *action);
        let strongest =
            [Action::Deny, Action::Warn].into_iter().find(is_taken).unwrap_or(Action::Audit);
        same("action", action, strongest, |action| action.to_string())?;
    }
    let Some(fields) = &case.fields else { return Ok(()) };
    let blamed = results.iter().flat_map(|result| result.fields()).map(|field| &field.path);
    same("fields", BTreeSet::from_iter(fields), blamed.collect(), |paths| {
        format!("[{}]", Vec::from_iter(paths.into_iter().map(String::as_str)).join(", "))
    })
}

fn same<T: PartialEq>(
    key: &'static str,
    expected: T,
    actual: T,
    show: impl Fn(T) -> String,
) -> Result<(), Difference> {
    match expected == actual {
        true => Ok(()),
        false => Err(Difference {
            key,
            summary: format!("expected {}, got {}", show(expected), show(actual)),
        }),
    }
}
