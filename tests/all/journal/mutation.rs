//! Patches in the journal, and how other policies would patch.

use tempfile::TempDir;

use super::*;
use crate::support::Webhook;
use crate::support::mutation::{injecting, labelling};

fn review(mut object: Value) -> Value {
    object["metadata"]["managedFields"] = json!([{"manager": "kubectl"}]);
    let request = json!({"uid": "1", "operation": "CREATE", "namespace": "default", "name": "web", "userInfo": {"username": "jane"},
        "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"}, "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

fn documents(policies: &[Value]) -> String {
    policies.iter().map(|policy| format!("---\n{policy}\n")).collect()
}

/// Sends a Pod to each of `paths`, and gives the journal's folder and the log.
fn record(policies: &str, paths: &[&str]) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("policies.yaml"), policies).unwrap();
    let mut webhook = Webhook::start(
        folder.path(),
        &["--no-tls", "--policy=policies.yaml", "--journal=journal", "--drain-delay=0s"],
    );
    for path in paths {
        let response = webhook.post(path, &review(pod("web", "web:1")));
        assert_eq!(response["patch"].is_string(), *path == "/mutate", "{response}");
    }
    webhook.signal("TERM");
    assert_eq!(webhook.exit_code(), Some(0));
    (folder, webhook.log())
}

fn differences(report: &Value) -> Value {
    report["mutatedDifferently"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["policy"], it["requests"], it["fields"]]))
        .collect()
}

#[test]
fn a_patch_is_recorded_without_its_secrets_and_compared_by_field() {
    let in_force = [
        labelling("a", "team", "'red'"),
        labelling("b", "team", "'blue'"),
        injecting("proxy", "proxy:1"),
    ];
    let (folder, log) = record(&documents(&in_force), &["/mutate", "/mutate", "/validate"]);
    let conflicts =
        Vec::from_iter(log.lines().filter(|line| line.contains("two policies set one field")));
    assert!(
        matches!(conflicts[..], [line] if line.contains("metadata.labels.team") && line.contains("winner")),
        "{log}"
    );
    let journal = folder.path().join("journal");
    let text = String::from_iter(
        fs::read_dir(&journal)
            .unwrap()
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap()),
    );
    assert!(
        text.contains("proxy:1") && text.contains("TOKEN") && !text.contains("hunter2"),
        "{text}"
    );

    let flag = journal_flag(&journal);
    let same = replay(&documents(&in_force), &[&flag]).succeeded().json();
    assert!(same["assumptions"][0].as_str().unwrap().contains("a redacted value"), "{same}");
    let changed =
        replay(&documents(&[in_force[0].clone(), injecting("proxy", "proxy:2")]), &[&flag]);
    assert_eq!(changed.code, Some(1));
    let expected =
        json!([["b", 2, ["metadata.labels.team"]], ["sidecar", 2, ["spec.containers[1].image"]]]);
    assert_eq!(differences(&changed.json()), expected);
}

#[test]
fn a_first_mutation_is_tried_on_traffic_that_was_only_validated() {
    let (folder, _) = record(&pod_policy("any", "true"), &["/validate"]);
    let candidate = documents(&[labelling("team", "team", "'red'")])
        + &pod_policy("has-team", "has(object.metadata.labels)");
    let report = replay(&candidate, &[&journal_flag(&folder.path().join("journal"))]).json();
    assert_eq!(differences(&report), json!([["team", 1, ["metadata.labels"]]]));
    assert_eq!(report["newlyDenied"], json!([]));
}

#[test]
fn a_patch_of_managed_fields_is_recorded_too() {
    let mut policy = labelling("a", "team", "'red'");
    let rename = "[JSONPatch{op: 'replace', path: '/metadata/managedFields/0/manager', value: object.metadata.managedFields[0].manager + '-2'}]";
    policy["spec"]["mutations"] =
        json!([{"patchType": "JSONPatch", "jsonPatch": {"expression": rename}}]);
    let (folder, _) = record(&documents(&[policy]), &["/mutate"]);
    let segment = fs::read_dir(folder.path().join("journal")).unwrap().next().unwrap().unwrap();
    let text = fs::read_to_string(segment.path()).unwrap();
    assert!(text.contains(r#""value":"kubectl-2""#) && !text.contains(r#""gap""#), "{text}");
}
