//! Gatekeeper's suites, and its documents in the other commands.

use crate::support::Folder;

const TEMPLATE: &str = r#"
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: unique}
spec:
  crd:
    spec:
      names: {kind: Unique}
      validation: {openAPIV3Schema: {type: object, properties: {word: {type: string}}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package unique
      violation[{"msg": sprintf("taken in %v", [space])}] {
        data.inventory.namespace[space].v1.ConfigMap[input.review.name]
        space != input.review.namespace
      }
      violation[{"msg": sprintf("by %v", [input.review.userInfo.username])}] { true }
"#;
const CONSTRAINT: &str = "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Unique, metadata: {name: names}, spec: {}}";
const REVIEW: &str = "{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {operation: UPDATE, \
    userInfo: {username: jane}, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}}";

fn config_map(namespace: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: {namespace}}}}}\n"
    )
}

/// `test` is the rest of the suite's one test.
fn suite(test: &str) -> Folder {
    let suite = format!(
        "{{kind: Suite, apiVersion: test.gatekeeper.sh/v1alpha1, tests: [{{name: t, template: template.yaml, {test}}}]}}"
    );
    Folder::with(&[
        ("template.yaml", TEMPLATE),
        ("constraint.yaml", CONSTRAINT),
        ("invalid.yaml", &CONSTRAINT.replace("spec: {}", "spec: {parameters: {word: 1}}")),
        ("object.yaml", &config_map("x")),
        ("others.yaml", &(config_map("p") + &config_map("q"))),
        ("review.yaml", REVIEW),
        ("suite.yaml", &suite),
    ])
}

fn case(fields: &str) -> Folder {
    suite(&format!("constraint: constraint.yaml, cases: [{{name: c, {fields}}}]"))
}

#[test]
fn a_suite_counts_the_violations_that_match() {
    let taken = "object: object.yaml, inventory: [others.yaml], assertions:";
    for (fields, code, words) in [
        (
            format!("{taken} [{{}}, {{violations: 2}}, {{violations: 1, message: 'in q$'}}]"),
            0,
            "1 passed",
        ),
        (
            format!("{taken} [{{violations: no, message: by}}, {{violations: 'yes'}}]"),
            0,
            "1 passed",
        ),
        (format!("{taken} [{{violations: 3}}]"), 1, "expected exactly 3 violations, got 2"),
        (format!("{taken} [{{violations: no}}]"), 1, "taken in p"),
        (format!("{taken} [{{violations: some}}]"), 2, "must be yes, no or a number"),
        (format!("{taken} [{{message: '('}}]"), 2, "is no regular expression"),
        (format!("{taken} []"), 2, "must have at least one item"),
        ("object: object.yaml, assertions: [{violations: no}]".to_owned(), 0, "1 passed"),
        ("object: review.yaml, assertions: [{message: by jane}]".to_owned(), 0, "1 passed"),
        ("object: others.yaml, assertions: [{}]".to_owned(), 2, "exactly one object"),
    ] {
        case(&fields).run("test .").ends(code, &[words]);
    }
}

#[test]
fn a_suite_can_expect_an_invalid_constraint_and_says_what_it_skips() {
    suite("constraint: invalid.yaml, invalid: true").run("test suite.yaml").ends(0, &["1 passed"]);
    suite("constraint: constraint.yaml, invalid: true").run("test .").ends(1, &["but it is valid"]);
    let cases = "cases: [{name: a, object: gone.yaml, skip: true}, {name: b, object: review.yaml, assertions: [{}]}]";
    let skipping = suite(&format!("constraint: constraint.yaml, {cases}"));
    skipping.run("test .").ends(0, &["`skip` is set, so this is not tested", "1 passed"]);
}

#[test]
fn check_takes_the_inventory_from_the_state() {
    let check = "check -p template.yaml -p constraint.yaml object.yaml --as jane";
    let folder = suite("");
    folder
        .run(&format!("{check} --state others.yaml"))
        .ends(1, &["deny[names]: taken in p", "by jane"]);
    folder
        .run("check -p template.yaml object.yaml")
        .ends(0, &["the kind of no constraint", "matched no policy"]);
    folder
        .run("check -p constraint.yaml object.yaml")
        .ends(2, &["is that of no ConstraintTemplate"]);
    folder.run("lint template.yaml constraint.yaml").ends(0, &["0 errors, 0 warnings"]);
}

#[test]
fn convert_says_that_rego_stays() {
    suite("").run("convert template.yaml constraint.yaml").ends(2, &["Rego stays as it is"]);
}
