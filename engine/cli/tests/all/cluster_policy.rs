//! ClusterPolicies in each command, `--skip-unsupported`, and `convert`.

#![allow(clippy::unwrap_used)]

use std::fs;

use serde_json::json;

use crate::support::{Folder, celgate_in, project};

const POLICY: &str = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: pods}
spec:
  validationFailureAction: Enforce
  rules:
  - name: pinned
    match: {any: [{resources: {kinds: [Pod]}}]}
    validate:
      message: Pin it
      pattern: {spec: {containers: [{image: '!*:latest'}]}}
";
const GENERATION: &str = "  - name: label
    match: {any: [{resources: {kinds: [Pod]}}]}
    generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: a, data: {}}
";
const PODS: &str = "{apiVersion: v1, kind: Pod, metadata: {name: bad}, spec: {containers: [{name: a, image: 'a:latest'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: good}, spec: {containers: [{name: a, image: 'a:1'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: legacy}, spec: {containers: [{name: a, image: 'a:latest'}]}}
";
const EXCEPTION: &str = "apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: legacy, namespace: default}
spec:
  exceptions: [{policyName: pods, ruleNames: [pinned]}]
  match: {any: [{resources: {kinds: [Pod], names: [legacy]}}]}
";
const TEST: &str = "apiVersion: cli.kyverno.io/v1alpha1
kind: Test
policies: [policy.yaml]
exceptions: [exception.yaml]
resources: [../pods.yaml]
results:
- {policy: pods, rule: pinned, resources: [bad], result: fail}
- {policy: pods, rule: pinned, resources: [good], result: pass}
- {policy: pods, rule: pinned, resources: [legacy], result: skip}
";
const SKIPPED: &str = "rule 'label' of ClusterPolicy 'pods'";

fn repository(policy: &str) -> Folder {
    Folder::with(&[
        ("p/policy.yaml", policy),
        ("p/exception.yaml", EXCEPTION),
        ("p/kyverno-test.yaml", TEST),
        ("pods.yaml", PODS),
    ])
}

#[test]
fn each_command_stops_at_an_unsupported_rule_or_names_it_as_left_out() {
    let folder = repository(&format!("{POLICY}{GENERATION}"));
    for (command, code, refused) in
        [("check -p p pods.yaml", 1, 2), ("test p", 0, 2), ("lint p", 0, 1)]
    {
        folder.run(command).ends(
            refused,
            &["policy.yaml:14:5", "`spec.rules[1].generate` is unsupported", "--skip-unsupported"],
        );
        folder
            .run(&format!("{command} --skip-unsupported"))
            .ends(code, &[&format!("; left out as unsupported: {SKIPPED}.")]);
    }
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bad"}, "spec": {"containers": [{"name": "a", "image": "a:latest"}]}});
    let event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Request", "auditID": "1", "stage": "ResponseComplete",
        "verb": "create", "user": {"username": "jane"}, "requestURI": "/api/v1/namespaces/shop/pods", "requestObject": pod,
        "objectRef": {"resource": "pods", "namespace": "shop", "name": "bad", "apiVersion": "v1"},
        "responseStatus": {"code": 201},
        "requestReceivedTimestamp": "2030-01-01T00:00:00Z", "stageTimestamp": "2030-01-01T00:00:00Z",
    });
    folder
        .pipe(&format!("{event}\n"), "replay -p p --skip-unsupported --audit-log -")
        .ends(1, &["1 newly denied", SKIPPED]);
}

#[test]
fn each_format_names_the_rule_and_what_was_left_out() {
    let folder = repository(&format!("{POLICY}{GENERATION}"));
    let run =
        |format: &str| folder.run(&format!("check -p p pods.yaml --skip-unsupported -o {format}"));
    let report = run("json").json();
    assert_eq!(report["results"][0]["rule"], "pinned");
    assert_eq!(report["skipped"], json!([SKIPPED]));
    for (format, rule) in
        [("html", "by the rule pinned"), ("junit", "pods/pinned"), ("sarif", "rule pinned")]
    {
        let output = run(format).stdout;
        assert!(
            output.contains(rule)
                && output.contains("left out as unsupported")
                && output.contains("label"),
            "{output}"
        );
    }
}

#[test]
fn an_explanation_shows_the_pattern_and_no_cel() {
    let run = repository(POLICY).run("check -p p pods.yaml --explain");
    run.ends(1, &["image: !*:latest  =>  false"]);
    assert!(!run.stdout.contains("kyverno.") && !run.stdout.contains(".all("), "{}", run.stdout);
}

#[test]
fn a_test_s_values_stand_in_for_lookups_and_cannot_be_converted() {
    let policy = POLICY
        .replace(
            "    validate:",
            "    context: [{name: tags, configMap: {name: tags}}]\n    validate:",
        )
        .replace("latest", "{{ tags.data.banned }}");
    let folder = repository(&policy);
    let values = "values: {policies: [{name: pods, rules: [{name: pinned, values: {tags.data.banned: latest}}]}]}";
    folder.write("p/kyverno-test.yaml", format!("{TEST}{values}"));
    folder.run("test p").ends(0, &["3 passed"]);
    folder.run("convert p --out new").ends(2, &["stands in for lookups", "0 with a test"]);
}

#[test]
fn a_converted_folder_has_the_exception_and_tests_that_notice_a_change() {
    let folder = repository(POLICY);
    folder.run("convert p --out new").ends(0, &["wrote 1 folder in new, 1 with a test"]);
    folder.run("test new --strict").ends(0, &["3 passed"]);
    folder.run("check -p new pods.yaml").ends(1, &["2 allowed, 1 denied"]);
    folder.run("convert p --out new").ends(0, &[]);

    let file = "new/pods/policy.yaml";
    let edited = fs::read_to_string(folder.path().join(file)).unwrap().replace(":latest", ":old");
    folder.write(file, &edited);
    folder.run("test new").ends(1, &["expected fail, got pass"]);
    folder.run("convert p --out new").ends(2, &["policy.yaml is there already"]);
    assert_eq!(fs::read_to_string(folder.path().join(file)).unwrap(), edited);
}

#[test]
fn convert_prints_what_it_can_and_exits_with_2_for_the_rest() {
    let folder = repository(&format!("{POLICY}{GENERATION}"));
    folder.run("convert p").ends(
        2,
        &["name: pods-pinned", "NOT CONVERTED", "`spec.rules[1].generate` is unsupported"],
    );
    folder.run("convert pods.yaml").ends(2, &["no ClusterPolicy, Policy, constraint, mutator or"]);
    folder
        .run("convert p/exception.yaml")
        .ends(2, &["convert the exception together with its policy"]);
    folder.pipe(POLICY, "convert -").ends(0, &["apiVersion: celgate.dev/v1"]);
}

#[test]
fn the_benchmark_s_cluster_policies_allow_its_pod_and_convert() {
    let run = |arguments: &[&str]| celgate_in(&project(), arguments, b"");
    run(&["check", "-p", "bench/cluster-policies.yaml", "bench/pod.yaml"])
        .ends(0, &["against 12 policies: 1 allowed"]);
    assert_eq!(
        run(&["convert", "bench/cluster-policies.yaml"])
            .ends(0, &[])
            .stdout
            .matches("kind: ValidatingPolicy")
            .count(),
        12
    );
}
