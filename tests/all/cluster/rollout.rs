//! What people see while a policy is rolled out.

use super::*;
use crate::support::Release;

const PACKS: &str = "
packs:
- {name: pod-security/restricted, action: warn}
- {name: pod-security/baseline, version: '1.35', namespaceSelector: {matchLabels: {env: prod}}}
excludeNamespaces: ['vendor-*']
";

fn host_pod(namespace: &str) -> String {
    let mut pod = pod(namespace, "web");
    pod["spec"]["hostPID"] = json!(true);
    pod.to_string()
}

#[test]
#[ignore = "needs a control plane"]
fn a_pack_denies_in_some_namespaces_and_warns_in_the_others_with_a_log_line_and_one_event() {
    let plane = ControlPlane::start(&[]);
    for namespace in ["prod", "vendor-cni", "my-vendor-cni"] {
        kubectl(&plane, &format!("create namespace {namespace}"));
        kubectl(&plane, &format!("label namespace {namespace} env=prod"));
    }
    let release = Release::install(&plane, PACKS);
    let replica = release.start_replica();
    eventually("it is denied", || {
        plane.dry_run(&host_pod("prod")).stderr.contains("host-namespaces failed")
    });
    plane.dry_run(&host_pod("my-vendor-cni")).failed_with("host-namespaces failed");
    assert_eq!(plane.dry_run(&host_pod("vendor-cni")).succeeded().stderr, "");

    plane.dry_run(&host_pod("kube-public")).succeeded();
    let warned = plane.apply(&host_pod("default")).succeeded().stderr;
    assert!(
        warned.contains("Warning: Policy host-namespaces failed")
            && warned.contains("run-as-non-root"),
        "{warned}"
    );
    assert!(replica.await_line("allowed with violations").contains("host-namespaces"));
    eventually("describe shows it", || {
        kubectl(&plane, "describe pod/web").stdout.contains("Pod web violates host-namespaces")
    });
    kubectl(&plane, "delete pod/web");
    plane.apply(&host_pod("default")).succeeded();
    apply(&plane, &pod("default", "last")).succeeded();
    let events = || {
        kubectl(
            &plane,
            "get events --all-namespaces --field-selector=reason=PolicyViolation --output=name",
        )
        .stdout
    };
    eventually("the last Pod has its Event", || events().contains("last"));
    assert_eq!(events().lines().count(), 2, "{}", events());

    kubectl(&plane, "delete pod/web");
    drop(replica);
    plane.dry_run(&host_pod("default")).succeeded();
    plane.dry_run(&host_pod("vendor-cni")).succeeded();
    plane.dry_run(&host_pod("prod")).failed_with("failed calling webhook");
}

#[test]
#[ignore = "needs a control plane"]
fn a_deployment_whose_pods_are_refused_says_so() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    let mut no_bad = policy_against("no-bad", "bad");
    no_bad["spec"]["autogen"] = json!({"podControllers": {"controllers": []}});
    enforce(&plane, &no_bad);
    await_denied(&plane, "default", "bad", "Policy no-bad failed");
    let _controllers = plane.start_controllers("deployment-controller,replicaset-controller");
    kubectl(&plane, "create deployment bad --image=web");
    eventually("describe shows it", || {
        kubectl(&plane, "describe deployment/bad")
            .stdout
            .contains("was denied by no-bad: no-bad objects (metadata.name)")
    });
}

#[test]
#[ignore = "needs a control plane"]
fn kubectl_shows_a_policy_s_action_its_violations_and_its_missing_permissions() {
    let plane = ControlPlane::start(&[]);
    create_all(&plane, ["bad-1", "bad-2", "good"].map(|name| pod("default", name))).succeeded();
    let release = Release::install(&plane, "audit: {enabled: true, interval: 1s}");
    let _replica = release.start_replica();
    let mut warning = policy_against("no-bad", "bad");
    warning["spec"]["validationActions"] = json!(["Audit", "Warn"]);
    enforce(&plane, &warning);
    enforce(&plane, &policy_against("no-odd", "odd"));
    let table = || {
        let listed = kubectl(&plane, "get validatingpolicies").stdout;
        Vec::from_iter(
            listed.lines().map(|row| Vec::from_iter(row.split_whitespace().take(5)).join(" ")),
        )
    };
    let expected = [
        "NAME READY REASON ACTION VIOLATIONS",
        "no-bad True InForce Warn,Audit 2",
        "no-odd True InForce Deny 0",
    ];
    eventually("the table has the counts", || table() == expected);

    let warns_of_permissions = |action: &str| {
        let ticket = policy("ticket", "pods", HAS_TICKET, json!({"validationActions": [action]}));
        plane
            .dry_run(&ticket.to_string())
            .succeeded()
            .stderr
            .contains("celgate may not get, list, watch configmaps")
    };
    eventually("a Deny policy gets a warning", || warns_of_permissions("Deny"));
    assert!(!warns_of_permissions("Audit"));
}

#[test]
#[ignore = "needs a control plane"]
fn a_plugin_is_not_downloaded_from_a_host_that_is_not_listed() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "pluginHosts: [registry.example]");
    let _replica = release.start_replica();
    let registry = crate::support::registry::Registry::on_loopback(plane.folder(), false);
    let source = format!("oci://{}/a@sha256:{}", registry.address, "0".repeat(64));
    apply(&plane, &document("Plugin", "a", json!({"source": source})))
        .failed_with("is not among the hosts that --plugin-host lists");
}
