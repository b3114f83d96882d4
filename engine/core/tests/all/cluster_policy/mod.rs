//! Kyverno's ClusterPolicy, and its conversion.

#![allow(clippy::unwrap_used)]

mod conditions;
mod context;
mod conversion;
mod equivalence;
mod exceptions;
mod jmespath;
mod limits;
mod loading;
mod matching;
mod patterns;
mod results;

use celgate::internal::convert;
use celgate::{Engine, Manifest, Source, State};

use crate::support::*;

const FOR_PODS: &str = "match: {any: [{resources: {kinds: [Pod]}}]}";

/// An enforced ClusterPolicy `p`, whose rules are the insides of YAML flow maps.
fn with_rules(spec: &str, rules: &[&str]) -> String {
    let rules = Vec::from_iter(rules.iter().map(|rule| format!("{{{rule}}}"))).join(", ");
    document("kyverno.io/v1", "ClusterPolicy", "p", &format!("rules: [{rules}], {spec}"))
}

/// One enforced rule `r`.
fn rule(fields: &str) -> String {
    with_rules("validationFailureAction: Enforce", &[&format!("name: r, {fields}")])
}

/// One enforced rule `r` for Pods.
fn validating(body: &str) -> String {
    rule(&format!("{FOR_PODS}, validate: {{{body}}}"))
}

fn widget(spec: &str) -> Manifest {
    manifest(&document("example.com/v1", "Widget", "w", spec))
}

fn for_widgets(fields: &str) -> String {
    rule(&format!("match: {{resources: {{kinds: [Widget]}}}}, {fields}"))
}

fn deployment(pod_spec: &str) -> Manifest {
    let template =
        format!("template: {{metadata: {{labels: {{app: web}}}}, spec: {{{pod_spec}}}}}");
    let spec = format!("selector: {{matchLabels: {{app: web}}}}, {template}");
    manifest(&document("apps/v1", "Deployment", "web", &spec))
}

/// The outcomes of the results, joined by spaces.
fn outcomes(engine: &Engine, object: &Manifest, state: &State) -> String {
    let decision = engine.check(object, state).unwrap();
    Vec::from_iter(decision.results().iter().map(|it| it.outcome().to_string())).join(" ")
}

fn outcome(policies: &str, object: &Manifest) -> String {
    outcomes(&engine(policies), object, &State::default())
}

/// The converted policies and exceptions, and the diagnostics.
fn try_converting(policies: &str) -> (String, Vec<String>) {
    let documents = Source::new("policy.yaml", policies).manifests().into_iter();
    let converted = convert(&Vec::from_iter(documents.map(Result::unwrap)));
    let texts = converted.policies.iter().flat_map(|it| [&*it.policies, &it.exceptions]);
    let texts = Vec::from_iter(texts.filter(|it| !it.is_empty()));
    (texts.join("---\n"), converted.diagnostics.iter().map(ToString::to_string).collect())
}

#[track_caller]
fn converted(policies: &str) -> String {
    let (text, diagnostics) = try_converting(policies);
    assert!(diagnostics.is_empty(), "{diagnostics:?}\n{policies}");
    text
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
