//! `celgate replay`, on the journal of version 1 that every release must read, and on audit logs.

#![allow(clippy::unwrap_used)]

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Run, celgate_in, project};

/// One policy for Pods and their subresources. `more` goes into its `spec`.
fn policy(expression: &str, more: &str) -> String {
    let rule = "{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: ['pods/*']}";
    format!(
        "{{apiVersion: celgate.dev/v1, kind: ValidatingPolicy, metadata: {{name: p}}, spec: {{{more}
          matchConstraints: {{resourceRules: [{rule}]}}, validations: [{{expression: {expression:?}}}]}}}}"
    )
}

fn replay(arguments: &str, stdin: &str) -> Run {
    let arguments = Vec::from_iter(["replay"].into_iter().chain(arguments.split_whitespace()));
    celgate_in(&project().join("tests/journal-v1"), &arguments, stdin.as_bytes())
}

#[test]
fn a_journal_of_version_1_gives_what_the_manual_shows() {
    let run = replay("--journal traffic -p candidate.yaml", "");
    run.ends(2, &["the window has a gap"]);
    let page = fs::read_to_string(project().join("docs/journal.md")).unwrap();
    assert!(page.contains(&format!("```text\n{}```", run.stdout)), "{}", run.stdout);

    let run = replay("--journal traffic -p candidate.yaml --allow-gaps -o json", "");
    let report = run.ends(1, &[]).json();
    let summary = json!({
        "requests": 6, "newlyDenied": 3, "newlyAllowed": 1, "undetermined": 1, "newlyFlagged": 0, "unmatched": 0,
    });
    assert_eq!(report["summary"], summary);
    assert_eq!(report["newlyDenied"][0]["fields"], json!(["spec.containers[0].image"]));
    assert_eq!(report["coverage"]["gaps"][0]["lost"], 12);
}

#[test]
fn the_exit_code_is_0_only_if_nothing_changes_and_nothing_is_in_doubt() {
    let same = "!object.spec.?hostPID.orValue(false)";
    let reads_env = format!("{same} && object.spec.descendants('value').all(v, v != 'x')");
    let (early, late) = ("--until 2030-01-31T12:30:00Z", "--since 2030-01-31T13:30:00Z");
    for (expression, arguments, code, text) in [
        (same, "", 2, "the queue was full; 12 requests lost"),
        (
            same,
            "--allow-gaps",
            0,
            "Replayed 6 requests against 1 policy: 0 newly denied, 0 newly allowed",
        ),
        (same, early, 0, "Replayed 4 requests"),
        (same, late, 0, "Replayed 2 requests"),
        (
            same,
            "--since 2030-01-31T11:00:00Z --until 2030-01-31T12:30:00Z",
            2,
            "nothing was recording",
        ),
        (same, "--allow-gaps --exclude-namespace shop", 0, "Replayed 1 request "),
        ("true", early, 1, "Newly allowed, once denied by host-namespaces: 1 request"),
        (&reads_env, late, 2, "Undetermined under p: 1 request"),
        (&reads_env, "--allow-gaps --allow-undetermined", 0, "1 undetermined"),
        ("namespaceObject.metadata.name != ''", late, 2, "it was not recorded"),
        ("time.now().getFullYear() == 2030", late, 0, "0 newly denied"),
        (
            "time.now().getFullYear() == 2030",
            &format!("{late} --now 2031-01-01T00:00:00Z"),
            1,
            "2 newly denied",
        ),
    ] {
        replay(&format!("--journal traffic -p - {arguments}"), &policy(expression, ""))
            .ends(code, &[text]);
    }
    replay(
        &format!("--journal traffic -p - {late}"),
        &policy("false", "validationActions: [Warn],"),
    )
    .ends(0, &["Newly warned of or audited by p: 2 requests"]);
}

#[test]
fn what_cannot_be_replayed_exits_2_with_the_cause() {
    for (arguments, cause) in [
        ("-p candidate.yaml", "--journal <DIR>"),
        ("--journal traffic", "no policies were given"),
        ("--journal nowhere -p candidate.yaml", "cannot read nowhere"),
        ("--journal . -p candidate.yaml", ". holds no journal"),
        ("--audit-log candidate.yaml -p candidate.yaml", "holds no audit.k8s.io/v1 event"),
        ("--audit-log - -p -", "only once"),
        ("--journal traffic -p candidate.yaml --since yesterday", "such as 36h or 7d"),
        (
            "--journal traffic -p candidate.yaml --since 1h --until 2d",
            "--since is later than --until",
        ),
    ] {
        replay(arguments, "").ends(2, &[cause]);
    }
}

/// The creation of a Pod at Request level, with these changes.
pub(crate) fn event(name: &str, changes: Value) -> String {
    let spec = json!({"containers": [{"name": "app", "image": "web:latest"}]});
    let mut event = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Event", "auditID": name, "stage": "ResponseComplete",
        "requestReceivedTimestamp": "2030-01-31T12:00:00.000000Z",
        "stageTimestamp": "2030-01-31T12:00:00.100000Z",
        "verb": "create",
        "user": {"username": "ann"},
        "objectRef": {"apiVersion": "v1", "resource": "pods", "namespace": "shop", "name": name},
        "responseStatus": {"code": 201},
        "requestObject": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec},
    });
    event.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap());
    event.to_string() + "\n"
}

fn replay_log(expression: &str, log: &str, arguments: &str) -> Run {
    let folder = Folder::with(&[("policy.yaml", &policy(expression, ""))]);
    folder.pipe(log, format!("replay -p policy.yaml --audit-log - {arguments}").trim_end())
}

#[test]
fn an_audit_log_is_judged_as_far_as_it_can_tell() {
    let ok = json!({"code": 200});
    let refusal = |message: &str| json!({"responseStatus": {"code": 422, "message": message}});
    let exec = json!({"apiVersion": "v1", "resource": "pods", "subresource": "exec", "name": "a"});
    let session = |stage| event("a", json!({"objectRef": exec, "verb": "get", "stage": stage}));
    let pinned = "!object.spec.containers[0].image.endsWith(':latest')";
    let options = "request.dryRun && request.options.fieldManager == 'a b' && object.metadata.namespace == 'shop'";
    let one = |changes| event("a", changes);
    for (log, expression, expected) in [
        (one(json!({})), pinned, "1 newly denied, 0 newly allowed, 0 undetermined"),
        (one(json!({})), "true", "before mutating admission"),
        (one(json!({"stage": "RequestReceived"})) + &one(json!({})), pinned, "Replayed 1 request "),
        (one(json!({"stage": "RequestReceived", "requestObject": null})), pinned, "1 undetermined"),
        (one(json!({"verb": "get"})), pinned, "Replayed 0 requests"),
        (one(json!({"requestObject": null})), pinned, "object is not known"),
        (
            one(json!({"verb": "patch", "responseStatus": ok})),
            pinned,
            "UPDATE pods shop/a: object is not known",
        ),
        (
            one(json!({"verb": "update", "responseStatus": ok})),
            "oldObject != object",
            "oldObject is not known",
        ),
        (
            one(json!({"verb": "delete", "responseStatus": ok})),
            "object != null",
            "DELETE pods shop/a",
        ),
        (
            session("ResponseStarted") + &session("ResponseComplete"),
            "false",
            "CONNECT pods/exec a: ",
        ),
        (
            one(json!({"requestURI": "/?dryRun=All&fieldManager=a+b"})),
            options,
            "0 newly denied, 0 newly allowed, 0 und",
        ),
        (
            one(json!({"impersonatedUser": {"username": "b\u{1b}[2J"}})),
            "false",
            r"  b\u{1b}[2J: 1 request",
        ),
        (one(refusal("exceeded quota")), "true", "less 1 request that something else refused"),
        (
            one(refusal("ValidatingAdmissionPolicy 'q' with binding 'q' denied request")),
            "true",
            "less 1 request",
        ),
        (
            one(refusal("ValidatingAdmissionPolicy 'p' with binding 'b' denied request")),
            "true",
            "once denied by p:",
        ),
        (
            one(refusal(
                r#"admission webhook "fail.celgate.dev" denied the request: Policy q failed: no"#,
            )),
            "true",
            "once denied by q:",
        ),
        (
            one(refusal(
                r#"admission webhook "documents.celgate.dev" denied the request: ValidatingPolicy 'p': no"#,
            )),
            "true",
            "less 1 request",
        ),
    ] {
        let run = replay_log(expression, &log, "");
        assert!(run.stdout.contains(expected), "no {expected:?} for {log} in:\n{}", run.output());
    }
}

#[test]
fn a_broken_line_or_a_time_beyond_an_audit_log_is_a_gap() {
    let later = event("b", json!({"stageTimestamp": "2030-01-31T12:05:00Z"}));
    let log = event("a", json!({})) + &later;
    replay_log("true", &log, "").ends(0, &["an audit log has no watermarks"]);
    replay_log("true", &log, "--until 2030-01-31T13:00:00Z").ends(2, &["nothing was recording"]);
    replay_log("true", &log.replacen('\n', "\n{\"torn\n", 1), "")
        .ends(2, &["damaged", "2 requests"]);

    let rotated = event("c", json!({"stageTimestamp": "2030-01-31T12:05:01Z"}));
    let distant = event("d", json!({"stageTimestamp": "2030-01-31T14:00:00Z"}));
    let files = [("p", &*policy("true", "")), ("1", &log), ("2", &rotated), ("4", &distant)];
    let folder = Folder::with(&files);
    folder.run("replay -p p --audit-log 1 2").ends(0, &["Replayed 3 requests"]);
    folder.run("replay -p p --audit-log 1 2 4").ends(2, &["nothing was recording"]);
}
