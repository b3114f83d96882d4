//! `celgate mutate`, and mutation in the other commands.

use serde_json::json;

use crate::support::Folder;

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: 'web:1'}]}}\n";
const SECRET: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {old: hunter2}}\n";

fn policy(name: &str, expression: &str) -> String {
    let (patch_type, key) = if expression.starts_with('[') {
        ("JSONPatch", "jsonPatch")
    } else {
        ("ApplyConfiguration", "applyConfiguration")
    };
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["*"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "mutations": [{"patchType": patch_type, key: {"expression": expression}}]});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "celgate.dev/v1", "kind": "MutatingPolicy", "metadata": {"name": name}, "spec": spec})
    )
}

fn team(name: &str) -> String {
    policy(name, &format!("Object{{metadata: Object.metadata{{labels: {{'team': '{name}'}}}}}}"))
}

#[test]
fn it_prints_each_object_as_written_plus_the_changes() {
    let folder =
        Folder::with(&[("p.yaml", &team("red")), ("pod.yaml", POD), ("secret.yaml", SECRET)]);
    let expected = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": {"team": "red"}},
        "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    assert_eq!(folder.run("mutate -p p.yaml pod.yaml -o json").ends(0, &[]).json(), expected);
    let list = folder.run("mutate -p p.yaml pod.yaml secret.yaml -o json").json();
    assert_eq!(
        (&list["kind"], &list["items"][1]["stringData"]),
        (&json!("List"), &json!({"old": "hunter2"}))
    );
    let yaml = folder.run("mutate -p p.yaml pod.yaml secret.yaml").stdout;
    assert_eq!(folder.pipe(&yaml, "mutate -p p.yaml - -o json").json(), list);
}

#[test]
fn a_diff_names_each_policy_and_shows_no_secret() {
    let add = policy("add", "Object{data: {'new': 'c3dvcmRmaXNo', 'old': 'c3dvcmRmaXNo'}}");
    let folder =
        Folder::with(&[("p.yaml", &(add + &team("blue") + &team("red"))), ("secret.yaml", SECRET)]);
    let run = folder.run("mutate -p p.yaml secret.yaml -o diff");
    run.ends(
        0,
        &[
            "  by add\n",
            "+ data.new: \"[redacted]\"",
            "- metadata.labels.team: \"blue\"  (set by blue)",
            "change 1 of 1 object",
        ],
    );
    assert!(
        ["c3dvcmRmaXNo", "hunter2", "aHVudGVyMg"].iter().all(|it| !run.output().contains(it)),
        "{}",
        run.output()
    );
    // The API server lets `stringData` win, so the old value must not stay there.
    let printed = folder.run("mutate -p p.yaml secret.yaml -o json").json();
    assert_eq!(
        (&printed["data"]["old"], printed["stringData"].get("old")),
        (&json!("c3dvcmRmaXNo"), None)
    );
}

#[test]
fn nothing_is_printed_for_kubectl_if_any_object_fails() {
    let folder = Folder::with(&[
        ("p.yaml", &policy("p", "[JSONPatch{op: 'remove', path: '/spec/containers/0/image'}]")),
        ("pod.yaml", POD),
        ("secret.yaml", SECRET),
        ("bad.yaml", "a: ["),
    ]);
    assert_eq!(
        folder
            .run("mutate -p p.yaml pod.yaml secret.yaml")
            .ends(1, &["secret.yaml:1", "the policy p cannot mutate Secret 's'"])
            .stdout,
        ""
    );
    assert_eq!(folder.run("mutate -p p.yaml pod.yaml bad.yaml").ends(2, &["bad.yaml"]).stdout, "");
}

#[test]
fn check_says_which_policy_won_and_which_wrote_a_field() {
    let root = policy("root", "Object{spec: Object.spec{hostPID: true}}");
    let folder =
        Folder::with(&[("p.yaml", &(team("red") + &team("blue") + &root)), ("pod.yaml", POD)]);
    let command = "check -p p.yaml --pack pod-security/baseline pod.yaml";
    folder.run(command).ends(
        1,
        &[
            "disagree on metadata.labels.team; red runs later, and wins",
            "spec.hostPID is true after the policy root",
        ],
    );
    let report = folder.run(&format!("{command} -o json")).json();
    let fields =
        report["results"].as_array().into_iter().flatten().map(|it| &it["fields"][0]["mutatedBy"]);
    assert_eq!(Vec::from_iter(fields.filter_map(|it| it.as_str())), ["root"]);
}

#[test]
fn a_test_compares_the_whole_object_and_tries_the_output_again() {
    let test = |more: &str| {
        format!(
            "apiVersion: celgate.dev/v1\nkind: Test\ncases:\n- name: c\n  object: {POD}  expect: pass\n{more}"
        )
    };
    let mutated = |metadata: &str| {
        format!("  mutated: {}", POD.replacen("name: web", &format!("name: web, {metadata}"), 1))
    };
    let folder = Folder::with(&[
        ("policy.yaml", &team("red")),
        ("test.yaml", &test(&mutated("labels: {team: red}"))),
    ]);
    folder.run("test . --strict").ends(0, &["1 passed"]);
    folder.write("test.yaml", test(&mutated("labels: {team: red, more: x}")));
    folder.run("test .").ends(1, &["metadata.labels.more: expected \"x\", got nothing"]);
    folder.write("test.yaml", test(""));
    folder.run("test .").ends(0, &["compared with nothing"]);
    folder.run("test . --strict").ends(1, &["compared with nothing"]);

    folder.write("policy.yaml", policy("p", "Object{metadata: Object.metadata{labels: {'n': object.metadata.?labels.?n.orValue('') + 'x'}}}"));
    folder.write("test.yaml", test(&mutated("labels: {'n': x}")));
    folder.run("test .").ends(1, &["on its own output, p changes metadata.labels.n again"]);
}

#[test]
fn after_secure_defaults_an_ordinary_pod_is_restricted() {
    let folder = Folder::with(&[("pod.yaml", POD)]);
    folder.run("check --pack pod-security/restricted pod.yaml").ends(1, &["1 denied"]);
    folder
        .run("check --pack secure-defaults --pack pod-security/restricted pod.yaml")
        .ends(0, &["1 allowed", "1 object was mutated first"]);
    let mutated = folder.run("mutate --pack secure-defaults pod.yaml").stdout;
    folder.pipe(&mutated, "check --pack pod-security/restricted -").ends(0, &["1 allowed"]);
    folder
        .run("check --pack secure-defaults:warn pod.yaml")
        .ends(2, &["it mutates, so it cannot only warn or audit"]);
}

#[test]
fn a_converted_rule_mutates_alike_and_one_that_repeats_itself_is_named() {
    let classic = |mutate: &str| {
        format!(
            "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: p}}, spec: {{rules: [{{name: r, match: {{any: [{{resources: {{kinds: [Pod]}}}}]}}, mutate: {mutate}}}]}}}}"
        )
    };
    let mirror = classic(
        r#"{foreach: [{list: request.object.spec.containers, patchStrategicMerge: {spec: {containers: [{name: '{{element.name}}', image: 'mirror.example/{{images.containers."{{element.name}}".path}}:1'}]}}}]}"#,
    );
    let test = "{apiVersion: cli.kyverno.io/v1alpha1, kind: Test, policies: [policy.yaml], resources: [../pod.yaml], results: [{policy: p, rule: r, resources: [web], result: pass}]}";
    let folder = Folder::with(&[
        ("p/policy.yaml", &mirror),
        ("p/kyverno-test.yaml", test),
        ("pod.yaml", POD),
    ]);
    folder.run("convert p --out new").ends(0, &["1 with a test"]);
    folder.run("test new --strict").ends(0, &["1 passed"]);
    folder.run("mutate -p new pod.yaml").ends(0, &["mirror.example/web:1"]);

    folder.write(
        "p/policy.yaml",
        classic("{patchesJson6902: '[{op: add, path: /spec/containers/0/args/-, value: x}]'}"),
    );
    folder.run("convert p --out other").ends(0, &["changes its own output again"]);
}
