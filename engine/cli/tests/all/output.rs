//! The output formats of `celgate check`.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use serde_json::{Value, json};

use crate::check::{POLICY, pod, policy_with};
use crate::support::{Folder, Run, project};

/// Text that would move the cursor, open a tag and make a link, unless it is escaped.
const HOSTILE: &str = r#""\e[2J<b>&\"\0[x](y)\u202E""#;

fn check(format: &str) -> Run {
    let warning = policy_with("has(object.metadata.labels)")
        .replace("no-host-pid", "labelled")
        .replace("message: leave hostPID off", "message: label it, action: Warn");
    let files = [
        ("policies/a.yaml", POLICY),
        ("policies/b.yaml", &warning),
        ("my pods/bad.yaml", &pod("bad", true)),
        ("my pods/broken.yaml", "a: ["),
    ];
    let folder = Folder::with(&files);
    crate::support::celgate_in(
        folder.path(),
        &["check", "-p", "policies", "-o", format, "my pods"],
        b"",
    )
}

pub(crate) fn assert_valid(schema: &str, document: &Value) {
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.enable_format_assertions();
    compiler.add_resource("file:///schema.json", serde_json::from_str(schema).unwrap()).unwrap();
    let index = compiler.compile("file:///schema.json", &mut schemas).unwrap();
    assert_eq!(schemas.validate(document, index).map_err(|error| format!("{error:#}")), Ok(()));
}

#[test]
fn text_reads_like_a_compilers() {
    let expected = "\
deny[no-host-pid]: leave hostPID off
 --> my pods/bad.yaml:6:12
  |
6 |   hostPID: true
  |            ^^^^ spec.hostPID is true
  |
  = note: in Pod default/bad

warn[labelled]: label it
 --> my pods/bad.yaml:3:1
  |
3 | metadata:
  | ^^^^^^^^ metadata.labels is missing
  |
  = note: in Pod default/bad

Judged 1 object against 2 policies: 0 allowed, 1 denied; 1 warning; 1 error left the check incomplete.
";
    assert_eq!(check("text").stdout, expected);
}

#[test]
fn json_has_every_result_with_its_fields() {
    let output = check("json").json();
    let expected = json!({
        "policy": "no-host-pid", "validation": 0, "outcome": "fail", "action": "deny", "message": "leave hostPID off",
        "resource": {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": "bad"},
        "file": "my pods/bad.yaml", "line": 1,
        "fields": [{"path": "spec.hostPID", "value": true, "line": 6, "column": 12}],
    });
    assert_eq!(output["results"][0], expected);
    assert_eq!(
        output["results"][1]["fields"],
        json!([{"path": "metadata.labels", "missing": true, "line": 3, "column": 1}])
    );
    assert_eq!(output["summary"], json!({"pass": 0, "fail": 2, "error": 0, "skip": 0}));
    assert_eq!(output["errors"][0]["file"], "my pods/broken.yaml");
}

#[test]
fn sarif_is_valid_and_located_at_the_field() {
    let log = check("sarif").json();
    assert_valid(include_str!("data/sarif-schema-2.1.0.json"), &log);
    let run = &log["runs"][0];
    let place = json!({"artifactLocation": {"uri": "my%20pods/bad.yaml"}, "region": {"startLine": 6, "startColumn": 12, "endColumn": 16}});
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"], place);
    assert_eq!([&run["results"][0]["level"], &run["results"][1]["level"]], ["error", "warning"]);
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn junit_fails_a_case_for_each_denial_and_broken_file() {
    let text = check("junit").stdout;
    let document = roxmltree::Document::parse(&text).unwrap();
    assert_eq!(
        ["tests", "failures", "errors"].map(|key| document.root_element().attribute(key).unwrap()),
        ["3", "1", "1"]
    );
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(
        failure.text(),
        Some("deny: leave hostPID off\nmy pods/bad.yaml:6:12: spec.hostPID is true")
    );
}

#[test]
fn users_text_stays_text() {
    let policy = policy_with("object.metadata.name == 'a'")
        .replace("message: leave hostPID off", "messageExpression: object.metadata.name");
    let folder = Folder::with(&[("policy.yaml", &policy), ("pod.yaml", &pod(HOSTILE, true))]);
    for format in ["text --explain", "json", "sarif", "junit"] {
        let run = folder.run(&format!("check -p policy.yaml pod.yaml -o {format}"));
        assert!(!run.ends(1, &[]).output().contains(['\u{1b}', '\0']), "{run:?}");
        match format {
            "json" => {
                assert_eq!(run.json()["results"][0]["message"], "\u{1b}[2J<b>&\"\0[x](y)\u{202e}")
            }
            "sarif" => assert!(
                !run.json()["runs"][0]["results"][0]["message"]["text"]
                    .as_str()
                    .unwrap()
                    .contains("](")
            ),
            "junit" => assert!(
                roxmltree::Document::parse(&run.stdout)
                    .unwrap()
                    .descendants()
                    .all(|node| !node.has_tag_name("b"))
            ),
            _ => assert!(!run.stdout.contains('\u{202e}'), "{run:?}"),
        }
    }
}

#[test]
fn no_format_shows_a_secrets_data() {
    let policy =
        policy_with("object.data.all(k, size(object.data[k]) > 99)").replace("[pods]", "[secrets]");
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: hunter2\n";
    let broken = [
        secret.replace("hunter2", "[hunter2"),
        secret.replace("stringData", "data"),
        secret.replace("hunter2", "{hunter2: 1}"),
    ]
    .join("---\n");
    let folder = Folder::with(&[
        ("policy.yaml", &policy),
        ("secret.yaml", secret),
        ("broken.yaml", &broken),
    ]);
    for format in ["text", "json", "sarif", "junit", "html"] {
        let run = folder
            .run(&format!("check -p policy.yaml --explain secret.yaml broken.yaml -o {format}"));
        let output = run.ends(2, &["data.password"]).output();
        assert!(!output.contains("hunter2") && !output.contains("aHVudGVy"), "{output}");
    }
}

/// `script` gives the command a terminal.
#[test]
#[cfg(target_os = "linux")]
fn colour_needs_a_terminal_and_no_no_color() {
    let folder = Folder::with(&[("policy.yaml", POLICY), ("bad.yaml", &pod("bad", true))]);
    let is_coloured = |no_color: &str| {
        let command = format!("'{}' check -p policy.yaml bad.yaml", env!("CARGO_BIN_EXE_celgate"));
        let mut script = Command::new("script");
        script
            .args(["-qc", &command, "/dev/null"])
            .current_dir(folder.path())
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color);
        let output = String::from_utf8(script.output().unwrap().stdout).unwrap();
        assert!(output.contains("leave hostPID off"), "{output}");
        output.contains("\u{1b}[1m")
    };
    assert_eq!(["", "1"].map(is_coloured), [true, false]);
}

#[test]
fn the_committed_schemas_are_current_and_accept_the_example() {
    for (kind, schema) in celgate::json_schemas() {
        let committed = std::fs::read_to_string(project().join(format!("schemas/{kind}.json")))
            .unwrap_or_default();
        assert!(committed == schema, "run: celgate schema {kind} > schemas/{kind}.json");
    }
    let folder = Folder::with(&[(
        "policy.yaml",
        &std::fs::read_to_string(project().join("examples/policies/trusted-images.yaml")).unwrap(),
    )]);
    assert_valid(
        &folder.run("schema ValidatingPolicy").stdout,
        &folder.run("eval object --object policy.yaml").json(),
    );
    folder.run("schema Nope").ends(2, &["there are: ValidatingPolicy"]);
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Folder::with(&[]).run(&format!("completions {shell}")).ends(0, &["as-written"]);
    }
}

#[test]
fn json_names_the_rule_of_a_result_that_has_one() {
    let lock =
        "{apiVersion: celgate.dev/v1, kind: ResourceLock, metadata: {name: held, namespace: shop},
        spec: {patches: [{id: mode, targetObjectRef: {apiVersion: v1, kind: ConfigMap, name: a},
        patchTemplate: 'data: {mode: safe}'}]}}";
    let settings = |mode: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: shop}}, data: {{mode: {mode}}}}}"
        )
    };
    let folder = Folder::with(&[
        ("lock.yaml", lock),
        ("old.yaml", &settings("safe")),
        ("new.yaml", &settings("fast")),
    ]);
    let run = folder.run("check -p lock.yaml --old old.yaml -o json new.yaml");
    let report = run.ends(1, &[]).json();
    assert_eq!(report["results"][0]["rule"], "mode", "{report}");
}
