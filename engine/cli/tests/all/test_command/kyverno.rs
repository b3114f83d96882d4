//! `kyverno-test.yaml`.

use super::{BAD, GOOD, OWNED, policy};
use crate::support::Folder;

const KYVERNO: &str = "policies.kyverno.io/v1";
const GOOD_PASSES: &str = "policy: rule, resources: [good], result: pass";

/// A suite with one result, at line 6, and `rest` after it.
fn suite(policy: &str, result: &str, rest: &str) -> Folder {
    let test = format!(
        "apiVersion: cli.kyverno.io/v1alpha1\nkind: Test\npolicies: [../policy.yaml]\n\
         resources: [objects.yaml]\nresults:\n  - {{{result}}}\n{rest}\n"
    );
    let others = "{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: other}}";
    Folder::with(&[
        ("policy.yaml", policy),
        (".kyverno-test/kyverno-test.yaml", &test),
        (".kyverno-test/objects.yaml", &[GOOD, BAD, others].join("\n---\n")),
    ])
}

fn owned(result: &str, rest: &str) -> Folder {
    suite(&policy(KYVERNO, &[OWNED]), result, rest)
}

/// Asserts that the expression is true with `rest` and the file `given.yaml`, and not without them.
#[track_caller]
fn sees(expression: &str, rest: &str, given: &str) {
    let folder = suite(&policy(KYVERNO, &[expression]), GOOD_PASSES, rest);
    folder.write(".kyverno-test/given.yaml", given);
    folder.run("test . --strict").ends(0, &["1 passed"]);
    suite(&policy(KYVERNO, &[expression]), GOOD_PASSES, "")
        .run("test .")
        .ends(1, &["expected pass, got"]);
}

#[test]
fn objects_are_named_in_every_way_that_kyverno_has_had() {
    for names in [
        "resources: [bad], kind: Wrong, rule: any, isValidatingPolicy: true",
        "resources: [default/bad]",
        "resource: bad, namespace: default",
        "resourceSpecs: [{version: v1, kind: ConfigMap, name: bad}]",
    ] {
        owned(&format!("policy: rule, {names}, status: fail"), "name: old")
            .run("test . --strict")
            .ends(0, &["Ran 1 test "]);
        owned(&format!("policy: rule, {names}, result: pass"), "").run("test .").ends(
            1,
            &[
                "failed: rule on ConfigMap bad",
                "kyverno-test.yaml:6:",
                "expected pass, got fail",
                "fail[rule]: broken",
            ],
        );
    }
    owned("policy: rule, result: pass", "").run("test .").ends(1, &["1 passed, 1 failed"]);
}

#[test]
fn an_expectation_that_matched_nothing_is_a_warning_and_a_missing_name_fails() {
    let unmatched = owned("policy: rule, resources: [other], result: fail", "");
    unmatched
        .run("test .")
        .ends(0, &["warning: rule on other", "does not match it", "1 matched nothing"]);
    unmatched.run("test . --strict").ends(1, &["error: rule on other"]);
    owned("policy: rule, resources: [shop/good], result: pass", "")
        .run("test .")
        .ends(1, &["there is no object 'shop/good'"]);
    owned("policy: rules, resources: [good], result: pass", "")
        .run("test .")
        .ends(1, &["there is no policy 'rules'"]);
}

#[test]
fn an_unscored_failure_is_a_warn_and_an_exception_a_skip() {
    let unscored = policy(KYVERNO, &[OWNED])
        .replace("name: rule", "name: rule, annotations: {policies.kyverno.io/scored: 'false'}");
    suite(&unscored, "policy: rule, resources: [bad], result: warn", "")
        .run("test .")
        .ends(0, &["1 passed"]);

    let folder = owned("policy: rule, resources: [bad], result: skip", "exceptions: [given.yaml]");
    folder.write(
        ".kyverno-test/given.yaml",
        "{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: all}, \
          spec: {policyRefs: [{kind: ValidatingPolicy, name: rule}]}}",
    );
    folder.run("test .").ends(0, &["1 passed"]);
}

#[test]
fn objects_are_taken_as_written_and_the_first_of_two_counts() {
    let expression = "!has(object.spec.restartPolicy) && object.metadata.labels == {} \
                      && object.metadata.namespace == 'default' && !has(request.userInfo.username)";
    let folder = suite(&policy(KYVERNO, &[expression]), GOOD_PASSES, "");
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: good, labels: null}, spec: {}}";
    folder
        .write(".kyverno-test/objects.yaml", [pod, &pod.replace("null", "{a: b}")].join("\n---\n"));
    folder.run("test .").ends(0, &["Pod good is left out", "1 passed, 0 failed"]);
}

#[test]
fn values_and_users_reach_the_rule() {
    let labelled = "namespaceObject.metadata.labels.stage == 'live'";
    sees(
        labelled,
        "variables: given.yaml",
        "namespaceSelector: [{name: default, labels: {stage: live}}]",
    );
    sees(
        labelled,
        "values: {namespaces: [{kind: namespace, metadata: {name: default, labels: {stage: live}}}]}",
        "",
    );
    sees("oldObject == object", "values: {globalValues: {request.operation: UPDATE}}", "");
    sees(
        "request.resource.resource == 'pods' && request.subResource == 'exec'",
        "values: {subresources: [{subresource: {name: pods/exec, kind: ConfigMap}, parentResource: {name: pods, version: v1}}]}",
        "",
    );
    sees(
        "request.userInfo.uid == '7' && request.userInfo.groups == ['shop'] && request.userInfo.extra.k == ['v']",
        "userinfo: given.yaml",
        "{clusterRoles: [admin], userInfo: {username: dev, uid: '7', groups: [shop], extra: {k: [v]}}}",
    );
    suite(
        &policy(KYVERNO, &["request.operation == 'DELETE'"]),
        &format!("{GOOD_PASSES}, operation: DELETE"),
        "",
    )
    .run("test .")
    .ends(0, &["1 passed"]);
}

#[test]
fn lookups_are_answered() {
    let wrapped = |kind| {
        format!(
            "{{apiVersion: cli.kyverno.io/v1alpha1, kind: {kind}, spec: {{resources: [{BAD}]}}}}"
        )
    };
    let found = "resource.Get('v1', 'configmaps', 'default', 'bad') != null && resource.Get('x.example/v1', 'things', '', 'a') == null";
    sees(found, "context: given.yaml", &wrapped("Context"));
    sees(found, "clusterResources: [given.yaml]", &wrapped("ClusterResource"));
    sees(found, "clusterResources: [given.yaml]", BAD);
    sees(
        "image.GetMetadata('web').config.User == 'app' && image.GetMetadata('web').registry == ''",
        "context: given.yaml",
        "spec: {images: [{image: web, config: {User: app}}]}",
    );
    sees(
        "[http.Get('https://a.example')].all(got, got.body.ok && got.ok && got.statusCode == 201)",
        "apiCallResponses: [{url: 'https://a.example', method: get, response: {statusCode: 201, body: {ok: true}}}]",
        "",
    );
    sees(
        "globalContext.Get('a', 'big') == [5] && globalContext.Get('b', '')[0].metadata.name == 'bad' \
         && globalContext.Get('c', '') == ['bad'] && globalContext.Get('unknown', '') == null",
        &format!(
            "globalContextEntries:\n\
             - {{name: a, data: {{sizes: [1, 5]}}, fieldPath: sizes, projections: [{{name: big, path: '[?@ > `2`]'}}]}}\n\
             - {{name: b, resourceFiles: [given.yaml]}}\n\
             - {{name: c, resources: [{BAD}], fieldPath: '[].metadata.name'}}"
        ),
        BAD,
    );
}

#[test]
fn a_payload_is_named_by_its_path() {
    let policy = policy(KYVERNO, &["object.size < 3"]) + "  evaluation: {mode: JSON}\n";
    let folder = suite(
        &policy,
        "policy: rule, resources: [a.json, b.json], result: pass",
        "jsonPayload: a.json\njsonPayloads: [b.json]",
    );
    folder.write(".kyverno-test/a.json", r#"{"size": 2}"#);
    folder.write(".kyverno-test/b.json", r#"{"size": 3}"#);
    folder.run("test .").ends(1, &["failed: rule on b.json", "1 passed, 1 failed"]);
}

#[test]
fn an_admission_policy_runs_unbound_or_with_its_parameters() {
    let admission = |expression| {
        policy("admissionregistration.k8s.io/v1", &[expression])
            .replace("ValidatingPolicy", "ValidatingAdmissionPolicy")
    };
    let unbound = admission("request.userInfo.username == 'system:kyverno:background-scan'");
    let run = suite(&unbound, GOOD_PASSES, "").run("test . --strict");
    assert_eq!(run.ends(0, &["1 passed"]).stderr, "");

    let bound = admission("object.data == params.data")
        + "  paramKind: {apiVersion: v1, kind: ConfigMap}\n---\n\
           {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: all}, \
            spec: {policyName: rule, validationActions: [Deny], paramRef: {name: good, parameterNotFoundAction: Deny}}}";
    suite(&bound, GOOD_PASSES, "paramResources: [objects.yaml]")
        .run("test .")
        .ends(0, &["1 passed"]);
    suite(&bound, GOOD_PASSES, "").run("test .").ends(1, &["got error", "no params found"]);
}

#[test]
fn what_cannot_be_honoured_is_an_error() {
    let faulty = [
        ("userInfo: x", "unknown field `userInfo`"),
        ("values: {namespace: []}", "unknown field `values.namespace`"),
        ("values: {globalValues: {request.operation: PATCH}}", "must be CREATE, UPDATE"),
        ("checks: [{assert: {status: pass}}]", "`checks` is unsupported"),
        ("context: gone.yaml", "cannot read .kyverno-test/gone.yaml"),
        ("exceptions: ['https://a.example/x.yaml']", "a test reads no URL"),
        ("globalContextEntries: [{name: a}]", "needs exactly one of"),
        ("globalContextEntries: [{name: a, data: {}, fieldPath: '[['}]", "is not valid JMESPath"),
        (
            "  - {policy: rule, result: pass, generatedResource: x.yaml}",
            "`generatedResource` is unsupported",
        ),
        ("  - {policy: rule}", "`result` is required"),
    ];
    for (rest, cause) in faulty {
        owned(GOOD_PASSES, rest).run("test .").ends(2, &[cause, "kyverno-test.yaml:7:"]);
    }
    Folder::with(&[("kyverno-test.yaml", "# nothing\n")]).run("test .").ends(2, &["holds no test"]);
}
