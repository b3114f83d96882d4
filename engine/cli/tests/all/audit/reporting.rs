//! An audit's findings and coverage, in each format.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::server::{Call, Server, status};
use super::{covered, named, no_host_pid, object, pod, policy};
use crate::output::assert_valid;

const FORMATS: [&str; 5] = ["text", "json", "sarif", "junit", "html"];

fn without_jobs() -> Server {
    let fault =
        |call: &Call| call.path.ends_with("/jobs").then(|| status(403, "no jobs", json!({})))?;
    Server::faulty(vec![pod("shop/bad", true), pod("shop/good", false)], fault)
}

#[test]
fn text_ends_with_the_coverage() {
    let on_deletion = policy("keep", "pods", "false", Value::Null).replace("CREATE", "DELETE");
    let run = without_jobs().audit(&(no_host_pid() + &on_deletion), "--exclude-namespace old");
    let (findings, coverage) = run.ends(2, &[]).stdout.split_once("Coverage of ").unwrap();
    assert_eq!(
        findings,
        "deny[no-host-pid]: no-host-pid objects\n--> Pod shop/bad\n = spec.hostPID is true\n\n"
    );
    assert_eq!(
        coverage.split_once('\n').unwrap().1,
        "  cronjobs.batch          0  complete
  daemonsets.apps         0  complete
  deployments.apps        0  complete
  jobs.batch              0  forbidden: no jobs
  pods                    2  complete
  replicasets.apps        0  complete
  statefulsets.apps       0  complete
  these namespaces were left out: old
  keep matched the creation of no object

Audited 2 objects against 2 policies: 1 allowed, 1 denied; 1 error left the audit incomplete.
"
    );
}

#[test]
fn every_format_has_the_finding_and_the_gap() {
    for format in FORMATS {
        let run = without_jobs().audit(&no_host_pid(), &format!("-o {format}"));
        let text = &run.ends(2, &[]).stdout;
        assert!(text.contains("no-host-pid objects") && text.contains("no jobs"), "{text}");
        if format == "sarif" {
            assert_valid(include_str!("../data/sarif-schema-2.1.0.json"), &run.json());
            assert_eq!(run.json()["runs"][0]["invocations"][0]["executionSuccessful"], false);
        } else if format == "junit" {
            let document = roxmltree::Document::parse(text).unwrap();
            let count = |key| document.root_element().attribute(key).unwrap();
            assert_eq!(["failures", "errors"].map(count), ["1", "1"]);
        }
    }
}

#[test]
fn namespaces_can_be_chosen_and_left_out() {
    let namespaces = ["/a", "/b", "/c"].map(|name| object("v1", "Namespace", name, json!({})));
    let pods = ["a/one", "b/two", "c/three"].map(|place| pod(place, true));
    let server = Server::with([namespaces, pods].concat());
    let policies = no_host_pid() + &policy("no-namespaces", "namespaces", "false", Value::Null);
    let chosen = server.audit(&policies, "-o json -n c -n a --exit-zero").ends(0, &[]).json();
    assert_eq!(named(&chosen, "fail"), ["Pod one", "Pod three"]);
    assert_eq!(covered(&chosen, "namespaces")["status"], "excluded");
    assert!(server.calls("/v1/pods").is_empty());
    let rest = server.audit(&policies, "-o json --exclude-namespace a --exclude-namespace c");
    assert_eq!(named(&rest.json(), "fail"), ["Pod two", "Namespace b"]);
}

#[test]
fn a_rule_that_depends_on_who_asked_is_neither_a_pass_nor_a_failure() {
    let by_user = "request.userInfo.username == 'admin'";
    let condition = json!({"matchConditions": [{"name": "admin", "expression": by_user}]});
    for policy in [
        policy("who", "pods", by_user, Value::Null),
        policy("who", "pods", &format!("!({by_user})"), json!({"failurePolicy": "Ignore"})),
        policy("who", "pods", "authorizer.path('/').check('get').allowed()", Value::Null),
        policy("who", "pods", "false", condition),
    ] {
        let server = Server::with(vec![pod("shop/web", true)]);
        let report = server.audit(&policy, "-o json").ends(0, &[]).json();
        assert_eq!(named(&report, "not-auditable"), ["Pod web"], "{policy}");
        let summary = json!({"pass": 0, "fail": 0, "error": 0, "skip": 0, "notAuditable": 1});
        assert_eq!(report["summary"], summary);
    }

    // Only the objects for which it matters.
    let policy = policy("who", "pods", &format!("{by_user} || !object.spec.hostPID"), Value::Null);
    let server = Server::with(vec![pod("shop/bad", true), pod("shop/good", false)]);
    server
        .audit(&policy, "")
        .ends(0, &["who is not auditable for 1 object", "1 allowed, 0 denied, 1 undetermined"]);
}

#[test]
fn with_a_user_named_such_rules_are_judged() {
    let expression = "'system:serviceaccounts:ci' in request.userInfo.groups
        || ['admins', 'system:authenticated'] == request.userInfo.groups";
    let policy = policy("who", "pods", expression, Value::Null);
    let server = Server::with(vec![pod("shop/web", true)]);
    server.audit(&policy, "--as jane").ends(1, &["as if jane created it", "1 denied."]);
    server.audit(&policy, "--as jane --as-group admins").ends(0, &["1 allowed, 0 denied."]);
    server.audit(&policy, "--as system:serviceaccount:ci:bot").ends(0, &["1 allowed, 0 denied."]);
    server.audit(&policy, "--as-group admins").ends(2, &["--as <USER>"]);
}

#[test]
fn secrets_are_listed_only_on_request_and_their_values_never_shown() {
    let secret = object("v1", "Secret", "shop/db", json!({"data": {"password": "aHVudGVyMg=="}}));
    let server = Server::with(vec![secret]);
    let quoting = json!({"validations": [
        {"expression": "object.data.password == ''", "messageExpression": "object.data.password"},
        {"expression": "int(object.data.password) > 0"},
    ]});
    let policy = policy("strong", "secrets", "", quoting);
    server.audit(&policy, "").ends(0, &["excluded: Secrets are read only on request"]);
    assert!(server.calls("secrets").is_empty());
    for format in FORMATS {
        let run = server.audit(&policy, &format!("--secrets -o {format}"));
        assert!(!run.ends(1, &["data.password"]).output().contains("aHVudGVy"), "{run:?}");
    }
}

/// `script` gives the command a terminal.
#[test]
#[cfg(target_os = "linux")]
fn progress_shows_only_on_a_terminal() {
    let slow = |call: &Call| {
        call.token.inspect(|_| sleep(Duration::from_millis(400)));
        None
    };
    let server = Server::faulty(["a/a", "a/b", "a/c"].map(|it| pod(it, false)).to_vec(), slow);
    let binary = env!("CARGO_BIN_EXE_celgate");
    let folder = server.folder(&no_host_pid());
    let command = format!("'{binary}' audit --kubeconfig kubeconfig -p policy.yaml --page-size 1");
    let mut script = Command::new("script");
    script.args(["-qc", &command, "/dev/null"]).current_dir(folder.path()).env("TERM", "xterm");
    let shown = String::from_utf8(script.output().unwrap().stdout).unwrap();
    assert!(shown.contains("auditing") && shown.contains("2/3"), "{shown}");
    assert_eq!(server.audit(&no_host_pid(), "--page-size 1").ends(0, &[]).stderr, "");
}

#[test]
fn a_pattern_leaves_namespaces_out() {
    let server = Server::with(vec![pod("vendor-cni/a", true), pod("my-vendor-cni/b", true)]);
    let report = server.audit(&no_host_pid(), "-o json --exclude-namespace vendor-*").json();
    assert_eq!(named(&report, "fail"), ["Pod b"]);
}
