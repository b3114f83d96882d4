//! The `kyverno-test.yaml` files beside a policy, as one `test.yaml`.
//!
//! Kyverno's expectations are for one rule each, on objects with no defaults. A case here is for a
//! whole policy, on what the API server would send. So each case expects what the original gives
//! for that request, and the test fails if the conversion gives something else.

use std::path::Path;

use super::ConvertedPolicy;
use super::document::{items, map, text, with_comment};
use crate::apiserver::State;
use crate::decision::{Outcome, RuleResult};
use crate::document::{Diagnostic, Node, Severity, Source};
use crate::engine::Engine;
use crate::request::{Operation, Request};
use crate::testing::{ExportedCase, export_kyverno_tests};

impl ConvertedPolicy {
    /// The test as YAML, or `None` if there is no case. An error is added for what had to be left out.
    pub fn test(&self, diagnostics: &mut Vec<Diagnostic>) -> Option<String> {
        let exported = export_kyverno_tests(
            Path::new(self.original.source().name()),
            &self.original,
            diagnostics,
        );
        let originals = [&self.original].into_iter().chain(&self.original_exceptions);
        let original = originals
            .cloned()
            .fold(Engine::builder(), |builder, it| builder.manifest(it))
            .skip_unsupported()
            .build_leniently();
        let converted = Engine::builder()
            .source(Source::new("", [&*self.policies, &self.exceptions].join("---\n")))
            .build_leniently();
        let mut cases: Vec<Node> = Vec::new();
        let mut seen = Vec::new();
        for case in &exported {
            let is_about = |rules: &[String]| {
                case.rule.is_empty() || rules.iter().any(|rule| case.rule.ends_with(rule.as_str()))
            };
            for (name, rules) in self.rules.iter().filter(|(_, rules)| is_about(rules)) {
                let identity = (name, case.object.location(), case.operation);
                if seen.contains(&identity) {
                    continue;
                }
                seen.push(identity);
                let is_own = |result: &RuleResult<'_>| {
                    result.policy.rule.as_ref().is_some_and(|it| rules.contains(&it.name))
                };
                let is_sibling = |result: &RuleResult<'_>| {
                    self.rules.iter().any(|(other, its)| other == result.policy() && its == rules)
                };
                let outcomes = outcome(&original, case, is_own).and_then(|wanted| {
                    Ok((
                        wanted,
                        outcome(&converted, case, is_sibling)?,
                        outcome(&converted, case, |it| it.policy() == name)?,
                    ))
                });
                let (wanted, of_rules, own) = match outcomes {
                    Ok(outcomes) => outcomes,
                    Err(error) => {
                        let message = format!(
                            "a test case is left out, since a cluster would refuse the object: {}",
                            error.message
                        );
                        diagnostics.push(Diagnostic {
                            message,
                            severity: Severity::Warning,
                            ..error
                        });
                        continue;
                    }
                };
                let violates = |outcome| matches!(outcome, Some(Outcome::Fail | Outcome::Error));
                let agrees = violates(wanted) == violates(of_rules);
                if !agrees {
                    let message = format!(
                        "the conversion of '{}' disagrees with the original on this object",
                        self.original.name()
                    );
                    diagnostics.push(Diagnostic::error(message).at(case.object.location()));
                }
                // Of the policies for one rule, the one that matches has the case.
                if own.is_some() || of_rules.is_none() {
                    cases.push(case_node(
                        case,
                        (self.rules.len() > 1).then_some(name),
                        if agrees { own } else { wanted },
                    ));
                }
            }
        }
        let heading = format!(
            "From the tests of the {} {}. Each case expects what that gives.",
            self.original.kind(),
            self.original.name()
        );
        (!cases.is_empty())
            .then(|| with_comment(&heading, &[], "Test", vec![("cases", items(cases))]))
    }
}

/// The gravest outcome among the results that count. `None` if there is none.
fn outcome(
    engine: &Engine,
    case: &ExportedCase,
    counts: impl Fn(&RuleResult<'_>) -> bool,
) -> Result<Option<Outcome>, Diagnostic> {
    let mut state = State::default();
    case.state.iter().for_each(|object| _ = state.add(object));
    let request =
        case.user.iter().fold(Request::new(&case.object).operation(case.operation), Request::user);
    let decision = engine.judge(&case.groups.iter().fold(request, Request::group), &state)?;
    let has = |outcome: &Outcome| {
        decision.results().iter().any(|it| it.outcome() == *outcome && counts(it))
    };
    Ok([Outcome::Error, Outcome::Fail, Outcome::Pass, Outcome::Skip].into_iter().find(has))
}

fn case_node(case: &ExportedCase, policy: Option<&String>, expected: Option<Outcome>) -> Node {
    let operation =
        Some(case.operation).filter(|it| *it != Operation::Create).map(Operation::as_str);
    map([
        ("name", text(format!("{} {}", case.object.kind(), case.object.name()))),
        ("policy", text(policy.cloned())),
        ("expect", text(expected.map_or("unmatched".to_owned(), |it| it.to_string()))),
        ("operation", text(operation)),
        ("user", text(case.user.clone())),
        ("groups", text(case.groups.clone())),
        ("state", items(case.state.iter().map(|it| it.to_node()))),
        ("object", case.object.to_node()),
    ])
}
