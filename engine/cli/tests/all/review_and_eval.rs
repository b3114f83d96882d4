//! `celgate review` and `celgate eval`.

#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};

use crate::check::{POLICY, pod};
use crate::support::{Folder, Run, celgate_in};

fn review(uid: &str, host_pid: bool) -> Value {
    let request = json!({
        "uid": uid,
        "operation": "CREATE",
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "object": {"metadata": {"name": "a \"}\\"}, "spec": {"hostPID": host_pid}},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

fn answers(run: &Run) -> Vec<String> {
    let responses = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["response"].take());
    responses
        .map(|response| format!("{} {}", response["uid"].as_str().unwrap(), response["allowed"]))
        .collect()
}

#[test]
fn review_answers_each_on_a_line_and_exits_zero_whatever_the_verdicts() {
    let stream =
        format!("\u{feff}{:#}{}\r\n\n{}", review("a", true), review("b", false), review("c", true));
    let run = Folder::with(&[("policy.yaml", POLICY)]).pipe(&stream, "review -p policy.yaml");
    assert_eq!(answers(run.ends(0, &[])), ["a false", "b true", "c false"]);
}

#[test]
fn review_reports_a_bad_one_with_its_line_and_goes_on() {
    let stream =
        format!("{}\nnonsense\n{{\"cut\": \"sho\n{}\n", review("a", false), review("b", true));
    let run = Folder::with(&[("policy.yaml", POLICY), ("in.jsonl", &stream)])
        .run("review -p policy.yaml in.jsonl");
    assert_eq!(
        answers(run.ends(2, &["in.jsonl:2: invalid AdmissionReview", "in.jsonl:3: "])),
        ["a true", "b false"]
    );
}

#[test]
fn review_needs_policies_and_input() {
    let folder = Folder::with(&[("policy.yaml", POLICY)]);
    folder.run("review").ends(2, &["no policies were given"]);
    folder.run("review -p policy.yaml").ends(2, &["no AdmissionReview was found in <stdin>"]);
}

fn eval(arguments: &[&str], stdin: &str) -> Run {
    celgate_in(Folder::with(&[]).path(), &[&["eval"], arguments].concat(), stdin.as_bytes())
}

#[test]
fn eval_prints_json() {
    assert_eq!(eval(&["{'a': [1.5, 2.0]}"], "").stdout, "{\"a\":[1.5,2.0]}\n");
    assert_eq!(eval(&["-1 + 3"], "").stdout, "2\n");
    assert_eq!(eval(&["time.now() > timestamp('2020-01-01T00:00:00Z')"], "").stdout, "true\n");
    let two = format!("{}---\n{}", pod("a", false), pod("b", true));
    assert_eq!(
        eval(&["object.spec", "--object", "-"], &two).stdout,
        "{\"hostPID\":false}\n{\"hostPID\":true}\n"
    );
    assert_eq!(
        eval(&["has(object.spec.hostPID)", "--object", "-", "--as-cluster"], &two).stdout,
        "false\ntrue\n"
    );
    assert_eq!(
        eval(&["object.kind", "--object", "-"], "{kind: List, items: [{kind: Pod}]}").stdout,
        "\"List\"\n"
    );
}

#[test]
fn eval_points_at_an_error() {
    eval(&["'a'.startWith('a')"], "")
        .ends(2, &["<expression>:1:5", "    ^^^^^^^^^\n", "did you mean `startsWith`?"]);
    eval(&["object.spec"], "").ends(2, &["no such key: spec", "give one with --object"]);
    eval(&["1 +"], "").ends(2, &["expected a value, but the expression ends"]);
    eval(&["object.nope", "--object", "-"], "a: 1").ends(2, &["no such key: nope"]);
}
