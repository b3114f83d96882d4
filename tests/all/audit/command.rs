//! `celgate audit`.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{
    KUBERNETES_POLICY, QUOTING_POLICY, SECRET, assert_no_secret_value, create_pod, items, kubectl,
};
use crate::support::{ControlPlane, Finished, celgate, eventually, root, run};

fn command(plane: &ControlPlane, arguments: &str) -> Command {
    let mut command = celgate();
    command.env("KUBECONFIG", plane.folder().join("kubeconfig"));
    command.arg("audit").args(arguments.split(' '));
    command
}

#[track_caller]
fn audit(plane: &ControlPlane, arguments: &str, stdin: &str, code: i32) -> Finished {
    let finished = run(&mut command(plane, arguments), stdin);
    assert_eq!(finished.code, Some(code), "{}", finished.stderr);
    finished
}

/// Each namespace has 100 objects, of which one Deployment, its ReplicaSet and 8 Pods are privileged.
fn populate(plane: &ControlPlane, namespaces: usize) {
    let mut populate = Command::new(root().join("tests/populate"));
    run(populate.arg(plane.folder()).args(["0", &namespaces.to_string()]), "").succeeded();
}

fn install_definitions(plane: &ControlPlane) {
    let definitions = fs::read_to_string(root().join("deploy/chart/files/crds.yaml")).unwrap();
    plane.apply(&definitions).succeeded();
    kubectl(plane, "wait --for=condition=Established crd --all");
}

/// Such as `privileged Pod shop/web`, sorted.
fn results(report: &Value, outcome: &str) -> Vec<String> {
    let describe = |result: &Value| {
        let [kind, namespace, name] =
            ["kind", "namespace", "name"].map(|it| &result["resource"][it]);
        format!("{} {kind} {namespace}/{name}", result["policy"]).replace('"', "")
    };
    let chosen = items(&report["results"]).iter().filter(|result| result["outcome"] == outcome);
    let mut described = Vec::from_iter(chosen.map(describe));
    described.sort();
    described
}

#[track_caller]
fn assert_whole_population(report: &Value, namespaces: usize) {
    let finding = |index| format!("privileged Deployment team-{index}/app-0");
    let mut expected = Vec::from_iter((0..namespaces).map(finding));
    expected.sort();
    assert_eq!(results(report, "fail"), expected);
    let counts = ["objects", "denied", "underControllers"].map(|key| &report["coverage"][key]);
    assert_eq!(json!(counts), json!([100, 10, 90].map(|count| count * namespaces)));
    assert_eq!(report["coverage"]["complete"], true);
}

#[test]
#[ignore = "needs a control plane"]
fn ten_thousand_objects_are_each_judged_and_each_finding_is_reported_once() {
    let plane = ControlPlane::start(&[]);
    populate(&plane, 100);
    let report = audit(&plane, "--pack=pod-security/baseline -o json", "", 1).json();
    assert_whole_population(&report, 100);
}

#[test]
#[ignore = "needs a control plane"]
fn it_goes_on_after_etcd_has_compacted_its_snapshot_away() {
    let plane = ControlPlane::start(&["--watch-cache=false", "--etcd-compaction-interval=1s"]);
    populate(&plane, 6);
    // While nobody reads the output, the audit stands still in the middle of its lists.
    let mut command = command(&plane, "--pack=pod-security/baseline -o json --page-size=5");
    let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut output) = (process.stdout.take().unwrap(), vec![0]);
    stdout.read_exact(&mut output).unwrap();
    let page: Value =
        serde_json::from_str(&kubectl(&plane, "get --raw=/api/v1/pods?limit=1")).unwrap();
    let token = page["metadata"]["continue"].as_str().unwrap();
    let next = format!("--raw=/api/v1/pods?limit=1&continue={token}");
    eventually("a later token has expired", || {
        plane.kubectl(&["get", &next], "").stderr.contains("Expired")
    });

    stdout.read_to_end(&mut output).unwrap();
    assert_eq!(process.wait().unwrap().code(), Some(1));
    assert_whole_population(&serde_json::from_slice(&output).unwrap(), 6);
    let metrics = kubectl(&plane, "get --raw=/metrics");
    let is_expiry = |line: &str| line.contains(r#"code="410""#) && line.contains("replicasets");
    assert!(metrics.lines().any(is_expiry));
}

#[test]
#[ignore = "needs a control plane"]
fn an_identity_that_cannot_list_one_kind_gets_the_rest_and_exit_code_2() {
    let plane = ControlPlane::start(&[]);
    create_pod(&plane, "default", "web", true);
    let allowed = "pods,deployments,daemonsets,replicasets,statefulsets,cronjobs";
    kubectl(&plane, "create serviceaccount auditor");
    kubectl(&plane, &format!("create clusterrole auditor --verb=list --resource={allowed}"));
    kubectl(
        &plane,
        "create clusterrolebinding auditor --clusterrole=auditor --serviceaccount=default:auditor",
    );
    let may_list = ["auth", "can-i", "list", "pods", "--as=system:serviceaccount:default:auditor"];
    eventually("the role is bound", || plane.kubectl(&may_list, "").code == Some(0));
    let token = kubectl(&plane, "create token auditor");
    kubectl(&plane, &format!("config set-credentials auditor --token={}", token.trim()));
    kubectl(&plane, "config set-context auditor --cluster=test --user=auditor");

    let finished = audit(&plane, "--pack=pod-security/baseline --context=auditor -o json", "", 2);
    let report =
        finished.failed_with("cannot audit all jobs.batch: jobs.batch is forbidden").json();
    assert_eq!(results(&report, "fail"), ["host-namespaces Pod default/web"]);
    assert_eq!(report["coverage"]["complete"], false);
    for listed in items(&report["coverage"]["resources"]) {
        let status = if listed["resource"] == "jobs.batch" { "forbidden" } else { "complete" };
        assert_eq!(listed["status"], status, "{listed}");
    }
    audit(&plane, "--context=auditor", "", 2)
        .failed_with("cannot read validatingadmissionpolicies");
}

#[test]
#[ignore = "needs a control plane"]
fn the_cluster_s_own_policies_judge_what_was_there_before_them() {
    let plane = ControlPlane::start(&[]);
    create_pod(&plane, "default", "bad", false);
    create_pod(&plane, "default", "web", true);
    plane.apply(KUBERNETES_POLICY).succeeded();
    assert_eq!(results(&audit(&plane, "-o json", "", 1).json(), "fail"), ["names Pod default/bad"]);

    install_definitions(&plane);
    let store = |name: &str, expression: &str| {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods"]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
        let policy = json!({"apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": name}, "spec": spec});
        plane.apply(&policy.to_string()).succeeded();
    };
    store("who", "object.metadata.name == 'web' || 'admins' in request.userInfo.groups");
    store(
        "account",
        "!authorizer.serviceAccount('default', 'default').path('/logs').check('get').allowed()",
    );
    let exception = "{apiVersion: celgate.dev/v1, kind: PolicyException, metadata: {name: old},
        spec: {reason: old, policyRefs: [{name: host-namespaces, kind: ValidatingPolicy}]}}";
    plane.apply(&format!("---\n{exception}")).succeeded();

    let both = "--pack=pod-security/baseline --cluster-policies -o json";
    let report = audit(&plane, both, "", 1).failed_with("default/old is passed over").json();
    assert_eq!(
        results(&report, "fail"),
        ["host-namespaces Pod default/web", "names Pod default/bad"]
    );
    assert_eq!(results(&report, "not-auditable"), ["who Pod default/bad"]);
    assert!(results(&report, "pass").contains(&"account Pod default/web".to_owned()));
    let report = audit(&plane, &format!("{both} --exception-namespace=default"), "", 1).json();
    assert_eq!(results(&report, "fail"), ["names Pod default/bad"]);

    store("broken", "object.(");
    audit(&plane, "-o text", "", 2).failed_with("broken");
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_for_everything_sees_secrets_only_on_request_and_no_format_shows_a_value() {
    let plane = ControlPlane::start(&[]);
    plane.apply(SECRET).succeeded();
    let everything = "{apiVersion: celgate.dev/v1, kind: ValidatingPolicy, metadata: {name: all}, spec: {
        matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}]},
        validations: [{expression: \"object.kind != 'Secret'\"}]}}";
    let report = audit(&plane, "-p - -o json", &format!("---\n{everything}"), 0).json();
    let resources = items(&report["coverage"]["resources"]);
    let unseen = resources.iter().filter(|listed| listed["status"] != "complete");
    assert_eq!(Vec::from_iter(unseen.map(|listed| &listed["resource"])), ["secrets"]);
    assert!(resources.len() > 40 && report["summary"]["pass"].as_u64() > Some(100));

    for format in ["text", "json", "sarif", "junit", "html"] {
        let finished = audit(&plane, &format!("-p - --secrets -o {format}"), QUOTING_POLICY, 1);
        assert!(finished.stdout.contains("data.password"), "{finished:?}");
        assert_no_secret_value(&(finished.stdout + &finished.stderr));
    }
}

#[test]
#[ignore = "needs a control plane"]
fn a_stored_plugin_is_run_and_one_that_does_not_load_leaves_the_audit_incomplete() {
    let plane = ControlPlane::start(&[]);
    install_definitions(&plane);
    create_pod(&plane, "default", "web", false);
    let documents = "
apiVersion: celgate.dev/v1
kind: Plugin
metadata: {name: shop}
spec:
  source: configmap://default/modules/v1.wasm
  lookups: [{apiVersion: v1, kind: Namespace}]
  limits: {timeout: 8s}
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: has-shop}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{plugin: {name: shop}}]
";
    plane.apply(documents).succeeded();
    audit(&plane, "-o text", "", 2).failed_with("the Plugin 'shop' did not load");

    let module =
        format!("--from-file={}", root().join("engine/wasm/tests/guests/v1.wasm").display());
    plane.kubectl(&["create", "configmap", "modules", &module], "").succeeded();
    assert!(audit(&plane, "-o text", "", 0).stdout.contains("has-shop is not auditable"));
    assert!(audit(&plane, "--as=jane", "", 1).stdout.contains("deny[has-shop]: there is no shop"));
}
