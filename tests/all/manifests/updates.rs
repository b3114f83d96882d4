//! `check --old` makes of a manifest what `kubectl replace` and a real API server make of it.

use std::fs;

use serde_json::{Value, json};

use super::{DEFINITION, differences};
use crate::support::{ControlPlane, celgate, eventually, run};

/// Its denial is the object that it sees.
const ECHO: &str = "
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: echo}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [UPDATE], resources: ['*']}]
  validations: [{expression: 'false', messageExpression: json.marshal(object)}]
";

/// An object, a change to it as a JSON pointer and a value, and a status that a controller gave it.
struct Case {
    object: Value,
    change: (&'static str, Value),
    status: Value,
}

fn cases() -> Vec<Case> {
    let case = |api_version: &str, kind: &str, mut object: Value, pointer, value: Value, status| {
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        Case { object, change: (pointer, value), status }
    };
    let containers =
        json!([{"name": "web", "image": "web:1", "resources": {"limits": {"cpu": 0.5}}}]);
    let labels = json!({"app": "web"});
    let workload = json!({"spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
    }});
    let job = json!({"suspend": true, "template": {"spec": {"restartPolicy": "Never", "containers": containers}}});
    let service = |of_type: &str| json!({"spec": {"type": of_type, "selector": labels, "ports": [{"name": "http", "port": 80}]}});
    let image = "/spec/template/spec/containers/0/image";
    let address = json!({"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}});
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let scaler = json!({"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
    let pod = json!({"spec": {"serviceAccountName": "web", "containers": containers}});
    let none = || Value::Null;
    vec![
        case(
            "apps/v1",
            "Deployment",
            workload.clone(),
            image,
            "web:2".into(),
            json!({"replicas": 1}),
        ),
        case(
            "apps/v1",
            "StatefulSet",
            workload.clone(),
            image,
            "web:2".into(),
            json!({"replicas": 1}),
        ),
        case(
            "apps/v1",
            "DaemonSet",
            workload.clone(),
            image,
            "web:2".into(),
            json!({"numberReady": 1}),
        ),
        case("apps/v1", "ReplicaSet", workload, image, "web:2".into(), none()),
        case(
            "batch/v1",
            "CronJob",
            json!({"spec": {"schedule": "0 * * * *", "jobTemplate": {"spec": job}}}),
            "/spec/schedule",
            "5 * * * *".into(),
            none(),
        ),
        case(
            "v1",
            "Pod",
            pod,
            "/spec/containers/0/image",
            "web:2".into(),
            json!({"phase": "Running"}),
        ),
        case("v1", "Service", service("ClusterIP"), "/spec/ports/0/port", 81.into(), none()),
        case("v1", "Service", service("NodePort"), "/spec/type", "ClusterIP".into(), none()),
        case(
            "v1",
            "Service",
            service("LoadBalancer"),
            "/spec/type",
            "NodePort".into(),
            address.clone(),
        ),
        case("v1", "ConfigMap", json!({"data": {"a": "1"}}), "/data/a", "2".into(), none()),
        case("v1", "Namespace", json!({}), "/metadata/labels/team", "c".into(), none()),
        case("v1", "ServiceAccount", json!({}), "/metadata/labels/team", "c".into(), none()),
        case(
            "v1",
            "PersistentVolumeClaim",
            json!({"spec": claim}),
            "/metadata/labels/team",
            "c".into(),
            json!({"phase": "Lost"}),
        ),
        case(
            "networking.k8s.io/v1",
            "Ingress",
            json!({"spec": {"defaultBackend": backend}}),
            "/spec/defaultBackend/service/name",
            "api".into(),
            address,
        ),
        case(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            json!({"spec": {"podSelector": {}}}),
            "/spec/podSelector",
            json!({"matchLabels": labels}),
            none(),
        ),
        case(
            "policy/v1",
            "PodDisruptionBudget",
            json!({"spec": {"minAvailable": 1}}),
            "/spec/minAvailable",
            2.into(),
            json!({"expectedPods": 3}),
        ),
        case(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            json!({"spec": scaler}),
            "/spec/maxReplicas",
            3.into(),
            json!({"desiredReplicas": 2}),
        ),
        case(
            "rbac.authorization.k8s.io/v1",
            "Role",
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
            "/metadata/labels/team",
            "c".into(),
            none(),
        ),
        case(
            "example.com/v1",
            "Widget",
            json!({"spec": {"size": 1}}),
            "/spec/size",
            2.into(),
            json!({"ready": true}),
        ),
    ]
}

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn updates_become_what_a_dry_run_gives() {
    let plane = ControlPlane::start(&[]);
    plane.apply(DEFINITION).succeeded();
    eventually("Widgets are served", || plane.kubectl(&["get", "widgets"], "").code == Some(0));
    for (name, text) in [("echo.yaml", ECHO), ("definition.yaml", DEFINITION)] {
        fs::write(plane.folder().join(name), text).unwrap();
    }
    let mut found = Vec::new();
    for (index, Case { mut object, change: (pointer, value), status }) in
        cases().into_iter().enumerate()
    {
        let name = format!("case-{index}");
        object["metadata"] =
            json!({"name": name, "labels": {"team": "a"}, "annotations": {"note": "a"}});
        let mut old = plane
            .kubectl(&["create", "--output=json", "--filename=-"], &object.to_string())
            .succeeded()
            .json();
        if !status.is_null() {
            let patch = format!("--patch={}", json!({"status": status}));
            let arguments = [
                "patch",
                "--subresource=status",
                "--type=merge",
                &patch,
                "--output=json",
                "--filename=-",
            ];
            old = plane.kubectl(&arguments, &object.to_string()).succeeded().json();
        }
        fs::write(plane.folder().join("old.json"), old.to_string()).unwrap();
        for (pointer, value) in [
            ("/metadata/labels/team", "b".into()),
            ("/metadata/annotations/note", "b".into()),
            (pointer, value),
        ] {
            let mut new = object.clone();
            *new.pointer_mut(pointer).unwrap() = value;
            found.extend(compare(
                &plane,
                &new,
                &format!("{} {name} with {pointer}: ", new["kind"]),
            ));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

fn compare(plane: &ControlPlane, new: &Value, title: &str) -> Vec<String> {
    let replace = ["replace", "--dry-run=server", "--output=json", "--filename=-"];
    let real = plane.kubectl(&replace, &new.to_string()).succeeded().json();
    let check = [
        "check",
        "-",
        "--old=old.json",
        "--policy=echo.yaml",
        "--state=definition.yaml",
        "--output=json",
    ];
    let report = run(celgate().args(check).current_dir(plane.folder()), &new.to_string()).json();
    let ours: Value = report["results"][0]["message"].as_str().unwrap().parse().unwrap();
    let mut found = Vec::new();
    differences(&|_| false, title, Some(&ours), Some(&real), &mut found);
    found
}
