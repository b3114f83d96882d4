//! The `kyverno-test.yaml` files beside a policy, or the `suite.yaml` beside its template, as one `test.yaml`.
//!
//! Their expectations are for objects with no defaults, and Kyverno's for one rule each. A case here is for a
//! whole policy, on what the API server would send. So each case expects what the original gives
//! for that request, and the test fails if the conversion gives something else.

use std::path::Path;

use serde_json::Value as Json;

use super::ConvertedPolicy;
use super::document::{items, map, text, with_comment};
use crate::apiserver::{Stage, State};
use crate::decision::{Decision, Outcome, RuleResult};
use crate::document::{Diagnostic, Manifest, Node, Severity, Source};
use crate::engine::Engine;
use crate::formats::gatekeeper::TEMPLATE;
use crate::request::{Operation, Request};
use crate::testing::{ExportedCase, export_kyverno_tests, export_suite_cases};

impl ConvertedPolicy {
    /// The test as YAML, or `None` if there is no case. An error is added for what had to be left out.
    pub fn test(&self, diagnostics: &mut Vec<Diagnostic>) -> Option<String> {
        let exported = match self.companions.iter().find(|it| it.group() == TEMPLATE.group) {
            Some(template) => export_suite_cases(template, &self.original)
                .map_err(|error| diagnostics.push(error))
                .unwrap_or_default(),
            None => {
                let file = Path::new(self.original.source().name());
                export_kyverno_tests(file, &self.original, diagnostics)
            }
        };
        let originals = [&self.original].into_iter().chain(&self.companions);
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
                    result.policy.rule.as_ref().is_none_or(|it| rules.contains(&it.name))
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
                let [by_original, by_converted] =
                    [&original, &converted].map(|engine| mutated(engine, case));
                let mutates_alike =
                    comparable(&by_original, case) == comparable(&by_converted, case);
                let agrees = violates(wanted) == violates(of_rules) && mutates_alike;
                let mutates = converted
                    .documents()
                    .iter()
                    .any(|it| it.name == *name && it.kind == "MutatingPolicy");
                let mutated = if mutates_alike { by_converted } else { by_original };
                if !agrees {
                    let message = format!(
                        "the conversion of '{}' disagrees with the original on this object",
                        self.original.name()
                    );
                    diagnostics.push(Diagnostic::error(message).at(case.object.location()));
                }
                let again = ExportedCase { object: mutated.clone(), ..case.clone() };
                if agrees
                    && mutates
                    && comparable(&self::mutated(&converted, &again), case)
                        != comparable(&mutated, case)
                {
                    let message = format!(
                        "'{name}' changes its own output again, so its test fails on this object"
                    );
                    let help =
                        "guard the change: unlike Kyverno's webhook, celgate's may be called twice";
                    diagnostics.push(
                        Diagnostic::warning(message)
                            .at(case.object.location())
                            .with_help(help.to_owned()),
                    );
                }
                // Of the policies for one rule, the one that matches has the case.
                if own.is_some() || of_rules.is_none() {
                    cases.push(case_node(
                        case,
                        (self.rules.len() > 1).then_some(name),
                        if agrees { own } else { wanted },
                        mutates.then_some(&mutated),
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

fn state_of(case: &ExportedCase) -> State {
    let mut state = State::default();
    case.state.iter().for_each(|object| _ = state.add(object));
    state
}

fn judge<'e>(engine: &'e Engine, case: &ExportedCase) -> Result<Decision<'e>, Diagnostic> {
    let request =
        case.user.iter().fold(Request::new(&case.object).operation(case.operation), Request::user);
    engine.judge(&case.groups.iter().fold(request, Request::group), &state_of(case))
}

fn mutated(engine: &Engine, case: &ExportedCase) -> Manifest {
    let mutated = judge(engine, case).ok().and_then(|decision| decision.mutated().cloned());
    mutated.unwrap_or_else(|| case.object.clone())
}

/// The object with its defaults, and with its lists sorted, since the conversion moves no item.
fn comparable(object: &Manifest, case: &ExportedCase) -> Option<Json> {
    fn sort_lists(value: &mut Json) {
        value.as_object_mut().into_iter().flat_map(|it| it.values_mut()).for_each(sort_lists);
        if let Json::Array(items) = value {
            items.iter_mut().for_each(sort_lists);
            items.sort_by_cached_key(|item| item.is_object().then(|| item.to_string()));
        }
    }
    let mut json =
        state_of(case).prepare(object, Stage::Admit, None).ok()?.manifest.to_node().to_json();
    json.sort_all_objects();
    sort_lists(&mut json);
    Some(json)
}

/// The gravest outcome among the results that count. `None` if there is none.
fn outcome(
    engine: &Engine,
    case: &ExportedCase,
    counts: impl Fn(&RuleResult<'_>) -> bool,
) -> Result<Option<Outcome>, Diagnostic> {
    let decision = judge(engine, case)?;
    let has = |outcome: &Outcome| {
        decision.results().iter().any(|it| it.outcome() == *outcome && counts(it))
    };
    Ok([Outcome::Error, Outcome::Fail, Outcome::Pass, Outcome::Skip].into_iter().find(has))
}

fn case_node(
    case: &ExportedCase,
    policy: Option<&String>,
    expected: Option<Outcome>,
    mutated: Option<&Manifest>,
) -> Node {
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
        (
            "mutated",
            mutated.filter(|_| expected == Some(Outcome::Pass)).map_or(text(()), Manifest::to_node),
        ),
    ])
}
