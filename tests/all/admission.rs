//! `celgate serve` behind a real API server, as kubectl sees it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Finished, Webhook, eventually};

const DENIED: &str = "admission webhook \"validate.celgate.dev\" denied the request: ";

/// A policy on Pods and its binding.
fn policy(name: &str, action: &str, mut spec: Value) -> String {
    let version = "admissionregistration.k8s.io/v1";
    spec["matchConstraints"] = json!({"resourceRules": [pod_creations()]});
    // Each policy keeps to the Pods labelled for it, since Kubernetes reports only one denial.
    let selector = json!({"objectSelector": {"matchLabels": {"policy": name}}});
    let binding =
        json!({"policyName": name, "validationActions": [action], "matchResources": selector});
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
        .map(|document| format!("---\n{document}\n"))
        .concat()
}

fn pod_creations() -> Value {
    json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]})
}

fn pod(name: &str, policy: &str, image: &str) -> String {
    let metadata = json!({"name": name, "labels": {"policy": policy}});
    let spec = json!({"containers": [{"name": "app", "image": image}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()
}

/// Starts celgate on its throwaway certificate, and registers it as docs/webhook.md says.
pub(crate) fn register(plane: &ControlPlane, policies: &str) -> Webhook {
    fs::write(plane.folder().join("policies.yaml"), policies).unwrap();
    let webhook = Webhook::start(plane.folder(), &["-p", "policies.yaml"]);
    let trust = webhook.logged("throwaway", "ca_bundle");
    let registration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "celgate"},
        "webhooks": [{
            "name": "validate.celgate.dev",
            "clientConfig": {"url": webhook.url(), "caBundle": trust},
            "rules": [pod_creations()],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
        }],
    });
    plane.apply(&registration.to_string()).succeeded();
    eventually("the API server calls the webhook", || {
        plane.dry_run(&pod("first", "none", "nginx"));
        !webhook.probe("/metrics").contains("celgate_request_duration_seconds_count 0\n")
    });
    webhook
}

const PINNED: &str = "object.spec.containers.all(c, c.image.contains(':'))";

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn kubectl_sees_an_admission_a_denial_and_a_warning() {
    let spec = json!({"validations": [{"expression": PINNED, "message": "images need a tag"}]});
    let plane = ControlPlane::start(&[]);
    let policies = policy("strict", "Deny", spec.clone()) + &policy("gentle", "Warn", spec);
    let mut webhook = register(&plane, &policies);

    assert_eq!(plane.apply(&pod("good", "strict", "nginx:1.29")).succeeded().stderr, "");
    plane
        .apply(&pod("bad", "strict", "nginx"))
        .failed_with(DENIED)
        .failed_with("images need a tag");
    let warning = plane.apply(&pod("warned", "gentle", "nginx")).succeeded().stderr;
    assert!(warning.starts_with("Warning: ") && warning.contains("images need a tag"), "{warning}");
    let stored = plane.kubectl(&["get", "pods", "--output=name"], "").succeeded().stdout;
    assert_eq!(stored, "pod/good\npod/warned\n");

    // The API server's open connection must not hold up the drain.
    webhook.signal("TERM");
    assert_eq!(webhook.exit_code(), Some(0));
    webhook.await_line("drained");
    plane.apply(&pod("late", "strict", "nginx:1.29")).failed_with("failed calling webhook");
}

/// The name, action and spec of each policy to compare.
fn compared() -> Vec<(&'static str, &'static str, Value)> {
    let missing = "object.spec.containers[0].image == 'nginx:1.29' || object.spec.missing == 1";
    let one = |validation: Value| json!({"validations": [validation]});
    vec![
        ("message", "Deny", one(json!({"expression": PINNED, "message": "images need a tag"}))),
        ("no-message", "Deny", one(json!({"expression": PINNED}))),
        ("reason", "Deny", one(json!({"expression": PINNED, "reason": "Forbidden"}))),
        ("warning", "Warn", one(json!({"expression": PINNED, "message": "images need a tag"}))),
        ("audit", "Audit", one(json!({"expression": PINNED}))),
        ("error", "Deny", one(json!({"expression": missing}))),
        ("error-warning", "Warn", one(json!({"expression": missing}))),
        (
            "ignored",
            "Deny",
            json!({"failurePolicy": "Ignore", "validations": [{"expression": missing}]}),
        ),
        (
            "variables",
            "Deny",
            json!({
                "variables": [{"name": "images", "expression": "object.spec.containers.map(c, c.image)"}],
                "validations": [{
                    "expression": "variables.images.all(image, image.contains(':'))",
                    "messageExpression": "request.userInfo.username + ' asked for ' + variables.images.join(', ')",
                }],
            }),
        ),
        (
            "condition",
            "Deny",
            json!({
                "matchConditions": [{"name": "tagged", "expression": PINNED}],
                "validations": [{"expression": "false", "message": "the condition held"}],
            }),
        ),
    ]
}

/// The HTTP status, the denial's message and the warnings that the API server sent to kubectl.
fn outcome(plane: &ControlPlane, pod: &str) -> (String, String, Vec<String>) {
    let path = "--raw=/api/v1/namespaces/default/pods?dryRun=All";
    let Finished { stderr, .. } = plane.kubectl(&["create", path, "--filename=-", "-v=8"], pod);
    let after = |marker: &str| stderr.lines().find_map(|line| Some(line.split_once(marker)?.1));
    let status = after("\"Response\" status=\"").unwrap_or_else(|| panic!("{stderr}"))[..3].into();
    let warnings = stderr.lines().filter(|line| line.starts_with("Warning: ")).map(String::from);
    let denial =
        stderr.lines().filter(|line| line.starts_with("Error") || line.starts_with("The "));
    let denial = denial.filter_map(|line| Some(&line[line.find("ValidatingAdmissionPolicy '")?..]));
    (status, denial.collect(), warnings.collect())
}

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn verdicts_and_wording_are_those_of_the_api_servers_own_evaluation() {
    let plane = ControlPlane::start(&[]);
    let (mut policies, mut pods) = (String::new(), Vec::new());
    for (name, action, spec) in compared() {
        policies += &policy(name, action, spec);
        pods.extend(["nginx", "nginx:1.29"].map(|image| pod("web", name, image)));
    }
    let outcomes = || pods.iter().map(|pod| outcome(&plane, pod)).collect::<Vec<_>>();

    let _webhook = register(&plane, &policies);
    let ours = outcomes();
    plane.kubectl(&["delete", "validatingwebhookconfiguration", "celgate"], "").succeeded();
    eventually("the webhook is gone", || plane.dry_run(&pods[0]).code == Some(0));

    // Policies come into force in the order of their creation, so the last stands for all.
    policies += &policy("last", "Deny", json!({"validations": [{"expression": "false"}]}));
    plane.apply(&policies).succeeded();
    eventually("the policies are in force", || {
        plane.dry_run(&pod("web", "last", "a")).code != Some(0)
    });
    let native = outcomes();

    assert_eq!(native.iter().filter(|(_, denial, _)| !denial.is_empty()).count(), 6);
    assert_eq!(native.iter().filter(|(_, _, warnings)| !warnings.is_empty()).count(), 2);
    for ((pod, ours), native) in pods.iter().zip(ours).zip(native) {
        assert_eq!((&ours.0, ours.2.len()), (&native.0, native.2.len()), "{pod}");
        assert_same_words(&ours.1, &native.1);
        ours.2.iter().zip(&native.2).for_each(|(ours, native)| assert_same_words(ours, native));
    }
}

/// celgate may name the offending fields after Kubernetes' words, in brackets.
#[track_caller]
fn assert_same_words(ours: &str, native: &str) {
    let added = ours.strip_prefix(native);
    let same = added.is_some_and(|added| added.is_empty() || added.starts_with(" ("));
    assert!(same, "celgate:    {ours}\nKubernetes: {native}");
}
