//! `test.yaml`.

use super::{BAD, GOOD, OURS, OWNED, policy, test};
use crate::support::{Folder, Run};

fn run(expression: &str, cases: &[&str]) -> Run {
    Folder::with(&[("policy.yaml", &policy(OURS, &[expression])), ("test.yaml", &test(cases))])
        .run("test .")
}

/// Asserts that the expression is true with `given`, and not without it.
#[track_caller]
fn sees(expression: &str, given: &str) {
    run(expression, &[&format!("object: GOOD, {given}, expect: pass")]).ends(0, &["1 passed"]);
    run(expression, &["object: GOOD, expect: pass"]).ends(1, &["expected pass, got"]);
}

#[test]
fn each_part_of_an_expectation_is_compared() {
    let right = "object: BAD, expect: fail, policy: rule, message: brok, action: deny, fields: [data.owner]";
    run(OWNED, &[right]).ends(0, &["1 passed"]);
    let wrong = [
        ("expect: pass", "expected pass, got fail"),
        ("expect: unmatched", "expected unmatched, got fail"),
        ("expect: fail, message: other", "expected a message with \"other\", got none"),
        ("expect: fail, action: warn", "expected warn, got deny"),
        ("expect: fail, fields: []", "expected [], got [data.owner]"),
        (
            "expect: fail, fields: [data.owner, kind]",
            "expected [data.owner, kind], got [data.owner]",
        ),
    ];
    for (expectation, difference) in wrong {
        run(OWNED, &[right, &format!("name: second, object: BAD, {expectation}")]).ends(
            1,
            &[
                "failed: second",
                "test.yaml:5:",
                difference,
                "fail[rule]: broken (data.owner)",
                "1 passed, 1 failed",
            ],
        );
    }
}

#[test]
fn neither_an_error_nor_a_mismatch_passes_for_another_outcome() {
    run("object.data.owner == 'x'", &["object: BAD, expect: fail"])
        .ends(1, &["expected fail, got error", "no such key: data"]);
    run(OWNED, &["object: {apiVersion: x.example/v1, kind: Other}, expect: pass"])
        .ends(1, &["expected pass, got unmatched"]);
    run(OWNED, &["object: GOOD, policy: rlue, expect: unmatched"])
        .ends(1, &["there is no policy 'rlue'"]);
}

#[test]
fn a_case_describes_the_request() {
    sees(
        "request.userInfo.username == 'dev' && 'shop' in request.userInfo.groups",
        "user: dev, groups: [shop]",
    );
    sees("object == null && oldObject.data.owner == 'shop'", "operation: DELETE");
    sees("request.operation == 'UPDATE' && oldObject.metadata.name == 'bad'", "oldObject: BAD");
    sees("request.subResource == 'status'", "subresource: status");
    let exec = "object: {apiVersion: v1, kind: PodExecOptions, metadata: {name: web}, command: [sh]}, \
                operation: CONNECT, resource: v1/pods, subresource: exec, expect: pass";
    run(
        "request.resource.resource == 'pods' && request.name == 'web' && object.command == ['sh']",
        &[exec],
    )
    .ends(0, &["1 passed"]);
}

#[test]
fn a_case_describes_the_world() {
    sees("resource.Get('v1', 'configmaps', 'default', 'bad') != null", "state: [BAD]");
    sees("resource.List('v1', 'pods', '').items.size() == 0", "state: []");
    sees("time.now() == timestamp('2030-01-31T12:00:00Z')", "now: '2030-01-31T12:00:00Z'");
    sees(
        "image.GetMetadata('web:1').config.User == 'app'",
        "images: {'web:1': {config: {User: app}}}",
    );
    sees(
        "globalContext.Get('teams', 'names') == ['shop']",
        "globalContext: {teams: {names: [shop]}}",
    );
    sees(
        "http.Get('https://a.example').n == 1 && http.Post('https://a.example', {}).statusCode == 403",
        "http: [{url: 'https://a.example', body: {'n': 1}}, {url: 'https://a.example', method: POST, status: 403}]",
    );
    sees(
        "['get', 'list'].map(verb, authorizer.group('').resource('pods').check(verb).allowed()) == [true, false]",
        "authorizer: [{resource: secrets, allowed: false}, {verb: get, resource: pods, allowed: true}]",
    );
}

#[test]
fn objects_get_the_defaults_of_a_cluster() {
    run(
        "object.spec.restartPolicy == 'Always'",
        &["object: {apiVersion: v1, kind: Pod, spec: {}}, expect: pass"],
    )
    .ends(0, &["1 passed"]);
}

#[test]
fn settings_and_defaults_last_for_one_case() {
    let policy = policy(OURS, &["object.data.owner == params.owner"]) + "  params: {owner: lab}\n";
    let test = test(&["set: {rule.owner: shop}, expect: pass", "name: unchanged"])
        + &format!("defaults: {{object: {GOOD}, expect: fail}}\n");
    Folder::with(&[("policy.yaml", &policy), ("test.yaml", &test)])
        .run("test .")
        .ends(0, &["2 passed"]);
}

#[test]
fn every_object_of_a_file_must_meet_the_expectation_and_is_not_loaded_as_a_policy() {
    let unsupported = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: old}}";
    let folder = Folder::with(&[
        ("policy.yaml", &policy(OURS, &[OWNED])),
        ("objects.yaml", &format!("{GOOD}\n---\n{BAD}\n")),
        ("old.yaml", unsupported),
        (
            "test.yaml",
            &test(&[
                "name: all, object: objects.yaml, expect: pass",
                "object: old.yaml, expect: unmatched",
            ]),
        ),
    ]);
    folder.run("test .").ends(1, &["failed: all: ConfigMap bad", "2 passed, 1 failed"]);
}

#[test]
fn packs_and_payloads_can_be_tested() {
    let pod = "object: {apiVersion: v1, kind: Pod, spec: {hostPID: true, containers: [{name: a}]}}";
    let cases =
        [&format!("{pod}, expect: fail")[..], &format!("{pod}, policy: privileged, expect: pass")];
    let folder = Folder::with(&[
        ("a/test.yaml", &(test(&cases) + "packs: [pod-security/baseline]\n")),
        ("b/policy.yaml", &(policy(OURS, &["object.size < 3"]) + "  evaluation: {mode: JSON}\n")),
        ("b/test.yaml", &test(&["object: {size: 3}, expect: fail, fields: [size]"])),
    ]);
    folder.run("test . --strict --coverage").ends(0, &["3 passed", "made 1 of 1 "]);
}

#[test]
fn a_faulty_case_is_an_error_with_its_line() {
    let faulty = [
        ("object: GOOD, expcet: pass", "unknown field `cases[0].expcet`"),
        ("object: GOOD", "`expect` is required"),
        ("expect: pass", "`object` must give at least one object"),
        ("object: 7, expect: pass", "expected an object or a path"),
        ("object: gone.yaml, expect: pass", "cannot read gone.yaml"),
        ("object: {spec: {}}, expect: pass", "not a Kubernetes object"),
        ("object: GOOD, expect: pass, fields: [a]", "only for a case that expects fail or error"),
        ("object: GOOD, oldObject: BAD, operation: DELETE, expect: pass", "only for an UPDATE"),
        ("object: GOOD, now: soon, expect: pass", "must be an RFC 3339 time"),
        ("object: GOOD, subresource: pods/exec, expect: pass", "the part after the slash"),
        ("object: GOOD, set: {rule.x: 1}, expect: pass", "has no `params`"),
        ("object: GOOD, state: [{data: {}}], expect: pass", "not a Kubernetes object"),
    ];
    for (case, cause) in faulty {
        run(OWNED, &[case]).ends(2, &[cause, "test.yaml:4:"]);
    }
}

#[test]
fn a_secret_and_control_characters_stay_out_of_the_output() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter2}}";
    let cases = [
        (format!("object: {secret}, expect: pass"), 1),
        (format!("object: {secret}, expcet: pass"), 2),
        (format!("object: {secret}, now: soon, expect: pass"), 2),
        (format!("object: GOOD, state: {secret}, expect: pass"), 2),
        ("name: \"a\\e[2Jb\", object: GOOD, expect: skip".to_owned(), 1),
    ];
    for (case, code) in cases {
        let output = run("object.data.key == ''", &[&case]).ends(code, &["test.yaml:4:"]).output();
        assert!(
            !["hunter2", "aHVudGVyMg", "\u{1b}"].iter().any(|text| output.contains(text)),
            "{output}"
        );
    }
}
