//! `celgate replay` with a ResourceLock as the candidate.

use serde_json::{Value, json};

use crate::replay::event;
use crate::support::{Folder, Run, project};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}}";

fn replay(holds: &str, arguments: &str, log: &str) -> Run {
    let lock = format!(
        "{{apiVersion: celgate.dev/v1, kind: ResourceLock, metadata: {{name: held, namespace: shop}},
          spec: {{{holds}}}}}"
    );
    Folder::with(&[("lock.yaml", &lock)]).pipe(log, &format!("replay -p lock.yaml {arguments}"))
}

/// Replays one deletion of the locked Pod from an audit log.
fn replay_deletion(status: Value, response: Value) -> Run {
    let changes = json!({
        "verb": "delete", "requestObject": null, "responseStatus": status, "responseObject": response,
    });
    replay(&format!("resources: [{{object: {POD}}}]"), "--audit-log -", &event("web", changes))
}

#[test]
fn a_patch_is_not_said_to_match_deletions() {
    let patch = "patches: [{id: a, targetObjectRef: {apiVersion: v1, kind: Pod, name: web},
        patchTemplate: 'spec: {containers: [{name: app, image: other}]}'}]";
    let journal = project().join("tests/journal-v1/traffic");
    let run = replay(patch, &format!("--journal {} --allow-gaps", journal.display()), "");
    run.ends(1, &["pods/resize: UPDATE"]);
    assert!(!run.stdout.contains("DELETE"), "{}", run.stdout);
}

#[test]
fn a_deletion_is_judged_without_the_mark_that_it_left() {
    let due = |time: &str| {
        let metadata = json!({"deletionTimestamp": time, "deletionGracePeriodSeconds": 30});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        replay_deletion(json!({"code": 200}), pod)
    };
    due("2030-01-31T12:00:30Z")
        .ends(1, &["Newly denied by held", "is taken to be allowed to patch"]);
    due("2030-01-31T12:00:20Z").ends(0, &["Replayed 1 request ", "0 newly denied"]);
}

#[test]
fn only_the_refusals_of_a_candidates_own_locks_count() {
    let refused_by = |lock: &str| {
        let message = format!(
            r#"admission webhook "v1.locks.celgate.dev" denied the request: Policy {lock} failed: no"#
        );
        replay_deletion(json!({"code": 403, "message": message}), Value::Null)
    };
    refused_by("other").ends(0, &["less 1 request that something else refused"]);
    refused_by("held").ends(0, &["Replayed 1 request ", "0 newly allowed, 0 undetermined"]);
}
