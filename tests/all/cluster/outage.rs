//! What a cluster can still do while celgate is down.

use super::*;
use crate::support::Release;

const DOWN: &str = "failed calling webhook";
const BUILT_IN_ROLE: &str = "clusterrole/system:node-bootstrapper";

fn node(name: &str) -> String {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}).to_string()
}

#[test]
#[ignore = "needs a control plane"]
fn an_api_server_starts_whatever_the_policies_and_whether_or_not_celgate_is_up() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "packs: [least-privilege]");
    let replica = release.start_replica();
    // An upgrade brings roles that the API server writes as it starts.
    let restart_with_work_to_do = |role: &str| {
        plane.restart_api_server();
        kubectl(&plane, &format!("get {role}"));
    };
    kubectl(&plane, &format!("delete {BUILT_IN_ROLE}"));
    enforce(&plane, &policy_for("all", ["*", "*", "*"], "request.operation == 'DELETE'"));
    await_denied(&plane, "default", "web", "Policy all failed");
    restart_with_work_to_do(BUILT_IN_ROLE);

    eventually("it is deleted", || plane.kubectl(&["delete", BUILT_IN_ROLE], "").code == Some(0));
    drop(replica);
    restart_with_work_to_do(BUILT_IN_ROLE);
    try_pod(&plane, "default", "web").failed_with(DOWN);
}

#[test]
#[ignore = "needs a control plane"]
fn nodes_join_and_helm_repairs_the_release_under_a_wildcard() {
    let common = format!(
        "{MAY_READ_CONFIG_MAPS}\naudit: {{enabled: true}}\nexceptionNamespaces: [kube-public]\n\
         locks: {{enabled: true, serviceAccounts: [{{namespace: default, name: locker}}]}}"
    );
    for values in [format!("{common}\nwatchNamespaces: [default]"), common] {
        let plane = ControlPlane::start(&[]);
        let release = Release::install(&plane, &values);
        let replica = release.start_replica();
        let rule = "request.name != 'bad' && (request.name != 'odd' || dyn(object).missing)";
        enforce(&plane, &policy_for("all", ["*", "*", "*/*"], rule));
        eventually("a Node is judged", || {
            plane.dry_run(&node("bad")).stderr.contains("Policy all failed")
        });
        plane.dry_run(&node("odd")).failed_with("Policy all error");
        drop(replica);

        try_pod(&plane, "default", "web").failed_with(DOWN);
        plane.apply(&node("worker")).succeeded();
        kubectl(
            &plane,
            r#"patch node/worker --subresource=status --patch={"status":{"phase":"Running"}}"#,
        );
        let other_role = ["create", "clusterrole", "celgate-mine", "--verb=get", "--resource=pods"];
        plane.kubectl(&other_role, "").failed_with(DOWN);

        let rbac = "clusterroles,clusterrolebindings,roles,rolebindings";
        let own = format!("{rbac} --all-namespaces --selector=app.kubernetes.io/name=celgate");
        let listed = || kubectl(&plane, &format!("get {own} --output=name")).stdout;
        let before = listed();
        kubectl(&plane, &format!("delete {own}"));
        kubectl(&plane, "delete crd/plugins.celgate.dev");
        release.upgrade(&values);
        assert_eq!(listed(), before);
        let _replica = release.start_replica();
        await_allowed(&plane, "default", "web");
    }
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_for_one_namespace_holds_up_no_other() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    kubectl(&plane, "label namespace/kube-public tier=gold");
    let mut gold = policy_against("gold", "bad");
    gold["spec"]["matchConstraints"]["namespaceSelector"] =
        json!({"matchLabels": {"tier": "gold"}});
    enforce(&plane, &gold);
    await_denied(&plane, "kube-public", "bad", "Policy gold failed");
    drop(replica);
    try_pod(&plane, "kube-public", "web").failed_with(DOWN);
    try_pod(&plane, "default", "web").succeeded();
}
