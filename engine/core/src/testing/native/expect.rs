//! Compares what a case expects with the actual results.

use std::collections::BTreeSet;

use super::spec::{self, Case, Expected};
use crate::decision::Outcome;
use crate::policy::Action;
use crate::testing::actual::ActualResults;

/// The first thing that is not as expected.
pub(super) struct Difference {
    /// The field of the case that states the unmet expectation.
    pub(super) key: &'static str,
    pub(super) summary: String,
}

pub(super) fn compare(
    case: &Case,
    expected: Expected,
    actual: &ActualResults<'_, '_>,
) -> Result<(), Difference> {
    let outcome = match expected {
        Expected::Pass => Some(Outcome::Pass),
        Expected::Fail => Some(Outcome::Fail),
        Expected::Error => Some(Outcome::Error),
        Expected::Skip => Some(Outcome::Skip),
        Expected::Unmatched => None,
    };
    let show_outcome = |outcome: Option<Outcome>| {
        outcome.map_or("unmatched".to_owned(), |outcome| outcome.to_string())
    };
    expect_equal("expect", outcome, actual.outcome(), show_outcome)?;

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
        expect_equal("action", action, strongest, |action| action.to_string())?;
    }
    let Some(fields) = &case.fields else { return Ok(()) };
    let blamed = results.iter().flat_map(|result| result.fields()).map(|field| &field.path);
    expect_equal("fields", BTreeSet::from_iter(fields), blamed.collect(), |paths| {
        format!("[{}]", Vec::from_iter(paths.into_iter().map(String::as_str)).join(", "))
    })
}

fn expect_equal<T: PartialEq>(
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
