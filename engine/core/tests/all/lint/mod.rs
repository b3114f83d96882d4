//! Tests of `Engine::lint`, and their helpers.

#![allow(clippy::unwrap_used)]

mod blind_spots;
mod cluster;
mod documents;
mod fields;
mod guards;
mod precision;
mod properties;

use celgate::lint::{Finding, Report};
use celgate::{Engine, Source, State};
use serde_json::{Value, json};

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      subresources: {scale: {specReplicasPath: .spec.size}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size]
              properties:
                size: {type: integer}
                mode: {type: string, enum: [Fast, Safe], default: Safe}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                main: &step
                  type: object
                  properties:
                    secretRef: &name {type: object, properties: {name: {type: string}}}
                    configRef: *name
                steps: {type: array, items: *step}
                fromSecret: &source {type: object, properties: {reference: *name}}
                fromConfig: *source
";

/// A policy with one validation. `resources` is a space-separated list of
/// `[GROUP:]RESOURCE[=OPERATIONS]`, such as `pods`, `apps:deployments/scale` or `pods=DELETE`.
fn policy(resources: &str, expression: &str) -> Value {
    let rule = |resource: &str| {
        let (resource, operations) =
            resource.split_once('=').unwrap_or((resource, "CREATE,UPDATE"));
        let (group, resource) = resource.split_once(':').unwrap_or(("", resource));
        json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource],
            "operations": Vec::from_iter(operations.split(','))})
    };
    json!({
        "apiVersion": "celgate.dev/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": "rule"},
        "spec": {
            "matchConstraints": {"resourceRules": Vec::from_iter(resources.split(' ').map(rule))},
            "validations": [{"expression": expression}],
        },
    })
}

/// Like [`policy`], with `more` merged into the `spec`.
fn policy_with(resources: &str, expression: &str, more: Value) -> Value {
    let mut policy = policy(resources, expression);
    policy["spec"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    policy
}

fn named(expressions: &[(&str, &str)]) -> Value {
    expressions.iter().map(|(name, text)| json!({"name": name, "expression": text})).collect()
}

fn lint(documents: &[Value]) -> Report {
    let text = Vec::from_iter(documents.iter().map(|it| format!("{it:#}"))).join("\n---\n");
    let mut state = State::default();
    state.add(&WIDGETS.parse().unwrap());
    let engine = Engine::builder().source(Source::new("policy.yaml", text)).build_leniently();
    let report = engine.lint(&state);
    assert_eq!(report.faults, []);
    report
}

/// A finding on one line: `check «underlined text» message; help`.
fn summary(finding: &Finding) -> String {
    let (diagnostic, at) = (&finding.diagnostic, finding.diagnostic.location.as_ref().unwrap());
    let underlined = at.excerpt.as_ref().unwrap().chars().skip(at.column - 1).take(at.width);
    let help = diagnostic.help.as_deref().unwrap_or("");
    format!("{} «{}» {}; {help}", finding.check, String::from_iter(underlined), diagnostic.message)
}

/// Asserts that there is one finding, and that its summary holds each of `texts`.
#[track_caller]
fn assert_finding(policy: Value, texts: &[&str]) -> Finding {
    let mut findings = lint(std::slice::from_ref(&policy)).findings;
    let summaries = Vec::from_iter(findings.iter().map(summary));
    let is_expected = summaries.len() == 1 && texts.iter().all(|text| summaries[0].contains(text));
    assert!(is_expected, "{texts:?} are not the finding in {summaries:#?}\nfor {}", policy["spec"]);
    findings.remove(0)
}

#[track_caller]
fn assert_clean(policy: Value) {
    let findings = lint(std::slice::from_ref(&policy)).findings;
    assert_eq!(Vec::from_iter(findings.iter().map(summary)), [""; 0], "for {}", policy["spec"]);
}
