//! An explained request tries every policy, so it shows what the index must not change.

use celgate_cel::Arena;

use crate::apiserver::State;
use crate::decision::Decision;
use crate::document::{Manifest, Source};
use crate::engine::Engine;
use crate::request::{AdmissionRequest, Request, SkippedFields};

const SELECTORS: [&str; 9] = [
    "",
    "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}",
    "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [bank, shop]}]}",
    "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [shop]}]}",
    "namespaceSelector: {matchLabels: {tier: production}}",
    "namespaceSelector: {matchLabels: {tier: production}}, objectSelector: {matchLabels: {team: a}}",
    "objectSelector: {matchLabels: {team: a}}",
    "objectSelector: {matchExpressions: [{key: team, operator: NotIn, values: [a]}]}",
    "objectSelector: {matchExpressions: [{key: team, operator: Exists}]}",
];
const VERSION: &str = "apiVersion: admissionregistration.k8s.io/v1";
const FAILS: &str = "validations: [{expression: 'false'}]";

fn constraints(version: &str, resources: &str, selector: &str) -> String {
    format!(
        "matchConstraints: {{resourceRules: [{{apiGroups: ['*'], apiVersions: [{version}], \
         operations: ['*'], resources: [{resources}]}}], {selector}}}"
    )
}

fn bound(spec: &str, bindings: &[&str]) -> String {
    let policy = format!(
        "{{{VERSION}, kind: ValidatingAdmissionPolicy, metadata: {{name: p}}, spec: {{{spec}}}}}"
    );
    bindings.iter().enumerate().fold(policy, |text, (index, selector)| {
        format!(
            "{text}\n---\n{{{VERSION}, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: b{index}}}, \
             spec: {{policyName: p, validationActions: [Deny], matchResources: {{{selector}}}}}}}"
        )
    })
}

fn engine(policies: &str) -> Engine {
    let engine = Engine::builder().source(Source::new("p.yaml", policies)).build_leniently();
    assert_eq!(engine.policy_names().count(), 1, "{:?}", engine.warnings());
    engine
}

fn policies() -> Vec<String> {
    let mut all = Vec::new();
    for own in SELECTORS {
        for (version, rest) in [
            ("v1", FAILS),
            ("v2", FAILS),
            ("v1", "validations: [{expression: 'no such'}]"),
            ("v1", &format!("paramKind: {{apiVersion: example.com/v1, kind: Absent}}, {FAILS}")),
        ] {
            let spec = format!("{}, {rest}", constraints(version, "'*', widgets", own));
            all.extend(SELECTORS.map(|binding| bound(&spec, &[binding])));
            all.push(bound(&spec, &[SELECTORS[1], SELECTORS[6]]));
            all.push(bound(&spec, &[SELECTORS[1], ""]));
        }
        let spec = format!("{}, {FAILS}", constraints("v1", "pods", own).replacen("'*'", "''", 1));
        for (version, kind, namespace) in [
            ("celgate.dev/v1", "ValidatingPolicy", ""),
            ("policies.kyverno.io/v1", "NamespacedValidatingPolicy", "namespace: shop"),
        ] {
            all.push(format!(
                "{{apiVersion: {version}, kind: {kind}, metadata: {{name: p, {namespace}}}, spec: {{{spec}}}}}"
            ));
        }
    }
    all
}

fn requests() -> Vec<Request> {
    let object = |of_type: &str, namespace: &str, team: &str, template_team: &str| -> Manifest {
        format!(
            "{{{of_type}, metadata: {{name: shop, namespace: {namespace}, labels: {{team: {team}}}}}, \
             spec: {{template: {{metadata: {{labels: {{team: {template_team}}}}}}}}}}}"
        )
        .parse()
        .unwrap()
    };
    let mut all = Vec::new();
    for of_type in [
        "apiVersion: v1, kind: Pod",
        "apiVersion: v1, kind: Namespace",
        "apiVersion: v1, kind: Node",
        "apiVersion: apps/v1, kind: Deployment",
        "apiVersion: example.com/v1, kind: Widget",
        "apiVersion: example.com/v2, kind: Widget",
    ] {
        for namespace in ["shop", "other"] {
            let [a, b] = [("a", "b"), ("b", "a")].map(|(x, y)| object(of_type, namespace, x, y));
            let update = Request::new(&b).replacing(&a);
            all.extend([Request::new(&a), Request::new(&b), update.clone()]);
            all.push(update.unknown("oldObject"));
        }
    }
    all
}

#[test]
fn leaving_policies_out_changes_no_result_and_no_assumption() {
    let requests = requests();
    let state = State::default().without_defaults();
    let told =
        |decision: Decision<'_>| format!("{:?} {:?}", decision.results(), decision.assumptions());
    for policy in policies() {
        let engine = engine(&policy);
        for request in &requests {
            let [indexed, all] = [request.clone(), request.clone().explained()]
                .map(|request| told(engine.judge(&request, &state).unwrap()));
            assert_eq!(indexed, all, "{policy}\n{request:?}");
        }
    }
}

#[test]
fn a_policy_for_another_namespace_or_label_is_not_tried() {
    let review = br#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7", "operation": "CREATE", "namespace": "other",
        "resource": {"version": "v1", "resource": "pods"},
        "object": {"metadata": {"labels": {"team": "b"}}}}}"#;
    let arena = Arena::new();
    let (admission, _) =
        AdmissionRequest::from_review(review, SkippedFields::default(), &arena).unwrap();
    let spec = format!("{}, {FAILS}", constraints("v1", "pods", ""));
    let is_tried = SELECTORS.map(|selector| {
        !engine(&bound(&spec, &[selector])).policies.candidates(&admission).is_empty()
    });
    assert_eq!(is_tried, [true, false, false, true, true, false, false, true, true]);
}
