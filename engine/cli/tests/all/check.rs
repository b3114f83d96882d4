//! `celgate check`: its inputs, options and exit codes.

use crate::support::{Folder, celgate_in, project};

pub(crate) const POLICY: &str = "\
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: no-host-pid}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}]
  validations:
    - {expression: '!object.spec.?hostPID.orValue(false)', message: leave hostPID off}
";

pub(crate) fn pod(name: &str, host_pid: bool) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec:\n  hostPID: {host_pid}\n")
}

/// [`pod`] with a container, which the packs expect.
pub(crate) fn whole_pod(name: &str, host_pid: bool) -> String {
    pod(name, host_pid) + "  containers: [{name: app, image: app}]\n"
}

/// [`POLICY`] with another rule.
pub(crate) fn policy_with(expression: &str) -> String {
    POLICY.replace("'!object.spec.?hostPID.orValue(false)'", &format!("{expression:?}"))
}

fn folder(files: &[(&str, &str)]) -> Folder {
    Folder::with(
        &[
            &[
                ("policy.yaml", POLICY),
                ("good.yaml", &pod("good", false)),
                ("bad.yaml", &pod("bad", true)),
            ],
            files,
        ]
        .concat(),
    )
}

#[test]
fn the_readmes_first_command_prints_what_the_readme_shows() {
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let (command, rest) =
        readme.split_once("$ cargo celgate ").unwrap().1.split_once('\n').unwrap();
    let run = celgate_in(&project(), &Vec::from_iter(command.split(' ')), b"");
    assert_eq!(
        (run.code, format!("{}{}", run.stderr, run.stdout).as_str()),
        (0, rest.split_once("```").unwrap().0)
    );
}

#[test]
fn the_examples_show_all_three_formats_at_work() {
    let run =
        celgate_in(&project(), &["check", "-p", "examples/policies", "examples/manifests"], b"");
    run.ends(1, &["warn[replica-limit]", "warn[memory-limits]", "deny[trusted-images]"]);
}

#[test]
fn the_exit_code_is_the_verdict() {
    let folder = folder(&[]);
    folder.run("check -p policy.yaml good.yaml").ends(0, &["1 allowed, 0 denied"]);
    folder.run("check -p policy.yaml good.yaml bad.yaml").ends(1, &["1 allowed, 1 denied"]);
    folder.run("check -p policy.yaml --exit-zero bad.yaml").ends(0, &["1 denied"]);
    folder.run("check -p policy.yaml --exit-zero gone.yaml").ends(2, &["cannot read gone.yaml"]);
    folder.run("check -p good.yaml good.yaml").ends(2, &["no policy was found in good.yaml"]);
}

#[test]
fn a_broken_document_is_reported_and_the_others_are_judged() {
    let stream = format!("{}---\na: [\n---\n{}", pod("first", true), pod("last", true));
    let run = folder(&[("all.yaml", &stream)]).run("check -p policy.yaml all.yaml");
    run.ends(
        2,
        &["in Pod default/first", "in Pod default/last", "1 error left the check incomplete"],
    );
    assert!(run.stderr.contains("all.yaml:") && !run.stdout.contains("error:"), "{run:?}");
}

#[test]
fn in_a_folder_other_yaml_is_counted_but_a_named_file_must_hold_objects() {
    let folder = folder(&[
        ("chart/Chart.yaml", "apiVersion: v2\nname: web\n"),
        ("chart/values.yaml", "replicas: 2\n"),
        (
            "chart/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
        ),
        ("chart/deep/pod.yml", &pod("deep", false)),
        ("chart/.hidden/pod.yaml", &pod("hidden", true)),
        ("chart/notes.txt", "{"),
    ]);
    folder
        .run("check -p policy.yaml chart")
        .ends(0, &["Judged 1 object", "3 other documents were passed over"]);
    folder
        .run("check -p policy.yaml chart/values.yaml")
        .ends(2, &["not a Kubernetes object", "chart/values.yaml:1:1"]);
    folder.write("chart/slip.yaml", pod("slip", true).replace("apiVersion", "apiversion"));
    folder
        .run("check -p policy.yaml chart")
        .ends(2, &["this object has no `apiVersion`", "slip.yaml:1:1"]);
}

#[test]
fn empty_input_is_no_pass() {
    folder(&[])
        .pipe("# helm printed nothing\n", "check -p policy.yaml -")
        .ends(2, &["no Kubernetes object was found in stdin"]);
    folder(&[]).pipe("", "check -p - -").ends(2, &["can be read only once"]);
}

#[test]
fn lists_and_json_lines_are_unwrapped() {
    let item = r#"{"metadata": {"name": "typed"}, "spec": {"hostPID": true}}"#;
    let whole = item.replacen('{', r#"{"apiVersion": "v1", "kind": "Pod", "#, 1);
    let stream = format!(
        "{whole}\n{{\"apiVersion\": \"v1\", \"kind\": \"PodList\", \"items\": [{item}]}}\n[{whole}]\n"
    );
    folder(&[])
        .pipe(&stream, "check -p policy.yaml -")
        .ends(1, &["0 allowed, 3 denied", "<stdin>:2:"]);
}

#[test]
fn items_are_judged_under_any_kind_since_kubectl_would_apply_them() {
    let hidden = "{apiVersion: v1, kind: ConfigMap, items: [{apiVersion: v1, kind: Pod, metadata: {name: hidden}, spec: {hostPID: true}}]}";
    folder(&[]).pipe(hidden, "check -p policy.yaml -").ends(1, &["in Pod default/hidden"]);
}

#[test]
fn output_keeps_the_order_of_the_input() {
    let folder = folder(&[]);
    let names = Vec::from_iter((0..200).map(|index| format!("p{index:03}")));
    names.chunks(10).for_each(|names| {
        folder.write(
            &format!("many/{}.yaml", names[0]),
            Vec::from_iter(names.iter().map(|name| pod(name, true))).join("---\n"),
        )
    });
    let output = folder.run("check -p policy.yaml -o json many").json();
    let judged = output["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result["resource"]["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(judged), names);
}

#[test]
fn manifests_count_as_state_wherever_they_stand() {
    let policy = policy_with("namespaceObject.metadata.labels.tier == 'gold'");
    let namespace =
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {tier: gold}}\n";
    let folder = folder(&[("tier.yaml", &policy), ("namespace.yaml", namespace)]);
    folder.run("check -p tier.yaml -n shop good.yaml namespace.yaml").ends(0, &["2 allowed"]);
    folder
        .run("check -p tier.yaml -n shop --state namespace.yaml good.yaml")
        .ends(0, &["1 allowed"]);
    folder
        .run("check -p tier.yaml -n shop good.yaml")
        .ends(1, &["no such key: tier", "the namespace 'shop' is not in the state"]);
}

#[test]
fn the_options_shape_the_request() {
    for (options, rule) in [
        (
            "--as jane --as-group a --as-group b",
            "request.userInfo.username == 'jane' && request.userInfo.groups == ['a', 'b', 'system:authenticated']",
        ),
        ("--operation delete", "object == null && oldObject.metadata.name == 'good'"),
        ("--old old.yaml", "request.operation == 'UPDATE' && oldObject.spec.hostPID"),
        ("--old bad.yaml", "request.operation == 'CREATE'"),
        ("--now 2030-01-02T03:04:05Z", "time.now().getFullYear() == 2030"),
        ("--as-written", "object.spec.hostPID == false && !has(object.spec.dnsPolicy)"),
        (
            "-n x",
            "!has(object.spec.hostPID) && object.spec.dnsPolicy == 'ClusterFirst' && object.metadata.namespace == 'x'",
        ),
    ] {
        let folder = folder(&[("rule.yaml", &policy_with(rule)), ("old.yaml", &pod("good", true))]);
        let run = folder.run(&format!("check -p rule.yaml {options} good.yaml"));
        assert!(!run.ends(0, &["1 allowed"]).stdout.contains("matched no policy"), "{options}");
    }
}

#[test]
fn policies_in_json_mode_judge_any_document() {
    let policy = policy_with("object.user != 'root'")
        .replace("spec:\n", "spec:\n  evaluation: {mode: JSON}\n");
    let folder = folder(&[("json.yaml", &policy), ("build.json", "{\"user\": \"root\"}")]);
    folder.run("check -p json.yaml build.json").ends(1, &["build.json:1:10", "user is \"root\""]);
}

#[test]
fn explain_shows_the_steps() {
    let steps = "Pod default/bad (bad.yaml:1)\n  no-host-pid matches\n    validation 0 is false\n      \
                 !object.spec.?hostPID.orValue(false)  =>  false\n        object.spec.?hostPID.orValue(false)  =>  true\n";
    folder(&[]).run("check -p policy.yaml --explain bad.yaml").ends(1, &[steps]);
}

#[test]
fn an_empty_input_is_named_among_full_ones() {
    let folder = folder(&[("blank.yaml", "# nothing\n"), ("rendered/pod.txt", &pod("a", true))]);
    folder
        .pipe("", "check -p policy.yaml good.yaml -")
        .ends(2, &["error: no Kubernetes object was found in stdin", "1 allowed"]);
    let run = folder.run("check -p policy.yaml blank.yaml good.yaml rendered");
    let warning = |path| format!("warning: no Kubernetes object was found in {path}");
    run.ends(0, &[&warning("blank.yaml"), &warning("rendered")]);
    assert!(!run.stderr.contains("good.yaml"), "{run:?}");
}

#[test]
fn an_unset_shell_variable_is_no_namespace_or_user() {
    for option in ["--namespace", "--as", "--as-group"] {
        let run = celgate_in(folder(&[]).path(), &["check", option, "", "good.yaml"], b"");
        run.ends(2, &[&format!("a value is required for '{option} ")]);
    }
}

#[test]
fn an_update_without_an_old_object_says_what_it_assumes() {
    let folder = folder(&[]);
    folder.run("check --operation UPDATE bad.yaml").ends(0, &["note: no --old was given"]);
    let run = folder.run("check --operation UPDATE --old bad.yaml bad.yaml");
    assert!(!run.ends(0, &["1 allowed"]).stderr.contains("--old"), "{run:?}");
}
