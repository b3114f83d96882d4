//! The leader's audit, with the chart's own arguments and under the chart's own account.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    KUBERNETES_POLICY, QUOTING_POLICY, SECRET, assert_no_secret_value, create_pod, items, kubectl,
};
use crate::support::{ControlPlane, Release, Replica, celgate, eventually, helm, run};

const VALUES: &str = "
packs: [pod-security/baseline]
audit:
  enabled: true
  interval: 1s
";
const HOST_NAMESPACES: &str =
    r#"celgate_audit_results{policy="host-namespaces",outcome="fail",action="deny"}"#;

fn install_definitions(plane: &ControlPlane) {
    install_report_api(plane, ["wgpolicyk8s.io", "v1alpha2", "PolicyReport"]);
}

fn install_report_api(plane: &ControlPlane, [group, version, kind]: [&str; 3]) {
    for (kind, scope) in [(kind.to_owned(), "Namespaced"), (format!("Cluster{kind}"), "Cluster")] {
        let plural = kind.to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        plane.apply(&definition.to_string()).succeeded();
    }
    kubectl(plane, "wait --for=condition=Established crd --all");
}

/// Waits for an audit that starts after now, and gives how many reports it wrote.
fn await_audit(replica: &Replica) -> u64 {
    let audits = || {
        let events = Vec::from_iter(replica.log().lines().flat_map(serde_json::from_str::<Value>));
        Vec::from_iter(events.into_iter().filter(|event| event["message"] == "audited"))
    };
    let before = audits().len();
    eventually("two more audits have ended", || audits().len() >= before + 2);
    audits()[before + 1]["reports_written"].as_u64().unwrap()
}

fn get(plane: &ControlPlane, what: &str) -> Value {
    serde_json::from_str(&kubectl(plane, &format!("get {what} --output=json"))).unwrap()
}

/// Such as `privileged fail web`.
fn entries(report: &Value) -> Vec<String> {
    let describe = |entry: &Value| {
        let words = [&entry["policy"], &entry["result"], &entry["resources"][0]["name"]];
        Vec::from_iter(words.iter().filter_map(|word| word.as_str())).join(" ")
    };
    items(&report["results"]).iter().map(describe).collect()
}

fn policy(name: &str, resource: &str, validations: Value) -> String {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    json!({"apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

#[test]
#[ignore = "needs a control plane"]
fn the_leader_keeps_metrics_and_one_report_a_namespace_and_writes_only_changes() {
    let plane = ControlPlane::start(&[]);
    kubectl(&plane, "create namespace shop");
    for namespace in ["default", "shop", "kube-system"] {
        create_pod(&plane, namespace, "web", true);
    }
    create_pod(&plane, "default", "bad", false);
    plane.apply(KUBERNETES_POLICY).succeeded();
    let lookups = "lookups: [{apiGroups: [''], resources: [configmaps]}]";
    let release = Release::install(&plane, &format!("{VALUES}{lookups}"));
    let leader = release.start_replica();
    let follower = release.start_replica();
    assert_eq!(await_audit(&leader), 0);
    assert_eq!(leader.metric(HOST_NAMESPACES), Some(2.0));
    assert_eq!(leader.metric("celgate_audit_complete"), Some(1.0));
    assert_eq!(
        leader.metric(r#"celgate_audit_objects{resource="pods",coverage="complete"}"#),
        Some(3.0)
    );
    assert!(!follower.probe("/metrics").contains("celgate_audit"));

    install_definitions(&plane);
    await_audit(&leader);
    let reports = get(&plane, "policyreports --all-namespaces");
    let [default, shop] = items(&reports["items"]) else { panic!("{reports}") };
    assert_eq!(entries(default), ["names fail bad", "host-namespaces fail web"]);
    assert_eq!(shop["summary"], json!({"pass": 12, "fail": 1, "warn": 0, "error": 0, "skip": 0}));
    assert_eq!(await_audit(&leader), 0);

    kubectl(&plane, "delete pod web --namespace=shop");
    await_audit(&leader);
    assert_eq!(get(&plane, "policyreport/celgate --namespace=shop")["results"], json!([]));
    assert_eq!(get(&plane, "policyreport/celgate")["metadata"], default["metadata"]);

    // A kind that the chart did not grant, a cluster-scoped one, and a rule about the user.
    for (name, resource, expression) in [
        ("services", "services", "true"),
        ("no-shop", "namespaces", "object.metadata.name != 'shop'"),
        ("who", "pods", "request.userInfo.username != ''"),
    ] {
        plane.apply(&policy(name, resource, json!([{"expression": expression}]))).succeeded();
    }
    kubectl(
        &plane,
        "wait --for=condition=Ready validatingpolicies.celgate.dev --all --timeout=90s",
    );
    await_audit(&leader);
    assert_eq!(leader.metric("celgate_audit_complete"), Some(0.0));
    leader.await_line("cannot audit all services");
    assert_eq!(
        entries(&get(&plane, "policyreport/celgate")),
        ["celgate-audit error", "names fail bad", "host-namespaces fail web", "who skip"]
    );
    assert_eq!(entries(&get(&plane, "clusterpolicyreport/celgate"))[1..], ["no-shop fail shop"]);

    leader.signal("TERM");
    eventually("the follower takes over", || follower.metric(HOST_NAMESPACES) == Some(1.0));
}

#[test]
#[ignore = "needs a control plane"]
fn a_report_is_bounded_and_holds_no_secret_s_value() {
    let plane = ControlPlane::start(&[]);
    install_definitions(&plane);
    kubectl(&plane, "create namespace shop");
    plane.apply(SECRET).succeeded();
    for namespace in ["shop", "kube-public"] {
        (0..3).for_each(|index| create_pod(&plane, namespace, &format!("p{index}"), false));
    }
    let values = format!("{VALUES}  secrets: true\n  as: jane\nwatchNamespaces: [default, shop]");
    let release = Release::install(&plane, &values);
    kubectl(&plane, "wait --for=condition=Established crd --all");
    let wordy =
        json!({"expression": "request.userInfo.username != 'jane'", "message": "é".repeat(2000)});
    plane.apply(&policy("wordy", "pods", json!(vec![wordy; 60]))).succeeded();
    plane.apply(QUOTING_POLICY).succeeded();
    let leader = release.start_replica();
    assert_eq!(await_audit(&leader), 0);
    assert_eq!(leader.metric("celgate_audit_complete"), Some(1.0));

    let reports = get(&plane, "policyreports --all-namespaces");
    let [default, shop] = items(&reports["items"]) else { panic!("{reports}") };
    assert_eq!(entries(default), ["quoting fail db", "quoting error db", "quoting fail db"]);
    assert_no_secret_value(&format!("{reports}{}{}", leader.log(), leader.probe("/metrics")));

    let omitted = shop["metadata"]["annotations"]["celgate.dev/omitted-results"].as_str().unwrap();
    assert_eq!(shop["summary"]["fail"], 180);
    assert_eq!(entries(shop).len() + omitted.parse::<usize>().unwrap(), 180);
    assert!((100_000..133_000).contains(&shop.to_string().len()));

    let account = "--as=system:serviceaccount:celgate:celgate";
    for (verb, object) in [("patch", "policyreports/other"), ("delete", "policyreports/celgate")] {
        assert_eq!(plane.kubectl(&["auth", "can-i", account, verb, object], "").stdout, "no\n");
    }
}

#[test]
#[ignore = "needs helm"]
fn its_roles_pass_the_least_privilege_pack_as_a_controller_s() {
    for more in ["", "  secrets: true\nwatchNamespaces: [shop]"] {
        let template = ["template", "celgate", "deploy/chart", "--values=-"];
        let rendered = helm(TempDir::new().unwrap().path(), &template, &format!("{VALUES}{more}"));
        let check = ["check", "-", "--pack=least-privilege", "--output=json"];
        let report = run(celgate().args(check), &rendered.succeeded().stdout).succeeded().json();
        assert!(report["summary"]["fail"] == 0 && report["summary"]["error"] == 0, "{report}");
        let as_controller = items(&report["results"]).iter().filter(|result| {
            let name = result["resource"]["name"].as_str().unwrap();
            result["policy"] == "rbac-controller" && name.starts_with("celgate-audit")
        });
        assert_eq!(Vec::from_iter(as_controller.map(|result| &result["outcome"])), ["pass"; 2]);
    }
}

#[test]
#[ignore = "needs a control plane"]
fn open_reports_get_each_finding_with_its_severity_and_category() {
    let plane = ControlPlane::start(&[]);
    install_report_api(&plane, ["openreports.io", "v1alpha1", "Report"]);
    create_pod(&plane, "default", "web", false);
    let release = Release::install(&plane, VALUES);
    let leader = release.start_replica();
    for (name, resource, severity) in [("pods", "pods", "High"), ("spaces", "namespaces", "severe")]
    {
        let mut policy: Value =
            serde_json::from_str(&policy(name, resource, json!([{"expression": "false"}])))
                .unwrap();
        policy["metadata"]["annotations"] =
            json!({"policies.kyverno.io/severity": severity, "celgate.dev/category": "Hygiene"});
        plane.apply(&policy.to_string()).succeeded();
    }
    kubectl(&plane, "wait --for=condition=Ready validatingpolicies --all");
    await_audit(&leader);
    let labels = |report: &str| {
        let finding = get(&plane, report)["results"][0].take();
        json!([finding["policy"], finding["rule"], finding["severity"], finding["category"]])
    };
    assert_eq!(labels("report/celgate"), json!(["pods", "validations[0]", "high", "Hygiene"]));
    assert_eq!(
        labels("clusterreport/celgate"),
        json!(["spaces", "validations[0]", null, "Hygiene"])
    );
}
