//! `celgate serve` as a process: its flags, logs and signals.

use std::fs;
use std::io::{Read, Write};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Webhook, celgate, eventually, exchange, run};

const POLICY: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-passwords}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations:
  - expression: \"!has(object.data.password) || namespaceObject.metadata.labels.trusted == 'true'\"
    messageExpression: \"'found ' + object.data.password\"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-passwords}
spec: {policyName: no-passwords, validationActions: [Deny]}
";
const PASSWORD: &str = "aHVudGVyMg==";

fn namespace(trusted: bool) -> String {
    let metadata = json!({"name": "shop", "labels": {"trusted": trusted.to_string()}});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).to_string()
}

fn secret_with(key: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "shop"});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1234",
        "kind": {"group": "", "version": "v1", "kind": "Secret"},
        "resource": {"group": "", "version": "v1", "resource": "secrets"},
        "operation": "CREATE",
        "namespace": "shop",
        "name": name,
        "userInfo": {"username": "developer"},
        "object": {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {key: PASSWORD}},
    }})
}

fn files() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("policy.yaml"), POLICY).unwrap();
    fs::write(folder.path().join("state.json"), namespace(false)).unwrap();
    folder
}

fn start(arguments: &[&str]) -> (Webhook, TempDir) {
    let (folder, usual) = (files(), ["--no-tls", "-p", "policy.yaml", "--state=state.json"]);
    (Webhook::start(folder.path(), &[&usual, arguments].concat()), folder)
}

#[test]
fn an_allowed_request_is_logged_only_when_asked() {
    let (quiet, _folder) = start(&[]);
    let before = quiet.log();
    assert_eq!(quiet.review(&secret_with("token", "db"))["allowed"], true);
    assert_eq!(quiet.log(), before);

    let (verbose, _folder) = start(&["--log-level=debug"]);
    verbose.review(&secret_with("token", "db"));
    assert_eq!(verbose.logged("allowed", "name"), "db");
}

#[test]
fn a_denial_is_logged_with_who_and_what_but_nothing_from_the_object() {
    let (webhook, _folder) = start(&["--log-format=json", "--log-level=debug"]);
    assert_eq!(webhook.review(&secret_with("password", "db"))["allowed"], false);
    for (field, value) in
        [("uid", "1234"), ("kind", "Secret"), ("user", "developer"), ("failed", "no-passwords")]
    {
        assert_eq!(webhook.logged("denied", field), value);
    }
    assert!(!webhook.log().contains(PASSWORD));
    assert!(webhook.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn the_first_request_that_a_guess_lets_through_is_warned_of() {
    let policy = "\
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {frozen: 'true'}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: 'false'}]
";
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("policy.yaml"), policy).unwrap();
    let webhook = Webhook::start(folder.path(), &["--no-tls", "-p", "policy.yaml"]);
    for name in ["one", "two"] {
        assert_eq!(webhook.review(&secret_with("token", name))["allowed"], true);
    }
    assert_eq!(webhook.log().matches("the namespace 'shop' is not in the state").count(), 1);
}

#[test]
fn a_name_cannot_forge_a_log_line_or_drive_the_terminal() {
    for format in ["--log-format=text", "--log-format=json"] {
        let (webhook, _folder) = start(&[format]);
        webhook.review(&secret_with("password", "db\"\nforged\u{1b}[2J"));
        assert!(webhook.await_line("denied").contains(r#"db\"\nforged"#));
        assert!(!webhook.log().contains('\u{1b}'));
    }
}

#[test]
fn changed_state_is_reloaded_and_a_broken_policy_is_logged_with_its_place() {
    let (webhook, folder) = start(&[]);
    let allowed = || webhook.review(&secret_with("password", "db"))["allowed"] == true;
    fs::write(folder.path().join("state.json"), namespace(true)).unwrap();
    eventually("the new state counts", allowed);
    fs::write(folder.path().join("state.json"), namespace(false)).unwrap();
    eventually("the old state counts again", || !allowed());

    fs::write(folder.path().join("policy.yaml"), POLICY.replace("!has(", "!hsa(")).unwrap();
    let problem = webhook.logged("reload failed", "problem");
    assert!(problem.starts_with("policy.yaml:8:") && problem.contains("hsa"), "{problem}");
    assert!(!allowed());
}

#[test]
fn either_signal_lets_a_request_in_flight_finish() {
    for signal in ["TERM", "INT"] {
        let (mut webhook, _folder) = start(&[]);
        let (mut socket, body) =
            (webhook.connect("webhook"), secret_with("password", "db").to_string());
        let headers = "host: x\r\ncontent-type: application/json\r\nexpect: 100-continue";
        let length = body.len();
        write!(socket, "POST /validate HTTP/1.1\r\n{headers}\r\ncontent-length: {length}\r\n\r\n")
            .unwrap();
        let mut go_on = [0; 25];
        socket.read_exact(&mut go_on).unwrap();
        assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");

        webhook.signal(signal);
        webhook.await_line("draining");
        assert!(webhook.probe("/readyz").contains(" 503 "));
        assert!(exchange(socket, &body).contains("\"allowed\":false"));
        assert_eq!(webhook.exit_code(), Some(0));
        webhook.await_line("drained");
    }
}

#[test]
fn a_second_signal_cuts_the_drain_short() {
    let (mut webhook, _folder) = start(&["--drain-delay=1h"]);
    webhook.signal("TERM");
    webhook.await_line("draining");
    assert_eq!(webhook.review(&secret_with("token", "db"))["allowed"], true);
    webhook.signal("TERM");
    assert_eq!(webhook.exit_code(), Some(0));
}

#[test]
fn a_start_that_cannot_work_exits_2_with_the_cause() {
    let folder = files();
    fs::write(folder.path().join("broken.yaml"), POLICY.replace("!has(", "!hsa(")).unwrap();
    for (arguments, cause) in [
        ("", "--pack"),
        ("-p broken.yaml", "broken.yaml:8:"),
        ("-p missing.yaml", "missing.yaml"),
        ("-p -", "cannot be reloaded"),
        ("-p policy.yaml --tls-cert a.crt", "--tls-key"),
        ("-p policy.yaml --tls-cert a.crt --tls-key a.key", "cannot read a.crt"),
        ("-p policy.yaml --tls-cert a.crt --tls-key a.key --no-tls", "cannot be used with"),
        ("-p policy.yaml --ops-listen nowhere", "such as 127.0.0.1:8443"),
        ("-p policy.yaml --drain-delay 5", "such as 5s"),
    ] {
        let mut serve = celgate();
        serve.current_dir(&folder).args(["serve", "--listen=127.0.0.1:0"]);
        let finished = run(serve.args(arguments.split_whitespace()), "").failed_with(cause);
        assert_eq!(finished.code, Some(2), "{arguments}");
    }
}
